/* What each tracer's file gives. */
#pragma once

#include "base/error.h"
#include "plugin/providers/events.h"

struct rs_provider {
    /* Optional. Called once, before any event. */
    bool (*open)(struct rs_error *error);
    /* The set of events that someone is listening to now. */
    unsigned (*listened_to)(void);
    /* From any thread. */
    void (*emit)(enum rs_event_type type, const struct rs_event *event);
    /* Optional. The communicator has had its last event. */
    void (*forget_comm)(uint32_t comm_index);
};

extern const struct rs_provider rs_provider_usdt;
extern const struct rs_provider rs_provider_nvtx;
extern const struct rs_provider rs_provider_lttng;
