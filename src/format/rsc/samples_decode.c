#include "base/intern.h"
#include "format/rsc/samples.h"

/* Real stacks are a few hundred times as long as what the file has of them. */
#define MOST_EXPANSION 2048
#define MOST_FIELDS 64

/* One that was lost is all zeros. */
struct rs_frame_entry {
    const char *text; /* interned; a frame has its whole stack here once a sample has needed it */
    uint32_t length;  /* of a text */
    uint16_t caller;  /* these three are entries' numbers */
    uint16_t start;   /* 0 unless it is a frame */
    uint16_t rest;
};

static struct rs_frame_entry *entry_at(const struct rs_frame_table *table, size_t number)
{
    return &table->entries.items[number - 1];
}

static struct rs_frame_entry get_entry(struct rs_wire *wire, int64_t number)
{
    uint64_t opening = rs_wire_get(wire);
    int64_t half = (int64_t)(opening / 2);
    if (opening % 2 == 0) {
        int64_t length = rs_wire_check(wire, half, 0, RS_MIN(wire->end - wire->at, RS_LONGEST_CODED_STACK));
        wire->at += length;
        wire->broken |= memchr(wire->at - length, '\0', length) != NULL;
        return (struct rs_frame_entry){wire->broken ? NULL : rs_intern_bytes(wire->at - length, length), length};
    }
    int64_t to_caller = rs_wire_check(wire, half, 0, number - 1);
    int64_t to_start = rs_wire_check(wire, (int64_t)rs_wire_get(wire), 1, number - 1);
    int64_t to_rest = rs_wire_check(wire, (int64_t)rs_wire_get(wire), 1, number - 1);
    return (struct rs_frame_entry){
        .caller = to_caller != 0 ? number - to_caller : 0, .start = number - to_start, .rest = number - to_rest};
}

static void get_entries(struct rs_frame_table *table, const struct rs_block_head *head, struct rs_wire *wire)
{
    int64_t began_ns = rs_wrapping_sub(head->first_ns, rs_wire_get_signed(wire));
    int64_t before = rs_wire_check(wire, (int64_t)rs_wire_get(wire), 0, RS_MAX_FRAME_ENTRIES);
    int64_t added = rs_wire_check(wire, (int64_t)rs_wire_get(wire), 0, RS_MAX_FRAME_ENTRIES - before);
    table->entries.count = began_ns == table->began_ns ? RS_MIN(table->entries.count, (size_t)before) : 0;
    table->began_ns = began_ns;
    table->allowance += (int64_t)head->length * MOST_EXPANSION;
    while (table->entries.count < (size_t)before) {
        RS_VEC_PUSH(&table->entries, (struct rs_frame_entry){0});
    }
    for (int64_t number = before + 1; number <= before + added && !wire->broken; number++) {
        struct rs_frame_entry entry = get_entry(wire, number);
        RS_VEC_PUSH(&table->entries, wire->broken ? (struct rs_frame_entry){0} : entry);
    }
}

static bool put_text(struct rs_out *out, const struct rs_frame_table *table, size_t number)
{
    const struct rs_frame_entry *entry = number != 0 ? entry_at(table, number) : NULL;
    if (entry == NULL || entry->text == NULL || entry->start != 0) {
        return false;
    }
    rs_put_bytes(out, entry->text, entry->length);
    return true;
}

static const char *spell_out(struct rs_frame_table *table, size_t number)
{
    struct rs_out out = {0};
    bool is_whole = table->allowance > 0;
    while (number != 0 && is_whole) {
        const struct rs_frame_entry *frame = entry_at(table, number);
        is_whole = put_text(&out, table, frame->start) && put_text(&out, table, frame->rest) &&
                   out.length < RS_LONGEST_CODED_STACK;
        number = frame->caller;
        rs_put(&out, number != 0 ? "\n" : "");
    }
    table->allowance -= (int64_t)out.length;
    if (is_whole) {
        return rs_intern_out(&out);
    }
    rs_out_free(&out);
    return NULL;
}

static const char *stack_of(struct rs_frame_table *table, size_t number)
{
    struct rs_frame_entry *entry = number != 0 ? entry_at(table, number) : NULL;
    if (entry != NULL && entry->text == NULL) {
        entry->text = spell_out(table, number);
    }
    return entry != NULL ? entry->text : NULL;
}

/* `row` has the numbers of the row before. Fields that a later release has added are passed over. */
static void get_row(struct rs_frame_table *table, struct rs_wire *wire, int64_t *row, struct rs_sample *sample)
{
    for (uint64_t changed = rs_wire_get(wire); changed != 0; changed &= changed - 1) {
        int64_t *value = &row[__builtin_ctzll(changed)];
        *value = rs_wrapping_add(*value, rs_wire_get_signed(wire));
    }
    const struct rs_kind *kind = &rs_kinds[RS_KIND_sample];
    RS_FOR_FIELDS (field, kind) {
        int64_t value = row[field - kind->fields];
        if (rs_field_is_text(field)) {
            rs_field_set_text(field, sample,
                              stack_of(table, rs_wire_check(wire, value, 0, (int64_t)table->entries.count)));
        } else if (field->type == RS_TYPE_TIME) {
            wire->broken |= !rs_time_is_sane(value);
            rs_field_set_number(field, sample, value);
        } else {
            rs_field_set_number(field, sample, rs_wire_check(wire, value, RS_UNKNOWN, RS_MAX_TIME));
        }
    }
}

int64_t rs_rsc_frame_table_began(const struct rs_block_head *head, const char *payload)
{
    return rs_wrapping_sub(head->first_ns, rs_wire_get_signed(&(struct rs_wire){payload, payload + head->length}));
}

bool rs_rsc_get_coded_samples(struct rs_frame_table *table, const struct rs_block_head *head, const char *payload,
                              struct rs_sample samples[RS_MAX_CODED_SAMPLES])
{
    struct rs_wire wire = {payload, payload + head->length, head->count > RS_MAX_CODED_SAMPLES};
    int64_t row[MOST_FIELDS] = {head->first_ns};
    get_entries(table, head, &wire);
    for (size_t i = 0; samples != NULL && i < head->count && !wire.broken; i++) {
        get_row(table, &wire, row, &samples[i]);
    }
    return !wire.broken;
}

void rs_frame_table_keep_strings(const struct rs_frame_table *table)
{
    RS_VEC_FOR (entry, &table->entries) {
        rs_intern_keep(entry->text);
    }
}

void rs_frame_table_free(struct rs_frame_table *table)
{
    RS_VEC_FREE(&table->entries);
}
