#include "plugin/cuda_events/timers.h"

struct rs_comm_timers *_Atomic rs_comm_timers[RS_MAX_COMMS];
