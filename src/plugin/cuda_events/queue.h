/* Asks CUDA about one queue of timers, and reports what it finds. Only the poller's thread may. */
#pragma once

#include "plugin/cuda_events/timers.h"

/* One communicator's launches run in turn, so only the oldest is asked about. Gives its wait, or -1 if all are done. */
int64_t rs_timer_queue_poll(struct rs_comm_timers *timers, struct rs_timer_queue *queue);
/* Empties it. What is unfinished stays so if `is_stalled`, and otherwise has no time. */
void rs_timer_queue_clear(struct rs_comm_timers *timers, struct rs_timer_queue *queue, bool is_stalled);
