/* What the callbacks of collectives and of transfers share: the tokens of calls, and the filling of a slot. */
#pragma once

#include "plugin/control/fallbacks.h"
#include "plugin/cuda_events/timing.h"
#include "plugin/providers/task_events.h"
#include "plugin/record/events.h"
#include "plugin/record/name_cache.h"
#include "plugin/table/tables.h"

/* New operations stop short of the table's end, so that a group of sends and receives is kept whole or not at all. */
#define RS_SLOTS_KEPT_FOR_GROUPS 8192
#define RS_API_MARK_SHIFT 32

enum rs_api_mark {
    RS_API_CAPTURED = 1,
    RS_API_DROPPED = 2,
    RS_API_UNSTAMPED = 4, /* captured while NCCL's mask lacked the kernel bit, which then holds for every replay */
};

/* What a task's parent says about the call that it comes from. */
struct rs_api_call {
    uint32_t api_group;
    unsigned marks;
};

static inline uint32_t rs_api_group_of(const void *parent)
{
    return rs_token_is(parent, RS_TOKEN_API_GROUP) ? (uint32_t)rs_token_payload(parent) : 0;
}

static inline void *rs_api_token(const void *parent, unsigned marks)
{
    return rs_token(RS_TOKEN_API_CALL, (uint64_t)marks << RS_API_MARK_SHIFT | rs_api_group_of(parent));
}

static inline struct rs_api_call rs_api_call_of(const void *parent)
{
    uint64_t payload = rs_token_is(parent, RS_TOKEN_API_CALL) ? rs_token_payload(parent) : 0;
    return (struct rs_api_call){(uint32_t)payload, (unsigned)(payload >> RS_API_MARK_SHIFT)};
}

static inline uint8_t rs_graph_flags(struct rs_api_call api_call)
{
    if (!(api_call.marks & RS_API_CAPTURED)) {
        return 0;
    }
    return rs_api_group_is_open(api_call.api_group) ? RS_CALL_CAPTURE : RS_CALL_REPLAY;
}

static inline uint32_t rs_next_launch(struct rs_plugin_comm *comm)
{
    uint32_t launch = RS_LOAD(comm->launches) + 1;
    RS_STORE(comm->launches, launch);
    return launch;
}

static inline uint32_t rs_launch_of(struct rs_plugin_comm *comm, const struct rs_task_event *event)
{
    const void *group = event->group != NULL ? event->group : event->call.parent;
    if (RS_LIKELY(rs_token_is(group, RS_TOKEN_LAUNCH))) {
        return (uint32_t)rs_token_payload(group);
    }
    uint32_t launch = rs_next_launch(comm);
    RS_STORE(comm->ended_launch, launch);
    return launch;
}

/* Storing only on a change keeps the line, which other threads read, shared. */
static inline void rs_raise_flag(_Atomic bool *flag)
{
    if (!RS_LOAD(*flag)) {
        RS_STORE(*flag, true);
    }
}

/* Every call says whether it is captured. It also gives up the last one's end event, whose stream may be gone. */
static inline void rs_note_call(struct rs_plugin_comm *comm, bool captured)
{
    RS_STORE(comm->is_capturing, captured);
    RS_STORE(comm->timed_api_group, 0);
}

/*
 * For a task that may be reported after later calls. Up to 2.30, NCCL counts it as a replay or as a direct call by what
 * the latest call was, and so not at all, or twice, if that was of the other kind.
 */
static inline void rs_note_deferred_task(struct rs_plugin_comm *comm, const void *context, struct rs_api_call api_call,
                                         uint32_t launch)
{
    bool is_replay = api_call.marks & RS_API_CAPTURED;
    if (is_replay != RS_LOAD(comm->is_capturing) && rs_comm_can_lag(comm) && RS_LOAD(rs_tables.has_kernel_bit)) {
        rs_note_lag(comm, launch, RS_ANY_CHANNELS);
    }
    if (is_replay && RS_LOAD(comm->may_lag)) {
        rs_timer_replay(rs_comm_index(context), api_call.api_group, launch);
    }
}

static inline void *rs_capture_token(struct rs_plugin_comm *comm, const void *parent)
{
    rs_prepare_for_replays(comm);
    rs_raise_flag(&comm->defers_tasks);
    return rs_api_token(parent, RS_API_CAPTURED | (RS_LOAD(rs_tables.has_kernel_bit) ? 0 : RS_API_UNSTAMPED));
}

static inline void rs_expect_no_kernel_events(struct rs_nccl_call *call)
{
    RS_STORE(call->details, RS_LOAD(call->details) & ~(RS_DETAIL_KERNEL | RS_DETAIL_CHANNEL));
}

static inline void *rs_op_token(uint32_t slot)
{
    return rs_token(RS_TOKEN_OP, rs_slot_reference(&rs_op_slot(slot)->call.head, slot));
}

static inline struct rs_nccl_call *rs_describe_call(uint32_t slot, void *context, const struct rs_call_event *event)
{
    struct rs_nccl_call *call = &rs_op_slot(slot)->call;
    call->count = event->count;
    call->user_tag = event->user_tag;
    call->peer = event->peer;
    call->kind = rs_name_cached(RS_NAMES_OP, event->func);
    call->dtype = rs_name_cached(RS_NAMES_DTYPE, event->dtype);
    RS_STORE(call->comm, rs_comm_index(context));
    RS_STORE(call->stage, RS_STAGE_CALLED);
    return call;
}

static inline void rs_describe_task(struct rs_nccl_call *call, const struct rs_task_event *event, uint32_t launch)
{
    call->seq = (int64_t)event->seq;
    call->task_kind = rs_name_cached(RS_NAMES_OP, event->call.func);
    call->algo = rs_name_cached(RS_NAMES_ALGO, event->algo);
    call->proto = rs_name_cached(RS_NAMES_PROTO, event->proto);
    RS_STORE(call->channels, event->channels);
    RS_STORE(call->launch, launch);
}

/* For a slot that is held or not yet published, so that the collector cannot end the task before it has begun. */
static inline void rs_release_as(uint32_t slot, enum rs_call_stage stage)
{
    struct rs_nccl_call *call = &rs_op_slot(slot)->call;
    if (rs_providers_want(RS_TASK_EVENTS)) {
        rs_task_tell_begin(slot, stage == RS_STAGE_TASK ? call->seq : RS_UNKNOWN);
    }
    RS_RELEASE(call->stage, stage);
}

static inline void *rs_publish_as(struct rs_claim claim, enum rs_call_stage stage)
{
    rs_release_as(claim.slot, stage);
    void *token = rs_op_token(claim.slot);
    rs_pool_publish(&rs_tables.ops, claim);
    return token;
}
