#include "plugin/collect/op_events.h"

#include "plugin/providers/task_events.h"

static void tell(enum rs_event_type type, uint32_t unit, const struct rs_op *op)
{
    struct rs_event event = rs_event_of_call(unit);
    event.kind = op->kind;
    event.op = rs_op_kind_name(op->kind);
    event.seq = op->seq;
    event.bytes = op->bytes;
    event.peer = op->peer;
    event.start_ns = op->start_ns != RS_NO_TIME ? op->start_ns : RS_UNKNOWN;
    event.dur_ns = rs_op_duration(op);
    event.state = rs_state_names[op->state];
    event.timing = rs_timing_names[op->timing];
    rs_providers_emit(type, &event);
}

void rs_op_tell_begin(uint32_t unit, const struct rs_op *op)
{
    if (!rs_entries[unit].has_told_begin) {
        rs_entries[unit].has_told_begin = true;
        tell(RS_EVENT_op_begin, unit, op);
    }
}

void rs_op_tell_end(uint32_t unit, const struct rs_op *op)
{
    rs_op_tell_begin(unit, op);
    tell(RS_EVENT_op_end, unit, op);
}
