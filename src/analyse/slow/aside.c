/*
 * Operations that run aside, such as gradient reductions among tensor-parallel work, are no part of a rank's main line.
 * Own time is measured again without them. If one ends inside a gap of the main line, the rank may or may not have
 * waited for it, and the gap says only that own time lies between its length and the part after that end. Where the
 * operation was held up, and no other rank passed that point without it, the rank gets the benefit of the doubt: the
 * time in that range nearest to its peers'.
 */
#include "analyse/slow/walk.h"
#include "analyse/slow/window.h"

#include <string.h>

#define MAX_RUNNING_ASIDE 4
/* An operation was held up if it took this much longer than the quickest at its instance. */
#define HELD_UP_RATIO 1.1

/* A gap of the main line in which an operation ended. */
struct doubt {
    size_t op; /* in the window */
    uint32_t ended_instance;
    float ended_duration_ns; /* infinite if it was queued, since it was then held up before it started */
    float least_ns;
    float held_ns; /* how long all that ran wholly in the gap waited for other ranks */
};

/* Of one instance. */
struct gaps {
    double total_ns;
    double ranks;
    double excused_ns; /* the part of those that has the benefit of the doubt */
    double excused;
    double unheld_least_ns; /* the part after the end, over the doubts in which nothing was held */
    double unheld;
    int64_t outlasts_ns; /* if it runs aside: the latest instance that some rank reached without waiting for it */
    float shortest_ns;   /* a duration if the instance runs aside, and otherwise a gap */
};

struct aside {
    int64_t busy_ns; /* since when its stream has not been idle */
    int64_t start_ns;
    int64_t end_ns;
    uint32_t instance;
    float duration_ns;
    float held_ns;
};

struct remeasurer {
    struct rs_window *window;
    struct gaps *gaps;
    RS_VEC(struct doubt) doubts;
    struct aside asides[MAX_RUNNING_ASIDE]; /* the latest of the rank in hand */
    size_t aside_count;
    int64_t last_end_ns;
};

static void note_shortest(struct gaps *gaps, float ns)
{
    gaps->shortest_ns = RS_MIN(ns, gaps->shortest_ns);
}

static void note_gap(struct gaps *gaps, float ns)
{
    note_shortest(gaps, ns);
    gaps->total_ns += ns;
    gaps->ranks++;
}

static RS_OUT_OF_LINE void launch_aside(struct remeasurer *state, const struct rs_op *op, uint32_t instance,
                                        const struct rs_group *group)
{
    const struct aside *previous = &state->asides[(state->aside_count + MAX_RUNNING_ASIDE - 1) % MAX_RUNNING_ASIDE];
    float duration_ns = (float)rs_op_duration(op);
    bool queued = state->aside_count > 0 && rs_is_queued_behind(previous->end_ns, op->start_ns);
    note_shortest(&state->gaps[instance], duration_ns);
    state->asides[state->aside_count++ % MAX_RUNNING_ASIDE] =
        (struct aside){queued ? previous->busy_ns : op->start_ns,
                       op->start_ns,
                       op->end_ns,
                       instance,
                       queued ? INFINITY : duration_ns,
                       group != NULL ? duration_ns - (float)group->shortest_ns : 0};
    state->last_end_ns = RS_MAX(state->last_end_ns, op->end_ns);
}

static RS_OUT_OF_LINE void look_aside(struct remeasurer *state, size_t op, int64_t start_ns, float gap_ns)
{
    int64_t reached_ns = state->window->instance_ns[state->window->instances[op]];
    const struct aside *latest = NULL;
    float held_ns = 0;
    for (const struct aside *aside = state->asides;
         aside < state->asides + RS_MIN(state->aside_count, MAX_RUNNING_ASIDE); aside++) {
        if (aside->end_ns > start_ns) {
            state->gaps[aside->instance].outlasts_ns = RS_MAX(state->gaps[aside->instance].outlasts_ns, reached_ns);
        } else if ((float)(start_ns - aside->end_ns) < gap_ns) {
            latest = latest == NULL || aside->end_ns > latest->end_ns ? aside : latest;
            held_ns += (float)(start_ns - aside->start_ns) <= gap_ns ? aside->held_ns : 0;
        }
    }
    if (latest != NULL && state->window->conducts[latest->instance] == RS_CONDUCT_LAST_ASIDE) {
        state->window->own[op] =
            fmaxf((float)(start_ns - latest->end_ns), gap_ns - (float)(latest->end_ns - latest->busy_ns));
    } else if (latest != NULL) {
        RS_VEC_PUSH(&state->doubts, (struct doubt){op, latest->instance, latest->duration_ns,
                                                   (float)(start_ns - latest->end_ns), held_ns});
    }
}

static RS_OUT_OF_LINE void walk_main_line(struct remeasurer *state, int32_t slot)
{
    const struct rs_window *window = state->window;
    const struct rs_rank *rank = window->match->job->ranks.items[slot];
    const struct rs_op *op = rank->ops.items;
    const uint32_t *instances = &window->instances[window->first_op[slot]];
    float *own = &window->own[window->first_op[slot]];
    struct rs_walk walk = {.start_ns = RS_NO_TIME};
    state->aside_count = 0;
    state->last_end_ns = 0;
    for (size_t i = 0, count = rank->ops.count; i < count; i++, op++) {
        rs_op_fetch_ahead(op);
        if (RS_UNLIKELY(!rs_op_is_placed(op))) {
            continue;
        }
        if (RS_UNLIKELY(rs_window_is_aside(window, instances[i]))) {
            launch_aside(state, op, instances[i], rs_match_group(window->match, slot, i));
            own[i] = NAN;
            continue;
        }
        float gap_ns = rs_walk_step(&walk, op);
        if (RS_UNLIKELY(isunordered(gap_ns, own[i]) || instances[i] == RS_NO_INSTANCE)) {
            continue;
        }
        own[i] = gap_ns;
        if ((float)(op->start_ns - state->last_end_ns) < gap_ns) {
            look_aside(state, window->first_op[slot] + i, op->start_ns, gap_ns);
        }
        note_gap(&state->gaps[instances[i]], own[i]);
    }
}

static void keep_the_excused(struct remeasurer *state)
{
    size_t kept = 0;
    RS_VEC_FOR (doubt, &state->doubts) {
        const struct gaps *ended = &state->gaps[doubt->ended_instance];
        uint32_t instance = state->window->instances[doubt->op];
        struct gaps *gaps = &state->gaps[instance];
        if (doubt->held_ns <= (HELD_UP_RATIO - 1) * ended->shortest_ns) {
            gaps->unheld_least_ns += doubt->least_ns;
            gaps->unheld++;
        }
        if (doubt->ended_duration_ns > HELD_UP_RATIO * ended->shortest_ns &&
            state->window->instance_ns[instance] > ended->outlasts_ns) {
            gaps->excused_ns += state->window->own[doubt->op];
            gaps->excused++;
            state->doubts.items[kept++] = *doubt;
        }
    }
    state->doubts.count = kept;
}

/* The ranks without an excuse may be the slow ones, and those with one may have waited, so both means are too high. */
static float usual_gap(const struct gaps *gaps)
{
    if (gaps->excused == gaps->ranks) {
        return gaps->shortest_ns;
    }
    return (float)RS_MIN((gaps->total_ns - gaps->excused_ns) / (gaps->ranks - gaps->excused),
                         gaps->total_ns / gaps->ranks);
}

/* A rank that was ahead of the last to arrive, and is level with it after the gap, lost that lead by waiting. */
static float surely_waited(const struct gaps *gaps, const struct doubt *doubt)
{
    if (gaps->unheld == 0) {
        return 0;
    }
    double still_ahead_ns = gaps->unheld_least_ns / gaps->unheld - doubt->least_ns;
    return (float)fmax(0, doubt->held_ns - fmax(0, still_ahead_ns));
}

void rs_window_set_aside(struct rs_window *window)
{
    if (memchr(window->conducts, RS_CONDUCT_ASIDE, window->instance_count) == NULL &&
        memchr(window->conducts, RS_CONDUCT_LAST_ASIDE, window->instance_count) == NULL) {
        return;
    }
    struct remeasurer state = {window, rs_alloc(window->instance_count, sizeof *state.gaps)};
    for (uint32_t i = 0; i < window->instance_count; i++) {
        state.gaps[i].shortest_ns = INFINITY;
    }
    for (int32_t slot = 0; (size_t)slot < window->match->job->ranks.count; slot++) {
        walk_main_line(&state, slot);
    }
    keep_the_excused(&state);
    RS_VEC_FOR (doubt, &state.doubts) {
        const struct gaps *gaps = &state.gaps[window->instances[doubt->op]];
        float own_ns = fminf(usual_gap(gaps), window->own[doubt->op] - surely_waited(gaps, doubt));
        window->own[doubt->op] = RS_MAX(doubt->least_ns, own_ns);
    }
    RS_VEC_FREE(&state.doubts);
    free(state.gaps);
}
