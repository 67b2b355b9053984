#include "sim/recorder.h"

#include "sim/rng.h"

#define LOW_LATENCY_BYTES (64 * RS_KIB)
#define CHANNELS 2
#define LINGERING_SEND_PROBABILITY 0.3

void rs_sim_recorder_start(struct rs_sim_recorder *recorder, const struct rs_plan *plan, int32_t rank,
                           struct rs_rank *record)
{
    *recorder = (struct rs_sim_recorder){.rank = record};
    bool used[RS_AXES] = {false};
    size_t op_count = 0;
    RS_VEC_FOR (instruction, rs_plan_program(plan, rank)) {
        if (instruction->action == RS_DO_COMMUNICATE && instruction->axis != RS_AXIS_RPC) {
            used[instruction->axis] = true;
            op_count++;
        }
    }
    for (int axis = 0; axis < RS_AXES; axis++) {
        if (used[axis] && plan->spec.fault != RS_SIM_NEVER_JOINED) {
            struct rs_sim_group group = rs_sim_group_of(&plan->spec, axis, rank);
            struct rs_membership membership = rs_sim_group_membership(&plan->spec, group, rank);
            recorder->comms[axis] = rs_rank_join(record, &membership);
        }
    }
    RS_VEC_RESERVE(&record->ops, op_count * plan->spec.steps);
}

static void make_wrong(const struct rs_plan *plan, struct rs_op *op)
{
    switch (plan->spec.fault) {
    case RS_SIM_WRONG_OP:
        op->kind = op->kind == RS_OP_ALL_REDUCE ? RS_OP_ALL_GATHER : RS_OP_ALL_REDUCE;
        break;
    case RS_SIM_WRONG_SIZE:
        op->bytes = plan->culprit_finishes ? op->bytes / 2 : op->bytes * 2;
        break;
    case RS_SIM_WRONG_TYPE:
        op->bytes /= rs_dtype_bytes(op->dtype);
        op->dtype = op->dtype == RS_DTYPE_FLOAT32 ? RS_DTYPE_BFLOAT16 : RS_DTYPE_FLOAT32;
        op->bytes *= rs_dtype_bytes(op->dtype);
        break;
    default:
        op->root = 1;
    }
}

static struct rs_child exchange(enum rs_direction direction, int32_t peer, int64_t bytes)
{
    struct rs_child child = rs_blank_child(RS_CHILD_PEER);
    child.direction = direction;
    child.peer = peer;
    child.bytes = bytes;
    return child;
}

/* Each rank routes its own number of tokens, so sizes differ and that is no mismatch. */
static void describe_all_to_all(struct rs_sim_recorder *recorder, const struct rs_plan *plan,
                                const struct rs_work *work, struct rs_op *op)
{
    int32_t own = rs_sim_expert(&plan->spec, work->rank);
    double even_bytes = (double)work->instruction->bytes / (double)plan->spec.expert;
    int64_t own_bytes = (int64_t)(even_bytes * rs_work_token_share(plan, work, own));
    bool dispatches = work->instruction->variation == RS_VARY_DISPATCH;
    rs_sim_children children = {0};
    op->bytes = own_bytes;
    for (int32_t peer = 0; peer < plan->spec.expert; peer++) {
        int64_t peer_bytes = (int64_t)(even_bytes * rs_work_token_share(plan, work, peer));
        if (peer != own) {
            op->bytes += dispatches ? peer_bytes : own_bytes;
            RS_VEC_PUSH(&children, exchange(RS_DIRECTION_SEND, peer, dispatches ? peer_bytes : own_bytes));
            RS_VEC_PUSH(&children, exchange(RS_DIRECTION_RECV, peer, dispatches ? own_bytes : peer_bytes));
        }
    }
    op->detail = rs_rank_add_detail(recorder->rank, &(struct rs_detail){children.items, children.count});
    RS_VEC_FREE(&children);
}

static void describe_collective(const struct rs_plan *plan, const struct rs_work *work, struct rs_op *op)
{
    op->root = rs_kind_has_root(op->kind) ? 0 : RS_UNKNOWN;
    if (!plan->spec.gloo) {
        bool changed = rs_transfer_changed_algo(plan, work->instruction->axis, work->step);
        bool can_use_tree = op->kind == RS_OP_ALL_REDUCE;
        op->algo = changed && can_use_tree ? RS_ALGO_TREE : RS_ALGO_RING;
        op->proto = op->bytes < LOW_LATENCY_BYTES || (changed && !can_use_tree) ? RS_PROTO_LL : RS_PROTO_SIMPLE;
    }
}

static void describe_p2p(struct rs_sim_recorder *recorder, enum rs_axis axis, struct rs_op *op)
{
    const struct rs_membership *comm = rs_op_membership(recorder->rank, op);
    int32_t next = (comm->rank + 1) % comm->size;
    int32_t previous = (comm->rank + comm->size - 1) % comm->size;
    if (op->kind != RS_OP_SENDRECV) {
        op->peer = axis == RS_AXIS_NEXT ? next : previous;
        return;
    }
    struct rs_child halves[] = {
        exchange(RS_DIRECTION_SEND, axis == RS_AXIS_PREVIOUS ? previous : next, op->bytes),
        exchange(RS_DIRECTION_RECV, axis == RS_AXIS_NEXT ? next : previous, op->bytes),
    };
    halves[0].index = recorder->next_seq[axis][RS_OP_SEND]++;
    halves[1].index = recorder->next_seq[axis][RS_OP_RECV]++;
    op->detail = rs_rank_add_detail(recorder->rank, &(struct rs_detail){halves, RS_COUNT_OF(halves)});
}

uint32_t rs_sim_record_enqueue(struct rs_sim_recorder *recorder, const struct rs_plan *plan, const struct rs_work *work,
                               int64_t ns, bool is_wrong)
{
    const struct rs_instruction *instruction = work->instruction;
    if (recorder->rank == NULL || !rs_sim_is_recorded(plan, work)) {
        return RS_SIM_NO_OP;
    }
    struct rs_op *op = RS_VEC_PUSH(&recorder->rank->ops, RS_BLANK_OP);
    op->enqueue_ns = ns;
    op->comm = recorder->comms[instruction->axis];
    op->kind = instruction->kind;
    op->bytes = rs_work_bytes(plan, work);
    op->dtype = instruction->dtype;
    op->state = RS_STATE_ENQUEUED;
    op->timing = plan->spec.gloo ? RS_TIMING_HOST : RS_TIMING_GPU;
    op->channels = plan->spec.gloo ? 0 : CHANNELS;
    if (plan->spec.gloo) {
        op->start_ns = ns;
        op->state = RS_STATE_STARTED;
    }
    if (rs_axis_is_p2p(instruction->axis)) {
        describe_p2p(recorder, instruction->axis, op);
    } else if (op->kind == RS_OP_ALL_TO_ALL) {
        describe_all_to_all(recorder, plan, work, op);
    } else {
        describe_collective(plan, work, op);
    }
    if (is_wrong) {
        make_wrong(plan, op);
    }
    /* Fused operations with either neighbour share the pipeline's communicator, and so its count. */
    bool is_shared = op->kind == RS_OP_SENDRECV && instruction->axis == RS_AXIS_PREVIOUS;
    op->seq = recorder->next_seq[is_shared ? RS_AXIS_NEXT : instruction->axis][op->kind]++;
    return (uint32_t)recorder->rank->ops.count - 1;
}

void rs_sim_record_start(struct rs_sim_recorder *recorder, uint32_t place, int64_t ns)
{
    struct rs_op *op = &recorder->rank->ops.items[place];
    if (op->state == RS_STATE_ENQUEUED) {
        op->start_ns = ns;
        op->state = RS_STATE_STARTED;
    }
}

/* On gloo a send is seen to end when the program next waits for it, which can be long after its delivery. */
struct rs_op *rs_sim_record_end(struct rs_sim_recorder *recorder, const struct rs_plan *plan, uint32_t place,
                                int64_t ns)
{
    struct rs_op *op = &recorder->rank->ops.items[place];
    struct rs_rng rng = rs_rng_for(plan->spec.seed, RS_RNG_ENDING, (uint64_t)ns, place);
    bool lingers = plan->spec.gloo && op->kind == RS_OP_SEND && rs_rng_bool(&rng, LINGERING_SEND_PROBABILITY);
    op->end_ns = ns + (lingers ? rs_rng_int(&rng, 0, plan->spec.layer_ns * plan->spec.layers) : 0);
    op->state = RS_STATE_DONE;
    return op;
}

void rs_sim_record_step(struct rs_sim_recorder *recorder, const struct rs_plan *plan, int64_t step, int64_t ns)
{
    if (recorder->rank != NULL && plan->spec.marks && step >= plan->spec.unrecorded) {
        RS_VEC_PUSH(&recorder->rank->steps, (struct rs_step){recorder->step_start_ns, ns, step});
    }
    recorder->step_start_ns = ns;
}

void rs_sim_record_children(struct rs_sim_recorder *recorder, uint32_t place, rs_sim_children *children)
{
    if (children->count == 0) {
        return;
    }
    struct rs_op *op = &recorder->rank->ops.items[place];
    struct rs_detail detail = rs_op_detail(recorder->rank, op);
    RS_VEC_RESERVE(children, detail.child_count);
    memmove(children->items + detail.child_count, children->items, children->count * sizeof *children->items);
    for (size_t i = 0; i < detail.child_count; i++) {
        children->items[i] = detail.children[i];
    }
    detail.children = children->items;
    detail.child_count += children->count;
    op->detail = rs_rank_add_detail(recorder->rank, &detail);
    children->count = 0;
}
