#include "plugin/record/enqueue.h"

#include "plugin/abi/nccl.h"
#include "plugin/providers/function_probes.h"
#include "plugin/record/filling.h"
#include "plugin/record/kernel_launch.h"
#include "plugin/record/parts.h"

#define LAUNCH_COMM_SHIFT 32

/* Claims and fills a slot that is yet to be published, or counts the drop. */
static RS_INLINE struct rs_claim begin_call(struct rs_plugin_comm *comm, void *context,
                                            const struct rs_call_event *event, uint8_t flags)
{
    struct rs_claim claim = rs_pool_claim(&rs_tables.ops, RS_SLOTS_KEPT_FOR_GROUPS);
    if (RS_UNLIKELY(claim.slot == RS_NO_SLOT)) {
        atomic_fetch_add_explicit(&comm->dropped, 1, memory_order_relaxed);
        return claim;
    }
    struct rs_nccl_call *call = rs_describe_call(claim.slot, context, event);
    call->enqueue_ns = rs_monotonic_ns();
    call->api_group = rs_api_group_of(event->parent);
    RS_STORE(call->details, RS_ACQUIRE(rs_tables.details));
    RS_STORE(call->flags, flags);
    return claim;
}

static struct rs_nccl_call *awaiting_call(const void *parent)
{
    struct rs_op_slot *op = rs_op_of(parent, RS_TOKEN_OP);
    return op != NULL && RS_LOAD(op->call.stage) == RS_STAGE_CALLED ? &op->call : NULL;
}

/* False if the collector has just given up on the call. */
static bool move_on(struct rs_nccl_call *call, enum rs_call_stage stage)
{
    uint8_t expected = RS_STAGE_CALLED;
    return atomic_compare_exchange_strong_explicit(&call->stage, &expected, stage, memory_order_release,
                                                   memory_order_relaxed);
}

void rs_on_comm_identity(void *context, uint64_t id, const char *name, int32_t rank)
{
    struct rs_plugin_comm *comm = rs_comm_of(context);
    if (comm != NULL && !RS_ACQUIRE(comm->is_identified)) {
        rs_comm_identify(comm, id, name, rank);
    }
}

void *rs_on_api_group(void *context)
{
    struct rs_plugin_comm *comm = rs_comm_of(context);
    if (comm == NULL) {
        return NULL;
    }
    uint32_t count = (uint32_t)rs_low_bits(RS_LOAD(comm->api_groups) + 1, RS_API_GROUP_COUNT_BITS);
    count += count == 0;
    uint32_t api_group = (uint32_t)rs_comm_index(context) << RS_API_GROUP_COUNT_BITS | count;
    RS_STORE(comm->api_groups, count);
    RS_STORE(comm->open_api_group, api_group);
    return rs_token(RS_TOKEN_API_GROUP, api_group);
}

void rs_on_api_group_end(void *handle)
{
    uint32_t api_group = rs_api_group_of(handle);
    if (rs_api_group_is_open(api_group)) {
        struct rs_plugin_comm *starter = rs_comm_at(api_group >> RS_API_GROUP_COUNT_BITS);
        /* Behind a graph, another thread hands over the launch, so this is the launching one's next callback. */
        if (RS_UNLIKELY(RS_LOAD(starter->timed_api_group) == api_group)) {
            rs_timer_stop(api_group >> RS_API_GROUP_COUNT_BITS, api_group);
        }
        RS_RELEASE(starter->open_api_group, 0);
    }
}

/* The call gets its slot here, since for some operations NCCL reports nothing more. */
void *rs_on_coll_api(void *context, const struct rs_call_event *event, bool captured)
{
    RS_PROBE_FUNCTION();
    struct rs_plugin_comm *comm = rs_comm_of(context);
    if (comm == NULL) {
        return NULL;
    }
    rs_note_call(comm, captured);
    /* Never NULL from here on: NCCL numbers a graph's replays only if it was given a handle. */
    if (RS_UNLIKELY(captured)) {
        return rs_capture_token(comm, event->parent);
    }
    bool does_nothing = event->count == 0 || comm->size == 1;
    if (RS_UNLIKELY(does_nothing)) {
        return rs_api_token(event->parent, 0);
    }
    struct rs_claim claim = begin_call(comm, context, event, 0);
    if (RS_UNLIKELY(claim.slot == RS_NO_SLOT)) {
        return rs_api_token(event->parent, RS_API_DROPPED);
    }
    void *token = rs_op_token(claim.slot);
    rs_pool_publish(&rs_tables.ops, claim);
    return token;
}

void *rs_on_launch(void *context)
{
    struct rs_plugin_comm *comm = rs_comm_of(context);
    if (comm == NULL) {
        return NULL;
    }
    return rs_token(RS_TOKEN_LAUNCH, (uint64_t)rs_comm_index(context) << LAUNCH_COMM_SHIFT | rs_next_launch(comm));
}

void rs_on_launch_end(void *handle)
{
    uint64_t payload = rs_token_payload(handle);
    uint32_t index = (uint32_t)(payload >> LAUNCH_COMM_SHIFT);
    struct rs_plugin_comm *comm = rs_comm_at(index);
    if (comm != NULL) {
        rs_end_timed_launch(comm, index);
        RS_RELEASE(comm->ended_launch, (uint32_t)payload);
    }
}

/* A task that has no call waiting for it: before version 5, in a graph, or after the collector gave up. */
static RS_OUT_OF_LINE void *begin_task(struct rs_plugin_comm *comm, void *context, const struct rs_task_event *event,
                                       uint32_t launch)
{
    struct rs_api_call api_call = rs_api_call_of(event->call.parent);
    rs_note_deferred_task(comm, context, api_call, launch);
    if (api_call.marks & RS_API_DROPPED) {
        return NULL;
    }
    struct rs_claim claim = begin_call(comm, context, &event->call, rs_graph_flags(api_call));
    if (claim.slot == RS_NO_SLOT) {
        return NULL;
    }
    struct rs_nccl_call *call = &rs_op_slot(claim.slot)->call;
    rs_describe_task(call, event, launch);
    /* A captured symmetric kernel announces its channels, but stamps nothing. */
    if ((api_call.marks & RS_API_UNSTAMPED) || ((api_call.marks & RS_API_CAPTURED) && event->is_symmetric)) {
        rs_expect_no_kernel_events(call);
    }
    /* NCCL counts replays only if it stamps them. */
    call->seq = api_call.marks & RS_API_UNSTAMPED ? RS_UNKNOWN : call->seq;
    return rs_publish_as(claim, RS_STAGE_TASK);
}

void *rs_on_coll(void *context, const struct rs_task_event *event)
{
    RS_PROBE_FUNCTION();
    struct rs_plugin_comm *comm = rs_comm_of(context);
    if (comm == NULL) {
        return NULL;
    }
    uint32_t launch = rs_launch_of(comm, event);
    struct rs_nccl_call *call = awaiting_call(event->call.parent);
    if (RS_LIKELY(call != NULL)) {
        if (RS_UNLIKELY(call->api_group != 0 && !rs_api_group_is_open(call->api_group))) {
            rs_raise_flag(&comm->defers_tasks);
            rs_note_deferred_task(comm, context, (struct rs_api_call){0}, launch);
        }
        rs_describe_task(call, event, launch);
        /* The providers must be told while the collector is kept off. Without them one step will do. */
        bool is_told = rs_providers_want(RS_TASK_EVENTS);
        if (RS_LIKELY(move_on(call, is_told ? RS_STAGE_HELD : RS_STAGE_TASK))) {
            if (RS_UNLIKELY(is_told)) {
                rs_release_as(rs_token_slot(event->call.parent), RS_STAGE_TASK);
            }
            return event->call.parent;
        }
    }
    return begin_task(comm, context, event, launch);
}

/* A copy's timer is found by the reference to its slot. */
static bool expect_timer(const void *context, const void *op)
{
    return rs_op_wants(op, RS_DETAIL_KERNEL) &&
           rs_timer_expect(rs_comm_index(context), RS_TIMED_COPY, (uint32_t)rs_token_payload(op));
}

void *rs_on_copy_engine(void *context, const struct rs_call_event *event, void *stream)
{
    RS_PROBE_FUNCTION();
    struct rs_plugin_comm *comm = rs_comm_of(context);
    if (comm == NULL) {
        return NULL;
    }
    void *op = event->parent;
    bool is_timed = false;
    struct rs_nccl_call *call = awaiting_call(op);
    if (call != NULL && move_on(call, RS_STAGE_HELD)) {
        is_timed = expect_timer(context, op);
        rs_release_as(rs_token_slot(op), RS_STAGE_COPY_ENGINE);
    } else if (rs_api_call_of(op).marks == 0) {
        struct rs_claim claim = begin_call(comm, context, event, 0);
        if (claim.slot != RS_NO_SLOT) {
            is_timed = expect_timer(context, rs_op_token(claim.slot));
            op = rs_publish_as(claim, RS_STAGE_COPY_ENGINE);
        }
    }
    is_timed = is_timed && rs_timer_start(rs_comm_index(context), stream);
    return is_timed ? rs_token(RS_TOKEN_COPY, rs_token_payload(op)) : NULL;
}

void rs_on_copy_engine_end(void *handle)
{
    const struct rs_op_slot *op = rs_op_of(handle, RS_TOKEN_COPY);
    if (op != NULL) {
        rs_timer_stop(RS_LOAD(op->call.comm), (uint32_t)rs_token_payload(handle));
    }
}
