#include "clickhouse/ship/source.h"

#include "base/clock.h"
#include "format/rsc/detail.h"
#include "model/fingerprint.h"
#include "model/supersede.h"
#include "write/ndjson.h"

static const struct rs_op *first_finished(const struct rs_rank *rank)
{
    RS_VEC_FOR (op, &rank->ops) {
        if (op->state == RS_STATE_DONE) {
            return op;
        }
    }
    return NULL;
}

static bool names_its_process(const struct rs_ch_source *source)
{
    return source->rsc != NULL && source->rank->who.began_ns != RS_NO_TIME;
}

bool rs_ch_source_is_distinct(const struct rs_ch_source *source)
{
    return source->id != 0 || names_its_process(source) || first_finished(source->rank) != NULL;
}

/* A process learns its rank as it goes, so in a .rsc file the name and the stream stand for that. */
void rs_ch_source_identify(struct rs_ch_source *source, const char *job)
{
    const struct rs_rank *rank = source->rank;
    const struct rs_op *op = names_its_process(source) ? NULL : first_finished(rank);
    const uint64_t traits[] = {
        rs_fingerprint_text(job),
        rs_fingerprint_text(rank->who.host),
        rank->who.pid,
        rank->who.began_ns,
        rank->segment,
        rank->local_rank,
        source->rsc != NULL ? rs_fingerprint_text(basename(source->path)) : (uint64_t)rank->who.rank,
        source->rsc != NULL ? rs_rsc_export_begins(source->rsc) : 0,
        op != NULL ? rs_fingerprint_text(rs_op_membership(rank, op)->id) : 0,
        op != NULL ? rs_op_membership(rank, op)->rank : 0,
        op != NULL ? op->seq : 0,
        op != NULL ? rs_op_time(op) : 0,
        op != NULL ? op->end_ns : 0,
    };
    source->id = rs_fingerprint(traits, sizeof traits) | 1;
    source->job = job;
    source->span = RS_NO_SPAN;
}

static struct rs_identity identity_of(const struct rs_ch_source *source)
{
    struct rs_identity who = source->rank->who;
    who.job = source->job;
    return who;
}

static void put_fields(struct rs_ch_block *block, const struct rs_op_record *record)
{
    struct rs_field_value values[RS_FIELD_COUNT];
    rs_op_field_values(record, values);
    for (int i = 0; i < RS_FIELD_COUNT; i++) {
        switch (rs_op_fields[i].type) {
        case RS_FIELD_TYPE_INT:
            rs_ch_put_int(block, values[i].integer, values[i].known);
            break;
        case RS_FIELD_TYPE_DECIMAL:
            rs_ch_put_decimal(block, values[i].decimal, values[i].known);
            break;
        case RS_FIELD_TYPE_TEXT:
            rs_ch_put_text(block, values[i].text);
            break;
        }
    }
}

static void put_detail(struct rs_ch_block *block, const struct rs_rank *rank, const struct rs_op *op,
                       struct rs_out *scratch)
{
    scratch->length = 0;
    if (op->detail != 0) {
        struct rs_detail detail = rs_op_detail(rank, op);
        rs_rsc_put_detail(scratch, &detail, rs_ch_detail_base(op));
    }
    rs_ch_put_bytes(block, scratch);
}

static bool is_stored(const struct rs_ch_source *source, const struct rs_map *stored, uint64_t ordinal)
{
    return ordinal < source->stored_count ||
           (ordinal < source->doubted_count && rs_map_find(stored, rs_ch_row_key(source->id, ordinal)) != NULL);
}

void rs_ch_source_put_ops(const struct rs_ch_source *source, const struct rs_map *stored, int64_t retention_ns,
                          struct rs_ch_block *ops)
{
    const struct rs_rank *rank = source->rank;
    struct rs_identity who = identity_of(source);
    int64_t expires_ns = rs_unix_ns() + retention_ns;
    struct rs_out scratch = {0};
    uint64_t next = source->next_ordinal;
    RS_VEC_FOR (op, &rank->ops) {
        if (op->state != RS_STATE_DONE || is_stored(source, stored, next++)) {
            continue;
        }
        int64_t ns = rs_op_is_dated(op) ? rs_op_time(op) : 0;
        rs_ch_begin_row(ops, ns, expires_ns);
        rs_ch_put_time(ops, ns);
        rs_ch_put_number(ops, source->id);
        rs_ch_put_number(ops, next - 1);
        put_fields(ops, &(struct rs_op_record){&who, rs_op_membership(rank, op), op});
        rs_ch_put_text(ops, who.library);
        rs_ch_put_number(ops, op->flags);
        put_detail(ops, rank, op, &scratch);
    }
    rs_out_free(&scratch);
}

static bool is_unfinished(const struct rs_op *op, const void *context RS_UNUSED)
{
    return op->state != RS_STATE_DONE;
}

void rs_ch_source_move_on(struct rs_ch_source *source)
{
    struct rs_rank *rank = source->rank;
    rs_span_join(&source->span, rs_rank_op_span(rank));
    if (source->rsc == NULL) {
        rs_rank_drop_superseded(rank);
    }
    size_t before = rank->ops.count;
    rs_rank_filter_ops(rank, is_unfinished, NULL);
    source->next_ordinal += before - rank->ops.count;
    if (rank->ops.count == 0) {
        RS_VEC_FREE(&rank->ops);
    }
}

/* The rank without its finished operations, as NDJSON. */
static void put_records(struct rs_out *out, const struct rs_ch_source *source)
{
    const struct rs_rank *read = source->rank;
    struct rs_job job = {0};
    struct rs_rank *rank = rs_job_add_rank(&job);
    rs_rank_copy_ops(rank, read);
    rank->who = identity_of(source);
    rank->alive_ns = read->alive_ns;
    rank->exit_ns = read->exit_ns;
    RS_VEC_FOR (gap, &read->gaps) {
        RS_VEC_PUSH(&rank->gaps, *gap);
    }
    /* In mid-file the list may name operations that have finished since. */
    if (source->rsc != NULL && source->file_bytes > 0) {
        rs_rsc_add_in_flight(source->rsc, source->rsc_index, rank);
    }
    struct rs_job shown = source->setting != NULL ? *source->setting : job;
    shown.ranks = job.ranks;
    rs_write_ndjson(out, &shown);
    rs_job_free(&job);
}

void rs_ch_source_put_state(struct rs_ch_source *source, int64_t retention_ns, struct rs_ch_block *ranks)
{
    if (source->next_ordinal < source->stored_count ||
        (source->next_ordinal == source->stored_count && source->file_bytes < source->stored_bytes)) {
        return;
    }
    const struct rs_rank *rank = source->rank;
    struct rs_identity who = identity_of(source);
    struct rs_span span = source->span;
    rs_span_cover(&span, RS_MAX(rank->alive_ns, rank->exit_ns));
    source->shipped_ns = RS_MAX(rs_unix_ns(), source->shipped_ns + 1);
    rs_ch_begin_row(ranks, who.began_ns != RS_NO_TIME ? who.began_ns : span.first_ns,
                    source->shipped_ns + retention_ns);
    rs_ch_put_date(ranks, span.last_ns);
    rs_ch_put_number(ranks, source->id);
    rs_ch_put_number(ranks, source->shipped_ns);
    rs_ch_put_number(ranks, source->next_ordinal);
    rs_ch_put_number(ranks, source->file_bytes);
    rs_ch_put_int(ranks, rank->segment, source->rsc != NULL);
    rs_ch_put_int(ranks, rank->local_rank, source->rsc != NULL);
    rs_ch_put_int_or_null(ranks, span.first_ns, RS_NO_TIME);
    rs_ch_put_int_or_null(ranks, span.last_ns, RS_NO_TIME);
    rs_ch_put_int_or_null(ranks, rank->exit_ns, RS_NO_TIME);
#define PUT_NUMBER(member, key, unknown) rs_ch_put_int_or_null(ranks, who.member, unknown);
#define PUT_TEXT(member, key) rs_ch_put_text(ranks, who.member);
    RS_IDENTITY_NUMBERS(PUT_NUMBER)
    RS_IDENTITY_TEXTS(PUT_TEXT)
    struct rs_out records = {0};
    put_records(&records, source);
    rs_ch_put_bytes(ranks, &records);
    rs_out_free(&records);
}
