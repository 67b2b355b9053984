/* A tracepoint `rankscope:NAME` for each event. LTTng reads this file several times, with other macros each time. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER rankscope
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "plugin/providers/lttng_module/tracepoints.h"

#if !defined(RS_TRACEPOINTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define RS_TRACEPOINTS_H

#include "plugin/providers/events.h"

#include <lttng/tracepoint.h>

#define RS_LTTNG_HEX(name) lttng_ust_field_integer_hex(rs_field_HEX, name, event->name)
#define RS_LTTNG_NUMBER(name) lttng_ust_field_integer(rs_field_NUMBER, name, event->name)
#define RS_LTTNG_TEXT(name) lttng_ust_field_string(name, event->name)
#define RS_LTTNG_FIELD(type, name) RS_LTTNG_##type(name)
#define RS_LTTNG_EVENT(name, FIELDS)                                                               \
    LTTNG_UST_TRACEPOINT_EVENT(rankscope, name, LTTNG_UST_TP_ARGS(const struct rs_event *, event), \
                               LTTNG_UST_TP_FIELDS(FIELDS(RS_LTTNG_FIELD)))

RS_EVENTS(RS_LTTNG_EVENT)

#endif

#include <lttng/tracepoint-event.h>
