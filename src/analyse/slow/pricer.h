/*
 * Asks what if. Changes to the kept window pile up as a trial, which is priced by replay and then kept or undone, so
 * each cause is priced with the earlier ones already mended.
 */
#pragma once

#include "analyse/slow/blocks.h"
#include "analyse/slow/dag.h"

struct rs_timings {
    float *own;     /* by node */
    float *savings; /* by group */
    double gain_ns;
};

struct rs_pricer {
    const struct rs_dag *dag;
    const struct rs_blocks *blocks;
    uint8_t *block_of_instance;
    struct rs_timings kept;
    struct rs_timings trial;
    bool trying;
    bool calibrated; /* the gain of the unchanged graph is known */
};

struct rs_route_change {
    struct rs_stretch stretch;
    double share; /* of each transfer, to take off */
};

void rs_pricer_open(struct rs_pricer *pricer, const struct rs_dag *dag, const struct rs_blocks *blocks);
void rs_pricer_close(struct rs_pricer *pricer);

/* Gives each flagged cell (by slot and block) the own time of the peers that are not flagged. */
void rs_pricer_level(struct rs_pricer *pricer, const bool *cells);
/* By flagged slot: the least by which its own time exceeds its peers', allowing for overlap. The caller frees them. */
double *rs_pricer_certain_excess(struct rs_pricer *pricer, const bool *cells);
/* The mean own time of a role's ranks in a stretch, with the earlier causes mended. */
double rs_pricer_work(const struct rs_pricer *pricer, const struct rs_role *role, struct rs_stretch stretch);
/* Shares each instance's own time evenly among its ranks. */
void rs_pricer_balance(struct rs_pricer *pricer);
void rs_pricer_scale(struct rs_pricer *pricer, const struct rs_role *role, struct rs_stretch stretch, double factor);
/* There is a change for each route. */
void rs_pricer_hasten(struct rs_pricer *pricer, const struct rs_route_change *changes);
void rs_pricer_mend_links(struct rs_pricer *pricer);

/* The time that the trial saves in the kept window. */
double rs_pricer_replay(struct rs_pricer *pricer);
/* How much of a stretch the kept window covers, from 0 to 1. */
double rs_pricer_coverage(const struct rs_pricer *pricer, struct rs_stretch stretch);
/* Ends a trial. One that is kept must have been replayed. */
void rs_pricer_settle(struct rs_pricer *pricer, bool keep);
