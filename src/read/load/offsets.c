#include "read/load/offsets.h"

#include "base/hash.h"
#include "read/load/ties.h"

#define OPS_EXAMINED 256
/* Every rank samples the same operations, since it goes by their sequence numbers. */
#define SAMPLE_EVERY 16

/* A disjoint-set forest in which each clock knows how far it is ahead of its parent's. */
struct clock {
    size_t parent;
    int64_t ahead_ns;
};

struct sighting {
    size_t clock;
    int64_t end_ns;
};

struct estimate {
    struct clock *clocks;
    size_t trees;
    struct rs_map seen; /* an operation to its first sighting */
    RS_VEC(struct sighting) sightings;
    rs_ties ties;
};

/* Clocks further apart than this are taken for bad data, which also keeps the sums in range. */
static int64_t bounded(int64_t ns)
{
    const int64_t most = 1000000 * RS_SECOND;
    return RS_MAX(RS_MIN(ns, most), -most);
}

static struct clock root_of(struct clock *clocks, size_t at)
{
    int64_t ahead_ns = 0;
    while (clocks[at].parent != at) {
        const struct clock *parent = &clocks[clocks[at].parent];
        clocks[at] = (struct clock){parent->parent, bounded(clocks[at].ahead_ns + parent->ahead_ns)};
        ahead_ns = bounded(ahead_ns + clocks[at].ahead_ns);
        at = clocks[at].parent;
    }
    return (struct clock){at, ahead_ns};
}

/* The members of an operation end at about the same instant. */
static void join_clocks(struct estimate *estimate, struct sighting first, struct sighting second)
{
    struct clock *clocks = estimate->clocks;
    struct clock a = root_of(clocks, first.clock);
    struct clock b = root_of(clocks, second.clock);
    if (a.parent != b.parent) {
        estimate->trees--;
        clocks[b.parent] = (struct clock){a.parent, bounded(second.end_ns - first.end_ns) - b.ahead_ns + a.ahead_ns};
    }
}

static void examine(struct estimate *estimate, size_t clock, const struct rs_rank *rank, bool synchronising)
{
    for (size_t i = 0; i < RS_MIN(rank->ops.count, OPS_EXAMINED); i++) {
        const struct rs_op *op = &rank->ops.items[i];
        bool may_be_sampled = op->seq % SAMPLE_EVERY == 0 || !synchronising;
        if (!may_be_sampled || op->end_ns == RS_NO_TIME || rs_kind_synchronises(op->kind) != synchronising) {
            continue;
        }
        rs_ties_of(rank, op, &estimate->ties);
        RS_VEC_FOR (tie, &estimate->ties) {
            if (tie->seq % SAMPLE_EVERY != 0) {
                continue;
            }
            struct rs_key key = {rs_hash_mix(tie->series.high, 0) ^ tie->series.low, tie->seq};
            size_t first = *rs_map_put(&estimate->seen, key, (int64_t)estimate->sightings.count);
            if (first == estimate->sightings.count) {
                RS_VEC_PUSH(&estimate->sightings, (struct sighting){clock, op->end_ns});
            } else {
                join_clocks(estimate, estimate->sightings.items[first], (struct sighting){clock, op->end_ns});
            }
        }
    }
}

void rs_estimate_offsets(struct rs_cursor *cursors, size_t count)
{
    struct estimate estimate = {.clocks = rs_alloc(count, sizeof *estimate.clocks), .trees = count};
    for (size_t i = 0; i < count; i++) {
        estimate.clocks[i].parent = i;
    }
    /* Operations that synchronise are the better witnesses, so they speak first. */
    for (size_t i = 0; i < count; i++) {
        examine(&estimate, i, cursors[i].process->rank, true);
    }
    for (size_t i = 0; i < count && estimate.trees > 1; i++) {
        examine(&estimate, i, cursors[i].process->rank, false);
    }
    for (size_t i = 0; i < count; i++) {
        cursors[i].offset_ns = root_of(estimate.clocks, i).ahead_ns;
    }
    RS_VEC_FREE(&estimate.ties);
    RS_VEC_FREE(&estimate.sightings);
    rs_map_free(&estimate.seen);
    free(estimate.clocks);
}
