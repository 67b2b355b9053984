/* Gives a communicator to the collectives that have none, by finding the ranks whose own ran at the same instants. */
#pragma once

#include "analyse/align/aligner.h"
#include "analyse/align/process_groups.h"

void rs_infer_groups(struct rs_aligner *aligner, struct rs_process_groups *groups);
