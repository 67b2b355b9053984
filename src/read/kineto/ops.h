/* Turns a linked trace's kernels and gloo events into the model's operations. */
#pragma once

#include "model/job.h"
#include "read/kineto/trace.h"

/* Zeroed at first, but for `trace` and `job`. */
struct rs_kineto_ops {
    const struct rs_kineto_trace *trace;
    struct rs_job *job;
    struct rs_map listed;             /* a group's name to its place in the header */
    struct rs_map rosters;            /* a group's name to its place in the job's rosters, or RS_UNKNOWN */
    struct rs_map joined;             /* a rank and a group's name to the value for rs_op.comm */
    struct rs_map details;            /* a rank and a thread to the value for rs_op.detail */
    const char *only_group[2];        /* of gloo, and of NCCL */
    int64_t filled_ranks;             /* for rs_torch_complete_ranks() */
    RS_VEC(struct rs_child) children; /* of the operation in hand */
};

void rs_kineto_begin_ops(struct rs_kineto_ops *ops);
void rs_kineto_add_op(struct rs_kineto_ops *ops, struct rs_rank *rank, const struct rs_kineto_comm *comm);
void rs_kineto_end_ops(struct rs_kineto_ops *ops);
