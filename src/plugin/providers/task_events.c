#include "plugin/providers/task_events.h"

#include "plugin/host/process.h"
#include "plugin/table/calls.h"

struct rs_event rs_event_of_call(uint32_t slot)
{
    const struct rs_nccl_call *call = &rs_op_slot(slot)->call;
    const struct rs_plugin_comm *comm = rs_comm_at(RS_LOAD(call->comm));
    return (struct rs_event){
        .id = (uint64_t)RS_LOAD(call->head.generation) << RS_SLOT_BITS | slot,
        .comm = comm->id,
        .comm_rank = comm->rank,
        .enqueue_ns = rs_to_unix(call->enqueue_ns),
        .slot = slot,
        .comm_index = RS_LOAD(call->comm),
    };
}

static void tell(enum rs_event_type type, uint32_t slot, int64_t seq)
{
    const struct rs_nccl_call *call = &rs_op_slot(slot)->call;
    struct rs_event event = rs_event_of_call(slot);
    bool is_task = seq != RS_UNKNOWN && RS_LOAD(call->stage) != RS_STAGE_RETIRED;
    event.kind = is_task ? call->task_kind : call->kind;
    event.op = rs_op_kind_name(event.kind);
    event.seq = seq;
    event.bytes = rs_call_size(rs_comm_at(event.comm_index), call);
    event.peer = rs_kind_has_peer(event.kind) || rs_kind_has_root(event.kind) ? rs_sane_rank(call->peer) : RS_UNKNOWN;
    rs_providers_emit(type, &event);
}

static bool will_have_kernel_events(const struct rs_nccl_call *call)
{
    const struct rs_plugin_comm *comm = rs_comm_at(RS_LOAD(call->comm));
    return (RS_LOAD(call->details) & RS_DETAIL_KERNEL) && comm->abi >= RS_ABI_KERNEL_EVENTS &&
           !(RS_LOAD(call->flags) & RS_CALL_CAPTURE);
}

void rs_task_tell_begin(uint32_t slot, int64_t seq)
{
    struct rs_nccl_call *call = &rs_op_slot(slot)->call;
    if (RS_LOAD(call->details) == 0 || rs_call_is_self_copy(rs_comm_at(RS_LOAD(call->comm)), call)) {
        return;
    }
    tell(RS_EVENT_task_begin, slot, seq);
    /* With nothing to show its end, an instant is truer than a range that lasts until the collector comes by. */
    bool is_instant = seq == RS_UNKNOWN || !will_have_kernel_events(call);
    if (is_instant) {
        tell(RS_EVENT_task_end, slot, seq);
    }
    RS_RELEASE(call->told, is_instant ? RS_TOLD_END : RS_TOLD_BEGIN);
}

static void end_once(uint32_t slot)
{
    struct rs_nccl_call *call = &rs_op_slot(slot)->call;
    uint8_t expected = RS_TOLD_BEGIN;
    if (atomic_compare_exchange_strong(&call->told, &expected, RS_TOLD_END)) {
        tell(RS_EVENT_task_end, slot, call->seq);
    }
}

void rs_task_tell_balanced(uint32_t slot, unsigned stopped)
{
    const struct rs_nccl_call *call = &rs_op_slot(slot)->call;
    if (stopped >= RS_LOAD(call->channels) || !rs_call_has_exact_channels(rs_comm_at(RS_LOAD(call->comm)), call)) {
        end_once(slot);
    }
}

void rs_task_tell_rest(uint32_t slot, int64_t seq)
{
    struct rs_nccl_call *call = &rs_op_slot(slot)->call;
    /* It never became a task, so no callback could know that there was no more to wait for. */
    if (RS_LOAD(call->stage) == RS_STAGE_RETIRED && RS_LOAD(call->details) != 0) {
        tell(RS_EVENT_task_begin, slot, seq);
        tell(RS_EVENT_task_end, slot, seq);
    }
    end_once(slot);
    RS_STORE(call->told, RS_TOLD_NOTHING);
}
