#include "clickhouse/fetch/stored.h"

#include "base/intern.h"
#include "base/order.h"
#include "format/rsc/block.h"
#include "read/ndjson/reader.h"

/* Heartbeats come each second, so segments further apart than this have lost something between them. */
#define LONGEST_SEGMENT_GAP_NS (5 * RS_SECOND)

struct update {
    const char *server_name;
    const struct rs_format *only;
};

static int32_t get_small(struct rs_ch_rows *rows, int64_t limit)
{
    int64_t value = rs_ch_get_int(rows, RS_UNKNOWN);
    return value >= 0 && value < limit ? (int32_t)value : RS_UNKNOWN;
}

static void take_job(struct rs_ch_stored *stored, const struct rs_job *told)
{
    struct rs_job *job = &stored->origin->job;
    job->selection = told->selection;
    RS_VEC_FOR (roster, &told->rosters) {
        rs_job_add_roster(job, roster->id, roster->ranks.items, roster->ranks.count);
    }
    for (; stored->note_count < told->notes.count; stored->note_count++) {
        rs_job_note(job, RS_NOTE_DOUBT, "%s", told->notes.items[stored->note_count].text);
    }
}

/* The last gap may have grown since it was passed on. */
static void take_gaps(struct rs_ch_stored *stored, const struct rs_rank *told, struct rs_rank *rank)
{
    for (size_t i = stored->gap_count - (stored->gap_count > 0); i < told->gaps.count; i++) {
        struct rs_gap gap = told->gaps.items[i];
        struct rs_gap last = stored->last_gap;
        stored->last_gap = gap;
        if (i < stored->gap_count && gap.to_ns == last.to_ns && gap.count == last.count) {
            continue;
        }
        if (i < stored->gap_count) {
            gap.from_ns = last.to_ns;
            gap.count -= last.count > 0 && gap.count >= last.count ? last.count : 0;
        }
        if (gap.cause != RS_GAP_ROTATED || !stored->has_earlier) {
            RS_VEC_PUSH(&rank->gaps, gap);
        }
    }
    stored->gap_count = RS_MAX(stored->gap_count, told->gaps.count);
}

static void add_op(struct rs_rank **into, const struct rs_rank *from, const struct rs_op *op)
{
    *into = *into != NULL ? *into : rs_rank_new();
    uint32_t comm = rs_rank_join(*into, rs_op_membership(from, op));
    rs_rank_copy_op(*into, from, op)->comm = comm;
}

static void take_unfinished(struct rs_ch_stored *stored, const struct rs_rank *told)
{
    rs_rank_free(stored->piece->in_flight);
    stored->piece->in_flight = NULL;
    size_t aborted = 0;
    RS_VEC_FOR (op, &told->ops) {
        if (op->state != RS_STATE_ABORTED) {
            add_op(stored->is_segment ? &stored->piece->in_flight : &stored->unfinished, told, op);
        } else if (++aborted > stored->aborted_count) {
            add_op(&stored->unfinished, told, op);
            stored->aborted_count = aborted;
        }
    }
}

static void take_rank(struct rs_ch_stored *stored, struct rs_rank *told)
{
    struct rs_origin *origin = stored->origin;
    struct rs_rank *rank = origin->job.ranks.count > 0 ? origin->job.ranks.items[0] : rs_job_add_rank(&origin->job);
    rank->who = told->who;
    rank->alive_ns = told->alive_ns;
    rank->exit_ns = told->exit_ns;
    rs_rank_copy_ops(rank, &(struct rs_rank){.comms.items = told->comms.items, .comms.count = told->comms.count});
    take_gaps(stored, told, rank);
    rs_origin_update(origin);
    struct rs_piece *piece = stored->piece = origin->pieces.items[0];
    take_unfinished(stored, told);
    rs_span_join(&piece->span, stored->span);
    rs_span_cover(&piece->span,
                  stored->lists[RS_CH_OPS].end == 0 && stored->is_segment ? rank->who.began_ns : RS_NO_TIME);
    piece->op_count = stored->lists[RS_CH_OPS].end + stored->aborted_count;
    piece->has_unread = stored->is_segment && rs_ch_has_unread(stored);
}

static void add_origin(struct rs_ch_stored *stored, const char *server_name, bool is_segment)
{
    stored->origin = rs_source_add_origin(stored->owner, rs_intern_format("%s?job=%s", server_name, stored->job));
    stored->origin->format = rs_format_named(is_segment ? "rsc" : "ndjson");
    stored->origin->state = stored;
    stored->is_segment = is_segment;
}

static void take_state(void *context, void *owner, struct rs_ch_rows *rows)
{
    const struct update *update = context;
    struct rs_ch_stored *stored = owner;
    stored->shipped_ns = (int64_t)rs_ch_get_number(rows);
    stored->is_whole = rs_ch_get_number(rows) > 0;
    int32_t segment = get_small(rows, INT32_MAX);
    int32_t stream = get_small(rows, RS_RSC_MAX_STREAMS);
    stored->span = RS_NO_SPAN;
    rs_span_cover(&stored->span, rs_ch_get_time(rows));
    rs_span_cover(&stored->span, rs_ch_get_time(rows));
    struct rs_ch_bytes records = rs_ch_get_bytes(rows);
    uint64_t counts[RS_CH_LISTS];
    rs_ch_get_counts(rows, counts);
    if (stored->origin == NULL) {
        add_origin(stored, update->server_name, segment != RS_UNKNOWN);
    }
    if (rows->broken || (update->only != NULL && update->only != stored->origin->format)) {
        return;
    }
    for (size_t list = 0; list < RS_CH_LISTS; list++) {
        stored->lists[list].end = counts[list];
    }
    struct rs_job told = {0};
    struct rs_ndjson_feed *feed = rs_ndjson_feed_new(&told);
    rows->broken |= rs_ndjson_feed_lines(feed, records.data, records.length) > 0 || told.ranks.count > 1;
    rs_ndjson_feed_free(feed);
    take_job(stored, &told);
    if (told.ranks.count == 1) {
        take_rank(stored, told.ranks.items[0]);
        stored->piece->rank->segment = segment;
        stored->piece->rank->local_rank = stream;
    }
    rs_job_free(&told);
}

bool rs_ch_update_stored(struct rs_ch_server *server, rs_ch_ranges *ranges, const struct rs_format *only,
                         struct rs_error *error)
{
    return rs_ch_ask_latest_states(server, "shipped_ns, file_bytes, segment, stream, first_ns, last_ns, records",
                                   take_state, &(struct update){server->url.shown, only}, ranges, error);
}

/* Zero for the segments of one rank of one process. */
static int compare_owners(const struct rs_rank *a, const struct rs_rank *b)
{
    const int orders[] = {RS_COMPARE(a->who.job, b->who.job), RS_COMPARE(a->who.host, b->who.host),
                          RS_COMPARE(a->who.began_ns, b->who.began_ns), RS_COMPARE(a->who.pid, b->who.pid),
                          RS_COMPARE(a->local_rank, b->local_rank)};
    return RS_FIRST_ORDER(orders);
}

static int by_owner_then_segment(const void *left, const void *right)
{
    const struct rs_piece *a = (*(struct rs_ch_stored *const *)left)->piece;
    const struct rs_piece *b = (*(struct rs_ch_stored *const *)right)->piece;
    if (a == NULL || b == NULL) {
        return RS_COMPARE(a == NULL, b == NULL);
    }
    const int orders[] = {compare_owners(a->rank, b->rank), RS_COMPARE(a->rank->segment, b->rank->segment)};
    return RS_FIRST_ORDER(orders);
}

/* A segment says what the quota has removed from the disk, of which only what was never shipped is missing here. */
static void join_segments(const struct rs_ch_stored *earlier, struct rs_ch_stored *later)
{
    struct rs_rank *rank = later->piece->rank;
    size_t kept = 0;
    RS_VEC_FOR (gap, &rank->gaps) {
        if (gap->cause != RS_GAP_ROTATED) {
            rank->gaps.items[kept++] = *gap;
        }
    }
    bool had_rotated = kept < rank->gaps.count;
    rank->gaps.count = kept;
    bool has_gap = rank->segment - 1 > earlier->piece->rank->segment || !earlier->is_whole ||
                   (had_rotated && rs_span_distance(earlier->span, later->span) > LONGEST_SEGMENT_GAP_NS);
    if (has_gap && !rs_span_is_empty(earlier->span) && !rs_span_is_empty(later->span)) {
        int64_t to_ns = RS_MAX(earlier->span.last_ns, later->span.first_ns);
        RS_VEC_PUSH(&rank->gaps, (struct rs_gap){earlier->span.last_ns, to_ns, RS_UNKNOWN, RS_GAP_UNSTATED});
    }
}

void rs_ch_link_segments(rs_ch_stored_list *all)
{
    RS_VEC_SORT(all, by_owner_then_segment);
    for (size_t i = 0; i < all->count && all->items[i]->piece != NULL; i++) {
        struct rs_ch_stored *later = all->items[i];
        const struct rs_rank *before = i > 0 ? all->items[i - 1]->piece->rank : NULL;
        later->has_earlier = before != NULL && compare_owners(before, later->piece->rank) == 0 &&
                             before->segment != RS_UNKNOWN && before->segment < later->piece->rank->segment;
        if (later->has_earlier) {
            all->items[i - 1]->has_later = true;
        }
        if (later->has_earlier && !later->is_linked) {
            join_segments(all->items[i - 1], later);
        }
        later->is_linked = true;
    }
}

void rs_ch_stored_free(struct rs_ch_stored *stored)
{
    if (stored->origin != NULL) {
        stored->origin->is_closed = true;
    }
    if (stored->piece != NULL) {
        stored->piece->has_unread = false;
    }
    rs_rank_free(stored->fetched);
    rs_rank_free(stored->unfinished);
    free(stored);
}
