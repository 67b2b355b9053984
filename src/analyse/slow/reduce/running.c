#include "analyse/slow/reduce/running.h"

static bool compute_runs_through(struct rs_pass *pass, int64_t ns)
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
static RS_INLINE void await(struct rs_pass *pass, size_t place, int64_t start_ns)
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
        rs_pass_add_node(pass, (struct rs_node){running.instance, (float)blocked_ns, slack_ns,
                                                running.call & ~RS_CALL_SCALAR, RS_NODE_AWAITS});
    }
}

/*
 * An operation on a side stream was not waited for if the gap in which it ends is no longer than the rank's others, and
 * the program soon launches another like it. The last of a backward pass is waited for.
 */
static bool ran_on_side_stream(const struct rs_pass *pass, const struct rs_running *running, const struct rs_op *next)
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

static RS_INLINE bool is_hidden(struct rs_pass *pass, const struct rs_running *running, const struct rs_op *op)
{
    int64_t pause_ns = op->start_ns - running->end_ns;
    if (RS_UNLIKELY(running->ends_at_wait)) {
        int64_t end_ns = RS_MIN(running->end_ns, op->start_ns);
        int64_t gap_ns = end_ns - pass->state->free_ns;
        /* Stages work in step, so a receive is often posted just as the sender's work ends. */
        bool is_ordinary = (double)gap_ns <= 2 * RS_ORDINARY_GAP * pass->state->recent_gap_ns;
        return (running->was_overtaken && is_ordinary) ||
               (double)(end_ns - running->ready_ns) > RS_PROMPT_SEND * (double)gap_ns;
    }
    if ((double)pause_ns <= RS_QUEUED_NS) {
        return false;
    }
    return rs_overlap_hides(&pass->window->summary->overlap, rs_site_of(running->call, rs_call_of(op)),
                            running->end_ns - RS_MIN(pass->state->free_ns, pass->state->burst_ns), pause_ns) ||
           (RS_UNLIKELY(pass->rank->compute.count > 0) && compute_runs_through(pass, running->end_ns));
}

/* Passes the end of a running operation, on the way to the start of `op`. */
static RS_INLINE void pass_end(struct rs_pass *pass, size_t place, const struct rs_op *op, struct rs_lead_in *lead_in)
{
    const struct rs_running *running = &pass->state->running[place];
    bool is_queued = (double)(op->start_ns - running->end_ns) <= RS_QUEUED_NS;
    if (RS_UNLIKELY(ran_on_side_stream(pass, running, op))) {
        if (is_queued && running->call == rs_call_of(op)) {
            if (running->instance != RS_NO_INSTANCE) {
                rs_pass_add_node(pass,
                                 (struct rs_node){running->instance, .flags = RS_NODE_AWAITS | RS_NODE_SIDE_STREAM});
            }
            lead_in->flags |= RS_NODE_SIDE_STREAM | RS_NODE_QUEUED;
        }
    } else if (!is_hidden(pass, running, op)) {
        await(pass, place, op->start_ns);
        lead_in->hidden_ns = lead_in->bare_ns = 0;
    } else {
        lead_in->bare_ns = RS_MAX(op->start_ns - running->end_ns, 1);
        lead_in->hidden_ns = RS_MAX(pass->state->free_ns - pass->state->burst_ns, 0);
    }
}

/* A host's thread can stamp an end after the program has gone on, which it does soon after the last member arrives. */
static RS_INLINE bool has_ended(const struct rs_rank_summary *state, const struct rs_running *running,
                                const struct rs_op *op, int64_t limit_ns)
{
    return running->end_ns <= limit_ns || (op->timing == RS_TIMING_HOST && running->ready_ns <= op->start_ns &&
                                           op->start_ns - running->ready_ns < (running->ready_ns - state->free_ns) / 2);
}

/* Another call can happen to start just as a side stream goes on to its next, which is the one that waited. */
static RS_INLINE bool is_followed_by_own(const struct rs_pass *pass, const struct rs_running *running,
                                         const struct rs_op *op)
{
    return RS_UNLIKELY(running->side_stream_reach > 0) && rs_call_of(op) != running->call &&
           op + 1 < pass->rank->ops.items + pass->rank->ops.count && rs_call_of(op + 1) == running->call &&
           rs_op_is_placed(op + 1) && (double)(op[1].start_ns - running->end_ns) <= RS_QUEUED_NS;
}

static RS_INLINE void drop_ended(struct rs_rank_summary *state, size_t ended, const struct rs_op *next)
{
    state->running_count -= ended;
    for (size_t i = 0; i < state->running_count; i++) {
        state->running[i] = state->running[i + ended];
        state->running[i].was_overtaken |= next->start_ns < state->running[i].ready_ns;
    }
}

void rs_pass_await_first(struct rs_pass *pass, const struct rs_op *next)
{
    await(pass, 0, next->start_ns);
    drop_ended(pass->state, 1, next);
}

struct rs_lead_in rs_pass_reach(struct rs_pass *pass, const struct rs_op *op)
{
    struct rs_rank_summary *state = pass->state;
    struct rs_lead_in lead_in = {0};
    int64_t limit_ns = op->start_ns + RS_MAX(op->start_ns - state->free_ns, 0) / RS_STAMP_SLACK_ONE_IN;
    size_t ended = 0;
    for (; ended < state->running_count && has_ended(state, &state->running[ended], op, limit_ns) &&
           !is_followed_by_own(pass, &state->running[ended], op);
         ended++) {
        pass_end(pass, ended, op, &lead_in);
    }
    drop_ended(state, ended, op);
    if (RS_LIKELY(!(lead_in.flags & RS_NODE_SIDE_STREAM))) {
        lead_in.own_ns = RS_MAX(op->start_ns - state->free_ns, 0);
        lead_in.flags |= (double)lead_in.own_ns <= RS_QUEUED_NS ? RS_NODE_QUEUED : 0;
        state->free_ns += lead_in.own_ns;
    }
    state->recent_gap_ns = rs_recent_own_time(state->recent_gap_ns, (float)lead_in.own_ns);
    return lead_in;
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
