/* Asks what if: runs a graph again with some own time and some transfers cut short. */
#pragma once

#include "analyse/slow/taper.h"

struct rs_what_if {
    float *cuts;           /* by node, all ranks end to end */
    float *savings;        /* by instance */
    double *gains;         /* by slot: how much sooner the rank would have finished */
    double *tapered_gains; /* the same, with each change weighted by the taper */
};

/* Changes pile up, so each cause is priced with the earlier ones removed. A trial is kept or undone. */
struct rs_replay {
    const struct rs_summary *summary;
    const struct rs_graph *graph;
    struct rs_taper taper;
    size_t *first_node; /* by slot, with one more at the end; NULL before the first trial */
    struct rs_what_if kept;
    struct rs_what_if trial;
};

/* Begins a trial from the changes that were kept. */
void rs_replay_try(struct rs_replay *replay);
/* Works out the trial's gains. */
void rs_replay_run(struct rs_replay *replay);
void rs_replay_keep(struct rs_replay *replay);
void rs_replay_free(struct rs_replay *replay);

/* When a node's instance ended, on the common clock. */
static inline int64_t rs_node_time(const struct rs_graph *graph, const struct rs_node *node)
{
    return graph->instances.items[node->instance].ns;
}

static inline const struct rs_track_summary *rs_node_track(const struct rs_replay *replay, const struct rs_node *node)
{
    return &replay->summary->tracks.items[replay->graph->instances.items[node->instance].track];
}
