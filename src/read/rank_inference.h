/* Finds the ranks in logs that give only a place in a communicator, where one process may drive several GPUs. */
#pragma once

#include "model/job.h"

/* A zeroed one is empty. */
struct rs_rank_inference {
    struct rs_map members; /* a process's place in a communicator to a slot */
    struct rs_map claimed; /* a process's communicator to how many of its places the process holds */
    struct rs_map slots;   /* a process and a local rank to a slot */
};

/* `process` has a host and a pid, if the log gives them. A process's nth place in each communicator is its nth rank. */
struct rs_rank *rs_infer_rank(struct rs_rank_inference *inference, struct rs_job *job,
                              const struct rs_identity *process, const struct rs_membership *place);
/* Numbers each rank by its place in its largest communicator, and frees the inference. */
void rs_rank_inference_finish(struct rs_rank_inference *inference, struct rs_job *job);
