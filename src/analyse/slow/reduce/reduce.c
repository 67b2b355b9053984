#include "analyse/slow/reduce/reduce.h"

#include "analyse/slow/graphs.h"
#include "analyse/slow/reduce/window.h"
#include "analyse/slow/steps.h"

#define STEPS_NEVER_FORGOTTEN 12
/* The clocks are fitted again whenever the job has grown so many times, to follow their drift. */
#define CLOCK_FIT_GROWTH 4
#define LEAST_OPS_FOR_CLOCKS 32 /* for each rank */

static void fit_clocks(struct rs_summary *summary, const struct rs_match *match)
{
    summary->clocks = summary->clocks != NULL ? summary->clocks : rs_alloc(summary->slots, sizeof *summary->clocks);
    rs_clocks_refit(summary->clocks, match);
    summary->next_clock_fit = CLOCK_FIT_GROWTH * (summary->ops + match->job->op_count);
}

void rs_summary_add(struct rs_summary *summary, const struct rs_match *match, const int64_t *link_excess_ns)
{
    const struct rs_job *job = match->job;
    rs_summary_learn_job(summary, job);
    if (job->op_count == 0) {
        return;
    }
    rs_graphs_advance(summary);
    struct rs_window window = rs_window_open(summary, match, link_excess_ns);
    bool fits_clocks = summary->ops >= summary->next_clock_fit;
    if (fits_clocks) {
        fit_clocks(summary, match);
    }
    rs_window_note_steps(&window);
    rs_window_cover_time(&window);
    rs_overlap_learn(&summary->overlap, job);
    rs_window_find_last_starts(&window);
    /* Clocks that have drifted since they were fitted also make sends seem to end before their receives start. */
    if (window.sends_buffer && !fits_clocks && job->op_count >= LEAST_OPS_FOR_CLOCKS * summary->slots) {
        fit_clocks(summary, match);
        free(window.last_starts);
        rs_window_find_last_starts(&window);
    }
    rs_window_account(&window);
    rs_window_note_activities(&window);
    rs_window_charge(&window);
    rs_window_tally_transfers(&window);
    rs_window_close(&window);
}

#define DROP_BEFORE(vec, time_of_item, before_ns)                                                \
    do {                                                                                         \
        size_t i = 0;                                                                            \
        while (i < (vec)->count && (time_of_item) < (before_ns)) {                               \
            i++;                                                                                 \
        }                                                                                        \
        if (i > 0) {                                                                             \
            memmove((vec)->items, (vec)->items + i, ((vec)->count -= i) * sizeof *(vec)->items); \
        }                                                                                        \
    } while (0)

void rs_summary_forget(struct rs_summary *summary, int64_t keep_ns)
{
    if (summary->is_undated || rs_span_is_empty(summary->span) ||
        summary->span.last_ns - keep_ns <= summary->span.first_ns) {
        return;
    }
    struct rs_steps steps = rs_find_steps(summary);
    int64_t before_ns = summary->span.last_ns - keep_ns;
    if (steps.starts.count > 0) {
        size_t kept = RS_MIN(steps.starts.count, STEPS_NEVER_FORGOTTEN + 1);
        before_ns = RS_MIN(before_ns, steps.starts.items[steps.starts.count - kept]);
    }
    RS_VEC_FREE(&steps.starts);
    rs_series_forget(&summary->by_rank, before_ns);
    rs_series_forget(&summary->by_track, before_ns);
    summary->has_forgotten |= summary->by_rank.first_ns > summary->span.first_ns;
    summary->span.first_ns = RS_MAX(summary->span.first_ns, summary->by_rank.first_ns);
    DROP_BEFORE(&summary->step_samples, summary->step_samples.items[i].ns, summary->span.first_ns);
    DROP_BEFORE(&summary->marks, summary->marks.items[i], summary->span.first_ns);
    rs_graphs_forget(summary, before_ns);
}
