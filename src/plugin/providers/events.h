/*
 * The one list of events and their fields, from which every provider is derived. Probes pass fields by position, so
 * append, never reorder. A number that is not known is -1, and times are Unix nanoseconds.
 */
#pragma once

#include "base/common.h"

/* Type and name. `id` pairs a begin with its end, within one process. */
#define RS_LEADING_FIELDS(X) X(TEXT, op) X(HEX, comm) X(NUMBER, seq) X(NUMBER, bytes) X(HEX, id)
#define RS_LESSER_FIELDS(X) X(NUMBER, enqueue_ns) X(NUMBER, comm_rank) X(NUMBER, peer)
#define RS_OUTCOME_FIELDS(X) X(NUMBER, start_ns) X(TEXT, state) X(TEXT, timing)

/* Older releases of bpftrace read only six arguments, and a USDT probe takes only twelve. */
#define RS_BEGIN_FIELDS(X) RS_LEADING_FIELDS(X) RS_LESSER_FIELDS(X)
#define RS_OP_END_FIELDS(X) RS_LEADING_FIELDS(X) X(NUMBER, dur_ns) RS_LESSER_FIELDS(X) RS_OUTCOME_FIELDS(X)

/*
 * Name and fields. An `op` is a record of the trace, told by the collector once its times have been judged.
 * A `task` is one collective, send or receive, told as it happens by whichever thread sees it.
 */
#define RS_EVENTS(X)               \
    X(op_begin, RS_BEGIN_FIELDS)   \
    X(op_end, RS_OP_END_FIELDS)    \
    X(task_begin, RS_BEGIN_FIELDS) \
    X(task_end, RS_BEGIN_FIELDS)

#define RS_DECLARE_EVENT(name, FIELDS) RS_EVENT_##name,
enum rs_event_type {
    RS_EVENTS(RS_DECLARE_EVENT) RS_EVENT_TYPES
};

/* Sets of events have a bit for each type. */
#define RS_EVENT_BIT(name) (1U << RS_EVENT_##name)
#define RS_OP_EVENTS (RS_EVENT_BIT(op_begin) | RS_EVENT_BIT(op_end))
#define RS_TASK_EVENTS (RS_EVENT_BIT(task_begin) | RS_EVENT_BIT(task_end))

typedef uint64_t rs_field_HEX;
typedef int64_t rs_field_NUMBER;
typedef const char *rs_field_TEXT;

#define RS_DECLARE_EVENT_FIELD(type, name) rs_field_##type name;
struct rs_event {
    RS_OP_END_FIELDS(RS_DECLARE_EVENT_FIELD)
    /* Not told, but there for a provider to keep its own things by. */
    uint32_t slot;
    uint16_t comm_index;
    uint8_t kind;
};
