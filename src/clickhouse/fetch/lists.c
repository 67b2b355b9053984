#include "clickhouse/fetch/lists.h"

#include "clickhouse/fetch/op_row.h"
#include "clickhouse/record_row.h"

#include <inttypes.h>

struct fetching {
    struct rs_ch_server *server;
    size_t list;
    struct rs_ch_op_row op;
};

static struct rs_rank *fetched_of(struct rs_ch_stored *stored)
{
    return stored->fetched = stored->fetched != NULL ? stored->fetched : rs_rank_new();
}

/* Rows come in order, so any that were passed over are lost. */
static void skip_to(const struct fetching *fetching, struct rs_ch_stored *stored, uint64_t ordinal)
{
    uint64_t *next = &stored->lists[fetching->list].next;
    if (*next >= ordinal) {
        return;
    }
    rs_job_note(&stored->origin->job, RS_NOTE_DOUBT,
                "%s lacks rows that it was given: they expired, or a shard lost them", fetching->server->url.shown);
    if (fetching->list == RS_CH_OPS) {
        struct rs_rank *rank = fetched_of(stored);
        if (rank->gaps.count == 0) {
            RS_VEC_PUSH(&rank->gaps, (struct rs_gap){stored->span.first_ns, stored->span.last_ns, 0, RS_GAP_DAMAGE});
        }
        rank->gaps.items[0].count += (int64_t)(ordinal - *next);
    }
    *next = ordinal;
}

/* Two senders of one file leave each row twice until a merge. */
static bool is_new(const struct fetching *fetching, struct rs_ch_stored *stored, uint64_t ordinal,
                   const struct rs_ch_rows *rows)
{
    struct rs_ch_unfetched *unfetched = &stored->lists[fetching->list];
    if (rows->broken || ordinal < unfetched->next || ordinal >= unfetched->end) {
        return false;
    }
    skip_to(fetching, stored, ordinal);
    unfetched->next++;
    return true;
}

static void take_op(void *context, void *stored, struct rs_ch_rows *rows)
{
    struct fetching *fetching = context;
    rs_ch_op_row_get(&fetching->op, rows);
    if (is_new(fetching, stored, fetching->op.ordinal, rows)) {
        rs_ch_op_row_append_to(&fetching->op, fetched_of(stored));
    }
}

static void take_record(void *context, void *owner, struct rs_ch_rows *rows)
{
    const struct fetching *fetching = context;
    struct rs_ch_stored *stored = owner;
    const struct rs_kind *kind = &rs_kinds[fetching->list];
    uint64_t ordinal = rs_ch_get_number(rows);
    union rs_any_record record = rs_ch_get_record(rows, kind);
    if (!is_new(fetching, stored, ordinal, rows)) {
        return;
    }
    if (kind->owner == RS_OF_JOB) {
        rs_records_add(&stored->origin->job.records, kind, &record);
    } else if (stored->piece != NULL) {
        rs_records_add(&stored->piece->rank->records, kind, &record);
        stored->piece->has_news = true;
    }
}

static rs_ch_ranges ranges_of(const rs_ch_stored_list *chosen, size_t list, uint64_t most)
{
    rs_ch_ranges ranges = {0};
    RS_VEC_FOR (stored, chosen) {
        struct rs_ch_unfetched unfetched = (*stored)->lists[list];
        if (unfetched.next < unfetched.end) {
            uint64_t count = RS_MIN(unfetched.end - unfetched.next, most);
            RS_VEC_PUSH(&ranges, (struct rs_ch_range){*stored, (*stored)->job, (*stored)->source, unfetched.next,
                                                      unfetched.next + count});
        }
    }
    return ranges;
}

bool rs_ch_fetch_list(struct rs_ch_server *server, const rs_ch_stored_list *chosen, size_t list, uint64_t most,
                      struct rs_error *error)
{
    struct fetching fetching = {server, list};
    struct rs_out columns = {0};
    rs_put(&columns, list == RS_CH_OPS ? RS_CH_OP_ROW_COLUMNS : "ordinal, ");
    if (list != RS_CH_OPS) {
        rs_ch_put_record_columns(&columns, server, &rs_kinds[list]);
    }
    struct rs_ch_range_query query = {rs_ch_table_of_list(list)->name, rs_out_text(&columns),
                                      "ORDER BY source, ordinal", list == RS_CH_OPS ? take_op : take_record, &fetching};
    bool fine = true;
    for (uint64_t share; fine && (share = RS_MIN(most, RS_CH_ROWS_PER_QUERY)) > 0;) {
        rs_ch_ranges ranges = ranges_of(chosen, list, share);
        most = ranges.count > 0 ? most - share : 0;
        fine = rs_ch_ask_ranges(server, &query, &ranges, error);
        for (size_t i = 0; fine && i < ranges.count; i++) {
            skip_to(&fetching, ranges.items[i].owner, ranges.items[i].end);
        }
        RS_VEC_FREE(&ranges);
    }
    RS_VEC_FREE(&fetching.op.children);
    rs_out_free(&columns);
    return fine;
}

/* The same test as rs_records_keep_between() and rs_selection_has_op() make, or a wider one. */
static void put_overlap(struct rs_out *sql, size_t list, struct rs_span wanted)
{
    int64_t since_ns = RS_MAX(wanted.first_ns, -RS_MAX_TIME);
    int64_t until_ns = wanted.last_ns != RS_NO_TIME ? wanted.last_ns : RS_MAX_TIME;
    if (list == RS_CH_OPS) {
        rs_printf(sql, "(toInt64(toUInt32(time)) BETWEEN %" PRId64 " AND %" PRId64 " OR toUInt32(time) = 0)",
                  since_ns / RS_SECOND, until_ns / RS_SECOND);
        return;
    }
    const struct rs_kind_field *fields = rs_kinds[list].fields;
    rs_printf(sql, "ifNull(%s <= %" PRId64 ", 1) AND ifNull(%s >= %" PRId64 ", 1)", fields[0].key, until_ns,
              fields[fields[1].type == RS_TYPE_TIME].key, since_ns);
}

static void take_bounds(void *context, void *owner, struct rs_ch_rows *rows)
{
    struct rs_ch_unfetched *unfetched = &((struct rs_ch_stored *)owner)->lists[*(size_t *)context];
    bool has_any = rs_ch_get_number(rows) > 0;
    uint64_t first = rs_ch_get_number(rows);
    uint64_t last = rs_ch_get_number(rows);
    unfetched->next = has_any ? RS_MAX(unfetched->next, first) : unfetched->end;
    unfetched->end = has_any ? RS_MIN(unfetched->end, last + 1) : unfetched->end;
}

bool rs_ch_narrow_list(struct rs_ch_server *server, const rs_ch_stored_list *chosen, size_t list, struct rs_span wanted,
                       struct rs_error *error)
{
    rs_ch_ranges ranges = ranges_of(chosen, list, UINT64_MAX);
    RS_VEC_FOR (range, &ranges) {
        range->first = range->end = 0;
    }
    struct rs_out columns = {0};
    rs_put(&columns, "countIf((");
    put_overlap(&columns, list, wanted);
    rs_put(&columns, ") AS is_wanted), minIf(ordinal, is_wanted), maxIf(ordinal, is_wanted)");
    struct rs_ch_range_query query = {rs_ch_table_of_list(list)->name, rs_out_text(&columns), "GROUP BY source",
                                      take_bounds, &list};
    bool answered = rs_ch_ask_ranges(server, &query, &ranges, error);
    RS_VEC_FREE(&ranges);
    rs_out_free(&columns);
    return answered;
}

static void hand_over(struct rs_rank **from, size_t enough, struct rs_rank *into)
{
    struct rs_rank *rank = *from;
    if (rank == NULL) {
        return;
    }
    size_t count = 0;
    for (; count < rank->ops.count && into->ops.count < enough; count++) {
        uint32_t comm = rs_rank_join(into, rs_op_membership(rank, &rank->ops.items[count]));
        rs_rank_copy_op(into, rank, &rank->ops.items[count])->comm = comm;
    }
    rs_records_take(&into->records, &rank->records);
    rs_rank_drop_first_ops(rank, count);
    if (rank->ops.count == 0) {
        rs_rank_free(rank);
        *from = NULL;
    }
}

void rs_ch_hand_over_ops(struct rs_ch_stored *stored, size_t enough, struct rs_rank *into)
{
    hand_over(&stored->fetched, enough, into);
    if (stored->fetched == NULL && stored->lists[RS_CH_OPS].next >= stored->lists[RS_CH_OPS].end) {
        hand_over(&stored->unfinished, SIZE_MAX, into);
    }
}
