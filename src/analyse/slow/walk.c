#include "analyse/slow/walk.h"

/* Stamps are not exact: one that seems to outlast a gap by less than this part of it ended first. */
#define STAMP_SLACK_ONE_IN 64

static bool ran_behind_work(const struct rs_running *running, int64_t gap_ns, int64_t start_ns)
{
    bool ordinary_gap = gap_ns - running->longest_gap_ns <= running->longest_gap_ns / 2;
    bool overlaps = running->overlap == RS_OVERLAP_ALWAYS || (running->overlap == RS_OVERLAP_IF_SEEN && ordinary_gap);
    return overlaps && start_ns - running->end_ns > RS_QUEUED_NS;
}

float rs_walk_reach(struct rs_walk *walk, int64_t start_ns)
{
    int64_t free_ns = walk->start_ns;
    walk->start_ns = start_ns;
    walk->awaited_count = 0;
    if (RS_UNLIKELY(free_ns == RS_NO_TIME)) {
        return NAN;
    }
    int64_t gap_ns = start_ns - free_ns;
    size_t kept = 0;
    for (size_t i = 0; i < walk->running_count; i++) {
        const struct rs_running *running = &walk->running[i];
        if (running->end_ns - start_ns > gap_ns / STAMP_SLACK_ONE_IN) {
            walk->running[kept++] = *running;
        } else if (!ran_behind_work(running, gap_ns, start_ns)) {
            free_ns = RS_MAX(free_ns, running->end_ns);
            walk->awaited[walk->awaited_count++] = running->tag;
        }
    }
    walk->running_count = kept;
    for (size_t i = 0; i < kept; i++) {
        walk->running[i].longest_gap_ns = RS_MAX(walk->running[i].longest_gap_ns, start_ns - free_ns);
    }
    return (float)(start_ns - free_ns);
}
