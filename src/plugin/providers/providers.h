/* Passes events to the providers that RANKSCOPE_PROVIDERS chose. While nobody listens, no event is even described. */
#pragma once

#include "plugin/providers/events.h"
#include "plugin/table/atomics.h"

#define RS_HAS_PROVIDERS (RS_HAS_USDT || RS_HAS_NVTX || RS_HAS_LTTNG)

/* The set of events that had a listener when the collector last looked. */
extern _Atomic unsigned rs_events_listened_to;

static inline bool rs_providers_want(unsigned events)
{
    return RS_HAS_PROVIDERS && RS_UNLIKELY(RS_LOAD(rs_events_listened_to) & events);
}

/* Any trouble is one warning. True if another party's library was loaded, which has an exit handler of its own. */
bool rs_providers_open(void);
/* Looks again at who is listening. */
void rs_providers_poll(void);
void rs_providers_emit(enum rs_event_type type, const struct rs_event *event);
void rs_providers_forget_comm(uint32_t comm_index);
/* For good, at exit and in a forked child, where the tracers' own threads and buffers are not to be relied on. */
void rs_providers_close(void);
