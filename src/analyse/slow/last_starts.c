/* Members of a pair or a rooted collective need not end together, so their waiting is read off the common clock. */
#include "analyse/slow/window.h"

/* Sends are buffered if more than one in this many ends before its receive starts. */
#define EARLY_ONE_IN 50
#define CLOCK_ERRORS 4
/* Records begin and end at different points, so the instances at the ends of a track may lack a member. */
#define EDGE_INSTANCES 2

static void note_start(struct rs_window *window, int32_t slot, const struct rs_op *op, uint32_t instance,
                       int64_t *sent_ns)
{
    const struct rs_clock *clock = &window->summary->clocks[slot];
    const struct rs_instance *met = &window->match->instances.items[instance];
    const struct rs_track *track = rs_instance_track(window->match, met);
    window->last_starts[instance] = RS_MAX(window->last_starts[instance], rs_common_time(clock, rs_op_posted(op)));
    if (track->kind != RS_OP_SEND) {
        return;
    }
    struct rs_first_use *use =
        &window->summary->tracks.items[window->tracks[met->track]].first_uses[track->sender != slot];
    if (use->seq == RS_UNKNOWN) {
        *use = (struct rs_first_use){met->seq, op->start_ns};
    }
    if (track->sender == slot && clock->aligned) {
        sent_ns[instance] = rs_common_time(clock, op->end_ns) + CLOCK_ERRORS * RS_MIN(clock->error_ns, RS_SECOND);
    }
    size_t place = instance - track->first_instance;
    int32_t other = track->sender == slot ? track->receiver : track->sender;
    if (met->joined == 1 && other >= 0 && place >= EDGE_INSTANCES && place + EDGE_INSTANCES < track->instance_count) {
        window->lacks_pairs[other] = window->match->job->ranks.items[other]->gaps.count == 0;
    }
}

static void note_starts(struct rs_window *window, int32_t slot, int64_t *sent_ns)
{
    const struct rs_rank *rank = window->match->job->ranks.items[slot];
    for (size_t i = 0; i < rank->ops.count; i++) {
        const struct rs_op *op = &rank->ops.items[i];
        rs_op_fetch_ahead(op);
        if (rs_kind_synchronises(op->kind) || !rs_op_is_placed(op)) {
            continue;
        }
        struct rs_op_instances joined = rs_op_instances(window->match, slot, i);
        for (uint32_t link = 0; link < joined.count; link++) {
            if (joined.instances[link] != RS_NO_INSTANCE) {
                note_start(window, slot, op, joined.instances[link], sent_ns);
            }
        }
    }
}

void rs_window_find_last_starts(struct rs_window *window)
{
    const struct rs_match *match = window->match;
    bool needed = false;
    RS_VEC_FOR (track, &match->tracks) {
        needed |= !track->synchronises;
    }
    if (!needed) {
        return;
    }
    int64_t *sent_ns = rs_alloc(match->instances.count, sizeof *sent_ns);
    window->last_starts = rs_alloc(match->instances.count, sizeof *window->last_starts);
    for (int32_t slot = 0; (size_t)slot < match->job->ranks.count; slot++) {
        note_starts(window, slot, sent_ns);
    }
    size_t sends = 0;
    size_t early = 0;
    for (size_t instance = 0; instance < match->instances.count; instance++) {
        sends += sent_ns[instance] != 0;
        early += sent_ns[instance] != 0 && sent_ns[instance] < window->last_starts[instance];
    }
    window->sends_buffer = early * EARLY_ONE_IN > sends;
    free(sent_ns);
}
