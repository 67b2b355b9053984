/* Members of a pair or a rooted collective need not end together, so their waiting is read off the common clock. */
#include "analyse/slow/window.h"
#include "base/parallel.h"

#include <stdatomic.h>

/* Sends are buffered if more than one in this many ends before its receive starts. */
#define EARLY_ONE_IN 50
#define CLOCK_ERRORS 4
/* Records begin and end at different points, so the instances at the ends of a track may lack a member. */
#define EDGE_INSTANCES 2
#define OPS_AT_A_TIME 256

struct search {
    struct rs_window *window;
    int64_t *sent_ns; /* by instance: the latest that its send can have ended; 0 if unknown */
};

static void raise_to(_Atomic int64_t *latest_ns, int64_t ns)
{
    for (int64_t known = atomic_load_explicit(latest_ns, memory_order_relaxed);
         known < ns && !atomic_compare_exchange_weak(latest_ns, &known, ns);) {
    }
}

static void note_start(const struct search *search, int32_t slot, const struct rs_op *op, uint32_t instance)
{
    struct rs_window *window = search->window;
    const struct rs_clock *clock = &window->summary->clocks[slot];
    const struct rs_instance *met = &window->match->instances.items[instance];
    const struct rs_track *track = rs_instance_track(window->match, met);
    raise_to(&window->last_starts[instance], rs_common_time(clock, rs_op_posted(op)));
    if (track->kind != RS_OP_SEND) {
        return;
    }
    struct rs_first_use *use =
        &window->summary->tracks.items[window->tracks[met->track]].first_uses[track->sender != slot];
    if (use->seq == RS_UNKNOWN) {
        *use = (struct rs_first_use){met->seq, op->start_ns};
    }
    if (track->sender == slot && clock->aligned) {
        search->sent_ns[instance] =
            rs_common_time(clock, op->end_ns) + CLOCK_ERRORS * RS_MIN(clock->error_ns, RS_SECOND);
    }
    size_t place = instance - track->first_instance;
    int32_t other = track->sender == slot ? track->receiver : track->sender;
    if (met->joined == 1 && other >= 0 && place >= EDGE_INSTANCES && place + EDGE_INSTANCES < track->instance_count) {
        window->lacks_pairs[other] = window->match->job->ranks.items[other]->gaps.count == 0;
    }
}

static void note_op(const struct search *search, int32_t slot, size_t place)
{
    const struct rs_op *op = &search->window->match->job->ranks.items[slot]->ops.items[place];
    if (rs_kind_synchronises(op->kind) || !rs_op_is_placed(op)) {
        return;
    }
    struct rs_op_instances joined = rs_op_instances(search->window->match, slot, place);
    for (uint32_t link = 0; link < joined.count; link++) {
        if (joined.instances[link] != RS_NO_INSTANCE) {
            note_start(search, slot, op, joined.instances[link]);
        }
    }
}

/* Few operations are wanted, so they are first listed, and fetched while the list is made. */
static void note_starts(void *context, size_t slot)
{
    const struct search *search = context;
    const struct rs_rank *rank = search->window->match->job->ranks.items[slot];
    const uint32_t *links = search->window->match->op_instances[slot];
    const struct rs_instance_traits *traits = search->window->traits;
    for (size_t place = 0; place < rank->ops.count;) {
        size_t wanted[OPS_AT_A_TIME];
        size_t count = 0;
        for (; place < rank->ops.count && count < OPS_AT_A_TIME; place++) {
            if (links[place] == RS_NO_INSTANCE || !traits[links[place]].is_plain_sync) {
                rs_fetch_ahead(&rank->ops.items[place], 0);
                rs_fetch_ahead(&rank->ops.items[place], sizeof(struct rs_op) - 1);
                wanted[count++] = place;
            }
        }
        for (size_t i = 0; i < count; i++) {
            note_op(search, (int32_t)slot, wanted[i]);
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
    rs_parallel_for(match->job->ranks.count, note_starts, &(struct search){window, sent_ns});
    size_t sends = 0;
    size_t early = 0;
    for (size_t instance = 0; instance < match->instances.count; instance++) {
        sends += sent_ns[instance] != 0;
        early += sent_ns[instance] != 0 && sent_ns[instance] < window->last_starts[instance];
    }
    window->sends_buffer = early * EARLY_ONE_IN > sends;
    free(sent_ns);
}
