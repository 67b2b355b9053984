/*
 * Goes along each rank's operations, and divides its time into work, transfer, waiting and unknown. On the way it lists
 * the rank's arrivals at syncs, and adds its nodes to the graph.
 */
#include "analyse/slow/reduce/blocking.h"
#include "analyse/slow/reduce/running.h"
#include "base/parallel.h"

#include <math.h>

#define OPS_FORESEEN 1024

static uint32_t hash_of(uint64_t a, uint64_t b)
{
    return (uint32_t)rs_hash_mix(a << 32, b);
}

/* Keeps the list in order of ending. If it is full, the one that ends first is forgotten. */
static RS_INLINE void add_running(struct rs_rank_summary *state, struct rs_running running)
{
    if (RS_UNLIKELY(state->running_count == RS_MAX_RUNNING)) {
        memmove(state->running, state->running + 1, --state->running_count * sizeof running);
    }
    size_t at = state->running_count++;
    for (; at > 0 && state->running[at - 1].end_ns > running.end_ns; at--) {
        state->running[at] = state->running[at - 1];
    }
    state->running[at] = running;
}

/* Finds when an instance was complete, and whether this member's end depended on that. */
static RS_INLINE bool depends_on_instance(const struct rs_pass *pass, const struct rs_op *op, uint32_t place,
                                          int64_t *ready_ns)
{
    const struct rs_window *window = pass->window;
    const struct rs_instance *instance = &window->match->instances.items[place];
    const struct rs_track *track = rs_instance_track(window->match, instance);
    const struct rs_clock *clock = &window->summary->clocks[pass->slot];
    if (RS_LIKELY(track->synchronises) || !clock->aligned) {
        *ready_ns = RS_MAX(op->end_ns - instance->shortest_ns, op->start_ns);
        return true;
    }
    double lead_ns = (double)window->last_starts[place] - (double)rs_common_time(clock, op->start_ns);
    *ready_ns = rs_time_after(op->start_ns, lead_ns);
    if (track->kind != RS_OP_SEND) {
        return true;
    }
    bool depends = track->sender != pass->slot || !window->sends_buffer;
    *ready_ns = depends ? RS_MIN(*ready_ns, op->end_ns) : *ready_ns;
    return depends;
}

/* The place of a peer relative to the rank's own is the same on all the ranks of a role. */
static uint16_t node_call(const struct rs_pass *pass, const struct rs_op *op, const struct rs_child *child)
{
    uint16_t call = rs_call_of(op) & ~RS_CALL_SCALAR;
    if (RS_LIKELY(child == NULL && !rs_kind_has_peer(op->kind))) {
        return call;
    }
    const struct rs_membership *membership = rs_op_membership(pass->rank, op);
    int32_t size = RS_MAX(membership->size, 1);
    int32_t distance = ((child != NULL ? child->peer : op->peer) - membership->rank + size) % size;
    return (uint16_t)hash_of(call, (uint64_t)distance << 2 | (child != NULL ? child->direction : 0));
}

static RS_INLINE uint8_t overlapped_share(struct rs_lead_in lead_in)
{
    bool is_overlapped = lead_in.bare_ns > 0 && lead_in.bare_ns < lead_in.own_ns;
    return is_overlapped ? (uint8_t)lroundf(UINT8_MAX - UINT8_MAX * (float)lead_in.bare_ns / (float)lead_in.own_ns) : 0;
}

static RS_INLINE void launch(struct rs_pass *pass, size_t place, struct rs_op_instances joined,
                             struct rs_lead_in lead_in)
{
    const struct rs_op *op = &pass->rank->ops.items[place];
    struct rs_running running = {op->end_ns,
                                 op->start_ns,
                                 RS_NO_INSTANCE,
                                 rs_call_of(op),
                                 op->kind,
                                 .side_stream_reach =
                                     rs_overlap_aside_reach(&pass->window->summary->overlap, rs_call_of(op)),
                                 .ends_at_wait = op->timing == RS_TIMING_HOST && op->kind == RS_OP_SEND};
    size_t first_node = pass->graph->nodes.count;
    for (uint32_t i = 0; i < joined.count; i++) {
        if (joined.instances[i] == RS_NO_INSTANCE) {
            continue;
        }
        const struct rs_instance *instance = &pass->window->match->instances.items[joined.instances[i]];
        rs_instance_fetch_ahead(instance);
        if (instance->shortest_slot == pass->slot) {
            rs_pass_describe_instance(pass, place, joined, i);
        }
        running.splits = instance->timed >= 2;
        bool depends = running.splits && depends_on_instance(pass, op, joined.instances[i], &running.ready_ns);
        uint32_t in_graph = pass->window->first_instance + joined.instances[i];
        rs_pass_add_node(pass,
                         (struct rs_node){in_graph, (float)lead_in.own_ns, (float)(running.ready_ns - op->start_ns),
                                          node_call(pass, op, joined.children != NULL ? &joined.children[i] : NULL),
                                          lead_in.flags | RS_NODE_ARRIVES, overlapped_share(lead_in)});
        running.instance = depends ? in_graph : RS_NO_INSTANCE;
        running.ready_ns = depends || running.ends_at_wait ? running.ready_ns : op->start_ns;
        if (RS_UNLIKELY(rs_kind_has_root(op->kind))) {
            running.ready_ns = RS_MIN(running.ready_ns, op->end_ns - instance->shortest_ns);
            bool listens =
                op->kind == RS_OP_BROADCAST && op->peer >= 0 && op->peer != rs_op_membership(pass->rank, op)->rank;
            RS_VEC_LAST(&pass->graph->nodes)->flags |= listens ? RS_NODE_LISTENS : 0;
        }
        add_running(pass->state, running);
        lead_in.own_ns = 0;
        lead_in.flags &= RS_NODE_SIDE_STREAM;
    }
    if (RS_UNLIKELY(pass->graph->nodes.count == first_node)) {
        add_running(pass->state, running);
    }
    pass->latest_is_last_node =
        pass->state->running_count == 1 && pass->graph->nodes.count == first_node + 1 && !rs_kind_has_root(op->kind);
}

static RS_INLINE void add_own_time(struct rs_pass *pass, const struct rs_op *op, struct rs_lead_in *lead_in)
{
    struct rs_rank_summary *state = pass->state;
    lead_in->own_ns += lead_in->hidden_ns;
    double own_ns = (double)lead_in->own_ns;
    if (RS_UNLIKELY(op->timing == RS_TIMING_HOST) && op > pass->rank->ops.items && op[-1].kind == RS_OP_SEND &&
        rs_op_is_placed(op - 1) && op[-1].end_ns < op->end_ns) {
        state->sending_ns += fmax(own_ns - (double)RS_MAX(op->start_ns - op[-1].end_ns, 0), 0);
    }
    rs_pass_bin_own_time(pass, op, (float)own_ns);
    state->progress.own_ns += own_ns;
    lead_in->flags |= RS_NODE_COMPARABLE;
    if (op->enqueue_ns != RS_NO_TIME && !(op->flags & RS_FLAG_GRAPH)) {
        int64_t queued_ns = op->timing == RS_TIMING_HOST ? 0 : rs_op_queued_time(op);
        state->enqueued_own_ns += own_ns;
        state->device_ns += (double)RS_MIN(queued_ns, lead_in->own_ns);
        lead_in->flags |= rs_host_bound_flag(queued_ns, lead_in->own_ns);
    }
}

static bool spans_a_gap(const struct rs_rank *rank, int64_t from_ns, int64_t to_ns)
{
    RS_VEC_FOR (gap, &rank->gaps) {
        if (gap->from_ns != RS_NO_TIME && gap->from_ns <= to_ns && gap->to_ns >= from_ns) {
            return true;
        }
    }
    return false;
}

static RS_INLINE void count_batches(struct rs_rank_summary *state, const struct rs_op *op)
{
    if (RS_UNLIKELY(state->awaits_batch) && op->kind == RS_OP_ALL_REDUCE) {
        state->batch_changes += state->batches++ > 0 && op->bytes != state->batch_bytes;
        state->batch_bytes = op->bytes;
        state->batched_bytes += (double)op->bytes;
        state->awaits_batch = false;
    }
    state->awaits_batch |= op->kind == RS_OP_BROADCAST;
}

/* Whether a member of a broadcast came after its root, which then had a batch and was not idle. */
static bool awaits_listener(const struct rs_pass *pass, const struct rs_op *op, const struct rs_instance *instance)
{
    const struct rs_comm *comm = &pass->window->match->job->comms.items[rs_op_comm(pass->rank, op)];
    return instance->timed == comm->size && op->peer >= 0 && op->peer < comm->size &&
           instance->shortest_slot != comm->members[op->peer].slot;
}

/* Up to the end of a server's broadcast. Gives the part of the time before it that was not idle, but held others up. */
static RS_OUT_OF_LINE int64_t take_idle_time(struct rs_pass *pass, const struct rs_op *op, uint32_t place,
                                             int64_t own_ns)
{
    const struct rs_instance *instance = place != RS_NO_INSTANCE ? &pass->window->match->instances.items[place] : NULL;
    if (instance == NULL || !awaits_listener(pass, op, instance)) {
        pass->state->idle_ns += (double)own_ns + (double)(op->end_ns - op->start_ns);
        return 0;
    }
    int64_t late_ns =
        instance->shortest_slot == pass->slot ? RS_MIN(own_ns, instance->longest_ns - instance->shortest_ns) : 0;
    pass->state->idle_ns += (double)(own_ns - late_ns);
    return late_ns;
}

static RS_INLINE void account_for_placed(struct rs_pass *pass, size_t place, struct rs_op_instances joined)
{
    const struct rs_op *op = &pass->rank->ops.items[place];
    struct rs_rank_summary *state = pass->state;
    if (RS_UNLIKELY(pass->has_gaps) && spans_a_gap(pass->rank, state->free_ns, op->start_ns)) {
        state->progress.calls += hash_of(pass->slot, place);
        state->is_lost = true;
    }
    struct rs_lead_in lead_in = rs_pass_reach(pass, op);
    count_batches(state, op);
    int64_t work_ns = lead_in.own_ns;
    if (RS_UNLIKELY(op->kind == RS_OP_BROADCAST) && rs_rank_serves(state)) {
        lead_in = (struct rs_lead_in){take_idle_time(pass, op, joined.instances[0], work_ns)};
    }
    bool is_known = !state->is_lost;
    for (uint32_t i = 0; i < joined.count; i++) {
        is_known &= joined.instances[i] == RS_NO_INSTANCE || !rs_pass_connects(pass, joined.instances[i]);
    }
    if (RS_LIKELY(is_known)) {
        state->budget.work_ns += work_ns;
        add_own_time(pass, op, &lead_in);
    }
    state->is_lost = false;
    if (!(lead_in.flags & RS_NODE_QUEUED)) {
        state->burst_ns = rs_leads_burst(op) ? op->start_ns : RS_MAX_TIME;
    }
    launch(pass, place, joined, lead_in);
}

/* All ranks live through the same time, so the less of it one spends in operations, the more is its own. */
static void account_for_duration(struct rs_pass *pass, size_t place, struct rs_op_instances joined)
{
    struct rs_rank_summary *state = pass->state;
    int64_t duration_ns = RS_MIN(rs_op_duration(&pass->rank->ops.items[place]), RS_MAX_TIME - state->budget.total_ns);
    int64_t waiting_ns = RS_MIN(rs_match_wait(pass->window->match, pass->slot, place), duration_ns);
    state->progress.own_ns -= (double)duration_ns;
    state->budget.total_ns += duration_ns;
    state->budget.waiting_ns += RS_MAX(waiting_ns, 0);
    state->budget.transfer_ns += waiting_ns >= 0 ? duration_ns - waiting_ns : 0;
    if (joined.instances[0] != RS_NO_INSTANCE &&
        pass->window->match->instances.items[joined.instances[0]].shortest_slot == pass->slot) {
        rs_pass_describe_instance(pass, place, joined, 0);
    }
}

/* An all-to-all without its parts does not say what came in. What goes out in the next one is the work done on it. */
static float swap_received_bytes(struct rs_pass *pass, const struct rs_op *op)
{
    struct rs_detail detail = rs_op_detail(pass->rank, op);
    float before = pass->received_bytes;
    pass->received_bytes = 0;
    for (size_t i = 0; i < detail.child_count; i++) {
        const struct rs_child *child = &detail.children[i];
        if (child->kind == RS_CHILD_PEER && child->direction == RS_DIRECTION_RECV && child->bytes > 0) {
            pass->received_bytes += (float)child->bytes;
        }
    }
    return before > 0 ? before : (float)RS_MAX(op->bytes, 0);
}

static RS_INLINE void arrive(struct rs_pass *pass, size_t place, uint32_t instance, enum rs_evidence evidence)
{
    const struct rs_op *op = &pass->rank->ops.items[place];
    struct rs_rank_summary *state = pass->state;
    struct rs_member_summary *member = &state->comms.items[op->comm];
    struct rs_arrival *arrival = pass->arrival;
    *arrival = (struct rs_arrival){pass->window->traits[instance].sync, .op = (uint32_t)place,
                                   .comm = (uint16_t)op->comm, .evidence = evidence};
    if (RS_UNLIKELY(evidence == RS_EVIDENCE_ENQUEUE)) {
        /* Only ranks that share a host are known to share a clock. */
        arrival->calls = hash_of(evidence, (uintptr_t)state->host);
        arrival->values[RS_OWN] = (float)((double)op->enqueue_ns - (double)state->enqueue_ns);
        pass->arrival += state->host != NULL && op->enqueue_ns != RS_NO_TIME && state->enqueue_ns != RS_NO_TIME &&
                         !rs_pass_connects(pass, instance);
    } else {
        arrival->calls = state->progress.calls - member->synced_at.calls;
        arrival->values[RS_OWN] = (float)(state->progress.own_ns - member->synced_at.own_ns);
        arrival->values[RS_WAITED] = (float)(state->progress.pair_wait_ns - member->synced_at.pair_wait_ns +
                                             (double)(op->end_ns - op->start_ns));
        arrival->is_all_to_all = op->kind == RS_OP_ALL_TO_ALL;
        arrival->values[RS_RECEIVED] = arrival->is_all_to_all ? swap_received_bytes(pass, op) : 0;
        pass->arrival += (member->has_synced || state->is_warm) && !pass->window->lacks_pairs[pass->slot];
    }
    rs_member_syncs(member, &state->progress, op->seq);
}

static RS_INLINE void account_for(struct rs_pass *pass, size_t place)
{
    const struct rs_match *match = pass->window->match;
    const struct rs_op *op = &pass->rank->ops.items[place];
    struct rs_rank_summary *state = pass->state;
    struct rs_op_instances joined = rs_op_instances(match, pass->slot, place);
    const struct rs_track *track = joined.children == NULL && joined.instances[0] != RS_NO_INSTANCE
                                       ? rs_instance_track(match, &match->instances.items[joined.instances[0]])
                                       : NULL;
    enum rs_evidence evidence = RS_EVIDENCE_TIMES;
    state->timed_ops += rs_op_is_timed(op);
    if (RS_UNLIKELY(op->state != RS_STATE_DONE || (track != NULL && track->size == 1))) {
        return;
    }
    if (RS_LIKELY(rs_op_is_placed(op))) {
        account_for_placed(pass, place, joined);
    } else if (rs_op_is_timed(op)) {
        evidence = RS_EVIDENCE_DURATION;
        account_for_duration(pass, place, joined);
    } else {
        evidence = RS_EVIDENCE_ENQUEUE;
        state->is_lost = true;
        state->progress.calls += hash_of(evidence, 0);
    }
    state->progress.calls += track != NULL ? pass->window->traits[joined.instances[0]].call_hash : 0;
    if (track != NULL && track->synchronises && op->comm <= UINT16_MAX) {
        arrive(pass, place, joined.instances[0], evidence);
    }
    state->enqueue_ns = op->enqueue_ns;
}

/* A profile begins with a marked step, which says when the work before its first operation began. */
static void begin(struct rs_pass *pass)
{
    const struct rs_rank *rank = pass->rank;
    struct rs_rank_summary *state = pass->state;
    int64_t marked_ns = rank->steps.count > 0 ? rank->steps.items[0].start_ns : RS_NO_TIME;
    const struct rs_op *first = &rank->ops.items[rs_first_timed_place(rank)];
    state->first_ns = rs_op_is_dated(first) ? rs_op_time(first) : 0;
    state->is_warm = marked_ns != RS_NO_TIME && marked_ns <= state->first_ns;
    state->is_lost = !state->is_warm;
    state->first_ns = state->is_warm ? marked_ns : state->first_ns;
    state->free_ns = state->first_ns;
    state->burst_ns = RS_MAX_TIME;
    /* A server may be idle before its second batch, so this looks ahead. */
    for (size_t i = 0; i < RS_MIN(rank->ops.count, OPS_FORESEEN); i++) {
        count_batches(state, &rank->ops.items[i]);
    }
    state->batch_changes = rs_rank_serves(state);
    state->batches = 0;
    state->batched_bytes = 0;
    state->awaits_batch = false;
}

static void account_for_rank(void *context, size_t slot)
{
    struct rs_window *window = context;
    struct rs_pass pass = {.window = window,
                           .rank = window->match->job->ranks.items[slot],
                           .state = &window->summary->ranks[slot],
                           .graph = &window->summary->current.ranks[slot],
                           .arrival = &window->arrivals[window->first_arrival[slot]],
                           .slot = (int32_t)slot,
                           .bin_end_ns = INT64_MIN};
    size_t count = pass.rank->ops.count;
    if (count == 0) {
        return;
    }
    if (pass.state->first_ns == RS_NO_TIME) {
        begin(&pass);
    }
    pass.state->has_marks |= pass.rank->steps.count > 0;
    pass.has_gaps = spans_a_gap(pass.rank, pass.state->free_ns, rs_op_time(RS_VEC_LAST(&pass.rank->ops)));
    rs_pass_reserve_nodes(&pass, count);
    for (size_t place = 0; place < count; place = rs_pass_blocking_syncs(&pass, place + 1)) {
        rs_op_fetch_ahead(&pass.rank->ops.items[place]);
        account_for(&pass, place);
    }
    window->arrival_counts[slot] = (size_t)(pass.arrival - &window->arrivals[window->first_arrival[slot]]);
}

void rs_window_account(struct rs_window *window)
{
    window->may_overlap = rs_overlap_calls(&window->summary->overlap);
    rs_parallel_for(window->summary->slots, account_for_rank, window);
    free(window->may_overlap);
}
