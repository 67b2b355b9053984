#include "write/timeline/placing.h"
#include "write/timeline/labels.h"

/* So that what never finished can be seen even if it was the last thing to happen. */
#define LEAST_UNFINISHED_LENGTH RS_MS
#define UNFINISHED_SHARE 20

static int64_t bounded(int64_t ns)
{
    return RS_MAX(RS_MIN(ns, RS_MAX_TIME - 1), 1 - RS_MAX_TIME);
}

static int64_t common_time(const struct rs_placing *placing, int32_t slot, int64_t ns)
{
    return ns == RS_NO_TIME ? ns : bounded(rs_common_time(&placing->clocks[slot], ns));
}

static void cover(struct rs_placing *placing, int32_t slot, int64_t start_ns, int64_t end_ns)
{
    rs_span_join(&placing->whole,
                 (struct rs_span){common_time(placing, slot, start_ns), common_time(placing, slot, end_ns)});
}

static void cover_rank(struct rs_placing *placing, int32_t slot)
{
    const struct rs_rank *rank = placing->match->job->ranks.items[slot];
    RS_VEC_FOR (op, &rank->ops) {
        if (rs_op_is_dated(op)) {
            cover(placing, slot, rs_op_time(op), op->end_ns);
        }
    }
    RS_VEC_FOR (child, &rank->children) {
        cover(placing, slot, child->start_ns, child->end_ns);
    }
    RS_FOR_KINDS (kind) {
        /* A gap may reach back to the start of a long job, of which nothing else is left. */
        bool widens = rs_kind_is_drawn(kind) && kind->id != RS_KIND_gap;
        for (size_t i = 0; widens && i < rs_records_count(&rank->records, kind); i++) {
            const void *record = rs_records_at(&rank->records, kind, i);
            cover(placing, slot, rs_record_time(kind, record), rs_record_end(kind, record));
        }
    }
    /* An operation that ends in a later window may have begun before all of this one. */
    cover(placing, slot, placing->match->job->more_windows ? rank->who.began_ns : RS_NO_TIME, rank->alive_ns);
}

struct rs_span rs_place(const struct rs_placing *placing, int32_t slot, int64_t start_ns, int64_t end_ns)
{
    int64_t first_ns = common_time(placing, slot, start_ns != RS_NO_TIME ? start_ns : end_ns);
    int64_t last_ns = end_ns != RS_NO_TIME ? common_time(placing, slot, end_ns) : placing->whole.last_ns;
    first_ns = RS_MAX(first_ns, placing->whole.first_ns);
    return (struct rs_span){first_ns, RS_MAX(first_ns, last_ns)};
}

/* Bare durations go end to end, each given the room of its longest member so that the members end together. */
static struct rs_span lay_out(const struct rs_placing *placing, int32_t slot, size_t place, int64_t *reached_ns)
{
    const struct rs_op *op = &placing->match->job->ranks.items[slot]->ops.items[place];
    const struct rs_instance *instance = rs_match_instance(placing->match, slot, place);
    int64_t duration = RS_MAX(rs_op_duration(op), 0);
    int64_t room = instance != NULL && instance->timed > 0 ? RS_MAX(instance->longest_ns, duration) : duration;
    *reached_ns = bounded(*reached_ns + bounded(room));
    return (struct rs_span){RS_MAX(*reached_ns - bounded(duration), placing->whole.first_ns), *reached_ns};
}

static void place_ops(struct rs_placing *placing, int32_t slot)
{
    const struct rs_rank *rank = placing->match->job->ranks.items[slot];
    struct rs_placed_rank *placed = &placing->ranks.items[slot];
    placed->spans.count = 0;
    for (size_t i = 0; i < rank->ops.count; i++) {
        const struct rs_op *op = &rank->ops.items[i];
        bool untimed = op->state == RS_STATE_DONE && op->end_ns == RS_NO_TIME;
        int64_t start_ns = op->start_ns != RS_NO_TIME || op->end_ns == RS_NO_TIME ? rs_op_time(op) : op->end_ns;
        if ((op->flags & RS_FLAG_DURATION_ONLY) || start_ns == RS_NO_TIME) {
            RS_VEC_PUSH(&placed->spans, lay_out(placing, slot, i, &placed->reached_ns));
        } else {
            RS_VEC_PUSH(&placed->spans, rs_place(placing, slot, start_ns, untimed ? start_ns : op->end_ns));
        }
    }
}

static void cover_window(struct rs_placing *placing, const struct rs_job *job)
{
    struct rs_span *whole = &placing->whole;
    int64_t origin_ns = whole->first_ns;
    for (int32_t slot = 0; (size_t)slot < job->ranks.count; slot++) {
        cover_rank(placing, slot);
    }
    if (rs_span_is_empty(*whole)) {
        rs_span_cover(whole, 0);
    }
    whole->first_ns = origin_ns != RS_NO_TIME ? origin_ns : whole->first_ns;
    if (!job->more_windows) {
        int64_t margin_ns = RS_MAX((whole->last_ns - whole->first_ns) / UNFINISHED_SHARE, LEAST_UNFINISHED_LENGTH);
        whole->last_ns = bounded(whole->last_ns + margin_ns);
    }
}

void rs_placing_add(struct rs_placing *placing, const struct rs_match *window)
{
    size_t count = window->job->ranks.count;
    if (placing->clocks == NULL) {
        placing->clocks = rs_alloc(count, sizeof *placing->clocks);
        placing->whole = RS_NO_SPAN;
    }
    placing->match = window;
    rs_clocks_refit(placing->clocks, window);
    cover_window(placing, window->job);
    while (placing->ranks.count < count) {
        RS_VEC_PUSH(&placing->ranks, (struct rs_placed_rank){.reached_ns = placing->whole.first_ns});
    }
    for (int32_t slot = 0; (size_t)slot < count; slot++) {
        place_ops(placing, slot);
    }
}

void rs_placing_free(struct rs_placing *placing)
{
    RS_VEC_FOR (placed, &placing->ranks) {
        RS_VEC_FREE(&placed->spans);
    }
    RS_VEC_FREE(&placing->ranks);
    free(placing->clocks);
}
