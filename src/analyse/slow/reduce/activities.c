/* What the ranks say of their own hosts: how long their data loaders took, and which annotations they have. */
#include "analyse/slow/reduce/window.h"

#include <math.h>

/* Names that hold a number are not worth counting beyond this. */
#define MAX_NAMES 4096

static void note_load(struct rs_rank_summary *rank, const struct rs_activity *load)
{
    if (load->start_ns >= RS_MAX(rank->loaded_until_ns, rank->first_ns)) {
        rank->loads++;
        rank->loading_ns += (double)(load->end_ns - load->start_ns);
        rank->longest_load_ns = fmax(rank->longest_load_ns, (double)(load->end_ns - load->start_ns));
        rank->loaded_until_ns = load->end_ns;
    }
}

static void note_annotation(struct rs_map *annotations, int32_t slot, const struct rs_activity *activity)
{
    struct rs_key name = {0, (uintptr_t)activity->name};
    if (annotations->count >= 2 * MAX_NAMES && rs_map_find(annotations, name) == NULL) {
        return;
    }
    int64_t *owner = rs_map_put(annotations, name, slot);
    *owner = *owner == slot ? slot : RS_UNKNOWN;
    int64_t *longest_ns = rs_map_put(annotations, (struct rs_key){1, name.low}, 0);
    *longest_ns = RS_MAX(*longest_ns, activity->end_ns - activity->start_ns);
}

/* Every window may show all the activities so far, so each takes those that began in the time that it accounted for. */
static void note_activities(struct rs_summary *summary, int32_t slot, const struct rs_rank *rank)
{
    struct rs_rank_summary *state = &summary->ranks[slot];
    size_t first = rank->activities.count;
    while (first > 0 && rank->activities.items[first - 1].start_ns > state->noted_until_ns) {
        first--;
    }
    for (size_t i = first; i < rank->activities.count && rank->activities.items[i].start_ns <= state->free_ns; i++) {
        const struct rs_activity *activity = &rank->activities.items[i];
        if (activity->start_ns == RS_NO_TIME || activity->end_ns <= activity->start_ns) {
            continue;
        }
        state->noted_until_ns = activity->start_ns;
        if (activity->kind == RS_ACTIVITY_DATA_LOADING) {
            note_load(state, activity);
        } else if (activity->kind == RS_ACTIVITY_ANNOTATION || activity->kind == RS_ACTIVITY_PHASE) {
            note_annotation(&summary->annotations, slot, activity);
        }
    }
}

void rs_window_note_activities(const struct rs_window *window)
{
    for (int32_t slot = 0; (size_t)slot < window->summary->slots; slot++) {
        note_activities(window->summary, slot, window->match->job->ranks.items[slot]);
    }
}
