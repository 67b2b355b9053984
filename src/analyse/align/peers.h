/* Finds the other end of sends and receives that do not name it, by themselves or in a batch. */
#pragma once

#include "analyse/align/aligner.h"
#include "analyse/align/process_groups.h"

void rs_infer_peers(struct rs_aligner *aligner, const struct rs_process_groups *groups);
