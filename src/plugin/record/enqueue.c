#include "plugin/record/enqueue.h"

#include "plugin/abi/nccl.h"
#include "plugin/copy_engine/timing.h"
#include "plugin/providers/function_probes.h"
#include "plugin/providers/task_events.h"
#include "plugin/record/name_cache.h"

/* New operations stop short of the table's end, so that a group of sends and receives is kept whole or not at all. */
#define SLOTS_KEPT_FOR_GROUPS 8192
#define API_MARK_SHIFT 32
#define LAUNCH_COMM_SHIFT 32
/* NCCL rounds each channel's share of a send or receive up to this. */
#define P2P_SHARE_BYTES 4096

enum api_mark {
    API_CAPTURED = 1,
    API_DROPPED = 2,
    API_UNSTAMPED = 4, /* captured while NCCL's mask lacked the kernel bit, which then holds for every replay */
};

/* What a task's parent says about the call that it comes from. */
struct origin {
    uint32_t api_group;
    unsigned marks;
};

static uint32_t api_group_of(const void *parent)
{
    return rs_token_kind(parent) == RS_TOKEN_API_GROUP ? (uint32_t)rs_token_payload(parent) : 0;
}

static void *api_token(const void *parent, unsigned marks)
{
    return rs_token(RS_TOKEN_API_CALL, (uint64_t)marks << API_MARK_SHIFT | api_group_of(parent));
}

static struct origin origin_of(const void *parent)
{
    uint64_t payload = rs_token_kind(parent) == RS_TOKEN_API_CALL ? rs_token_payload(parent) : 0;
    return (struct origin){(uint32_t)payload, (unsigned)(payload >> API_MARK_SHIFT)};
}

static uint8_t graph_flags(struct origin origin)
{
    if (!(origin.marks & API_CAPTURED)) {
        return 0;
    }
    return rs_api_group_is_open(origin.api_group) ? RS_CALL_CAPTURE : RS_CALL_REPLAY;
}

static uint32_t next_launch(struct rs_plugin_comm *comm)
{
    uint32_t launch = RS_LOAD(comm->launches) + 1;
    RS_STORE(comm->launches, launch);
    return launch;
}

static uint32_t launch_of(struct rs_plugin_comm *comm, const struct rs_task_event *event)
{
    const void *group = event->group != NULL ? event->group : event->call.parent;
    if (RS_LIKELY(rs_token_kind(group) == RS_TOKEN_LAUNCH)) {
        return (uint32_t)rs_token_payload(group);
    }
    uint32_t launch = next_launch(comm);
    RS_STORE(comm->ended_launch, launch);
    return launch;
}

/* Storing only on a change keeps the line, which other threads read, shared. */
static void raise_flag(_Atomic bool *flag)
{
    if (!RS_LOAD(*flag)) {
        RS_STORE(*flag, true);
    }
}

static void *capture_token(struct rs_plugin_comm *comm, const void *parent)
{
    if (comm->abi < RS_ABI_KERNEL_PHASES) {
        raise_flag(&comm->may_lag);
    }
    raise_flag(&comm->defers_tasks);
    return api_token(parent, API_CAPTURED | (RS_LOAD(rs_tables.has_kernel_bit) ? 0 : API_UNSTAMPED));
}

static void expect_no_kernel_events(struct rs_call *call)
{
    RS_STORE(call->details, RS_LOAD(call->details) & ~(RS_DETAIL_KERNEL | RS_DETAIL_CHANNEL));
}

static void *op_token(uint32_t slot)
{
    return rs_token(RS_TOKEN_OP, rs_slot_reference(&rs_op_slot(slot)->call.head, slot));
}

static inline struct rs_call *describe_call(uint32_t slot, void *context, const struct rs_call_event *event)
{
    struct rs_call *call = &rs_op_slot(slot)->call;
    call->count = event->count;
    call->user_tag = event->user_tag;
    call->peer = event->peer;
    call->kind = rs_name_cached(RS_NAMES_OP, event->func);
    call->dtype = rs_name_cached(RS_NAMES_DTYPE, event->dtype);
    RS_STORE(call->comm, rs_comm_index(context));
    RS_STORE(call->stage, RS_STAGE_CALLED);
    return call;
}

static inline void describe_task(struct rs_call *call, const struct rs_task_event *event, uint32_t launch)
{
    call->seq = (int64_t)event->seq;
    call->task_kind = rs_name_cached(RS_NAMES_OP, event->call.func);
    call->algo = rs_name_cached(RS_NAMES_ALGO, event->algo);
    call->proto = rs_name_cached(RS_NAMES_PROTO, event->proto);
    RS_STORE(call->channels, event->channels);
    RS_STORE(call->launch, launch);
}

/* Claims and fills a slot that is yet to be published, or counts the drop. */
static inline struct rs_claim begin_call(struct rs_plugin_comm *comm, void *context, const struct rs_call_event *event,
                                         uint8_t flags)
{
    struct rs_claim claim = rs_pool_claim(&rs_tables.ops, SLOTS_KEPT_FOR_GROUPS);
    if (RS_UNLIKELY(claim.slot == RS_NO_SLOT)) {
        atomic_fetch_add_explicit(&comm->dropped, 1, memory_order_relaxed);
        return claim;
    }
    struct rs_call *call = describe_call(claim.slot, context, event);
    call->enqueue_ns = rs_monotonic_ns();
    call->api_group = api_group_of(event->parent);
    RS_STORE(call->details, RS_ACQUIRE(rs_tables.details));
    RS_STORE(call->flags, flags);
    return claim;
}

static struct rs_call *awaiting_call(const void *parent)
{
    struct rs_op_slot *op = rs_op_of(parent, RS_TOKEN_OP);
    return op != NULL && RS_LOAD(op->call.stage) == RS_STAGE_CALLED ? &op->call : NULL;
}

/* False if the collector has just given up on the call. */
static bool hold(struct rs_call *call)
{
    uint8_t expected = RS_STAGE_CALLED;
    return atomic_compare_exchange_strong_explicit(&call->stage, &expected, RS_STAGE_HELD, memory_order_relaxed,
                                                   memory_order_relaxed);
}

/* For a slot that is held or not yet published, so that the collector cannot end the task before it has begun. */
static void release_as(uint32_t slot, enum rs_stage stage)
{
    struct rs_call *call = &rs_op_slot(slot)->call;
    if (rs_providers_want(RS_TASK_EVENTS)) {
        rs_task_tell_begin(slot, stage == RS_STAGE_TASK ? call->seq : RS_UNKNOWN);
    }
    RS_RELEASE(call->stage, stage);
}

static void *publish_as(struct rs_claim claim, enum rs_stage stage)
{
    release_as(claim.slot, stage);
    void *token = op_token(claim.slot);
    rs_pool_publish(&rs_tables.ops, claim);
    return token;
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
    uint32_t api_group = api_group_of(handle);
    if (rs_api_group_is_open(api_group)) {
        RS_RELEASE(rs_comm_at(api_group >> RS_API_GROUP_COUNT_BITS)->open_api_group, 0);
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
    /* Never NULL from here on: NCCL numbers a graph's replays only if it was given a handle. */
    if (RS_UNLIKELY(captured)) {
        /* Nothing will tell of a broadcast's replays, each of which may put its channels further behind. */
        if (rs_name_cached(RS_NAMES_OP, event->func) == RS_OP_BROADCAST) {
            raise_flag(&comm->may_lag);
        }
        return capture_token(comm, event->parent);
    }
    bool does_nothing = event->count == 0 || comm->size == 1;
    if (RS_UNLIKELY(does_nothing)) {
        return api_token(event->parent, 0);
    }
    struct rs_claim claim = begin_call(comm, context, event, 0);
    if (RS_UNLIKELY(claim.slot == RS_NO_SLOT)) {
        return api_token(event->parent, API_DROPPED);
    }
    void *token = op_token(claim.slot);
    rs_pool_publish(&rs_tables.ops, claim);
    return token;
}

void *rs_on_p2p_api(void *context, void *parent, bool captured)
{
    struct rs_plugin_comm *comm = rs_comm_of(context);
    if (comm == NULL) {
        return NULL;
    }
    if (RS_UNLIKELY(captured)) {
        return capture_token(comm, parent);
    }
    uint32_t api_group = api_group_of(parent);
    if (RS_LOAD(comm->p2p_api_group) != api_group) {
        RS_STORE(comm->p2p_called_ns, rs_monotonic_ns());
        RS_STORE(comm->p2p_api_group, api_group);
    }
    return api_token(parent, 0);
}

void *rs_on_launch(void *context)
{
    struct rs_plugin_comm *comm = rs_comm_of(context);
    if (comm == NULL) {
        return NULL;
    }
    return rs_token(RS_TOKEN_LAUNCH, (uint64_t)rs_comm_index(context) << LAUNCH_COMM_SHIFT | next_launch(comm));
}

void rs_on_launch_end(void *handle)
{
    uint64_t payload = rs_token_payload(handle);
    struct rs_plugin_comm *comm = rs_comm_at((uint32_t)(payload >> LAUNCH_COMM_SHIFT));
    if (comm != NULL) {
        RS_RELEASE(comm->ended_launch, (uint32_t)payload);
    }
}

void *rs_on_coll(void *context, const struct rs_task_event *event)
{
    RS_PROBE_FUNCTION();
    struct rs_plugin_comm *comm = rs_comm_of(context);
    if (comm == NULL) {
        return NULL;
    }
    uint32_t launch = launch_of(comm, event);
    struct rs_call *call = awaiting_call(event->call.parent);
    if (RS_LIKELY(call != NULL)) {
        if (RS_UNLIKELY(call->api_group != 0 && !rs_api_group_is_open(call->api_group))) {
            raise_flag(&comm->defers_tasks);
        }
        describe_task(call, event, launch);
        if (RS_LIKELY(hold(call))) {
            release_as(rs_token_slot(event->call.parent), RS_STAGE_TASK);
            return event->call.parent;
        }
    }
    struct origin origin = origin_of(event->call.parent);
    if (origin.marks & API_DROPPED) {
        return NULL;
    }
    struct rs_claim claim = begin_call(comm, context, &event->call, graph_flags(origin));
    if (claim.slot == RS_NO_SLOT) {
        return NULL;
    }
    call = &rs_op_slot(claim.slot)->call;
    describe_task(call, event, launch);
    /* A captured symmetric kernel announces its channels, but stamps nothing. */
    if ((origin.marks & API_UNSTAMPED) || ((origin.marks & API_CAPTURED) && event->is_symmetric)) {
        expect_no_kernel_events(call);
    }
    /* NCCL counts replays only if it stamps them. */
    call->seq = origin.marks & API_UNSTAMPED ? RS_UNKNOWN : call->seq;
    return publish_as(claim, RS_STAGE_TASK);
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
    struct rs_call *call = awaiting_call(op);
    if (call != NULL && hold(call)) {
        is_timed = rs_copy_expect(op);
        release_as(rs_token_slot(op), RS_STAGE_COPY_ENGINE);
    } else if (origin_of(op).marks == 0) {
        struct rs_claim claim = begin_call(comm, context, event, 0);
        if (claim.slot != RS_NO_SLOT) {
            is_timed = rs_copy_expect(op_token(claim.slot));
            op = publish_as(claim, RS_STAGE_COPY_ENGINE);
        }
    }
    return is_timed ? rs_copy_start(op, stream) : NULL;
}

/* Counted even when it is not recorded, so that both ends go on agreeing. */
static int64_t count_pair(struct rs_plugin_comm *comm, const struct rs_call_event *event)
{
    if (event->peer < 0 || event->peer >= comm->peer_limit) {
        return RS_UNKNOWN;
    }
    bool is_recv = rs_name_cached(RS_NAMES_OP, event->func) == RS_OP_RECV;
    _Atomic uint32_t *count = &comm->pair_counts[2 * (size_t)event->peer + is_recv];
    uint32_t seq = RS_LOAD(*count);
    RS_STORE(*count, seq + 1);
    return seq;
}

static uint32_t claim_for_group(struct rs_plugin_comm *comm, uint64_t group, struct rs_claim *claim)
{
    bool is_first = RS_LOAD(comm->p2p_group) != group;
    if (is_first) {
        RS_STORE(comm->p2p_group, group);
        RS_STORE(comm->p2p_details, RS_ACQUIRE(rs_tables.details));
        RS_STORE(comm->p2p_is_dropped, false);
    } else if (RS_LOAD(comm->p2p_is_dropped)) {
        return RS_NO_SLOT;
    }
    *claim = rs_pool_claim(&rs_tables.ops, is_first ? SLOTS_KEPT_FOR_GROUPS : 0);
    if (claim->slot == RS_NO_SLOT) {
        RS_STORE(comm->p2p_is_dropped, true);
        atomic_fetch_add_explicit(&comm->dropped, is_first, memory_order_relaxed);
        atomic_fetch_add_explicit(&comm->dropped_groups, 1, memory_order_relaxed);
    }
    return claim->slot;
}

/* The GPU counts a piece of work on every channel, and up to 2.30 the host only where data goes to a peer. */
static bool makes_channels_lag(const struct rs_plugin_comm *comm, const struct rs_task_event *event)
{
    if (event->call.peer == comm->rank) {
        return true;
    }
    if (event->channels <= 1) {
        return false;
    }
    uint64_t bytes = event->call.count * rs_dtype_bytes(rs_name_cached(RS_NAMES_DTYPE, event->call.dtype));
    uint64_t round_of_shares = (uint64_t)event->channels * P2P_SHARE_BYTES;
    uint64_t share = (bytes + round_of_shares - 1) / round_of_shares * P2P_SHARE_BYTES;
    return share * (event->channels - 1) >= bytes;
}

/* Nested groups, as PyTorch makes for a batch, show as several API groups. A launch never spans two real ones. */
static uint32_t api_group_of_launch(struct rs_plugin_comm *comm, uint32_t launch, uint32_t api_group)
{
    if (RS_LOAD(comm->p2p_launch) != launch) {
        RS_STORE(comm->p2p_launch, launch);
        RS_STORE(comm->p2p_launched_api_group, api_group);
    }
    return RS_LOAD(comm->p2p_launched_api_group);
}

void *rs_on_p2p(void *context, const struct rs_task_event *event)
{
    RS_PROBE_FUNCTION();
    struct rs_plugin_comm *comm = rs_comm_of(context);
    if (comm == NULL) {
        return NULL;
    }
    if (comm->abi < RS_ABI_KERNEL_PHASES && !RS_LOAD(comm->may_lag) && makes_channels_lag(comm, event)) {
        raise_flag(&comm->may_lag);
    }
    struct origin origin = origin_of(event->call.parent);
    uint8_t flags = graph_flags(origin);
    uint32_t launch = launch_of(comm, event);
    /* Every replay names the same captured group, so there only the launch tells them apart. */
    uint32_t api_group = api_group_of_launch(comm, launch, flags == 0 ? origin.api_group : 0);
    int64_t seq = count_pair(comm, &event->call);
    struct rs_claim claim;
    if (claim_for_group(comm, rs_p2p_group(api_group, launch), &claim) == RS_NO_SLOT) {
        return NULL;
    }
    struct rs_call *call = describe_call(claim.slot, context, &event->call);
    describe_task(call, event, launch);
    bool saw_call = api_group != 0 && RS_LOAD(comm->p2p_api_group) == api_group;
    call->enqueue_ns = saw_call ? RS_LOAD(comm->p2p_called_ns) : rs_monotonic_ns();
    call->api_group = api_group;
    call->seq = seq;
    RS_STORE(call->details, RS_LOAD(comm->p2p_details));
    if (RS_UNLIKELY(origin.marks & API_UNSTAMPED)) {
        expect_no_kernel_events(call);
    }
    RS_STORE(call->flags, flags | RS_CALL_P2P);
    return publish_as(claim, RS_STAGE_TASK);
}
