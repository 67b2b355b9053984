/* Gives a communicator to sends and receives that name only a peer, which is a rank within it. */
#pragma once

#include "analyse/align/aligner.h"
#include "analyse/align/process_groups.h"

void rs_infer_groups_of_pairs(struct rs_aligner *aligner, const struct rs_process_groups *groups);
