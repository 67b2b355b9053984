#include "analyse/cause/stuck.h"

#include "analyse/cause/lines.h"
#include "analyse/cause/thresholds.h"
#include "base/intern.h"

static int64_t last_call(const struct rs_rank *rank)
{
    int64_t ns = RS_NO_TIME;
    RS_VEC_FOR (op, &rank->ops) {
        ns = RS_MAX(ns, op->enqueue_ns != RS_NO_TIME ? op->enqueue_ns : op->start_ns);
    }
    RS_VEC_FOR (activity, &rank->activities) {
        ns = activity->kind == RS_ACTIVITY_SETUP ? RS_MAX(ns, RS_MAX(activity->start_ns, activity->end_ns)) : ns;
    }
    return ns;
}

struct rs_view rs_stuck_view(const struct rs_rank *rank, int64_t stall_ns)
{
    int64_t look_ns = stall_ns > 0 ? RS_MIN(stall_ns, RS_STUCK_LOOK_NS) : RS_STUCK_LOOK_NS;
    int64_t last_ns = 0;
    RS_VEC_FOR (sample, &rank->samples) {
        last_ns = RS_MAX(last_ns, sample->ns);
    }
    return (struct rs_view){rank, {RS_MAX(last_call(rank), last_ns - look_ns), last_ns}};
}

static struct rs_stuck sum_up(const struct rs_sample_tally *tally, enum rs_doing doing)
{
    double blocked = 0;
    struct rs_stuck stuck = {doing, rs_likeliest_line(tally, doing)};
    RS_VEC_FOR (row, &tally->rows) {
        blocked += row->doing == doing ? row->blocked : 0;
        stuck.awaits_input |= row->doing == doing && row->awaits_input;
    }
    stuck.is_blocked = blocked >= RS_STUCK_SHARE * tally->totals.own;
    return stuck;
}

struct rs_stuck rs_stuck_at(struct rs_view view)
{
    struct rs_sample_tally tally = rs_tally_samples(&(struct rs_comparison){.subjects = {&view, 1}});
    struct rs_stuck stuck = {0};
    for (enum rs_doing doing = 0; tally.totals.own >= RS_LEAST_SAMPLES && doing < RS_DOING_COUNT; doing++) {
        stuck = tally.by_doing[doing].own >= RS_STUCK_SHARE * tally.totals.own ? sum_up(&tally, doing) : stuck;
    }
    rs_tally_free(&tally);
    view.span.first_ns = last_call(view.rank);
    const char *worker = stuck.doing == RS_DOING_LOADING ? rs_worker_stack(&view) : NULL;
    stuck.stack = worker != NULL ? worker : stuck.stack;
    return stuck;
}

static bool is_in_loader(const struct rs_rank *rank)
{
    RS_VEC_FOR (activity, &rank->activities) {
        if (activity->kind == RS_ACTIVITY_DATA_LOADING && activity->end_ns == RS_NO_TIME &&
            activity->start_ns >= last_call(rank)) {
            return true;
        }
    }
    return false;
}

struct rs_cause rs_stuck_cause(struct rs_view view)
{
    const struct rs_rank *rank = view.rank;
    struct rs_stuck stuck = rs_stuck_at(view);
    const char *line = rs_show_line(stuck.stack);
    if (stuck.doing != RS_DOING_LOCK && rs_counter_share(&view, RS_METRIC_memory_pressure_ns) >= RS_STUCK_SHARE) {
        return (struct rs_cause){RS_CAUSE_MEMORY_PRESSURE,
                                 rs_intern_format("rank %d is waiting for memory%s", rank->who.rank, line),
                                 stuck.stack};
    }
    enum rs_doing doing = stuck.doing == RS_DOING_UNKNOWN && is_in_loader(rank) ? RS_DOING_LOADING : stuck.doing;
    if (doing == RS_DOING_UNKNOWN) {
        return (struct rs_cause){0};
    }
    return (struct rs_cause){
        rs_doing_cause(doing),
        rs_intern_format("rank %d is %s%s", rank->who.rank, rs_doing_words(doing, rs_rank_has_gpu(rank)), line),
        stuck.stack};
}
