/* Sorts a sealed job's operations into the lists that share a run of sequence numbers, and numbers each run. */
#pragma once

#include "analyse/align/aligner.h"

void rs_number_tracks(struct rs_aligner *aligner);
