/* Members of a pair or a rooted collective need not end together, so their waiting is read off the common clock. */
#include "analyse/slow/reduce/window.h"

#define CLOCK_ERRORS 4
/* Records begin and end at different points, so the instances at the ends of a track may lack a member. */
#define EDGE_INSTANCES 2

/* `sent_ns` says, by instance, the latest that its send can have ended. */
static void note_start(struct rs_window *window, const struct rs_unsynced_member *member, int64_t *sent_ns)
{
    int32_t slot = member->slot;
    uint32_t instance = member->instance;
    const struct rs_clock *clock = &window->summary->clocks[slot];
    const struct rs_instance *met = &window->match->instances.items[instance];
    const struct rs_track *track = rs_instance_track(window->match, met);
    int64_t posted_ns = rs_common_time(clock, member->posted_ns);
    window->last_starts[instance] = RS_MAX(window->last_starts[instance], posted_ns);
    if (track->kind != RS_OP_SEND) {
        return;
    }
    struct rs_first_use *use =
        &window->summary->tracks.items[window->tracks[met->track]].first_uses[track->sender != slot];
    if (use->seq == RS_UNKNOWN) {
        *use = (struct rs_first_use){met->seq, member->start_ns};
    }
    if (track->sender == slot && clock->aligned) {
        sent_ns[instance] = rs_common_time(clock, member->end_ns) + CLOCK_ERRORS * RS_MIN(clock->error_ns, RS_SECOND);
    }
    size_t place = instance - track->first_instance;
    int32_t other = track->sender == slot ? track->receiver : track->sender;
    if (met->joined == 1 && other >= 0 && place >= EDGE_INSTANCES && place + EDGE_INSTANCES < track->instance_count) {
        window->lacks_pairs[other] = window->match->job->ranks.items[other]->gaps.count == 0;
    }
}

void rs_window_find_last_starts(struct rs_window *window)
{
    const struct rs_match *match = window->match;
    if (match->unsynced.count == 0) {
        return;
    }
    int64_t *sent_ns = rs_alloc(match->instances.count, sizeof *sent_ns);
    window->last_starts = rs_alloc(match->instances.count, sizeof *window->last_starts);
    RS_VEC_FOR (member, &match->unsynced) {
        if (member->instance != RS_NO_INSTANCE) {
            note_start(window, member, sent_ns);
        }
    }
    size_t sends = 0;
    size_t early = 0;
    for (size_t instance = 0; instance < match->instances.count; instance++) {
        sends += sent_ns[instance] != 0;
        early += sent_ns[instance] != 0 && sent_ns[instance] < window->last_starts[instance];
    }
    window->sends_buffer = (double)early > RS_BUFFERED_SENDS * (double)sends;
    free(sent_ns);
}
