/* The thread that takes requests from `rankscope ctl`. See format/control.h. */
#pragma once

#include "base/error.h"

bool rs_listener_start(struct rs_error *error);
/* Tells it the global rank of one of the process's ranks. They are numbered from 0, in order. */
void rs_listener_set_rank(int local_rank, int32_t rank);
