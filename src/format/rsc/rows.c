#include "format/rsc/rows.h"

#include "format/rsc/events.h"

/* Bounds the search for a text that the block already has. */
#define ROWS_PER_BLOCK 256

struct row_block {
    const struct rs_kind *kind;
    const char *records;
    int64_t base_ns;
};

static const void *row_of(const struct row_block *block, size_t row)
{
    return block->records + row * block->kind->size;
}

/* How many rows back the field has the same text, or 0. */
static size_t rows_back(const struct row_block *block, size_t row, const struct rs_kind_field *field)
{
    const char *text = rs_field_text(field, row_of(block, row));
    for (size_t back = 1; text != NULL && back <= row; back++) {
        if (rs_field_text(field, row_of(block, row - back)) == text) {
            return back;
        }
    }
    return 0;
}

static void put_field(struct rs_out *out, const struct row_block *block, size_t row, const struct rs_kind_field *field)
{
    if (rs_field_is_text(field)) {
        size_t back = rows_back(block, row, field);
        rs_wire_put(out, back);
        if (back == 0) {
            rs_wire_put_text(out, rs_field_text(field, row_of(block, row)));
        }
        return;
    }
    int64_t value = rs_field_number(field, row_of(block, row));
    rs_wire_put_signed(out, field->type == RS_TYPE_TIME ? rs_wrapping_sub(value, block->base_ns) : value);
}

static struct rs_block_head head_of(const struct row_block *block, uint16_t stream, size_t count)
{
    struct rs_block_head head = {.type = block->kind->block_type,
                                 .stream = stream,
                                 .count = (uint32_t)count,
                                 .first_ns = RS_NO_TIME,
                                 .last_ns = RS_NO_TIME};
    for (size_t row = 0; row < count; row++) {
        int64_t ns = rs_record_time(block->kind, row_of(block, row));
        int64_t end_ns = rs_record_end(block->kind, row_of(block, row));
        if (head.first_ns == RS_NO_TIME || (ns != RS_NO_TIME && ns < head.first_ns)) {
            head.first_ns = ns;
        }
        head.last_ns = RS_MAX(head.last_ns, RS_MAX(ns, end_ns));
    }
    return head;
}

static void put_block(struct rs_out *out, uint16_t stream, struct row_block block, size_t count)
{
    struct rs_block_head head = head_of(&block, stream, count);
    block.base_ns = head.last_ns;
    size_t begin = rs_block_begin(out);
    struct rs_out fields = {0};
    for (size_t row = 0; row < count; row++) {
        fields.length = 0;
        RS_FOR_FIELDS (field, block.kind) {
            put_field(&fields, &block, row, field);
        }
        rs_wire_put(out, fields.length);
        rs_put_bytes(out, fields.data, fields.length);
    }
    out->error = out->error != 0 ? out->error : fields.error;
    rs_out_free(&fields);
    rs_block_end(out, begin, head);
}

void rs_rsc_put_records(struct rs_out *out, uint16_t stream, const struct rs_kind *kind, const void *records,
                        size_t count)
{
    /* Gaps keep the block that the first release reads, which holds one. */
    size_t per_block = kind->id == RS_KIND_gap ? 1 : ROWS_PER_BLOCK;
    struct row_block all = {kind, records};
    for (size_t first = 0; first < count; first += per_block) {
        if (kind->id == RS_KIND_gap) {
            rs_rsc_put_gap(out, stream, row_of(&all, first));
        } else {
            put_block(out, stream, (struct row_block){kind, row_of(&all, first)}, RS_MIN(per_block, count - first));
        }
    }
}

static void get_field(struct rs_wire *wire, int64_t base_ns, union rs_any_record *rows, size_t row,
                      const struct rs_kind_field *field)
{
    if (rs_field_is_text(field)) {
        size_t back = rs_wire_check(wire, (int64_t)rs_wire_get(wire), 0, (int64_t)row);
        rs_field_set_text(field, &rows[row],
                          back == 0 ? rs_wire_get_text(wire) : rs_field_text(field, &rows[row - back]));
    } else if (field->type == RS_TYPE_TIME) {
        int64_t ns = rs_wrapping_add(rs_wire_get_signed(wire), base_ns);
        wire->broken |= !rs_time_is_sane(ns);
        rs_field_set_number(field, &rows[row], ns);
    } else {
        rs_field_set_number(field, &rows[row], rs_wire_check(wire, rs_wire_get_signed(wire), RS_UNKNOWN, RS_MAX_TIME));
    }
}

/* A row from an earlier release may end before the last fields, and one from a later release may go on after them. */
static bool get_row(struct rs_wire *wire, const struct rs_block_head *head, const struct rs_kind *kind,
                    union rs_any_record *rows, size_t row)
{
    int64_t length = (int64_t)rs_wire_get(wire);
    length = rs_wire_check(wire, length, 0, wire->end - wire->at);
    struct rs_wire fields = {wire->at, wire->at + length};
    wire->at += length;
    rows[row] = rs_blank_record(kind);
    RS_FOR_FIELDS (field, kind) {
        if (fields.at < fields.end) {
            get_field(&fields, head->last_ns, rows, row, field);
        }
    }
    return !wire->broken && !fields.broken;
}

bool rs_rsc_get_records(const struct rs_block_head *head, const char *payload, rs_record_visitor *visit, void *context)
{
    const struct rs_kind *kind = rs_kind_of_block(head->type);
    struct rs_wire wire = {payload, payload + head->length};
    union rs_any_record rows[ROWS_PER_BLOCK];
    size_t count = kind->id == RS_KIND_gap ? 1 : head->count;
    bool is_valid = count <= ROWS_PER_BLOCK;
    for (size_t row = 0; is_valid && row < count; row++) {
        is_valid = kind->id == RS_KIND_gap ? rs_rsc_get_gap(&wire, head, &rows[row].gap)
                                           : get_row(&wire, head, kind, rows, row);
    }
    for (size_t row = 0; is_valid && row < count; row++) {
        visit(context, kind, &rows[row]);
    }
    return is_valid;
}
