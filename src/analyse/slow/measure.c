/* The one pass over a window's operations: each one's own time, and whether it can be trusted. */
#include "analyse/robust.h"
#include "analyse/slow/walk.h"
#include "analyse/slow/window.h"

#define MAX_BEATS (1 << 20)
#define SIZE_CLASS_BITS 2 /* four classes to a doubling */

struct measurer {
    struct rs_window *window;
    struct rs_ledger *ledger;
    uint32_t *use_of_track; /* 1 plus a place in the uses; stale if that is before the first of this rank */
};

/* The rank in hand. */
struct pass {
    int32_t slot;
    const struct rs_rank *rank;
    size_t first_use;
    float *own;
    uint32_t *uses;
    size_t forgotten; /* own time is already unknown from the last break in the record to here */
    int64_t began_ns; /* when it was first past set-up */
    int64_t ended_ns;
    double set_up_ns; /* after that */
    double bare_ns;
    double enqueued_own_ns;
    double device_ns;
    int64_t timed;
};

static uint16_t size_class(int64_t bytes)
{
    if (bytes <= 0) {
        return bytes == 0;
    }
    int top = 63 - __builtin_clzll((uint64_t)bytes << SIZE_CLASS_BITS);
    return (uint16_t)((top << SIZE_CLASS_BITS) + (((uint64_t)bytes << SIZE_CLASS_BITS) >> (top - SIZE_CLASS_BITS)));
}

static uint64_t method_bit(const struct rs_op *op)
{
    return UINT64_C(1) << ((op->algo * 4 + op->proto) % 64);
}

static struct rs_use *add_use(struct measurer *measurer, uint32_t place)
{
    struct rs_window *window = measurer->window;
    const struct rs_track *track = &window->match->tracks.items[place];
    if (window->routes[place] == RS_NO_ROUTE) {
        window->routes[place] = rs_ledger_route(measurer->ledger, track);
    }
    measurer->use_of_track[place] = (uint32_t)window->uses.count + 1;
    return RS_VEC_PUSH(&window->uses,
                       (struct rs_use){.track = place,
                                       .route = window->routes[place],
                                       .last_group = track->first_group - 1,
                                       .methods = measurer->ledger->routes.items[window->routes[place]].methods});
}

/* A rank that missed one of a track's operations spent an unknown part of its apparent own time inside it. */
static void check_for_break(const struct rs_match *match, struct pass *pass, const struct rs_use *use, uint32_t group,
                            size_t op)
{
    if (group <= use->last_group + 1 || match->groups.items[group - 1].joined == 0) {
        return;
    }
    for (size_t i = RS_MAX(use->last_op + 1, pass->forgotten); i <= op; i++) {
        pass->own[i] = NAN;
    }
    pass->forgotten = op;
}

/* Gives whether the operation had to connect first. */
static inline bool follow_link(struct measurer *measurer, struct pass *pass, size_t place, uint32_t link, int64_t bytes)
{
    struct rs_window *window = measurer->window;
    const struct rs_op *op = &pass->rank->ops.items[place];
    const struct rs_group *group = &window->match->groups.items[link];
    uint32_t known = measurer->use_of_track[group->track];
    struct rs_use *use = known > pass->first_use ? &window->uses.items[known - 1] : add_use(measurer, group->track);
    if (RS_UNLIKELY(link != use->last_group + 1)) {
        check_for_break(window->match, pass, use, link, place);
    }
    use->last_group = link;
    use->last_op = (uint32_t)place;
    if (pass->uses[place] == RS_NO_INSTANCE) {
        pass->uses[place] = (uint32_t)(use - window->uses.items);
    }
    if (RS_UNLIKELY(!(use->methods & method_bit(op)))) {
        use->methods |= method_bit(op);
        pass->set_up_ns += pass->began_ns != RS_NO_TIME ? (double)group->shortest_ns : 0;
        return true;
    }
    if (group->shortest_slot == pass->slot) {
        window->transfers[link] = (struct rs_transfer_sample){rs_window_time(window, pass->slot, pass->rank, place),
                                                              size_class(bytes), rs_op_method(op), true};
    }
    return false;
}

static inline bool follow_links(struct measurer *measurer, struct pass *pass, size_t op)
{
    struct rs_op_links links = rs_op_links(measurer->window->match, pass->slot, pass->rank, op);
    bool connects = false;
    for (uint32_t i = 0; i < links.count; i++) {
        if (links.groups[i] != RS_NO_GROUP) {
            int64_t bytes = links.children != NULL ? links.children[i].bytes : pass->rank->ops.items[op].bytes;
            connects |= follow_link(measurer, pass, op, links.groups[i], bytes);
        }
    }
    return connects;
}

static inline float own_before(struct pass *pass, struct rs_walk *walk, const struct rs_op *op)
{
    if (RS_LIKELY(rs_op_is_placed(op))) {
        bool with_previous = op->start_ns == walk->start_ns;
        float own = rs_walk_reach(walk, op->start_ns);
        rs_walk_launch(walk, op->end_ns, rs_kind_overlap(op->kind), 0);
        pass->ended_ns = RS_MAX(pass->ended_ns, op->end_ns);
        pass->timed++;
        return with_previous ? NAN : own;
    }
    if (rs_op_is_timed(op)) {
        /* All ranks live through the same time, so the less of it that one spends communicating, the more is its own.
         */
        pass->bare_ns += (double)rs_op_duration(op);
        pass->timed++;
        return (float)-rs_op_duration(op);
    }
    if (op->state != RS_STATE_DONE || (op->flags & RS_FLAG_SUSPECT)) {
        walk->start_ns = RS_NO_TIME;
        walk->running_count = 0;
    }
    return NAN;
}

static inline void count_own(struct pass *pass, const struct rs_op *op, float own)
{
    if (!(own >= 0) || (op->flags & RS_FLAG_DURATION_ONLY)) {
        return;
    }
    if (RS_UNLIKELY(pass->began_ns == RS_NO_TIME)) {
        pass->began_ns = op->start_ns - (int64_t)own;
    }
    if (op->enqueue_ns != RS_NO_TIME && !(op->flags & RS_FLAG_GRAPH)) {
        float queued = (float)(op->start_ns - op->enqueue_ns);
        pass->enqueued_own_ns += own;
        pass->device_ns += RS_MIN(queued, own);
    }
}

static void forget_gaps(struct pass *pass)
{
    const struct rs_op *ops = pass->rank->ops.items;
    size_t count = pass->rank->ops.count;
    RS_VEC_FOR (gap, &pass->rank->gaps) {
        size_t first = 0;
        for (size_t after = count; first < after;) {
            size_t middle = first + (after - first) / 2;
            bool before = rs_op_time(&ops[middle]) < gap->from_ns;
            first = before ? middle + 1 : first;
            after = before ? after : middle;
        }
        for (size_t i = first; gap->from_ns != RS_NO_TIME && i < count; i++) {
            pass->own[i] = NAN;
            if (rs_op_time(&ops[i]) > gap->to_ns) {
                break;
            }
        }
    }
}

static void note_beats(struct measurer *measurer, const struct pass *pass)
{
    struct rs_ledger *ledger = measurer->ledger;
    for (size_t i = 0; i < pass->rank->ops.count && ledger->beats.count < MAX_BEATS; i++) {
        if (pass->uses[i] != RS_NO_INSTANCE && rs_op_is_timed(&pass->rank->ops.items[i])) {
            RS_VEC_PUSH(&ledger->beats, (struct rs_beat){rs_window_time(measurer->window, pass->slot, pass->rank, i),
                                                         measurer->window->uses.items[pass->uses[i]].route});
        }
    }
}

static void walk_rank(struct measurer *measurer, struct pass *pass, int64_t free_ns)
{
    struct rs_walk walk = {.start_ns = free_ns};
    for (size_t i = 0; i < pass->rank->ops.count; i++) {
        const struct rs_op *op = &pass->rank->ops.items[i];
        rs_op_fetch_ahead(op);
        float own = own_before(pass, &walk, op);
        pass->own[i] = own;
        pass->uses[i] = RS_NO_INSTANCE;
        if (RS_UNLIKELY(follow_links(measurer, pass, i))) {
            pass->set_up_ns += pass->began_ns != RS_NO_TIME && own > 0 ? own : 0;
            pass->own[i] = NAN;
        }
        count_own(pass, op, pass->own[i]);
    }
}

/* Gives the wall time that the rank spent past set-up. */
static double measure_rank(struct measurer *measurer, int32_t slot)
{
    struct rs_window *window = measurer->window;
    struct rs_ledger *ledger = measurer->ledger;
    struct rs_ledger_rank *totals = &ledger->ranks.items[slot];
    struct pass pass = {.slot = slot,
                        .rank = window->match->job->ranks.items[slot],
                        .first_use = window->uses.count,
                        .own = &window->own[window->first_op[slot]],
                        .uses = &window->instances[window->first_op[slot]],
                        .began_ns = RS_NO_TIME,
                        .ended_ns = totals->free_ns};
    /* Windows are cut by sequence number, so an operation of this one can start before the last of the previous ends.
     */
    bool follows = pass.rank->ops.count > 0 && rs_op_time(pass.rank->ops.items) >= totals->free_ns;
    walk_rank(measurer, &pass, follows ? totals->free_ns : RS_NO_TIME);
    forget_gaps(&pass);
    if (slot == ledger->beat_slot) {
        note_beats(measurer, &pass);
    }
    window->first_use[slot + 1] = window->uses.count;
    window->has_bare_durations |= pass.bare_ns > 0;
    totals->free_ns = pass.ended_ns;
    totals->enqueued_own_ns += pass.enqueued_own_ns;
    totals->device_ns += pass.device_ns;
    ledger->timed_ops += pass.timed;
    ledger->is_undated |= pass.bare_ns > 0 && !rs_op_is_dated(pass.rank->ops.items);
    return pass.began_ns == RS_NO_TIME ? pass.bare_ns : (double)(pass.ended_ns - pass.began_ns) - pass.set_up_ns;
}

static void make_room(struct rs_window *window)
{
    const struct rs_match *match = window->match;
    size_t slots = match->job->ranks.count;
    window->first_op = rs_alloc(slots + 1, sizeof *window->first_op);
    for (size_t slot = 0; slot < slots; slot++) {
        window->first_op[slot + 1] = window->first_op[slot] + match->job->ranks.items[slot]->ops.count;
    }
    window->own = rs_realloc(NULL, window->first_op[slots] + 1, sizeof *window->own);
    window->instances = rs_realloc(NULL, window->first_op[slots] + 1, sizeof *window->instances);
    window->first_use = rs_alloc(slots + 1, sizeof *window->first_use);
    window->transfers = rs_alloc(match->groups.count, sizeof *window->transfers);
    window->routes = rs_alloc(match->tracks.count, sizeof *window->routes);
    for (size_t i = 0; i < match->tracks.count; i++) {
        window->routes[i] = RS_NO_ROUTE;
    }
}

void rs_window_measure(struct rs_window *window, struct rs_ledger *ledger)
{
    const struct rs_job *job = window->match->job;
    struct measurer measurer = {window, ledger, rs_alloc(window->match->tracks.count, sizeof *measurer.use_of_track)};
    double *spans = rs_alloc(job->ranks.count, sizeof *spans);
    size_t active = 0;
    make_room(window);
    for (int32_t slot = 0; (size_t)slot < job->ranks.count; slot++) {
        spans[active] = measure_rank(&measurer, slot);
        active += spans[active] > 0;
    }
    RS_VEC_FOR (use, &window->uses) {
        ledger->routes.items[use->route].methods |= use->methods;
    }
    double span = rs_quantile(spans, active, window->has_bare_durations ? 1 : 0.5);
    window->judged_ns = (int64_t)fmin(span, (double)(RS_MAX_TIME - ledger->judged_ns));
    ledger->judged_ns += window->judged_ns;
    ledger->ops += (int64_t)job->op_count;
    free(spans);
    free(measurer.use_of_track);
}
