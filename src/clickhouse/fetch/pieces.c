#include "clickhouse/fetch/pieces.h"

#include "analyse/finding.h"
#include "base/order.h"
#include "clickhouse/tables.h"
#include "format/rsc/block.h"
#include "read/ndjson/reader.h"

#define JOBS_SUGGESTED 8
/* Heartbeats come each second, so segments further apart than this have lost something between them. */
#define SEAM_NS (5 * RS_SECOND)

static int32_t get_small(struct rs_ch_rows *rows, int64_t limit)
{
    int64_t value = rs_ch_get_int(rows, RS_UNKNOWN);
    return value >= 0 && value < limit ? (int32_t)value : RS_UNKNOWN;
}

static int64_t get_time(struct rs_ch_rows *rows)
{
    int64_t ns = rs_ch_get_int(rows, RS_NO_TIME);
    return rs_time_is_sane(ns) ? ns : RS_NO_TIME;
}

static void get_piece(struct rs_ch_rows *rows, struct rs_ch_piece *piece)
{
    piece->source = rs_ch_get_number(rows);
    piece->shipped_ns = (int64_t)(rs_ch_get_number(rows) % RS_MAX_TIME);
    piece->op_count = rs_ch_get_number(rows);
    piece->is_whole = rs_ch_get_number(rows) > 0;
    piece->segment = get_small(rows, INT32_MAX);
    piece->stream = get_small(rows, RS_RSC_MAX_STREAMS);
    piece->span = RS_NO_SPAN;
    rs_span_cover(&piece->span, get_time(rows));
    rs_span_cover(&piece->span, get_time(rows));
    struct rs_ch_bytes records = rs_ch_get_bytes(rows);
    struct rs_ndjson_feed *feed = rs_ndjson_feed_new(&piece->job);
    rs_ndjson_feed_lines(feed, records.data, records.length);
    rs_ndjson_feed_free(feed);
    rows->broken |= piece->job.ranks.count != 1 || piece->op_count > UINT32_MAX;
}

/* Zero for the segments of one rank of one process. */
static int compare_owners(const struct rs_ch_piece *a, const struct rs_ch_piece *b)
{
    const struct rs_identity *x = &rs_ch_piece_rank(a)->who;
    const struct rs_identity *y = &rs_ch_piece_rank(b)->who;
    const int orders[] = {strcmp(x->host != NULL ? x->host : "", y->host != NULL ? y->host : ""),
                          RS_COMPARE(x->began_ns, y->began_ns), RS_COMPARE(x->pid, y->pid),
                          RS_COMPARE(a->stream, b->stream)};
    return RS_FIRST_ORDER(orders);
}

static int by_owner_then_segment(const void *left, const void *right)
{
    const struct rs_ch_piece *a = left;
    const struct rs_ch_piece *b = right;
    const int orders[] = {compare_owners(a, b), RS_COMPARE(a->segment, b->segment),
                          RS_COMPARE(rs_ch_piece_rank(a)->who.rank, rs_ch_piece_rank(b)->who.rank),
                          RS_COMPARE(a->source, b->source)};
    return RS_FIRST_ORDER(orders);
}

/* A segment says what the quota has removed from the disk, of which only what was never shipped is missing here. */
static void join_segments(struct rs_ch_piece *earlier, struct rs_ch_piece *later)
{
    earlier->has_later = true;
    later->has_earlier = true;
    struct rs_rank *rank = rs_ch_piece_rank(later);
    size_t kept = 0;
    RS_VEC_FOR (gap, &rank->gaps) {
        if (gap->cause != RS_GAP_ROTATED) {
            rank->gaps.items[kept++] = *gap;
        }
    }
    bool had_rotated = kept < rank->gaps.count;
    rank->gaps.count = kept;
    bool is_torn = later->segment > earlier->segment + 1 || !earlier->is_whole ||
                   (had_rotated && rs_span_distance(earlier->span, later->span) > SEAM_NS);
    if (is_torn && !rs_span_is_empty(earlier->span) && !rs_span_is_empty(later->span)) {
        int64_t to_ns = RS_MAX(earlier->span.last_ns, later->span.first_ns);
        RS_VEC_PUSH(&rank->gaps, (struct rs_gap){earlier->span.last_ns, to_ns, RS_UNKNOWN, RS_GAP_UNSTATED});
    }
}

static void link_segments(rs_ch_pieces *pieces)
{
    RS_VEC_SORT(pieces, by_owner_then_segment);
    for (size_t i = 1; i < pieces->count; i++) {
        struct rs_ch_piece *earlier = &pieces->items[i - 1];
        struct rs_ch_piece *later = &pieces->items[i];
        if (compare_owners(earlier, later) == 0 && earlier->segment < later->segment) {
            join_segments(earlier, later);
        }
    }
}

static bool fail_with_jobs(struct rs_ch_server *server, const char *job, struct rs_error *error)
{
    struct rs_out sql = {0};
    struct rs_ch_rows rows;
    rs_printf(&sql, "SELECT job FROM `%s`.ranks GROUP BY job ORDER BY max(shipped_ns) DESC LIMIT %d",
              server->url.database, JOBS_SUGGESTED);
    if (!rs_ch_select(server, &sql, &rows, error)) {
        return false;
    }
    struct rs_out newest = {0};
    for (const char *name; rs_ch_has_row(&rows) && (name = rs_ch_get_text(&rows)) != NULL;) {
        rs_printf(&newest, "%s%s", newest.length > 0 ? ", " : "the newest are ", name);
    }
    const char *others = newest.length > 0 ? rs_out_text(&newest) : "none has been shipped";
    if (job == NULL) {
        rs_fail(error, "%s: add ?job=ID to the URL; %s", server->url.shown, others);
    } else {
        rs_fail(error, "%s: there is no job '%s'; %s", server->url.shown, job, others);
    }
    rs_out_free(&newest);
    return false;
}

bool rs_ch_pieces_ask(struct rs_ch_server *server, const char *job, rs_ch_pieces *pieces, struct rs_error *error)
{
    if (job == NULL) {
        return fail_with_jobs(server, job, error);
    }
    struct rs_out sql = {0};
    struct rs_ch_rows rows;
    rs_printf(&sql,
              "SELECT source, shipped_ns, op_count, file_bytes, segment, stream, first_ns, last_ns, records "
              "FROM `%s`.ranks WHERE job = ",
              server->url.database);
    rs_ch_put_literal(&sql, job);
    rs_put(&sql, " ORDER BY source, shipped_ns DESC LIMIT 1 BY source");
    bool answered = rs_ch_select(server, &sql, &rows, error);
    while (rs_ch_has_row(&rows)) {
        get_piece(&rows, RS_VEC_PUSH(pieces, (struct rs_ch_piece){0}));
    }
    if (!answered || !rs_ch_rows_were_whole(server, &rows, error)) {
        return false;
    }
    link_segments(pieces);
    return pieces->count > 0 || fail_with_jobs(server, job, error);
}

void rs_ch_pieces_free(rs_ch_pieces *pieces)
{
    RS_VEC_FOR (piece, pieces) {
        rs_job_free(&piece->job);
    }
    RS_VEC_FREE(pieces);
}

struct rs_span rs_ch_pieces_span(const rs_ch_pieces *pieces)
{
    struct rs_span span = RS_NO_SPAN;
    RS_VEC_FOR (piece, pieces) {
        rs_span_join(&span, piece->span);
    }
    return span;
}

/* It was alive when it was last shipped, and that is long before the job's last record. */
static bool may_lag(const struct rs_ch_piece *piece, int64_t job_last_ns)
{
    return !rs_span_is_empty(piece->span) && rs_ch_piece_rank(piece)->exit_ns == RS_NO_TIME &&
           piece->shipped_ns < piece->span.last_ns + RS_CH_SILENCE_NS && piece->shipped_ns >= piece->span.last_ns &&
           piece->shipped_ns + RS_CH_SILENCE_NS < job_last_ns;
}

void rs_ch_pieces_note_lag(const rs_ch_pieces *pieces, struct rs_job *notes)
{
    int64_t last_ns = rs_ch_pieces_span(pieces).last_ns;
    struct rs_finding loading = {0};
    struct rs_finding lagging = {0};
    RS_VEC_FOR (piece, pieces) {
        if (!piece->has_later && (!piece->is_whole || may_lag(piece, last_ns))) {
            rs_finding_add_rank(piece->is_whole ? &lagging : &loading, rs_ch_piece_rank(piece)->who.rank);
        }
    }
    if (loading.ranks.count > 0) {
        rs_job_note(notes, RS_NOTE_DOUBT, "`ship` has not finished loading %s",
                    rs_show_ranks(loading.ranks.items, loading.ranks.count));
    }
    if (lagging.ranks.count > 0) {
        rs_job_note(notes, RS_NOTE_DOUBT,
                    "the shipping of %s stopped while the job went on: either the host is down, or only `ship` is",
                    rs_show_ranks(lagging.ranks.items, lagging.ranks.count));
    }
    rs_finding_free(&loading);
    rs_finding_free(&lagging);
}
