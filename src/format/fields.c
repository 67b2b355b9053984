#include "format/fields.h"

#include <math.h>

#define DESCRIBE_FIELD(symbol, key, type) {key, RS_FIELD_TYPE_##type},
const struct rs_field rs_op_fields[RS_FIELD_COUNT] = {RS_OP_FIELDS(DESCRIBE_FIELD)};

static struct rs_field_value integer(int64_t value, int64_t unknown)
{
    return (struct rs_field_value){.known = value != unknown, .integer = value};
}

static struct rs_field_value decimal(double value)
{
    return (struct rs_field_value){.known = isfinite(value), .decimal = value};
}

static struct rs_field_value text(const char *value)
{
    return (struct rs_field_value){.known = value != NULL, .text = value};
}

static void fill_times(const struct rs_op_record *record, struct rs_field_value *values)
{
    const struct rs_op *op = record->op;
    bool placed = (op->flags & RS_FLAG_DURATION_ONLY) == 0;
    int64_t duration = rs_op_duration(op);
    double algbw = duration > 0 && op->bytes >= 0 ? (double)op->bytes / (double)duration : NAN;
    values[RS_FIELD_ENQUEUE_NS] = integer(op->enqueue_ns, RS_NO_TIME);
    values[RS_FIELD_START_NS] = integer(placed ? op->start_ns : RS_NO_TIME, RS_NO_TIME);
    values[RS_FIELD_END_NS] = integer(placed ? op->end_ns : RS_NO_TIME, RS_NO_TIME);
    values[RS_FIELD_STATE] = text(rs_state_names[op->state]);
    values[RS_FIELD_TIMING] = text(rs_timing_names[op->timing]);
    values[RS_FIELD_DUR_NS] = integer(duration, RS_UNKNOWN);
    values[RS_FIELD_ALGBW_GBS] = decimal(algbw);
    values[RS_FIELD_BUSBW_GBS] = decimal(algbw * rs_bus_factor(op->kind, record->comm->size));
}

void rs_op_field_values(const struct rs_op_record *record, struct rs_field_value values[RS_FIELD_COUNT])
{
    const struct rs_op *op = record->op;
    bool rooted = rs_kind_has_root(op->kind);
    values[RS_FIELD_RANK] = integer(record->who->rank, RS_UNKNOWN);
    values[RS_FIELD_HOST] = text(record->who->host);
    values[RS_FIELD_DEVICE] = integer(record->who->device, RS_UNKNOWN);
    values[RS_FIELD_JOB] = text(record->who->job);
    values[RS_FIELD_COMM] = text(record->comm->id);
    values[RS_FIELD_COMM_NAME] = text(record->comm->name);
    values[RS_FIELD_COMM_RANK] = integer(record->comm->rank, RS_UNKNOWN);
    values[RS_FIELD_COMM_SIZE] = integer(record->comm->size, RS_UNKNOWN);
    values[RS_FIELD_OP] = text(rs_op_kind_name(op->kind));
    values[RS_FIELD_SEQ] = integer(op->seq, RS_UNKNOWN);
    values[RS_FIELD_PEER] = integer(rooted ? RS_UNKNOWN : op->peer, RS_UNKNOWN);
    values[RS_FIELD_ROOT] = integer(rooted ? op->root : RS_UNKNOWN, RS_UNKNOWN);
    values[RS_FIELD_BYTES] = integer(op->bytes, RS_UNKNOWN);
    values[RS_FIELD_DTYPE] = text(rs_name_text(RS_NAMES_DTYPE, op->dtype));
    values[RS_FIELD_ALGO] = text(rs_name_text(RS_NAMES_ALGO, op->algo));
    values[RS_FIELD_PROTO] = text(rs_name_text(RS_NAMES_PROTO, op->proto));
    values[RS_FIELD_CHANNELS] = integer(op->channels, 0);
    fill_times(record, values);
}
