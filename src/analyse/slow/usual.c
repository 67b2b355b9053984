/* Sets the own time before each operation beside that of other ranks at the same point of the program. */
#include "analyse/slow/judge.h"

#include <math.h>

#define RANKS_SAMPLED 64

struct own_times {
    float sum;
    float least;
    float most;
    float with_blocked_ns; /* the least, with the blocked time before it; 0 if there is none yet */
    uint16_t count;
    uint16_t role; /* UINT16_MAX if they are of several */
};

struct comparer {
    const struct rs_judge *judge;
    const struct rs_graph *graph;
    struct own_times *by_instance;
    struct rs_map call_places; /* role, call and sequence number to a place in `by_call` */
    RS_VEC(struct own_times) by_call;
};

static void add_time(struct own_times *times, float ns, uint16_t role)
{
    if (times->count < UINT16_MAX) {
        bool is_first = times->count++ == 0;
        times->sum += ns;
        times->least = is_first ? ns : RS_MIN(times->least, ns);
        times->most = RS_MAX(times->most, ns);
        times->role = is_first || times->role == role ? role : UINT16_MAX;
    }
}

/* Where the rank itself is one of two, the mean would hide half of its excess. */
static float usual_of(const struct own_times *times, enum rs_peers peers, bool includes_itself)
{
    if (times->count <= includes_itself || times->role == UINT16_MAX) {
        return NAN;
    }
    if (peers == RS_PEERS_NEAREST && times->count > 2) {
        return (times->sum - times->least - times->most) / (float)(times->count - 2);
    }
    return peers == RS_PEERS_NEAREST && includes_itself ? times->least : times->sum / (float)times->count;
}

static struct rs_key call_key(const struct comparer *comparer, size_t slot, const struct rs_node *node)
{
    return (struct rs_key){(uint64_t)comparer->judge->roles.of_slot[slot] << 16 | node->call,
                           comparer->graph->instances.items[node->instance].seq};
}

static struct own_times *times_of_call(struct comparer *comparer, size_t slot, const struct rs_node *node)
{
    size_t place =
        (size_t)*rs_map_put(&comparer->call_places, call_key(comparer, slot, node), (int64_t)comparer->by_call.count);
    return place < comparer->by_call.count ? &comparer->by_call.items[place]
                                           : RS_VEC_PUSH(&comparer->by_call, (struct own_times){0});
}

static void add_rank(struct comparer *comparer, size_t slot, bool by_call)
{
    const struct rs_replay *replay = &comparer->judge->replay;
    const float *cut = &replay->kept.cuts[replay->first_node[slot]];
    const struct rs_graph_rank *rank = &comparer->graph->ranks[slot];
    float blocked_ns = 0; /* since its own time last showed */
    for (size_t i = 0; i < rank->nodes.count; i++) {
        const struct rs_node *node = &rank->nodes.items[i];
        if ((node->flags & (RS_NODE_COMPARABLE | RS_NODE_SIDE_STREAM)) == RS_NODE_COMPARABLE) {
            struct own_times *times =
                by_call ? times_of_call(comparer, slot, node) : &comparer->by_instance[node->instance];
            float so_far_ns = times->with_blocked_ns > 0 ? times->with_blocked_ns : INFINITY;
            times->with_blocked_ns = RS_MIN(so_far_ns, blocked_ns + node->ns + 1);
            if (rs_node_shows_own_time(node)) {
                add_time(times, node->ns - cut[i], (uint16_t)comparer->judge->roles.of_slot[slot]);
                blocked_ns = 0;
            }
        }
        if (node->flags & RS_NODE_AWAITS) {
            blocked_ns += node->flags & RS_NODE_ARRIVES
                              ? node->slack_ns + comparer->graph->instances.items[node->instance].transfer_ns
                              : node->ns;
        }
    }
}

static void sample_roles(struct comparer *comparer, const bool *unsound)
{
    RS_VEC_FOR (role, &comparer->judge->roles.list) {
        bool is_wanted = unsound == NULL;
        RS_VEC_FOR (slot, role) {
            is_wanted = is_wanted || unsound[*slot];
        }
        for (size_t i = 0; is_wanted && i < role->count; i += (role->count / RANKS_SAMPLED) | 1) {
            if (unsound == NULL || !unsound[role->items[i]]) {
                add_rank(comparer, (size_t)role->items[i], true);
            }
        }
    }
}

static struct rs_usual usual_at(const struct comparer *comparer, size_t slot, const struct rs_node *node,
                                enum rs_peers peers, bool includes_itself)
{
    const struct rs_summary *summary = comparer->judge->summary;
    const struct own_times *times = &comparer->by_instance[node->instance];
    if (!summary->tracks.items[comparer->graph->instances.items[node->instance].track].synchronises ||
        isnan(usual_of(times, peers, includes_itself))) {
        const int64_t *place = rs_map_find(&comparer->call_places, call_key(comparer, slot, node));
        if (place == NULL) {
            return (struct rs_usual){NAN, NAN};
        }
        times = &comparer->by_call.items[*place];
    }
    return (struct rs_usual){usual_of(times, peers, includes_itself), times->with_blocked_ns};
}

struct rs_usual *rs_usual_own_times(const struct rs_judge *judge, const bool *slots, enum rs_peers peers)
{
    const struct rs_graph *graph = judge->replay.graph;
    struct comparer comparer = {judge, graph, rs_alloc(graph->instances.count, sizeof *comparer.by_instance)};
    struct rs_usual *usual = rs_alloc(judge->replay.first_node[judge->summary->slots] + 1, sizeof *usual);
    for (size_t slot = 0; peers == RS_PEERS_NEAREST && slot < judge->summary->slots; slot++) {
        if (slots == NULL || !slots[slot]) {
            add_rank(&comparer, slot, false);
        }
    }
    sample_roles(&comparer, slots);
    for (size_t slot = 0; slot < judge->summary->slots; slot++) {
        const struct rs_graph_rank *rank = &graph->ranks[slot];
        for (size_t i = 0; (slots == NULL || slots[slot]) && i < rank->nodes.count; i++) {
            const struct rs_node *node = &rank->nodes.items[i];
            usual[judge->replay.first_node[slot] + i] =
                (slots != NULL ? node->flags & RS_NODE_COMPARABLE : rs_node_shows_own_time(node))
                    ? usual_at(&comparer, slot, node, peers, slots == NULL)
                    : (struct rs_usual){NAN, NAN};
        }
    }
    free(comparer.by_instance);
    rs_map_free(&comparer.call_places);
    RS_VEC_FREE(&comparer.by_call);
    return usual;
}
