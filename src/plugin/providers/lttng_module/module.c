/* The only code that links to LTTng-UST. Loading it registers the tracepoints with the session daemon. */
#include "plugin/providers/lttng_module/module.h"

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "plugin/providers/lttng_module/tracepoints.h"

static unsigned listened_to(void)
{
#define ADD_IF_ENABLED(name, FIELDS) | (lttng_ust_tracepoint_enabled(rankscope, name) ? RS_EVENT_BIT(name) : 0)
    return 0 RS_EVENTS(ADD_IF_ENABLED);
}

#define FIRE(name, FIELDS)                            \
    case RS_EVENT_##name:                             \
        lttng_ust_tracepoint(rankscope, name, event); \
        break;

static void emit(enum rs_event_type type, const struct rs_event *event)
{
    switch (type) {
        RS_EVENTS(FIRE)
    default:
        break;
    }
}

__attribute__((visibility("default"))) const struct rs_lttng_module rs_lttng_module = {RS_VERSION, listened_to, emit};
