#include "read/flight_recorder/entry.h"

#include "base/intern.h"
#include "read/pytorch.h"

#include <ctype.h>
#include <inttypes.h>

#define MAX_FRAMES 64

/* JSON writes a missing time as 0. */
static int64_t time_at(struct rs_datum entry, const char *key)
{
    int64_t ns = rs_datum_number(rs_datum_get(entry, key), RS_MAX_TIME);
    return ns > 0 ? ns : RS_NO_TIME;
}

static uint8_t dtype_at(struct rs_datum dtypes, size_t index)
{
    return rs_name_id(RS_NAMES_DTYPE, rs_datum_text(rs_datum_item(dtypes, index)));
}

static int64_t tensor_bytes(struct rs_datum shape, uint8_t dtype)
{
    int64_t bytes = rs_dtype_bytes(dtype) > 0 ? rs_dtype_bytes(dtype) : RS_UNKNOWN;
    for (size_t i = 0; bytes != RS_UNKNOWN && i < rs_datum_count(shape); i++) {
        int64_t extent = rs_datum_number(rs_datum_item(shape, i), RS_MAX_BYTES / RS_MAX(bytes, 1));
        bytes = extent == RS_UNKNOWN ? RS_UNKNOWN : bytes * extent;
    }
    return bytes;
}

static int64_t total_bytes(struct rs_datum shapes, struct rs_datum dtypes)
{
    int64_t total = rs_datum_count(shapes) > 0 ? 0 : RS_UNKNOWN;
    for (size_t i = 0; total != RS_UNKNOWN && i < rs_datum_count(shapes); i++) {
        int64_t bytes = tensor_bytes(rs_datum_item(shapes, i), dtype_at(dtypes, i));
        total = bytes == RS_UNKNOWN || total + bytes > RS_MAX_BYTES ? RS_UNKNOWN : total + bytes;
    }
    return total;
}

static void read_size(struct rs_op *op, struct rs_datum entry)
{
    struct rs_datum input_dtypes = rs_datum_get(entry, "input_dtypes");
    struct rs_datum output_dtypes = rs_datum_get(entry, "output_dtypes");
    int64_t input = total_bytes(rs_datum_get(entry, "input_sizes"), input_dtypes);
    int64_t output = total_bytes(rs_datum_get(entry, "output_sizes"), output_dtypes);
    op->bytes = RS_MAX(input, output);
    op->dtype = dtype_at(rs_datum_count(input_dtypes) > 0 ? input_dtypes : output_dtypes, 0);
}

/* The times are those at which a poll noticed, so only a duration can be trusted. */
static void read_progress(struct rs_op *op, struct rs_datum entry)
{
    const char *state = rs_datum_text(rs_datum_get(entry, "state"));
    double duration_ns = rs_datum_real(rs_datum_get(entry, "duration_ms")) * RS_MS;
    op->enqueue_ns = time_at(entry, "time_created_ns");
    op->state = RS_STATE_ENQUEUED;
    if (state != NULL && strcmp(state, "started") == 0) {
        op->state = RS_STATE_STARTED;
        op->start_ns = time_at(entry, "time_discovered_started_ns");
    } else if (state != NULL && strcmp(state, "completed") == 0) {
        int64_t noticed_ns = time_at(entry, "time_discovered_completed_ns");
        op->state = RS_STATE_DONE;
        op->end_ns = RS_MAX(noticed_ns, op->enqueue_ns);
        if (duration_ns >= 0 && duration_ns < (double)op->end_ns) {
            op->start_ns = op->end_ns - (int64_t)duration_ns;
            op->timing = RS_TIMING_CUDA_EVENT;
        }
        op->flags |= op->start_ns != RS_NO_TIME ? RS_FLAG_DURATION_ONLY : RS_FLAG_SUSPECT;
    }
}

static const char *read_stack(struct rs_datum frames)
{
    struct rs_out stack = {0};
    for (size_t i = 0; i < RS_MIN(rs_datum_count(frames), MAX_FRAMES); i++) {
        struct rs_datum frame = rs_datum_item(frames, i);
        const char *file = rs_datum_text(rs_datum_get(frame, "filename"));
        const char *function = rs_datum_text(rs_datum_get(frame, "name"));
        rs_printf(&stack, "%s%.300s:%" PRId64 " in %.100s", i > 0 ? "\n" : "", file != NULL ? file : "?",
                  rs_datum_number(rs_datum_get(frame, "line"), INT32_MAX), function != NULL ? function : "?");
    }
    const char *text = stack.length > 0 ? rs_intern(rs_out_text(&stack)) : NULL;
    rs_out_free(&stack);
    return text;
}

/* "nccl:coalesced", or in capitals what the batch stands for. "nccl:allreduce_coalesced" is a whole operation. */
static bool closes_batch(const char *label, uint8_t kind)
{
    const char *name = strchr(label, ':') != NULL ? strchr(label, ':') + 1 : label;
    return strstr(name, "coalesced") != NULL && (kind == RS_OP_UNKNOWN || isupper((unsigned char)*name));
}

struct rs_dump_entry rs_read_entry(struct rs_datum datum)
{
    const char *label = rs_datum_text(rs_datum_get(datum, "profiling_name"));
    struct rs_torch_name name = rs_torch_parse_name(label != NULL ? label : "");
    struct rs_datum seq = rs_datum_get(datum, "collective_seq_id");
    struct rs_dump_entry entry = {
        .op = RS_BLANK_OP,
        .transfer_seq = rs_datum_number(rs_datum_get(datum, "p2p_seq_id"), RS_MAX_TIME),
        .op_id = rs_datum_number(rs_datum_get(datum, "op_id"), RS_MAX_TIME),
        .stack = read_stack(rs_datum_get(datum, "frames")),
        .closes_batch = closes_batch(label != NULL ? label : "", name.kind),
        .is_retired = rs_datum_number(rs_datum_get(datum, "retired"), 1) == 1,
    };
    entry.op.kind = name.kind;
    entry.op.peer = name.peer;
    entry.op.flags = RS_FLAG_SEQ_SHARED;
    /* The two ends of a transfer count apart, so their numbers join nothing. */
    if (!rs_kind_has_peer(name.kind) && rs_datum_number(rs_datum_get(datum, "is_p2p"), 1) != 1) {
        entry.op.seq = rs_datum_number(seq.value != NULL ? seq : rs_datum_get(datum, "seq_id"), RS_MAX_TIME);
    }
    read_size(&entry.op, datum);
    read_progress(&entry.op, datum);
    return entry;
}
