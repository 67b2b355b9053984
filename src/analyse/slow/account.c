/*
 * Goes along each rank's operations, and divides its time into work, transfer, waiting and unknown. On the way it lists
 * the rank's arrivals at syncs, and adds its nodes to the graph. A rank's pass writes nothing that another's does.
 */
#include "analyse/slow/thresholds.h"
#include "analyse/slow/window.h"
#include "base/parallel.h"

#include <math.h>

#define SIZE_CLASS_BITS 2 /* four classes to a doubling */
/* Stamps are not exact: an operation that seems to outlast a gap by less than this part of it ended first. */
#define STAMP_SLACK_ONE_IN 64
/* A host's send was waited for if it ended within this part of its duration after its receive was posted. */
#define PROMPT_ONE_IN 3
/* For each operation, so that the longest gap of the last few stands. */
#define RECENT_GAP_DECAY 0.97F
#define OPS_FORESEEN 1024
/* Some operations have several nodes. The lists grow by this much, since a wide job's are too large to double. */
#define OPS_PER_EXTRA_NODE 8

struct pass {
    const struct rs_window *window;
    const struct rs_rank *rank;
    struct rs_rank_summary *state;
    struct rs_graph_rank *graph;
    struct rs_arrival *arrival; /* the next to be written */
    int32_t slot;
    bool latest_is_last_node; /* nothing was added to the graph since the only running operation started */
    size_t compute;           /* the first of the rank's compute spans that may still matter */
    int64_t bin_end_ns;       /* on the rank's clock */
    float *own_cell;
    float received_bytes;
};

/* What lies before an operation. */
struct gap {
    int64_t own_ns;
    uint16_t flags;    /* of its node */
    int64_t hidden_ns; /* more own time, which has already been taken for being blocked */
};

static uint32_t hash_of(uint64_t a, uint64_t b)
{
    return (uint32_t)rs_hash_mix(a << 32, b);
}

static RS_OUT_OF_LINE void grow_nodes(struct rs_graph_rank *graph, size_t more)
{
    size_t wanted = graph->nodes.count + more;
    if (wanted > graph->nodes.capacity) {
        wanted += wanted / OPS_PER_EXTRA_NODE;
        graph->nodes.items = rs_realloc(graph->nodes.items, wanted, sizeof *graph->nodes.items);
        graph->nodes.capacity = wanted;
    }
}

static RS_INLINE void add_node(struct pass *pass, struct rs_node node)
{
    if (RS_UNLIKELY(pass->graph->nodes.count == pass->graph->nodes.capacity)) {
        grow_nodes(pass->graph, 1);
    }
    pass->graph->nodes.items[pass->graph->nodes.count++] = node;
    pass->latest_is_last_node = false;
}

static bool compute_runs_through(struct pass *pass, int64_t ns)
{
    const struct rs_compute *spans = pass->rank->compute.items;
    while (pass->compute < pass->rank->compute.count && spans[pass->compute].end_ns <= ns) {
        pass->compute++;
    }
    return pass->compute < pass->rank->compute.count && spans[pass->compute].start_ns < ns &&
           spans[pass->compute].kind == RS_COMPUTE_KERNEL;
}

/* Accounts for the time up to an operation's end, and gives how long the rank was blocked. */
static RS_INLINE int64_t block_until(struct rs_rank_summary *state, const struct rs_running *running, int64_t end_ns)
{
    int64_t blocked_ns = RS_MAX(end_ns - state->free_ns, 0);
    int64_t waiting_ns = RS_MAX(RS_MIN(running->ready_ns - state->free_ns, blocked_ns), 0);
    if (running->splits) {
        state->budget.waiting_ns += waiting_ns;
        state->budget.transfer_ns += blocked_ns - waiting_ns;
    }
    state->progress.pair_wait_ns += rs_kind_synchronises(running->kind) ? 0 : (double)blocked_ns;
    state->free_ns += blocked_ns;
    return blocked_ns;
}

/* Instances that end together end a fixed time after the last of them is complete. */
static void await(struct pass *pass, size_t place, int64_t start_ns)
{
    struct rs_rank_summary *state = pass->state;
    struct rs_running running = state->running[place];
    for (size_t i = 0; i < state->running_count; i++) {
        if (state->running[i].end_ns == running.end_ns) {
            running.ready_ns = RS_MAX(running.ready_ns, state->running[i].ready_ns);
            /* A buffered send leaves the blocked time to the receive that it is fused with. */
            if (i > place && running.instance == RS_NO_INSTANCE && state->running[i].instance != RS_NO_INSTANCE) {
                return;
            }
        }
    }
    int64_t blocked_ns = block_until(state, &running, RS_MIN(running.end_ns, start_ns));
    if (running.instance == RS_NO_INSTANCE) {
        return;
    }
    if (pass->latest_is_last_node) {
        RS_VEC_LAST(&pass->graph->nodes)->flags |= RS_NODE_AWAITS;
    } else {
        float slack_ns = (float)(running.ready_ns - state->running[place].ready_ns);
        /* A member of a rooted collective may have waited for only some of the others. It gains no more than that. */
        blocked_ns =
            rs_kind_has_root(running.kind) ? RS_MAX(blocked_ns - (running.end_ns - running.ready_ns), 0) : blocked_ns;
        add_node(pass, (struct rs_node){running.instance, (float)blocked_ns, slack_ns, running.call & ~RS_CALL_SCALAR,
                                        RS_NODE_AWAITS});
    }
}

/*
 * An operation on a side stream was not waited for if the gap in which it ends is no longer than the rank's others, and
 * the program soon launches another like it. The last of a backward pass is waited for.
 */
static bool ran_on_side_stream(const struct pass *pass, const struct rs_running *running, const struct rs_op *next)
{
    if (running->side_stream_reach == 0 ||
        (double)(next->start_ns - pass->state->free_ns) > RS_ORDINARY_GAP * pass->state->recent_gap_ns) {
        return false;
    }
    if ((double)(next->start_ns - running->end_ns) <= RS_QUEUED_NS) {
        return rs_call_of(next) == running->call;
    }
    size_t left = (size_t)(pass->rank->ops.items + pass->rank->ops.count - next);
    for (size_t i = 0; i < RS_MIN(left, running->side_stream_reach); i++) {
        if (rs_call_of(&next[i]) == running->call) {
            /* A blocking call that a prefetch overtook is followed by its like too. */
            return i > 0 || (next > pass->rank->ops.items && next[-1].kind == RS_OP_SENDRECV);
        }
        if (running->kind != RS_OP_SEND && rs_kind_has_peer(next[i].kind)) {
            break;
        }
    }
    return false;
}

static RS_INLINE bool is_hidden(struct pass *pass, const struct rs_running *running, const struct rs_op *op)
{
    int64_t pause_ns = op->start_ns - running->end_ns;
    if (RS_UNLIKELY(running->ends_at_wait)) {
        int64_t end_ns = RS_MIN(running->end_ns, op->start_ns);
        int64_t gap_ns = end_ns - pass->state->free_ns;
        /* Stages work in step, so a receive is often posted just as the sender's work ends. */
        bool is_ordinary = (double)gap_ns <= 2 * RS_ORDINARY_GAP * pass->state->recent_gap_ns;
        return (running->was_overtaken && is_ordinary) || end_ns - running->ready_ns > gap_ns / PROMPT_ONE_IN;
    }
    if ((double)pause_ns <= RS_QUEUED_NS) {
        return false;
    }
    return rs_overlap_hides(&pass->window->summary->overlap, rs_site_of(running->call, rs_call_of(op)),
                            running->end_ns - RS_MIN(pass->state->free_ns, pass->state->burst_ns), pause_ns) ||
           (RS_UNLIKELY(pass->rank->compute.count > 0) && compute_runs_through(pass, running->end_ns));
}

/* Passes the end of a running operation, on the way to the start of `op`. */
static RS_INLINE void pass_end(struct pass *pass, size_t place, const struct rs_op *op, struct gap *gap)
{
    const struct rs_running *running = &pass->state->running[place];
    bool is_queued = (double)(op->start_ns - running->end_ns) <= RS_QUEUED_NS;
    if (RS_UNLIKELY(ran_on_side_stream(pass, running, op))) {
        if (is_queued && running->call == rs_call_of(op)) {
            add_node(pass, (struct rs_node){running->instance, .flags = RS_NODE_AWAITS | RS_NODE_SIDE_STREAM});
            gap->flags |= RS_NODE_SIDE_STREAM | RS_NODE_QUEUED;
        }
    } else if (!is_hidden(pass, running, op)) {
        await(pass, place, op->start_ns);
        gap->hidden_ns = 0;
    } else {
        gap->hidden_ns = RS_MAX(pass->state->free_ns - pass->state->burst_ns, 0);
    }
}

/* A host's thread can stamp an end after the program has gone on, which it does soon after the last member arrives. */
static RS_INLINE bool has_ended(const struct rs_rank_summary *state, const struct rs_running *running,
                                const struct rs_op *op, int64_t limit_ns)
{
    return running->end_ns <= limit_ns || (op->timing == RS_TIMING_HOST && running->ready_ns <= op->start_ns &&
                                           op->start_ns - running->ready_ns < (running->ready_ns - state->free_ns) / 2);
}

/* Moves on to the start of an operation. */
static RS_INLINE struct gap reach(struct pass *pass, const struct rs_op *op)
{
    struct rs_rank_summary *state = pass->state;
    struct gap gap = {0};
    int64_t limit_ns = op->start_ns + RS_MAX(op->start_ns - state->free_ns, 0) / STAMP_SLACK_ONE_IN;
    size_t ended = 0;
    for (; ended < state->running_count && has_ended(state, &state->running[ended], op, limit_ns); ended++) {
        pass_end(pass, ended, op, &gap);
    }
    state->running_count -= ended;
    if (RS_LIKELY(!(gap.flags & RS_NODE_SIDE_STREAM))) {
        gap.own_ns = RS_MAX(op->start_ns - state->free_ns, 0);
        gap.flags |= (double)gap.own_ns <= RS_QUEUED_NS ? RS_NODE_QUEUED : 0;
        state->free_ns += gap.own_ns;
    }
    for (size_t i = 0; i < state->running_count; i++) {
        state->running[i] = state->running[i + ended];
        state->running[i].was_overtaken |= op->start_ns < state->running[i].ready_ns;
    }
    state->recent_gap_ns = RS_MAX(state->recent_gap_ns * RECENT_GAP_DECAY, (float)gap.own_ns);
    return gap;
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

static uint16_t size_class(int64_t bytes)
{
    if (bytes <= 0) {
        return bytes == 0;
    }
    int top = 63 - __builtin_clzll((uint64_t)bytes << SIZE_CLASS_BITS);
    return (uint16_t)((top << SIZE_CLASS_BITS) + (((uint64_t)bytes << SIZE_CLASS_BITS) >> (top - SIZE_CLASS_BITS)));
}

/* The first operation of a track has to connect, so neither it nor the time before it says anything. */
static RS_INLINE bool connects(const struct pass *pass, uint32_t instance)
{
    const struct rs_match *match = pass->window->match;
    uint32_t track = match->instances.items[instance].track;
    return RS_UNLIKELY(pass->window->is_new[track]) && instance == match->tracks.items[track].first_instance &&
           !pass->state->is_warm;
}

/* The member with the shortest duration speaks for the instance. An operation with several peers lasts for the slowest.
 */
static void describe_instance(const struct pass *pass, size_t place, struct rs_op_instances joined, uint32_t link)
{
    const struct rs_op *op = &pass->rank->ops.items[place];
    uint32_t instance = joined.instances[link];
    bool is_on_host = op->timing == RS_TIMING_HOST;
    bool is_transfer = !connects(pass, instance) && !(is_on_host && !rs_kind_synchronises(op->kind));
    for (uint32_t i = 0; joined.children != NULL && i < joined.count; i++) {
        is_transfer &= joined.instances[i] == RS_NO_INSTANCE || joined.children[i].peer == joined.children[link].peer;
    }
    pass->window->summary->current.instances.items[pass->window->first_instance + instance].ns =
        rs_window_time(pass->window, pass->slot, place);
    pass->window->transfers[instance] = (struct rs_transfer_sample){
        size_class(joined.children != NULL ? joined.children[link].bytes : op->bytes),
        (uint16_t)(op->algo << 8 | op->proto), is_transfer ? rs_call_of(op) : 0, is_on_host};
}

/* Finds when an instance was complete, and whether this member's end depended on that. */
static RS_INLINE bool depends_on_instance(const struct pass *pass, const struct rs_op *op, uint32_t place,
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
    *ready_ns = op->start_ns + (int64_t)fmax(0, fmin(lead_ns, (double)(RS_MAX_TIME - op->start_ns)));
    if (track->kind != RS_OP_SEND) {
        return true;
    }
    bool depends = track->sender != pass->slot || !window->sends_buffer;
    *ready_ns = depends ? RS_MIN(*ready_ns, op->end_ns) : *ready_ns;
    return depends;
}

/* The place of a peer relative to the rank's own is the same on all the ranks of a role. */
static uint16_t node_call(const struct pass *pass, const struct rs_op *op, const struct rs_child *child)
{
    uint16_t call = rs_call_of(op) & ~RS_CALL_SCALAR;
    if (RS_LIKELY(child == NULL && !rs_kind_has_peer(op->kind))) {
        return call;
    }
    const struct rs_membership *membership = rs_op_membership(pass->rank, op);
    int64_t size = RS_MAX(membership->size, 1);
    int64_t distance = ((int64_t)(child != NULL ? child->peer : op->peer) - membership->rank + size) % size;
    return (uint16_t)hash_of(call, (uint64_t)distance << 2 | (child != NULL ? child->direction : 0));
}

static RS_INLINE void launch(struct pass *pass, size_t place, struct rs_op_instances joined, struct gap gap)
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
            describe_instance(pass, place, joined, i);
        }
        running.splits = instance->timed >= 2;
        bool depends = running.splits && depends_on_instance(pass, op, joined.instances[i], &running.ready_ns);
        uint32_t in_graph = pass->window->first_instance + joined.instances[i];
        add_node(pass, (struct rs_node){in_graph, (float)gap.own_ns, (float)(running.ready_ns - op->start_ns),
                                        node_call(pass, op, joined.children != NULL ? &joined.children[i] : NULL),
                                        gap.flags | RS_NODE_ARRIVES});
        running.instance = depends ? in_graph : RS_NO_INSTANCE;
        running.ready_ns = depends || running.ends_at_wait ? running.ready_ns : op->start_ns;
        if (RS_UNLIKELY(rs_kind_has_root(op->kind))) {
            running.ready_ns = RS_MIN(running.ready_ns, op->end_ns - instance->shortest_ns);
        }
        add_running(pass->state, running);
        gap.own_ns = 0;
        gap.flags &= RS_NODE_SIDE_STREAM;
    }
    if (RS_UNLIKELY(pass->graph->nodes.count == first_node)) {
        add_running(pass->state, running);
    }
    pass->latest_is_last_node =
        pass->state->running_count == 1 && pass->graph->nodes.count == first_node + 1 && !rs_kind_has_root(op->kind);
}

static RS_OUT_OF_LINE void find_own_cell(struct pass *pass, int64_t ns)
{
    const struct rs_summary *summary = pass->window->summary;
    int64_t common_ns = rs_common_time(&summary->clocks[pass->slot], ns);
    size_t bin = rs_series_bin(&summary->by_rank, common_ns);
    double left_ns = (double)rs_series_time(&summary->by_rank, bin + 1) - (double)common_ns;
    pass->own_cell = &rs_rank_row(summary, pass->slot, RS_ROW_OWN)[bin];
    pass->bin_end_ns = ns + (int64_t)fmax(0, fmin(left_ns, (double)(RS_MAX_TIME - ns)));
}

static RS_INLINE void add_own_time(struct pass *pass, const struct rs_op *op, struct gap *gap)
{
    struct rs_rank_summary *state = pass->state;
    gap->own_ns += gap->hidden_ns;
    double own_ns = (double)gap->own_ns;
    if (RS_UNLIKELY(op->start_ns >= pass->bin_end_ns)) {
        find_own_cell(pass, op->start_ns);
    }
    if (RS_UNLIKELY(op->timing == RS_TIMING_HOST) && op > pass->rank->ops.items && op[-1].kind == RS_OP_SEND &&
        rs_op_is_placed(op - 1) && op[-1].end_ns < op->end_ns) {
        state->sending_ns += fmax(own_ns - (double)RS_MAX(op->start_ns - op[-1].end_ns, 0), 0);
    }
    *pass->own_cell += (float)own_ns;
    state->progress.own_ns += own_ns;
    gap->flags |= RS_NODE_COMPARABLE;
    if (op->enqueue_ns != RS_NO_TIME && !(op->flags & RS_FLAG_GRAPH)) {
        /* The two times are from different clocks, so a start can seem to precede its enqueue. */
        double queued_ns = op->timing == RS_TIMING_HOST ? 0 : (double)RS_MAX(op->start_ns - op->enqueue_ns, 0);
        state->enqueued_own_ns += own_ns;
        state->device_ns += RS_MIN(queued_ns, own_ns);
        gap->flags |= queued_ns < own_ns / STAMP_SLACK_ONE_IN + RS_QUEUED_NS ? RS_NODE_HOST_BOUND : 0;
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
        state->awaits_batch = false;
    }
    state->awaits_batch |= op->kind == RS_OP_BROADCAST;
}

static RS_INLINE void account_for_placed(struct pass *pass, size_t place, struct rs_op_instances joined)
{
    const struct rs_op *op = &pass->rank->ops.items[place];
    struct rs_rank_summary *state = pass->state;
    if (RS_UNLIKELY(pass->rank->gaps.count > 0) && spans_a_gap(pass->rank, state->free_ns, op->start_ns)) {
        state->progress.calls += hash_of(pass->slot, place);
        state->is_lost = true;
    }
    struct gap gap = reach(pass, op);
    count_batches(state, op);
    bool is_idle = RS_UNLIKELY(op->kind == RS_OP_BROADCAST) && rs_rank_serves(state);
    if (is_idle) {
        state->idle_ns += (double)gap.own_ns + (double)(op->end_ns - op->start_ns);
    }
    bool is_known = !state->is_lost;
    for (uint32_t i = 0; i < joined.count; i++) {
        is_known &= joined.instances[i] == RS_NO_INSTANCE || !connects(pass, joined.instances[i]);
    }
    if (RS_LIKELY(is_known)) {
        state->budget.work_ns += gap.own_ns;
        if (RS_LIKELY(!is_idle)) {
            add_own_time(pass, op, &gap);
        }
    }
    state->is_lost = false;
    if (!(gap.flags & RS_NODE_QUEUED)) {
        state->burst_ns = rs_leads_burst(op) ? op->start_ns : RS_MAX_TIME;
    }
    launch(pass, place, joined, gap);
}

/* All ranks live through the same time, so the less of it one spends in operations, the more is its own. */
static void account_for_duration(struct pass *pass, size_t place, struct rs_op_instances joined)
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
        describe_instance(pass, place, joined, 0);
    }
}

/* An all-to-all without its parts does not say what came in. What goes out in the next one is the work done on it. */
static float swap_received_bytes(struct pass *pass, const struct rs_op *op)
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

static RS_INLINE void arrive(struct pass *pass, size_t place, uint32_t instance, enum rs_evidence evidence)
{
    const struct rs_op *op = &pass->rank->ops.items[place];
    struct rs_rank_summary *state = pass->state;
    struct rs_member_summary *member = &state->comms.items[op->comm];
    struct rs_arrival *arrival = pass->arrival;
    *arrival = (struct rs_arrival){instance, .op = (uint32_t)place, .comm = (uint16_t)op->comm, .evidence = evidence};
    if (RS_UNLIKELY(evidence == RS_EVIDENCE_ENQUEUE)) {
        /* Only ranks that share a host are known to share a clock. */
        arrival->calls = hash_of(evidence, (uintptr_t)state->host);
        arrival->own_ns = (float)((double)op->enqueue_ns - (double)state->enqueue_ns);
        pass->arrival += state->host != NULL && op->enqueue_ns != RS_NO_TIME && state->enqueue_ns != RS_NO_TIME &&
                         !connects(pass, instance);
    } else {
        arrival->calls = state->progress.calls - member->synced_at.calls;
        arrival->own_ns = (float)(state->progress.own_ns - member->synced_at.own_ns);
        arrival->waited_ns = (float)(state->progress.pair_wait_ns - member->synced_at.pair_wait_ns +
                                     (double)(op->end_ns - op->start_ns));
        arrival->received_bytes = op->kind == RS_OP_ALL_TO_ALL ? swap_received_bytes(pass, op) : 0;
        pass->arrival += (member->has_synced || state->is_warm) && !pass->window->lacks_pairs[pass->slot];
    }
    /* A member that missed a sync has not made the same calls. */
    member->synced_at = (struct rs_running_sums){state->progress.own_ns, state->progress.calls - (uint32_t)op->seq,
                                                 state->progress.pair_wait_ns};
    member->has_synced = true;
}

static RS_INLINE void account_for(struct pass *pass, size_t place)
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
    if (track != NULL && track->kind != RS_OP_SEND && op->kind != RS_OP_SENDRECV) {
        state->progress.calls += hash_of(op->kind, (uint64_t)track->size);
    }
    if (track != NULL && track->synchronises && op->comm <= UINT16_MAX) {
        arrive(pass, place, joined.instances[0], evidence);
    }
    state->enqueue_ns = op->enqueue_ns;
}

/* A profile begins with a marked step, which says when the work before its first operation began. */
static void begin(struct pass *pass)
{
    const struct rs_rank *rank = pass->rank;
    struct rs_rank_summary *state = pass->state;
    int64_t marked_ns = rank->steps.count > 0 ? rank->steps.items[0].start_ns : RS_NO_TIME;
    state->first_ns = rs_op_is_dated(rank->ops.items) ? rs_op_time(rank->ops.items) : 0;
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
    state->awaits_batch = false;
}

static void account_for_rank(void *context, size_t slot)
{
    struct rs_window *window = context;
    struct pass pass = {.window = window,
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
    grow_nodes(pass.graph, count);
    for (size_t place = 0; place < count; place++) {
        rs_op_fetch_ahead(&pass.rank->ops.items[place]);
        account_for(&pass, place);
    }
    window->arrival_counts[slot] = (size_t)(pass.arrival - &window->arrivals[window->first_arrival[slot]]);
}

void rs_window_account(struct rs_window *window)
{
    rs_parallel_for(window->summary->slots, account_for_rank, window);
}

struct rs_budget rs_rank_budget(const struct rs_rank_summary *rank)
{
    struct rs_rank_summary ended = *rank;
    if (rank->first_ns == RS_NO_TIME) {
        return rank->budget;
    }
    for (size_t i = 0; i < ended.running_count; i++) {
        block_until(&ended, &ended.running[i], ended.running[i].end_ns);
    }
    int64_t span_ns = (rank->is_lost ? RS_MAX(ended.free_ns, rank->enqueue_ns) : ended.free_ns) - rank->first_ns;
    int64_t known_ns = RS_MAX(ended.budget.total_ns, span_ns);
    ended.budget.total_ns = RS_MAX(known_ns, ended.budget.work_ns + ended.budget.transfer_ns + ended.budget.waiting_ns);
    return ended.budget;
}
