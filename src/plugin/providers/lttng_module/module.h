/* What the LTTng module exports. The two libraries share struct rs_event, so they must be of one release. */
#pragma once

#include "plugin/providers/events.h"

#define RS_LTTNG_MODULE_FILE "librankscope-lttng.so"

struct rs_lttng_module {
    const char *version;
    unsigned (*listened_to)(void);
    void (*emit)(enum rs_event_type type, const struct rs_event *event);
};
