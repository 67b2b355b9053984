/* The kinds of job that the scorecard draws: a fault, in a layout, with one further trait. */
#pragma once

#include "sim/spec.h"

/* A slow host thread or a slow GPU. */
#define RS_SIM_LATE_RANK RS_SIM_FAULT_COUNT

enum rs_sim_layout {
    RS_LAYOUT_MIXED, /* tensor, pipeline, data and expert parallelism in any mix */
    RS_LAYOUT_DDP,
    RS_LAYOUT_FSDP,
    RS_LAYOUT_HSDP,
    RS_LAYOUT_TENSOR_DATA,
    RS_LAYOUT_RING,
    RS_LAYOUT_GLOO,
    RS_LAYOUT_ANY, /* one of the above */
    RS_LAYOUT_PIPELINE,
    RS_LAYOUT_EXPERTS,
    RS_LAYOUT_SERVING,
    RS_LAYOUT_RL,
    RS_LAYOUT_WIDE, /* 256 to 1,024 ranks */
};

enum rs_sim_trait {
    RS_TRAIT_NONE,
    RS_TRAIT_SHORT, /* a profile of 3 to 5 steps */
    RS_TRAIT_SHORT_MARKED,
    RS_TRAIT_PERIODIC,
    RS_TRAIT_INTERMITTENT,
    RS_TRAIT_EPISODE,
    RS_TRAIT_DRIFT,
    RS_TRAIT_TWO_CULPRITS,
    RS_TRAIT_NOISY, /* 5 to 10% jitter */
    RS_TRAIT_UNLIKE_GPUS,
    RS_TRAIT_WARM_UP,
    RS_TRAIT_HOT_EXPERT,
    RS_TRAIT_LONG_WAITS, /* usual ones, of over a minute */
    RS_TRAIT_KILLED,     /* by the launcher, within seconds */
    RS_TRAIT_QUICK_ABORTS,
    RS_TRAIT_TIMEOUT,
    RS_TRAIT_LATE_FILES,
    RS_TRAIT_OTHER_DISK,
};

struct rs_sim_job_kind {
    const char *name;
    enum rs_sim_fault fault;
    enum rs_sim_layout layout;
    enum rs_sim_trait trait;
};

/* A zeroed entry follows the last. */
extern const struct rs_sim_job_kind rs_sim_job_kinds[];
