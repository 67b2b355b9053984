/* Decides what has become of one task. No callback says that an operation finished, so that has to be worked out. */
#pragma once

#include "plugin/collect/task.h"

/* Times are on the host's monotonic clock. */
struct rs_outcome {
    int64_t start_ns;
    int64_t end_ns;
    uint8_t state;
    uint8_t timing;
    bool is_suspect;
    bool is_final;     /* nothing that NCCL may still say would change it */
    bool is_overtaken; /* later operations finished, and some of its own channels never did */
};

/* One round over one backlog, in order. */
struct rs_completion {
    struct rs_backlog *backlog;
    const struct rs_round_moment *moment;
    struct rs_horizon horizon;
    uint32_t abandoned_to_drop; /* how many more of the oldest are to be given up */
    uint32_t abandoned;         /* how many were kept */
    bool has_open_launch;       /* an earlier launch is neither final nor overtaken */
    uint32_t open_launch;
};

struct rs_completion rs_completion_begin(struct rs_backlog *backlog, const struct rs_round_moment *moment);
void rs_resolve(struct rs_completion *completion, const struct rs_task *task, struct rs_outcome *outcome);
