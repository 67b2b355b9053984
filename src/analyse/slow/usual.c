#include "analyse/slow/usual.h"

#include <math.h>

#define RANKS_SAMPLED 64
#define SEVERAL_ROLES UINT16_MAX

struct trimmed {
    float sum;
    float least;
    float most;
};

/* Of the peers, before one operation. */
struct own_times {
    struct trimmed all;
    struct trimmed bare;
    float with_blocked_ns; /* the least; 0 if there is none yet */
    uint16_t count;
    uint16_t role;
};

struct rs_peer_times {
    const struct rs_judge *judge;
    const struct rs_graph *graph;
    enum rs_peers peers;
    bool includes_all;
    struct own_times *by_instance;
    struct rs_map call_places; /* role, call and sequence number to a place in `by_call` */
    RS_VEC(struct own_times) by_call;
};

static struct trimmed with_value(struct trimmed values, float ns, bool is_first)
{
    return (struct trimmed){values.sum + ns, is_first ? ns : RS_MIN(values.least, ns), RS_MAX(values.most, ns)};
}

static void add_time(struct own_times *times, const struct rs_node *node, float cut_ns, uint16_t role)
{
    if (times->count < UINT16_MAX) {
        bool is_first = times->count++ == 0;
        times->all = with_value(times->all, node->ns - cut_ns, is_first);
        times->bare = with_value(times->bare, RS_MAX(rs_node_bare_ns(node) - cut_ns, 0), is_first);
        times->role = is_first || times->role == role ? role : SEVERAL_ROLES;
    }
}

static struct rs_key call_key(const struct rs_peer_times *times, int32_t slot, const struct rs_node *node)
{
    return (struct rs_key){(uint64_t)times->judge->roles.of_slot[slot] << 16 | node->call,
                           times->graph->instances.items[node->instance].seq};
}

static struct own_times *times_of_call(struct rs_peer_times *times, int32_t slot, const struct rs_node *node)
{
    size_t place = (size_t)*rs_map_put(&times->call_places, call_key(times, slot, node), (int64_t)times->by_call.count);
    return place < times->by_call.count ? &times->by_call.items[place]
                                        : RS_VEC_PUSH(&times->by_call, (struct own_times){0});
}

static void add_rank(struct rs_peer_times *times, int32_t slot, bool by_call)
{
    const struct rs_replay *replay = &times->judge->replay;
    const float *cuts = &replay->kept.cuts[replay->first_node[slot]];
    const struct rs_graph_rank *rank = &times->graph->ranks[slot];
    float blocked_ns = 0; /* since its own time last showed */
    float most_ns = 0;
    for (size_t i = 0; i < rank->nodes.count; i++) {
        const struct rs_node *node = &rank->nodes.items[i];
        if ((node->flags & (RS_NODE_COMPARABLE | RS_NODE_SIDE_STREAM)) == RS_NODE_COMPARABLE) {
            struct own_times *own = by_call ? times_of_call(times, slot, node) : &times->by_instance[node->instance];
            float so_far_ns = own->with_blocked_ns > 0 ? own->with_blocked_ns : INFINITY;
            /* Calls that are launched together can start in either order, so each has the time before both. */
            most_ns = blocked_ns + node->ns > RS_QUEUED_NS ? blocked_ns + node->ns : most_ns;
            own->with_blocked_ns = RS_MIN(so_far_ns, most_ns + 1);
            if (rs_node_shows_own_time(node)) {
                add_time(own, node, cuts[i], (uint16_t)times->judge->roles.of_slot[slot]);
                blocked_ns = 0;
            }
        }
        if (node->flags & RS_NODE_AWAITS) {
            blocked_ns += node->flags & RS_NODE_ARRIVES
                              ? node->slack_ns + times->graph->instances.items[node->instance].transfer_ns
                              : node->ns;
        }
    }
}

/* Flags some of the slots, if any of them is unsound. An odd stride does not keep to one place in the hosts. */
static void sample(const int32_t *slots, size_t count, const bool *unsound, bool *sampled)
{
    bool is_wanted = unsound == NULL;
    for (size_t i = 0; i < count && !is_wanted; i++) {
        is_wanted = unsound[slots[i]];
    }
    for (size_t i = 0; is_wanted && i < count; i += (count / RANKS_SAMPLED) | 1) {
        sampled[slots[i]] = unsound == NULL || !unsound[slots[i]];
    }
}

struct rs_peer_times *rs_peer_times_new(const struct rs_judge *judge, const bool *unsound, enum rs_peers peers)
{
    const struct rs_summary *summary = judge->summary;
    struct rs_peer_times *times = rs_alloc(1, sizeof *times);
    *times = (struct rs_peer_times){judge, judge->replay.graph, peers, unsound == NULL,
                                    rs_alloc(judge->replay.graph->instances.count, sizeof *times->by_instance)};
    bool *for_comm = rs_alloc(summary->slots, sizeof *for_comm);
    bool *for_role = rs_alloc(summary->slots, sizeof *for_role);
    RS_VEC_FOR (comm, &summary->comms) {
        sample(comm->slots.items, peers == RS_PEERS_NEAREST ? comm->slots.count : 0, unsound, for_comm);
    }
    RS_VEC_FOR (role, &judge->roles.list) {
        sample(role->items, role->count, unsound, for_role);
    }
    for (int32_t slot = 0; (size_t)slot < summary->slots; slot++) {
        if (for_comm[slot]) {
            add_rank(times, slot, false);
        }
        if (for_role[slot]) {
            add_rank(times, slot, true);
        }
    }
    free(for_comm);
    free(for_role);
    return times;
}

/* Without the two extremes. Where the rank itself is one of two, the mean would hide half of its excess. */
static float usual_of(const struct rs_peer_times *times, struct trimmed values, uint16_t count)
{
    if (times->peers == RS_PEERS_NEAREST && count > 2) {
        return (values.sum - values.least - values.most) / (float)(count - 2);
    }
    return times->peers == RS_PEERS_NEAREST && times->includes_all ? values.least : values.sum / (float)count;
}

static bool has_peers(const struct rs_peer_times *times, const struct own_times *own)
{
    return own->count > times->includes_all && own->role != SEVERAL_ROLES;
}

struct rs_usual rs_usual_at(const struct rs_peer_times *times, int32_t slot, const struct rs_node *node)
{
    const struct own_times *own = &times->by_instance[node->instance];
    if (!rs_node_track(&times->judge->replay, node)->synchronises || !has_peers(times, own)) {
        const int64_t *place = rs_map_find(&times->call_places, call_key(times, slot, node));
        if (place == NULL) {
            return (struct rs_usual){NAN, NAN, NAN};
        }
        own = &times->by_call.items[*place];
    }
    if (!has_peers(times, own)) {
        return (struct rs_usual){NAN, NAN, own->with_blocked_ns};
    }
    return (struct rs_usual){usual_of(times, own->all, own->count), usual_of(times, own->bare, own->count),
                             own->with_blocked_ns};
}

void rs_peer_times_free(struct rs_peer_times *times)
{
    free(times->by_instance);
    rs_map_free(&times->call_places);
    RS_VEC_FREE(&times->by_call);
    free(times);
}
