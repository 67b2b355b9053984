/* Notes what the steps are later found from: one rank's marks, and its operations. */
#include "analyse/slow/reduce/window.h"

#define MAX_STEP_SAMPLES (1 << 20)

/* Every window may show all the marks so far, and even those of later windows. */
static void note_marks(struct rs_summary *summary, const struct rs_rank *rank)
{
    const struct rs_clock *clock = &summary->clocks[summary->step_slot];
    size_t first = rank->steps.count;
    while (first > 0 && rank->steps.items[first - 1].end_ns > summary->marked_until_ns) {
        first--;
    }
    for (size_t i = first; i < rank->steps.count; i++) {
        const struct rs_step *step = &rank->steps.items[i];
        if (summary->marks.count == 0 && step->start_ns != RS_NO_TIME && step->start_ns < step->end_ns) {
            RS_VEC_PUSH(&summary->marks, rs_common_time(clock, step->start_ns));
        }
        if (step->end_ns > summary->marked_until_ns) {
            RS_VEC_PUSH(&summary->marks, rs_common_time(clock, step->end_ns));
            summary->marked_until_ns = step->end_ns;
            summary->marked_steps++;
        }
    }
}

static void note_step_samples(const struct rs_window *window)
{
    struct rs_summary *summary = window->summary;
    const struct rs_rank *rank = window->match->job->ranks.items[summary->step_slot];
    for (size_t i = 0; i < rank->ops.count && summary->step_samples.count < MAX_STEP_SAMPLES; i++) {
        uint32_t instance = rs_op_instances(window->match, summary->step_slot, i).instances[0];
        int64_t ns = rs_window_time(window, summary->step_slot, i);
        if (instance != RS_NO_INSTANCE && rank->ops.items[i].state == RS_STATE_DONE && ns != RS_NO_TIME) {
            RS_VEC_PUSH(&summary->step_samples,
                        (struct rs_step_sample){ns, window->tracks[window->match->instances.items[instance].track]});
        }
    }
}

void rs_window_note_steps(const struct rs_window *window)
{
    note_marks(window->summary, window->match->job->ranks.items[window->summary->step_slot]);
    note_step_samples(window);
}
