/* Members of a pair or a rooted collective need not end together, so these go by the common clock. */
#include "analyse/slow/arrivals.h"

/* Sends are buffered if more than one in this many ends before its receive starts. */
#define EARLY_ONE_IN 50
#define CLOCK_ERRORS 4

static int64_t clock_allowance(const struct rs_clock *clock)
{
    return CLOCK_ERRORS * RS_MIN(clock->error_ns, RS_SECOND);
}

/* `sent_ns` has the end of each send, with an allowance for the error of its clock. */
static void note_starts(struct rs_arrivals *arrivals, int32_t slot, int64_t *sent_ns)
{
    const struct rs_window *window = arrivals->window;
    const struct rs_rank *rank = window->match->job->ranks.items[slot];
    const struct rs_clock *clock = &window->clocks[slot];
    for (size_t i = 0; i < rank->ops.count; i++) {
        const struct rs_op *op = &rank->ops.items[i];
        if (rs_kind_synchronises(op->kind) || !rs_op_is_placed(op)) {
            continue;
        }
        struct rs_op_links links = rs_op_links(window->match, slot, rank, i);
        for (const uint32_t *group = links.groups; group < links.groups + links.count; group++) {
            if (*group == RS_NO_GROUP) {
                continue;
            }
            const struct rs_track *track = rs_group_track(window->match, &window->match->groups.items[*group]);
            arrivals->last_ns[*group] = RS_MAX(arrivals->last_ns[*group], rs_common_time(clock, op->start_ns));
            if (track->sender == slot && clock->aligned) {
                sent_ns[*group] = rs_common_time(clock, op->end_ns) + clock_allowance(clock);
            }
        }
    }
}

void rs_arrivals_find(struct rs_arrivals *arrivals, const struct rs_window *window)
{
    const struct rs_match *match = window->match;
    int64_t *sent_ns = rs_alloc(match->groups.count, sizeof *sent_ns);
    *arrivals = (struct rs_arrivals){window, rs_alloc(match->groups.count, sizeof *arrivals->last_ns)};
    for (int32_t slot = 0; (size_t)slot < match->job->ranks.count; slot++) {
        note_starts(arrivals, slot, sent_ns);
    }
    size_t sends = 0;
    size_t early = 0;
    RS_VEC_FOR (track, &match->tracks) {
        for (uint32_t i = track->first_group; track->kind == RS_OP_SEND && i < track->first_group + track->group_count;
             i++) {
            sends += sent_ns[i] != 0;
            early += sent_ns[i] != 0 && sent_ns[i] < arrivals->last_ns[i];
        }
    }
    arrivals->sends_buffer = early * EARLY_ONE_IN > sends;
    free(sent_ns);
}

void rs_arrivals_free(struct rs_arrivals *arrivals)
{
    free(arrivals->last_ns);
}

struct rs_arrival rs_arrival_by_clock(const struct rs_arrivals *arrivals, int32_t slot, const struct rs_op *op,
                                      uint32_t group)
{
    const struct rs_window *window = arrivals->window;
    const struct rs_group *met = &window->match->groups.items[group];
    const struct rs_track *track = rs_group_track(window->match, met);
    double duration = (double)rs_op_duration(op);
    if (!window->clocks[slot].aligned) {
        return (struct rs_arrival){fmax(duration - (double)met->shortest_ns, 0), true};
    }
    double lead = (double)arrivals->last_ns[group] - (double)rs_common_time(&window->clocks[slot], op->start_ns);
    bool is_send = track->sender == slot;
    if (track->kind == RS_OP_SEND && !(is_send && arrivals->sends_buffer)) {
        return (struct rs_arrival){fmin(lead, duration), true};
    }
    /* A member that ended before the last arrived cannot have depended on it. */
    double allowance = (double)clock_allowance(&window->clocks[slot]);
    bool waits = !is_send && lead <= duration + allowance;
    return (struct rs_arrival){waits ? fmin(lead, duration) : lead, waits};
}
