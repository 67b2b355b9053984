/* The Python calls of a profile taken with_stack. Only those that span a tick are kept, which is very few of them. */
#pragma once

#include "read/kineto/walk.h"

#define RS_KINETO_TICK_NS (5 * RS_MS)

/* Whether a Python call is on the main thread and spans a tick. */
bool rs_kineto_frame_is_sampled(const struct rs_kineto_event *event);
/* "train.py(12): step" as "train.py:12 in step", interned. NULL for what is no frame. */
const char *rs_kineto_frame_text(const char *name);
