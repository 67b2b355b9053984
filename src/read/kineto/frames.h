/*
 * The Python calls of a profile taken with_stack, as samples of the main thread, so that one analysis serves profiles
 * and traces. Only calls that span a tick are kept, which is very few of them.
 */
#pragma once

#include "model/rank.h"
#include "read/kineto/trace.h"

/* Whether a Python call is on the main thread and spans a tick. */
bool rs_kineto_frame_is_sampled(const struct rs_kineto_event *event);
/* "train.py(12): step" as "train.py:12 in step", interned. NULL for what is no frame. */
const char *rs_kineto_frame_text(const char *name);
/* Sorts the trace's frames, and gives their samples to the rank. */
void rs_kineto_sample_frames(struct rs_kineto_trace *trace, struct rs_rank *rank);
