/* Works out which of each rank's tracks correspond to which of its peers'. */
#include "analyse/slow/window.h"
#include "base/hash.h"

/* A lane is shared when no more than one in this many of the role's ranks lacks it. */
#define LACKING_ONE_IN 8

struct ranked_use {
    uint64_t shape;
    int busyness;
    uint32_t use;
};

static uint64_t shape_of(const struct rs_ledger *ledger, const struct rs_track *track, int32_t slot)
{
    uint64_t shape = rs_hash_mix(rs_hash_mix(0, (uint64_t)ledger->roles.of_slot[slot]), track->kind);
    if (track->kind != RS_OP_SEND) {
        return rs_hash_mix(shape, (uint64_t)track->size);
    }
    bool sends = track->sender == slot;
    int32_t peer = sends ? track->receiver : track->sender;
    return rs_hash_mix(rs_hash_mix(shape, sends), peer >= 0 ? (uint64_t)ledger->roles.of_slot[peer] : UINT64_MAX);
}

/* Tracks of one shape are told apart by how busy they are, and then by which was used first. */
static int by_shape(const void *a, const void *b)
{
    const struct ranked_use *left = a;
    const struct ranked_use *right = b;
    if (left->shape != right->shape) {
        return RS_COMPARE(left->shape, right->shape);
    }
    return left->busyness != right->busyness ? right->busyness - left->busyness : RS_COMPARE(left->use, right->use);
}

static int64_t first_seq(const struct rs_window *window, const struct rs_track *track)
{
    return window->match->groups.items[track->first_group].seq;
}

static void join_lane(struct rs_window *window, struct rs_map *places, struct rs_use *use, uint64_t name, int32_t slot,
                      int32_t role)
{
    const struct rs_track *track = &window->match->tracks.items[use->track];
    use->lane = (uint32_t)*rs_map_put(places, (struct rs_key){.low = name}, (int64_t)window->lanes.count);
    if (use->lane == window->lanes.count) {
        uint8_t kind = track->receiver == slot ? RS_OP_RECV : track->kind;
        RS_VEC_PUSH(&window->lanes,
                    (struct rs_lane){.name = name, .role = role, .kind = kind, .lowest_seq = INT64_MAX});
    }
    struct rs_lane *lane = &window->lanes.items[use->lane];
    lane->ranks++;
    lane->lowest_seq = RS_MIN(lane->lowest_seq, first_seq(window, track));
    lane->longest_track = RS_MAX(lane->longest_track, track->group_count);
}

static void name_lanes(struct rs_window *window, const struct rs_ledger *ledger)
{
    struct rs_map places = {0};
    RS_VEC(struct ranked_use) ranked = {0};
    for (int32_t slot = 0; (size_t)slot < ledger->ranks.count; slot++) {
        ranked.count = 0;
        for (size_t use = window->first_use[slot]; use < window->first_use[slot + 1]; use++) {
            const struct rs_track *track = &window->match->tracks.items[window->uses.items[use].track];
            int busyness = -__builtin_clz(track->group_count);
            RS_VEC_PUSH(&ranked, (struct ranked_use){shape_of(ledger, track, slot), busyness, (uint32_t)use});
        }
        RS_VEC_SORT(&ranked, by_shape);
        uint64_t ordinal = 0;
        RS_VEC_FOR (next, &ranked) {
            ordinal = next > ranked.items && next[-1].shape == next->shape ? ordinal + 1 : 0;
            join_lane(window, &places, &window->uses.items[next->use], rs_hash_mix(next->shape, ordinal), slot,
                      ledger->roles.of_slot[slot]);
        }
    }
    RS_VEC_FREE(&ranked);
    rs_map_free(&places);
}

static void find_shared(struct rs_window *window, const struct rs_ledger *ledger)
{
    int32_t *most = rs_alloc(ledger->roles.list.count, sizeof *most);
    RS_VEC_FOR (lane, &window->lanes) {
        most[lane->role] = RS_MAX(most[lane->role], lane->ranks);
    }
    RS_VEC_FOR (lane, &window->lanes) {
        lane->shared = lane->ranks >= most[lane->role] - most[lane->role] / LACKING_ONE_IN;
    }
    free(most);
}

/* Tracks line up by sequence number, unless their numbers are too far apart to have begun together. */
static uint32_t place_in_lane(const struct rs_window *window, const struct rs_use *use)
{
    const struct rs_lane *lane = &window->lanes.items[use->lane];
    int64_t ahead = first_seq(window, &window->match->tracks.items[use->track]) - lane->lowest_seq;
    return ahead < lane->longest_track ? (uint32_t)ahead : 0;
}

/* `parents` counts the operations so far that join through their children. */
static void find_instances(struct rs_window *window, int32_t slot, size_t *parents)
{
    const struct rs_rank *rank = window->match->job->ranks.items[slot];
    const uint32_t *groups = window->match->op_groups[slot];
    uint32_t *instances = &window->instances[window->first_op[slot]];
    for (size_t i = 0, count = rank->ops.count; i < count; i++) {
        if (RS_UNLIKELY(instances[i] == RS_NO_INSTANCE)) {
            continue;
        }
        uint32_t group = RS_LIKELY(groups[i] != RS_NO_GROUP) ? groups[i] : window->first_links.items[(*parents)++];
        instances[i] = window->uses.items[instances[i]].to_instance + group;
        if (RS_UNLIKELY(window->instance_ns[instances[i]] == RS_NO_TIME) && rs_op_is_timed(&rank->ops.items[i])) {
            window->instance_ns[instances[i]] = rs_window_time(window, slot, rank, i);
        }
    }
}

void rs_window_find_lanes(struct rs_window *window, const struct rs_ledger *ledger)
{
    const struct rs_track *tracks = window->match->tracks.items;
    name_lanes(window, ledger);
    find_shared(window, ledger);
    RS_VEC_FOR (use, &window->uses) {
        struct rs_lane *lane = &window->lanes.items[use->lane];
        lane->instance_count =
            RS_MAX(lane->instance_count, place_in_lane(window, use) + tracks[use->track].group_count);
    }
    RS_VEC_FOR (lane, &window->lanes) {
        lane->first_instance = window->instance_count;
        window->instance_count += lane->instance_count;
    }
    RS_VEC_FOR (use, &window->uses) {
        uint32_t first = window->lanes.items[use->lane].first_instance + place_in_lane(window, use);
        use->to_instance = first - tracks[use->track].first_group;
    }
    window->instance_ns = rs_alloc(window->instance_count, sizeof *window->instance_ns);
    for (uint32_t i = 0; i < window->instance_count; i++) {
        window->instance_ns[i] = RS_NO_TIME;
    }
    size_t parents = 0;
    for (int32_t slot = 0; (size_t)slot < ledger->ranks.count; slot++) {
        find_instances(window, slot, &parents);
    }
}
