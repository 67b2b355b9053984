#include "sim/recorder.h"

#include "sim/rng.h"

#define LOW_LATENCY_BYTES (64 * RS_KIB)
#define CHANNELS 2
#define TOKEN_SPREAD 0.05

void rs_sim_recorder_start(struct rs_sim_recorder *recorder, const struct rs_plan *plan, int32_t rank,
                           struct rs_rank *record)
{
    *recorder = (struct rs_sim_recorder){.rank = record};
    bool used[RS_AXES] = {false};
    size_t op_count = 0;
    RS_VEC_FOR (instruction, rs_plan_program(plan, rank)) {
        if (instruction->action == RS_DO_COMMUNICATE) {
            used[instruction->axis] = true;
            op_count++;
        }
    }
    for (int axis = 0; axis < RS_AXES; axis++) {
        if (used[axis]) {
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

static void describe_collective(const struct rs_plan *plan, const struct rs_work *work, struct rs_op *op)
{
    if (op->kind == RS_OP_ALL_TO_ALL) {
        /* Each rank routes its own number of tokens, so sizes differ and that is no mismatch. */
        struct rs_rng rng = rs_rng_for(plan->spec.seed, RS_RNG_BATCH, ~(uint64_t)work->rank, work->number);
        op->bytes = (int64_t)((double)op->bytes * rs_rng_factor(&rng, TOKEN_SPREAD)) / RS_KIB * RS_KIB;
        return;
    }
    bool changed = rs_transfer_changed_algo(plan, work->instruction->axis, work->step);
    bool can_use_tree = op->kind == RS_OP_ALL_REDUCE;
    op->algo = changed && can_use_tree ? RS_ALGO_TREE : RS_ALGO_RING;
    op->proto = op->bytes < LOW_LATENCY_BYTES || (changed && !can_use_tree) ? RS_PROTO_LL : RS_PROTO_SIMPLE;
    op->root = rs_kind_has_root(op->kind) ? 0 : RS_UNKNOWN;
}

static void describe_p2p(struct rs_sim_recorder *recorder, enum rs_axis axis, struct rs_op *op)
{
    int32_t peer = rs_op_membership(recorder->rank, op)->rank + (axis == RS_AXIS_NEXT ? 1 : -1);
    if (op->kind != RS_OP_SENDRECV) {
        op->peer = peer;
        return;
    }
    struct rs_child halves[2];
    for (size_t i = 0; i < RS_COUNT_OF(halves); i++) {
        halves[i] = rs_blank_child(RS_CHILD_PEER);
        halves[i].direction = i == 0 ? RS_DIRECTION_SEND : RS_DIRECTION_RECV;
        halves[i].index = recorder->next_seq[axis][i == 0 ? RS_OP_SEND : RS_OP_RECV]++;
        halves[i].peer = peer;
        halves[i].bytes = op->bytes;
    }
    struct rs_detail detail = {.children = halves, .child_count = RS_COUNT_OF(halves)};
    op->detail = rs_rank_add_detail(recorder->rank, &detail);
}

uint32_t rs_record_enqueue(struct rs_sim_recorder *recorder, const struct rs_plan *plan, const struct rs_work *work,
                           int64_t ns, bool is_wrong)
{
    const struct rs_instruction *instruction = work->instruction;
    struct rs_op *op = RS_VEC_PUSH(&recorder->rank->ops, RS_BLANK_OP);
    op->enqueue_ns = ns;
    op->comm = recorder->comms[instruction->axis];
    op->kind = instruction->kind;
    op->bytes = instruction->bytes;
    op->dtype = instruction->dtype;
    op->channels = CHANNELS;
    op->state = RS_STATE_ENQUEUED;
    op->timing = RS_TIMING_GPU;
    if (instruction->axis >= RS_AXIS_NEXT) {
        describe_p2p(recorder, instruction->axis, op);
    } else {
        describe_collective(plan, work, op);
    }
    if (is_wrong) {
        make_wrong(plan, op);
    }
    /* Fused operations with either neighbour share the pipeline's communicator, and so its count. */
    op->seq = recorder->next_seq[op->kind == RS_OP_SENDRECV ? RS_AXIS_NEXT : instruction->axis][op->kind]++;
    return (uint32_t)recorder->rank->ops.count - 1;
}

void rs_record_children(struct rs_sim_recorder *recorder, uint32_t place, rs_sim_children *children)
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
