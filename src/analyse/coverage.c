#include "analyse/coverage.h"

#include "analyse/finding.h"
#include "base/intern.h"
#include "base/units.h"

/* Ranks start and stop recording a little apart, which leaves a few collectives at each end incomplete. */
#define RAGGED_ENDS 4
#define LEAST_INSTANCES_TO_HALVE 64
#define MAX_INCOMPLETE_SHARE 0.25
#define MAX_UNTIMED_SHARE 0.25
/* Until then, an operation whose end cannot be seen is merely the latest. */
#define LONG_UNSEEN_NS RS_SECOND
/* Records from different hosts arrive this far apart at most, unless their copying or shipping has stopped. */
#define LONGEST_LAG_NS (30 * RS_SECOND)

typedef RS_VEC(int32_t) rank_list;

static const char *show(const rank_list *ranks)
{
    return rs_show_ranks(ranks->items, ranks->count);
}

/* The operations are in order, so the ends of the list are enough. */
static void cover_ops(struct rs_span *span, const struct rs_rank *rank)
{
    size_t first = 0;
    while (first < rank->ops.count && !rs_op_is_dated(&rank->ops.items[first])) {
        first++;
    }
    if (first < rank->ops.count) {
        rs_span_cover(span, rs_op_time(&rank->ops.items[first]));
        rs_span_cover(span, RS_MAX(rs_op_time(RS_VEC_LAST(&rank->ops)), RS_VEC_LAST(&rank->ops)->end_ns));
    }
}

static bool is_much_untimed(const struct rs_attendance *comm)
{
    return (double)comm->untimed > RS_MAX(RAGGED_ENDS, MAX_UNTIMED_SHARE * (double)comm->instances);
}

static void count_suspects(struct rs_census *census, const struct rs_rank *rank)
{
    RS_VEC_FOR (op, &rank->ops) {
        uint32_t comm = rank->comms.items[op->comm].comm;
        if ((op->flags & RS_FLAG_SUSPECT) && comm != RS_NO_COMM) {
            census->attendance.items[comm].suspect_replays += (op->flags & RS_FLAG_GRAPH) != 0;
            census->attendance.items[comm].suspect_calls += (op->flags & RS_FLAG_GRAPH) == 0;
        }
    }
}

void rs_census_add(struct rs_census *census, const struct rs_match *window)
{
    const struct rs_job *job = window->job;
    while (census->spans.count < job->ranks.count) {
        RS_VEC_PUSH(&census->spans, RS_NO_SPAN);
    }
    for (size_t slot = 0; slot < job->ranks.count; slot++) {
        cover_ops(&census->spans.items[slot], job->ranks.items[slot]);
    }
    while (census->attendance.count < job->comms.count) {
        RS_VEC_PUSH(&census->attendance, (struct rs_attendance){0});
    }
    RS_VEC_FOR (track, &window->tracks) {
        struct rs_attendance *comm = &census->attendance.items[track->comm];
        comm->collectives += track->synchronises ? track->joined_count : 0;
        comm->incomplete += track->synchronises ? track->incomplete_count : 0;
        comm->instances += track->joined_count;
        comm->untimed += track->untimed_count;
    }
    bool is_any_blind = false;
    RS_VEC_FOR (comm, &census->attendance) {
        is_any_blind |= is_much_untimed(comm);
    }
    for (size_t slot = 0; is_any_blind && slot < job->ranks.count; slot++) {
        count_suspects(census, job->ranks.items[slot]);
    }
}

void rs_census_age(struct rs_census *census)
{
    RS_VEC_FOR (comm, &census->attendance) {
        if (comm->instances >= LEAST_INSTANCES_TO_HALVE) {
            *comm = (struct rs_attendance){comm->collectives / 2, comm->incomplete / 2,    comm->instances / 2,
                                           comm->untimed / 2,     comm->suspect_calls / 2, comm->suspect_replays / 2};
        }
    }
}

void rs_census_free(struct rs_census *census)
{
    RS_VEC_FREE(&census->spans);
    RS_VEC_FREE(&census->attendance);
}

void rs_coverage_note(struct rs_coverage *coverage, enum rs_note_kind kind, const char *text)
{
    RS_VEC_FOR (note, &coverage->notes) {
        if (strcmp(note->text, text) == 0) {
            return;
        }
    }
    RS_VEC_RESERVE(&coverage->notes, 1);
    size_t at = coverage->notes.count++;
    for (; at > 0 && kind == RS_NOTE_DOUBT && coverage->notes.items[at - 1].kind != RS_NOTE_DOUBT; at--) {
        coverage->notes.items[at] = coverage->notes.items[at - 1];
    }
    coverage->notes.items[at] = (struct rs_note){kind, text};
}

static int64_t length_of(struct rs_span span)
{
    return rs_span_is_empty(span) ? 0 : span.last_ns - span.first_ns;
}

static size_t ops_of(const struct rs_rank *rank)
{
    return rank->earlier_ops + rank->ops.count;
}

/* What the quota removed is old history, which says nothing against what remains. */
static bool has_gaps(const struct rs_rank *rank)
{
    RS_VEC_FOR (gap, &rank->gaps) {
        if (gap->cause != RS_GAP_ROTATED) {
            return true;
        }
    }
    return false;
}

static void count_totals(struct rs_coverage *coverage, const struct rs_census *census, const struct rs_job *job)
{
    coverage->ranks_seen = (int32_t)job->ranks.count;
    coverage->ranks_expected = job->world_size;
    RS_VEC_FOR (rank, &job->ranks) {
        coverage->ops += (int64_t)ops_of(*rank);
        coverage->dropped += RS_MIN(rs_rank_dropped(*rank), INT64_MAX - coverage->dropped);
    }
    RS_VEC_FOR (span, &census->spans) {
        coverage->span_ns = RS_MAX(coverage->span_ns, length_of(*span));
    }
}

static const char *check_ranks(struct rs_coverage *coverage, const struct rs_job *job)
{
    if (coverage->ranks_seen >= coverage->ranks_expected) {
        return NULL;
    }
    rank_list missing = {0};
    for (int32_t rank = 0; rank < job->world_size; rank++) {
        if (rs_job_slot(job, rank) == RS_UNKNOWN && !rs_job_left_out(job, rank)) {
            RS_VEC_PUSH(&missing, rank);
        }
    }
    const char *reason = "only some of the ranks were selected";
    if (missing.count > 0) {
        reason = rs_intern_format("there is no record of %s", show(&missing));
    }
    rs_coverage_note(coverage, RS_NOTE_DOUBT, reason);
    RS_VEC_FREE(&missing);
    return reason;
}

static bool has_no_ops(const struct rs_rank *rank)
{
    return ops_of(rank) == 0;
}

/* The ranks that fail a test, in words, or NULL. */
static const char *show_those(const struct rs_job *job, bool (*fails)(const struct rs_rank *rank))
{
    rank_list ranks = {0};
    RS_VEC_FOR (rank, &job->ranks) {
        if (fails(*rank)) {
            RS_VEC_PUSH(&ranks, (*rank)->who.rank);
        }
    }
    const char *shown = ranks.count > 0 ? show(&ranks) : NULL;
    RS_VEC_FREE(&ranks);
    return shown;
}

static const char *check_gaps(struct rs_coverage *coverage, const struct rs_job *job)
{
    const char *gapped = show_those(job, has_gaps);
    if (gapped == NULL) {
        const char *empty = show_those(job, has_no_ops);
        return empty == NULL ? NULL : rs_intern_format("no operation was recorded on %s", empty);
    }
    const char *reason = rs_intern_format("the record of %s has gaps", gapped);
    rs_coverage_note(coverage, RS_NOTE_DOUBT, reason);
    return reason;
}

static bool has_lost_history(const struct rs_rank *rank)
{
    return rank->gaps.count > 0;
}

/* Finds a record that ends early or has holes, with no gap to say so. */
static const char *check_attendance(const struct rs_census *census, const struct rs_job *job)
{
    RS_VEC_FOR (comm, &census->attendance) {
        if ((double)comm->incomplete > RS_MAX(RAGGED_ENDS, MAX_INCOMPLETE_SHARE * (double)comm->collectives)) {
            const char *label = rs_comm_label(&job->comms.items[comm - census->attendance.items]);
            return rs_intern_format("a member's record is missing from %s of the %s collectives on %s",
                                    rs_show_count(comm->incomplete).text, rs_show_count(comm->collectives).text,
                                    rs_show_comm(label));
        }
    }
    return NULL;
}

/* Only the plugin writes heartbeats, and other sources have other reasons to doubt a time. */
static bool is_from_plugin(const struct rs_rank *rank)
{
    return rank->alive_ns != RS_NO_TIME;
}

/* From the start of its process, or else its first operation, to its last operation. */
static struct rs_span working_span(const struct rs_census *census, const struct rs_job *job, size_t slot)
{
    const struct rs_rank *rank = job->ranks.items[slot];
    struct rs_span span = slot < census->spans.count ? census->spans.items[slot] : RS_NO_SPAN;
    cover_ops(&span, rank);
    span.first_ns = rank->who.began_ns != RS_NO_TIME ? rank->who.began_ns : span.first_ns;
    return span;
}

/* A clock that is behind makes a record end early, and a late start makes it short. Only a lag does both. */
static bool lags_behind(struct rs_span span, struct rs_span latest)
{
    double early_ns = (double)latest.last_ns - (double)span.last_ns;
    double late_start_ns = (double)span.first_ns - (double)latest.first_ns;
    return early_ns > (double)LONGEST_LAG_NS && early_ns + late_start_ns > (double)LONGEST_LAG_NS;
}

/* Finds the ranks whose records stop with no exit while the others go on working. */
static const char *check_lag(struct rs_coverage *coverage, const struct rs_census *census, const struct rs_job *job)
{
    struct rs_span latest = RS_NO_SPAN;
    for (size_t slot = 0; slot < job->ranks.count; slot++) {
        struct rs_span span = working_span(census, job, slot);
        latest = span.last_ns > latest.last_ns ? span : latest;
    }
    rank_list lagging = {0};
    for (size_t slot = 0; slot < job->ranks.count; slot++) {
        const struct rs_rank *rank = job->ranks.items[slot];
        struct rs_span span = working_span(census, job, slot);
        span.last_ns = RS_MAX(span.last_ns, rank->alive_ns);
        if (is_from_plugin(rank) && rank->exit_ns == RS_NO_TIME && lags_behind(span, latest)) {
            RS_VEC_PUSH(&lagging, rank->who.rank);
        }
    }
    const char *reason = NULL;
    if (lagging.count > 0) {
        reason = rs_intern_format("the record of %s stops while the job goes on", show(&lagging));
        rs_coverage_note(coverage, RS_NOTE_DOUBT, reason);
    }
    RS_VEC_FREE(&lagging);
    return reason;
}

static const char *cure_for_stamps(bool is_in_graphs)
{
    return is_in_graphs ? "set RANKSCOPE_CUDA_EVENTS=graphs, or use NCCL 2.31 or later"
                        : "use NCCL 2.31 or later, or NCCL 2.28 or later with RANKSCOPE_CUDA_EVENTS=direct";
}

static const char *note_blindness(struct rs_coverage *coverage, const char *what, bool is_in_graphs)
{
    const char *cause = is_in_graphs ? "after a direct call among CUDA graph replays" : "after an all-to-all";
    const char *reason =
        rs_intern_format("%s, as happens %s up to NCCL 2.30, or with NCCL_ALLGATHERV_ENABLE=1", what, cause);
    const char *cure = cure_for_stamps(is_in_graphs);
    rs_coverage_note(coverage, RS_NOTE_DOUBT, reason);
    rs_coverage_note(coverage, RS_NOTE_DOUBT,
                     rs_intern_format("a GPU that is slow or stuck there is unseen: %s", cure));
    coverage->cure = rs_intern_format("To see these operations, %s.", cure);
    return reason;
}

static const char *check_times(struct rs_coverage *coverage, const struct rs_census *census, const struct rs_job *job)
{
    RS_VEC_FOR (comm, &census->attendance) {
        if (is_much_untimed(comm) && comm->suspect_calls + comm->suspect_replays > RAGGED_ENDS) {
            const char *label = rs_comm_label(&job->comms.items[comm - census->attendance.items]);
            const char *what =
                rs_intern_format("NCCL's GPU times are spoilt for %.0f%% of the operations on %s",
                                 RS_PERCENT * (double)comm->untimed / (double)comm->instances, rs_show_comm(label));
            return note_blindness(coverage, what, comm->suspect_replays > comm->suspect_calls);
        }
    }
    return NULL;
}

/* It may be stuck, or have finished on a rank that is now idle. NULL if there is none. */
static const struct rs_op *unseen_end_of(const struct rs_rank *rank)
{
    const size_t latest_ops = 256;
    for (size_t i = rank->ops.count; i-- > rank->ops.count - RS_MIN(rank->ops.count, latest_ops);) {
        const struct rs_op *op = &rank->ops.items[i];
        if (op->state != RS_STATE_DONE && (op->flags & RS_FLAG_SUSPECT) && op->enqueue_ns != RS_NO_TIME &&
            op->seq != RS_UNKNOWN && rank->alive_ns - op->enqueue_ns >= LONG_UNSEEN_NS) {
            return op;
        }
    }
    return NULL;
}

static const char *check_ends(struct rs_coverage *coverage, const struct rs_job *job)
{
    RS_VEC_FOR (rank, &job->ranks) {
        const struct rs_op *op = is_from_plugin(*rank) ? unseen_end_of(*rank) : NULL;
        if (op != NULL) {
            const char *what = rs_intern_format("the end of the last %s cannot be seen", rs_op_kind_name(op->kind));
            return note_blindness(coverage, what, op->flags & RS_FLAG_GRAPH);
        }
    }
    return NULL;
}

static const char *check_sight(struct rs_coverage *coverage, const struct rs_census *census, const struct rs_job *job)
{
    bool has_heartbeats = false;
    RS_VEC_FOR (rank, &job->ranks) {
        has_heartbeats |= is_from_plugin(*rank);
    }
    const char *reason = has_heartbeats ? check_times(coverage, census, job) : NULL;
    return reason != NULL ? reason : check_ends(coverage, job);
}

const char *rs_coverage_measure(struct rs_coverage *coverage, const struct rs_census *census, const struct rs_job *job)
{
    count_totals(coverage, census, job);
    const char *reasons[] = {
        coverage->ops == 0 ? "no collective, send or receive was recorded" : NULL,
        check_sight(coverage, census, job),
        check_ranks(coverage, job),
        check_gaps(coverage, job),
        check_lag(coverage, census, job),
        show_those(job, has_lost_history) == NULL ? check_attendance(census, job) : NULL,
    };
    RS_VEC_FOR (note, &job->notes) {
        rs_coverage_note(coverage, note->kind, note->text);
    }
    for (size_t i = 0; i < RS_COUNT_OF(reasons); i++) {
        if (reasons[i] != NULL) {
            return reasons[i];
        }
    }
    return NULL;
}
