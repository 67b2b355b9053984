/* Gives gloo's collectives their communicator, which its traces do not name, by the worker threads that ran them. */
#pragma once

#include "analyse/align/aligner.h"
#include "analyse/align/process_groups.h"

void rs_infer_groups_of_pools(struct rs_aligner *aligner, const struct rs_process_groups *groups);
