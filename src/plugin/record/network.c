#include "plugin/record/network.h"

#include "plugin/abi/nccl.h"
#include "plugin/control/fallbacks.h"
#include "plugin/providers/function_probes.h"

/* Up to NCCL 2.26 a proxy operation has states of its own, which carry the bytes moved so far. */
#define LAST_OLD_PROXY_STATE 7

void *rs_on_proxy_op(void *parent, int32_t pid, const struct rs_transfer_event *event)
{
    RS_PROBE_FUNCTION();
    /* With PXN this is another process's operation, which its own tracer cannot be told about. */
    const struct rs_op_slot *op = pid == rs_tables.pid ? rs_op_of(parent, RS_TOKEN_OP) : NULL;
    if (op == NULL) {
        return NULL;
    }
    unsigned details = RS_LOAD(op->call.details);
    const struct rs_plugin_comm *comm = rs_comm_at(RS_LOAD(op->call.comm));
    bool gives_the_time = (details & RS_DETAIL_KERNEL) &&
                          (comm->abi < RS_ABI_KERNEL_EVENTS || rs_falls_back_on_network(comm, RS_LOAD(op->call.flags)));
    if (!(details & RS_DETAIL_PROXY) && !gives_the_time) {
        return NULL;
    }
    struct rs_new_part part = {RS_CHILD_PROXY,
                               parent,
                               .start = rs_monotonic_ns(),
                               .bytes = RS_UNKNOWN,
                               .index = event->index,
                               .peer_wait = RS_UNKNOWN,
                               .peer = event->peer,
                               .channel = event->channel,
                               .direction = event->is_send ? RS_DIRECTION_SEND : RS_DIRECTION_RECV};
    return rs_part_begin(RS_TOKEN_NETWORK_PART, &part);
}

static void *begin_below(void *parent, enum rs_child_kind kind, int64_t index)
{
    const struct rs_part_slot *above = rs_part_of(parent, RS_TOKEN_NETWORK_PART);
    if (above == NULL || !rs_op_wants(rs_part_op(above), RS_DETAIL_STEP)) {
        return NULL;
    }
    struct rs_new_part part = {kind,
                               rs_part_op(above),
                               parent,
                               .start = rs_monotonic_ns(),
                               .bytes = RS_UNKNOWN,
                               .index = index,
                               .peer_wait = RS_UNKNOWN,
                               .peer = RS_LOAD(above->peer),
                               .channel = RS_LOAD(above->channel),
                               .direction = RS_LOAD(above->direction)};
    return rs_part_begin(RS_TOKEN_NETWORK_PART, &part);
}

void *rs_on_proxy_step(void *parent, int32_t step)
{
    return begin_below(parent, RS_CHILD_STEP, step);
}

void *rs_on_net_event(void *parent, int64_t id)
{
    return begin_below(parent, RS_CHILD_NET_EVENT, id);
}

static enum rs_wait wait_of(int state)
{
    switch (state) {
    case RS_NCCL_STEP_SEND_GPU_WAIT:
    case RS_NCCL_STEP_RECV_FLUSH_WAIT:
    case RS_NCCL_STEP_RECV_GPU_WAIT:
        return RS_WAIT_GPU;
    case RS_NCCL_STEP_SEND_PEER_WAIT:
        return RS_WAIT_PEER;
    case RS_NCCL_STEP_SEND_WAIT:
    case RS_NCCL_STEP_RECV_WAIT:
        return RS_WAIT_WIRE;
    default:
        return RS_WAIT_NONE;
    }
}

static void add_to(_Atomic int64_t *total, int64_t amount)
{
    if (amount >= 0) {
        RS_STORE(*total, RS_MAX(RS_LOAD(*total), 0) + amount);
    }
}

static void change_wait(struct rs_part_slot *step, enum rs_wait next, int64_t now_ns)
{
    enum rs_wait current = RS_LOAD(step->waits_on);
    if (current != RS_WAIT_NONE) {
        add_to(&step->waited[current - 1], now_ns - RS_LOAD(step->waiting_since_ns));
    }
    RS_STORE(step->waiting_since_ns, now_ns);
    RS_STORE(step->waits_on, next);
}

void rs_on_network_state(void *handle, int state, int64_t bytes)
{
    struct rs_part_slot *part = rs_part_of(handle, RS_TOKEN_NETWORK_PART);
    if (part == NULL || RS_LOAD(part->end) != RS_NO_STAMP) {
        return;
    }
    bool is_step = RS_LOAD(part->kind) == RS_CHILD_STEP;
    /* At a step's other states the size is left over from another step. */
    bool has_size = is_step ? state == RS_NCCL_STEP_SEND_WAIT || state == RS_NCCL_STEP_RECV_FLUSH_WAIT
                            : state <= LAST_OLD_PROXY_STATE;
    if (has_size && bytes >= 0 && bytes <= RS_MAX_BYTES) {
        RS_STORE(part->bytes, bytes);
    }
    enum rs_wait wait = wait_of(state);
    if (is_step && wait != RS_WAIT_NONE && wait != RS_LOAD(part->waits_on)) {
        change_wait(part, wait, rs_monotonic_ns());
    }
}

void rs_on_network_part_stop(void *handle)
{
    struct rs_part_slot *part = rs_part_of(handle, RS_TOKEN_NETWORK_PART);
    if (part == NULL || RS_LOAD(part->end) != RS_NO_STAMP) {
        return;
    }
    int64_t now_ns = rs_monotonic_ns();
    change_wait(part, RS_WAIT_NONE, now_ns);
    struct rs_part_slot *proxy = rs_part_of((void *)(uintptr_t)RS_LOAD(part->parent), RS_TOKEN_NETWORK_PART);
    if (proxy != NULL && RS_LOAD(part->kind) == RS_CHILD_STEP) {
        add_to(&proxy->bytes, RS_LOAD(part->bytes));
        for (size_t i = 0; i < RS_COUNT_OF(part->waited); i++) {
            add_to(&proxy->waited[i], RS_LOAD(part->waited[i]));
        }
    }
    RS_RELEASE(part->end, (uint64_t)now_ns);
}
