#include "clickhouse/fetch/rebuild.h"

#include "base/text.h"
#include "base/units.h"
#include "clickhouse/fetch/op_row.h"
#include "clickhouse/fetch/spool.h"
#include "format/rsc/events.h"
#include "write/ndjson.h"
#include "write/rsc.h"

#include <inttypes.h>

#define ROWS_PER_QUERY 250000
#define RANGES_PER_QUERY 500

/* Some of a piece's operations, by ordinal. */
struct range {
    struct rs_ch_piece *piece;
    uint64_t first;
    uint64_t end;
    struct rs_rank *rank; /* receives them */
};

struct rebuilding {
    struct rs_ch_server *server;
    const char *job;
    rs_ch_pieces *pieces;
    struct rs_span window;
    RS_VEC(struct range) ranges; /* for the next query */
    uint64_t rows_wanted;
    int64_t rows_missing;
};

static bool is_inside(struct rs_span span, struct rs_span window)
{
    return span.first_ns >= window.first_ns && (window.last_ns == RS_NO_TIME || span.last_ns <= window.last_ns);
}

/* A piece's first and last operations are always fetched, so that its span, and with that its run, stay the same. */
static void put_window(struct rs_out *sql, const struct rebuilding *work)
{
    int64_t first_s = RS_MAX(work->window.first_ns, 0) / RS_SECOND;
    int64_t last_s = (work->window.last_ns != RS_NO_TIME ? work->window.last_ns : RS_MAX_TIME) / RS_SECOND;
    rs_printf(sql, " AND (toUInt32(time) BETWEEN %" PRId64 " AND %" PRId64 " OR toUInt32(time) = 0", first_s, last_s);
    rs_put(sql, " OR (source, ordinal) IN (");
    RS_VEC_FOR (range, &work->ranges) {
        uint64_t source = range->piece->source;
        rs_printf(sql, "%s(%" PRIu64 ", 0), (%" PRIu64 ", %" PRIu64 ")", range > work->ranges.items ? ", " : "", source,
                  source, range->piece->op_count - 1);
    }
    rs_put(sql, "))");
}

/* One bound serves all the ranges, because a range that does not begin its piece is asked for by itself. */
static void put_query(struct rs_out *sql, const struct rebuilding *work)
{
    rs_printf(sql, "SELECT " RS_CH_OP_ROW_COLUMNS " FROM `%s`.ops WHERE job = ", work->server->url.database);
    rs_ch_put_literal(sql, work->job);
    uint64_t end = 0;
    RS_VEC_FOR (range, &work->ranges) {
        rs_printf(sql, "%s%" PRIu64, range > work->ranges.items ? ", " : " AND source IN (", range->piece->source);
        end = RS_MAX(end, range->end);
    }
    rs_printf(sql, ") AND ordinal >= %" PRIu64 " AND ordinal < %" PRIu64, work->ranges.items[0].first, end);
    if (work->window.first_ns != RS_NO_TIME || work->window.last_ns != RS_NO_TIME) {
        put_window(sql, work);
    }
    rs_put(sql, " ORDER BY source, ordinal");
}

/* NULL for a row that has arrived since its piece's checkpoint. */
static struct range *range_of(struct rebuilding *work, const struct rs_ch_op_row *row)
{
    RS_VEC_FOR (range, &work->ranges) {
        if (range->piece->source == row->source && row->ordinal >= range->first && row->ordinal < range->end) {
            return range;
        }
    }
    return NULL;
}

static bool fetch_ranges(struct rebuilding *work, struct rs_error *error)
{
    struct rs_out sql = {0};
    struct rs_ch_rows rows;
    put_query(&sql, work);
    bool answered = rs_ch_select(work->server, &sql, &rows, error);
    struct rs_ch_op_row row = {0};
    for (struct range *range = NULL; rs_ch_has_row(&rows);) {
        uint64_t previous = row.ordinal;
        rs_ch_op_row_get(&row, &rows);
        bool goes_on = range != NULL && range->piece->source == row.source && row.ordinal < range->end;
        range = goes_on ? range : range_of(work, &row);
        /* Two senders of one file leave each row twice until a merge. */
        if (!rows.broken && range != NULL && !(goes_on && row.ordinal == previous)) {
            rs_ch_op_row_append_to(&row, range->rank);
        }
    }
    RS_VEC_FREE(&row.children);
    return answered && rs_ch_rows_were_whole(work->server, &rows, error);
}

/* It has the piece's identity and communicators, in the same places, and no more. */
static struct rs_rank *rank_like(const struct rs_ch_piece *piece)
{
    struct rs_rank *rank = rs_rank_new();
    rank->who = rs_ch_piece_rank(piece)->who;
    RS_VEC_FOR (comm, &rs_ch_piece_rank(piece)->comms) {
        RS_VEC_PUSH(&rank->comms, *comm);
    }
    return rank;
}

static void account_for_missing(struct rebuilding *work, const struct range *range)
{
    int64_t missing = (int64_t)(range->end - range->first - range->rank->ops.count);
    struct rs_span span = range->piece->span;
    if (missing > 0 && is_inside(span, work->window)) {
        work->rows_missing += missing;
        RS_VEC_PUSH(&range->rank->gaps, (struct rs_gap){span.first_ns, span.last_ns, missing, RS_GAP_DAMAGE});
    }
}

/* What was in flight at the end of a segment turns up again in the next. */
static bool was_aborted(const struct rs_op *op, const void *context RS_UNUSED)
{
    return op->state == RS_STATE_ABORTED;
}

/* Gives the rank what its piece knows of the end: unfinished operations, gaps, the heartbeat and the exit. */
static void add_ending(struct rs_rank *rank, const struct rs_ch_piece *piece)
{
    struct rs_rank *ending = rs_ch_piece_rank(piece);
    if (piece->has_later) {
        rs_rank_filter_ops(ending, was_aborted, NULL);
    }
    rs_rank_copy_ops(rank, ending);
    RS_VEC_FOR (gap, &ending->gaps) {
        RS_VEC_PUSH(&rank->gaps, *gap);
    }
    rank->alive_ns = ending->alive_ns;
    rank->exit_ns = ending->exit_ns;
}

static bool write_range(struct rebuilding *work, struct range *range, struct rs_error *error)
{
    const struct rs_ch_piece *piece = range->piece;
    bool is_last = range->end == piece->op_count;
    account_for_missing(work, range);
    if (is_last) {
        add_ending(range->rank, piece);
    }
    struct rs_out out = {0};
    if (piece->segment != RS_UNKNOWN) {
        rs_rsc_put_segment(&out, piece->segment);
        rs_put_rsc_job_blocks(&out, &piece->job);
        rs_put_rsc_stream(&out, range->rank, piece->stream);
    } else {
        struct rs_job shown = piece->job;
        shown.ranks.items = &range->rank;
        shown.window = range->first > 0;
        rs_write_ndjson(&out, &shown);
    }
    bool written = rs_spool_append(piece - work->pieces->items, &out, error);
    rs_out_free(&out);
    return written;
}

static bool flush(struct rebuilding *work, struct rs_error *error)
{
    bool fine = work->rows_wanted == 0 || fetch_ranges(work, error);
    RS_VEC_FOR (range, &work->ranges) {
        fine = fine && write_range(work, range, error);
        rs_rank_free(range->rank);
    }
    work->ranges.count = 0;
    work->rows_wanted = 0;
    return fine;
}

static bool add_piece(struct rebuilding *work, struct rs_ch_piece *piece, struct rs_error *error)
{
    /* Outside the window only two rows will come. */
    bool is_outside = (!rs_span_is_empty(piece->span) && piece->span.last_ns < work->window.first_ns) ||
                      (work->window.last_ns != RS_NO_TIME && piece->span.first_ns > work->window.last_ns);
    uint64_t first = 0;
    do {
        uint64_t end = is_outside ? piece->op_count : RS_MIN(piece->op_count, first + ROWS_PER_QUERY);
        uint64_t rows = is_outside ? 1 : end - first;
        bool follows_a_part = work->ranges.count > 0 && work->ranges.items[0].first > 0;
        if ((follows_a_part || work->rows_wanted + rows > ROWS_PER_QUERY || work->ranges.count == RANGES_PER_QUERY) &&
            !flush(work, error)) {
            return false;
        }
        RS_VEC_PUSH(&work->ranges, (struct range){piece, first, end, rank_like(piece)});
        work->rows_wanted += rows;
        first = end;
    } while (first < piece->op_count);
    return true;
}

bool rs_ch_rebuild(struct rs_ch_server *server, const char *job, rs_ch_pieces *pieces, struct rs_span window,
                   struct rs_job *notes, struct rs_error *error)
{
    struct rebuilding work = {server, job, pieces, window};
    bool fine = true;
    for (size_t i = 0; fine && i < pieces->count; i++) {
        fine = add_piece(&work, &pieces->items[i], error);
    }
    fine = fine && flush(&work, error);
    RS_VEC_FREE(&work.ranges);
    if (work.rows_missing > 0) {
        rs_job_note(notes, RS_NOTE_DOUBT,
                    "%s lacks %s operation%s that it was given: they expired, or a shard lost them", server->url.shown,
                    rs_show_count(work.rows_missing).text, rs_plural(work.rows_missing));
    }
    return fine;
}
