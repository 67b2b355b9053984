/* A profile's Python calls as samples of the main thread, so that one analysis serves profiles and traces. */
#pragma once

#include "model/rank.h"
#include "read/kineto/trace.h"

/* Sorts the trace's frames, and gives their samples to the rank. */
void rs_kineto_sample_frames(struct rs_kineto_trace *trace, struct rs_rank *rank);
