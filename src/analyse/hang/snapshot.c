#include "analyse/hang/snapshot.h"

#define HALF_WORD_BITS 32

static struct rs_key queue_key(int32_t slot, uint32_t comm, int32_t peer, enum rs_direction direction)
{
    return (struct rs_key){(uint64_t)slot << HALF_WORD_BITS | comm,
                           (uint64_t)direction << HALF_WORD_BITS | (uint32_t)peer};
}

struct rs_call_queue *rs_snapshot_queue(const struct rs_snapshot *snapshot, int32_t slot, uint32_t comm, int32_t peer,
                                        enum rs_direction direction)
{
    const int64_t *index = rs_map_find(&snapshot->queue_indexes, queue_key(slot, comm, peer, direction));
    return index == NULL ? NULL : &snapshot->queues.items[*index];
}

const struct rs_call *rs_queue_at_or_before(const struct rs_call_queue *queue, uint8_t series, int64_t seq)
{
    for (size_t i = queue == NULL ? 0 : queue->calls.count; i-- > 0;) {
        const struct rs_call *call = &queue->calls.items[i];
        if (call->seq != RS_UNKNOWN && call->seq <= seq && rs_call_series(call) == series) {
            return call;
        }
    }
    return NULL;
}

size_t rs_unfinished_index(const struct rs_rank_state *state, const struct rs_call *call)
{
    size_t index = 0;
    while (index < state->unfinished.count && state->unfinished.items[index].op != call->op) {
        index++;
    }
    return index;
}

static int64_t call_time(const struct rs_op *op)
{
    return op->enqueue_ns != RS_NO_TIME ? op->enqueue_ns : rs_op_time(op);
}

static int by_call_time(const void *a, const void *b)
{
    const struct rs_op *left = *(const struct rs_op *const *)a;
    const struct rs_op *right = *(const struct rs_op *const *)b;
    int order = RS_COMPARE(call_time(left), call_time(right));
    return order != 0 ? order : RS_COMPARE(left, right);
}

static void list_program(struct rs_rank_state *state)
{
    bool ordered = true;
    RS_VEC_RESERVE(&state->program, state->rank->ops.count);
    RS_VEC_FOR (op, &state->rank->ops) {
        ordered &= state->program.count == 0 || call_time(op - 1) <= call_time(op);
        RS_VEC_PUSH(&state->program, op);
    }
    if (!ordered) {
        RS_VEC_SORT(&state->program, by_call_time);
    }
}

static enum rs_call_progress progress_of(const struct rs_op *op)
{
    if (rs_op_passes_for_done(op)) {
        return RS_PROGRESS_FINISHED;
    }
    if (op->state != RS_STATE_ENQUEUED) {
        return RS_PROGRESS_RUNNING;
    }
    return op->timing == RS_TIMING_NONE ? RS_PROGRESS_PENDING : RS_PROGRESS_QUEUED;
}

static void add_call(struct rs_snapshot *snapshot, struct rs_call_queue wanted, struct rs_call call)
{
    struct rs_key key = queue_key(wanted.slot, wanted.comm, wanted.peer, wanted.direction);
    size_t index = *rs_map_put(&snapshot->queue_indexes, key, (int64_t)snapshot->queues.count);
    if (index == snapshot->queues.count) {
        RS_VEC_PUSH(&snapshot->queues, wanted);
    }
    RS_VEC_PUSH(&snapshot->queues.items[index].calls, call);
}

/* Gives whether the operation is a group of sends and receives. */
static bool add_children(struct rs_snapshot *snapshot, struct rs_call_queue queue, struct rs_call parent)
{
    struct rs_detail detail = rs_op_detail(snapshot->states[queue.slot].rank, parent.op);
    bool is_group = false;
    for (size_t i = 0; i < detail.child_count; i++) {
        const struct rs_child *child = &detail.children[i];
        if (child->kind == RS_CHILD_PEER && child->direction != RS_DIRECTION_NONE) {
            struct rs_call call = parent;
            call.seq = child->index;
            call.bytes = child->bytes;
            call.progress = child->end_ns != RS_NO_TIME ? RS_PROGRESS_FINISHED : parent.progress;
            queue.peer = child->peer;
            queue.direction = child->direction;
            add_call(snapshot, queue, call);
            is_group = true;
        }
    }
    return is_group;
}

static bool is_connecting(const struct rs_rank *rank, const struct rs_op *op)
{
    return (rs_kind_has_peer(op->kind) || op->kind == RS_OP_SENDRECV) && op->state == RS_STATE_ENQUEUED &&
           op->timing == RS_TIMING_NONE && op->seq == RS_UNKNOWN && rs_op_comm(rank, op) != RS_NO_COMM &&
           rs_last_heartbeat(rank) != RS_NO_TIME && op == RS_VEC_LAST(&rank->ops);
}

static void add_calls(struct rs_snapshot *snapshot, int32_t slot, uint32_t position)
{
    struct rs_rank_state *state = &snapshot->states[slot];
    const struct rs_op *op = state->program.items[position];
    struct rs_call_queue queue = {.slot = slot, .comm = rs_op_comm(state->rank, op), .peer = RS_UNKNOWN};
    struct rs_call call = {
        .op = op, .seq = op->seq, .bytes = op->bytes, .position = position, .progress = progress_of(op)};
    if (!rs_op_is_joinable(state->rank, op)) {
        state->blind |= op->state != RS_STATE_DONE;
        state->connecting = is_connecting(state->rank, op) ? op : state->connecting;
        return;
    }
    if (rs_kind_has_peer(op->kind)) {
        call.seq = op->flags & RS_FLAG_SEQ_INFERRED ? RS_UNKNOWN : op->seq;
        queue.peer = op->peer;
        queue.direction = op->kind == RS_OP_SEND ? RS_DIRECTION_SEND : RS_DIRECTION_RECV;
        add_call(snapshot, queue, call);
    } else if ((op->kind == RS_OP_ALL_TO_ALL || !add_children(snapshot, queue, call)) && op->seq != RS_UNKNOWN) {
        add_call(snapshot, queue, call);
    }
}

static int running_first(const void *a, const void *b)
{
    const struct rs_unfinished *left = a;
    const struct rs_unfinished *right = b;
    int order = RS_COMPARE(right->progress == RS_PROGRESS_RUNNING, left->progress == RS_PROGRESS_RUNNING);
    return order != 0 ? order : RS_COMPARE(left->position, right->position);
}

void rs_snapshot_list_unfinished(struct rs_snapshot *snapshot)
{
    struct rs_map listed = {0};
    RS_VEC_FOR (queue, &snapshot->queues) {
        struct rs_rank_state *state = &snapshot->states[queue->slot];
        RS_VEC_FOR (call, &queue->calls) {
            struct rs_key key = {.low = (uintptr_t)call->op};
            if (call->progress != RS_PROGRESS_FINISHED && (*rs_map_put(&listed, key, 0))++ == 0) {
                RS_VEC_PUSH(&state->unfinished, (struct rs_unfinished){call->op, call->position, call->progress});
                snapshot->from_dumps |= rs_op_is_dumped(state->rank, call->op);
            }
        }
    }
    rs_map_free(&listed);
    for (int32_t slot = 0; slot < snapshot->rank_count; slot++) {
        RS_VEC_SORT(&snapshot->states[slot].unfinished, running_first);
    }
}

static void list_recorded_members(struct rs_snapshot *snapshot)
{
    const struct rs_job *job = snapshot->job;
    snapshot->recorded = rs_alloc(job->comms.count, sizeof *snapshot->recorded);
    for (size_t index = 0; index < job->comms.count; index++) {
        const struct rs_comm *comm = &job->comms.items[index];
        for (int32_t comm_rank = 0; comm_rank < comm->size; comm_rank++) {
            if (comm->members[comm_rank].slot != RS_UNKNOWN) {
                RS_VEC_PUSH(&snapshot->recorded[index],
                            (struct rs_recorded_member){comm_rank, comm->members[comm_rank].slot});
            }
        }
    }
}

const struct rs_activity *rs_blocking_setup(const struct rs_rank *rank)
{
    const struct rs_activity *last = NULL;
    RS_VEC_FOR (activity, &rank->activities) {
        last =
            rs_activity_is_setup(activity) && (last == NULL || activity->start_ns >= last->start_ns) ? activity : last;
    }
    if (last == NULL || last->start_ns == RS_NO_TIME ||
        (last->kind == RS_ACTIVITY_SETUP && last->end_ns != RS_NO_TIME)) {
        return NULL;
    }
    return rank->ops.count > 0 && rs_op_time(RS_VEC_LAST(&rank->ops)) > last->start_ns ? NULL : last;
}

void rs_snapshot_build(struct rs_snapshot *snapshot, const struct rs_job *job, int64_t hang_after_ns)
{
    *snapshot =
        (struct rs_snapshot){.job = job, .hang_after_ns = hang_after_ns, .rank_count = (int32_t)job->ranks.count};
    rs_endings_read(&snapshot->endings, job);
    snapshot->states = rs_alloc(job->ranks.count, sizeof *snapshot->states);
    for (int32_t slot = 0; slot < snapshot->rank_count; slot++) {
        struct rs_rank_state *state = &snapshot->states[slot];
        state->rank = job->ranks.items[slot];
        state->ending = snapshot->endings.ranks[slot];
        state->setup = rs_blocking_setup(state->rank);
        list_program(state);
        for (uint32_t position = 0; position < state->program.count; position++) {
            add_calls(snapshot, slot, position);
        }
    }
    list_recorded_members(snapshot);
}

void rs_snapshot_free(struct rs_snapshot *snapshot)
{
    for (int32_t slot = 0; slot < snapshot->rank_count; slot++) {
        RS_VEC_FREE(&snapshot->states[slot].program);
        RS_VEC_FREE(&snapshot->states[slot].unfinished);
    }
    RS_VEC_FOR (queue, &snapshot->queues) {
        RS_VEC_FREE(&queue->calls);
    }
    for (size_t comm = 0; comm < snapshot->job->comms.count; comm++) {
        RS_VEC_FREE(&snapshot->recorded[comm]);
    }
    free(snapshot->recorded);
    RS_VEC_FREE(&snapshot->queues);
    rs_map_free(&snapshot->queue_indexes);
    rs_endings_free(&snapshot->endings);
    free(snapshot->states);
}
