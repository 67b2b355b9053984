/*
 * Each operation's own time, and whether it can be trusted. A rank fits the cache, so it gets several short loops,
 * which keep their state in registers where one long loop could not.
 */
#include "analyse/robust.h"
#include "analyse/slow/walk.h"
#include "analyse/slow/window.h"

#define MAX_BEATS (1 << 20)
#define SIZE_CLASS_BITS 2 /* four classes to a doubling */

struct measurer {
    struct rs_window *window;
    struct rs_ledger *ledger;
    uint32_t *use_of_track; /* 1 plus a place in the uses; stale if that is before the first of this rank */
    RS_VEC(uint32_t) lasts; /* the operations of the rank in hand at which it was the last to arrive */
};

/* The rank in hand. */
struct pass {
    int32_t slot;
    const struct rs_rank *rank;
    size_t first_use;
    float *own;
    uint32_t *uses;
    size_t forgotten; /* own time is already unknown from the last break in the record to here */
    size_t examined;  /* for the beginning, so far */
    int64_t began_ns; /* when it was first past set-up */
    int64_t ended_ns;
    double set_up_ns; /* after that */
    double bare_ns;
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

static RS_OUT_OF_LINE struct rs_use *add_use(struct measurer *measurer, uint32_t place)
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

static RS_OUT_OF_LINE float own_before_unplaced(struct pass *pass, struct rs_walk *walk, const struct rs_op *op)
{
    if (rs_op_is_timed(op)) {
        /* All ranks live through the same time, so the less of it one spends communicating, the more is its own. */
        pass->bare_ns += (double)rs_op_duration(op);
        return (float)-rs_op_duration(op);
    }
    pass->timed--;
    if (op->state != RS_STATE_DONE || (op->flags & RS_FLAG_SUSPECT)) {
        walk->start_ns = RS_NO_TIME;
        walk->running_count = 0;
    }
    return NAN;
}

static RS_OUT_OF_LINE void find_own_times(struct pass *pass, int64_t free_ns)
{
    struct rs_walk walk = {.start_ns = free_ns};
    const struct rs_op *op = pass->rank->ops.items;
    int64_t ended_ns = pass->ended_ns;
    pass->timed = (int64_t)pass->rank->ops.count;
    for (float *own = pass->own, *end = own + pass->rank->ops.count; own < end; own++, op++) {
        rs_op_fetch_ahead(op);
        if (RS_UNLIKELY(!rs_op_is_placed(op))) {
            *own = own_before_unplaced(pass, &walk, op);
            continue;
        }
        bool with_previous = op->start_ns == walk.start_ns;
        *own = rs_walk_step(&walk, op);
        if (RS_UNLIKELY(with_previous)) {
            *own = NAN;
        }
        ended_ns = RS_MAX(ended_ns, op->end_ns);
    }
    pass->ended_ns = ended_ns;
}

static bool counts_as_own(const struct rs_op *op, float own)
{
    return own >= 0 && !(op->flags & RS_FLAG_DURATION_ONLY);
}

/* Whether the rank was past set-up before that operation. */
static bool has_begun(struct pass *pass, size_t before)
{
    for (; pass->began_ns == RS_NO_TIME && pass->examined < before; pass->examined++) {
        const struct rs_op *op = &pass->rank->ops.items[pass->examined];
        if (counts_as_own(op, pass->own[pass->examined])) {
            pass->began_ns = op->start_ns - (int64_t)pass->own[pass->examined];
        }
    }
    return pass->began_ns != RS_NO_TIME;
}

/* A rank that missed one of a track's operations spent an unknown part of its apparent own time inside it. */
static RS_OUT_OF_LINE void check_for_break(const struct rs_match *match, struct pass *pass, const struct rs_use *use,
                                           uint32_t group, size_t op)
{
    if (group <= use->last_group + 1 || match->groups.items[group - 1].joined == 0) {
        return;
    }
    has_begun(pass, op);
    for (size_t i = RS_MAX(use->last_op + 1, pass->forgotten); i <= op; i++) {
        pass->own[i] = NAN;
    }
    pass->forgotten = op;
}

/* The first operation with a method has to connect, so neither it nor the time before it says anything. */
static RS_OUT_OF_LINE void note_connecting(struct pass *pass, struct rs_use *use, size_t op,
                                           const struct rs_group *group)
{
    use->methods |= method_bit(&pass->rank->ops.items[op]);
    if (has_begun(pass, op)) {
        pass->set_up_ns += (double)group->shortest_ns + (pass->own[op] > 0 ? pass->own[op] : 0);
    }
    pass->own[op] = NAN;
}

static RS_INLINE void sample_transfer(struct rs_window *window, const struct pass *pass, size_t op, uint32_t group,
                                      int64_t bytes)
{
    window->transfers[group] =
        (struct rs_transfer_sample){rs_window_time(window, pass->slot, pass->rank, op), size_class(bytes),
                                    rs_op_method(&pass->rank->ops.items[op]), true};
}

struct followed {
    uint32_t use;
    bool shows_transfer; /* the rank arrived last, and did not have to connect */
};

static RS_INLINE struct followed follow_link(struct measurer *measurer, struct pass *pass, const struct rs_op *op,
                                             size_t place, const struct rs_group *group, uint32_t link)
{
    rs_group_fetch_ahead(group);
    if (RS_UNLIKELY(measurer->use_of_track[group->track] <= pass->first_use)) {
        add_use(measurer, group->track);
    }
    uint32_t number = measurer->use_of_track[group->track] - 1;
    struct rs_use *use = &measurer->window->uses.items[number];
    if (RS_UNLIKELY(link != use->last_group + 1)) {
        check_for_break(measurer->window->match, pass, use, link, place);
    }
    use->last_group = link;
    use->last_op = (uint32_t)place;
    if (RS_UNLIKELY(!(use->methods & method_bit(op)))) {
        note_connecting(pass, use, place, group);
        return (struct followed){number, false};
    }
    return (struct followed){number, group->shortest_slot == pass->slot};
}

/* Gives the use of the first child that joined anything, or RS_NO_INSTANCE. */
static RS_OUT_OF_LINE uint32_t follow_children(struct measurer *measurer, struct pass *pass, size_t op)
{
    const struct rs_match *match = measurer->window->match;
    struct rs_op_links links = rs_op_links(match, pass->slot, pass->rank, op);
    uint32_t first_use = RS_NO_INSTANCE;
    for (uint32_t i = 0; i < links.count; i++) {
        uint32_t link = links.groups[i];
        if (link == RS_NO_GROUP) {
            continue;
        }
        struct followed followed =
            follow_link(measurer, pass, &pass->rank->ops.items[op], op, &match->groups.items[link], link);
        if (first_use == RS_NO_INSTANCE) {
            first_use = followed.use;
            RS_VEC_PUSH(&measurer->window->first_links, link);
        }
        if (followed.shows_transfer) {
            sample_transfer(measurer->window, pass, op, link, links.children[i].bytes);
        }
    }
    return first_use;
}

static RS_OUT_OF_LINE void follow_links(struct measurer *measurer, struct pass *pass)
{
    const struct rs_group *groups = measurer->window->match->groups.items;
    const uint32_t *links = measurer->window->match->op_groups[pass->slot];
    const struct rs_op *ops = pass->rank->ops.items;
    /* Who is last cannot be guessed, so those operations are listed without a branch and dealt with afterwards. */
    uint32_t *last = RS_VEC_RESERVE(&measurer->lasts, pass->rank->ops.count);
    for (size_t i = 0, count = pass->rank->ops.count; i < count; i++) {
        if (RS_UNLIKELY(links[i] == RS_NO_GROUP)) {
            pass->uses[i] = follow_children(measurer, pass, i);
            continue;
        }
        struct followed followed = follow_link(measurer, pass, &ops[i], i, &groups[links[i]], links[i]);
        pass->uses[i] = followed.use;
        *last = (uint32_t)i;
        last += followed.shows_transfer;
    }
    for (const uint32_t *op = measurer->lasts.items; op < last; op++) {
        sample_transfer(measurer->window, pass, *op, links[*op], ops[*op].bytes);
    }
}

/* Of the own time before operations with an enqueue time, how much came after the enqueue. */
static void split_at_enqueue(const struct pass *pass, struct rs_ledger_rank *totals)
{
    double all_ns = 0;
    double device_ns = 0;
    const struct rs_op *op = pass->rank->ops.items;
    for (const float *own = pass->own, *end = own + pass->rank->ops.count; own < end; own++, op++) {
        if (RS_LIKELY(counts_as_own(op, *own) && !(op->flags & RS_FLAG_GRAPH) && op->enqueue_ns != RS_NO_TIME)) {
            double own_ns = *own;
            /* The two times are from different clocks, so a start can seem to precede its enqueue. */
            double queued_ns = (double)RS_MAX(op->start_ns - op->enqueue_ns, 0);
            all_ns += own_ns;
            device_ns += RS_MIN(queued_ns, own_ns);
        }
    }
    totals->enqueued_own_ns += all_ns;
    totals->device_ns += device_ns;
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
    /* Windows are cut by sequence number, so this one's first operation can start before the last one's have ended. */
    bool follows = pass.rank->ops.count > 0 && rs_op_time(pass.rank->ops.items) >= totals->free_ns;
    find_own_times(&pass, follows ? totals->free_ns : RS_NO_TIME);
    follow_links(measurer, &pass);
    split_at_enqueue(&pass, totals);
    bool began = has_begun(&pass, pass.rank->ops.count);
    forget_gaps(&pass);
    if (slot == ledger->beat_slot) {
        note_beats(measurer, &pass);
    }
    window->first_use[slot + 1] = window->uses.count;
    window->has_bare_durations |= pass.bare_ns > 0;
    totals->free_ns = pass.ended_ns;
    ledger->timed_ops += pass.timed;
    ledger->is_undated |= pass.bare_ns > 0 && !rs_op_is_dated(pass.rank->ops.items);
    return began ? (double)(pass.ended_ns - pass.began_ns) - pass.set_up_ns : pass.bare_ns;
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
    RS_VEC_FREE(&measurer.lasts);
}
