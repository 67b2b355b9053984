/* The callbacks of sends and receives. */
#include "plugin/providers/function_probes.h"
#include "plugin/record/enqueue.h"
#include "plugin/record/filling.h"

/* NCCL rounds each channel's share of a send or receive up to this, and splits none so finely. */
#define P2P_SHARE_BYTES 4096

static void count_unlaunched(struct rs_plugin_comm *comm, const char *func)
{
    struct rs_unlaunched_p2p *calls = &comm->unlaunched;
    if (RS_LOAD(calls->after_launch) != RS_LOAD(comm->launches)) {
        RS_STORE(calls->sends, 0);
        RS_STORE(calls->receives, 0);
        RS_STORE(calls->after_launch, RS_LOAD(comm->launches));
    }
    _Atomic int32_t *count = rs_name_cached(RS_NAMES_OP, func) == RS_OP_RECV ? &calls->receives : &calls->sends;
    RS_STORE(*count, RS_MIN(RS_LOAD(*count) + 1, RS_MAX_RANKS));
}

void *rs_on_p2p_api(void *context, void *parent, const char *func, bool captured)
{
    struct rs_plugin_comm *comm = rs_comm_of(context);
    if (comm == NULL) {
        return NULL;
    }
    rs_note_call(comm, captured);
    if (RS_UNLIKELY(captured)) {
        return rs_capture_token(comm, parent);
    }
    uint32_t api_group = rs_api_group_of(parent);
    if (RS_LOAD(comm->p2p_api_group) != api_group) {
        RS_STORE(comm->p2p_called_ns, rs_monotonic_ns());
        RS_STORE(comm->p2p_api_group, api_group);
    }
    count_unlaunched(comm, func);
    if (RS_UNLIKELY(RS_LOAD(comm->p2p_group) == 0)) {
        rs_prepare_for_first_sends(comm);
    }
    return rs_api_token(parent, 0);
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
    *claim = rs_pool_claim(&rs_tables.ops, is_first ? RS_SLOTS_KEPT_FOR_GROUPS : 0);
    if (claim->slot == RS_NO_SLOT) {
        RS_STORE(comm->p2p_is_dropped, true);
        atomic_fetch_add_explicit(&comm->dropped, is_first, memory_order_relaxed);
        atomic_fetch_add_explicit(&comm->dropped_groups, 1, memory_order_relaxed);
    }
    return claim->slot;
}

/* The GPU counts a piece of work on every channel, and up to 2.30 the host only where data goes to a peer. */
static unsigned channels_made_to_lag(const struct rs_plugin_comm *comm, const struct rs_task_event *event)
{
    if (event->call.peer == comm->rank) {
        return event->channels > 0 ? event->channels : RS_ANY_CHANNELS;
    }
    if (event->channels <= 1) {
        return 0;
    }
    uint64_t bytes = event->call.count * rs_dtype_bytes(rs_name_cached(RS_NAMES_DTYPE, event->call.dtype));
    uint64_t round_of_shares = (uint64_t)event->channels * P2P_SHARE_BYTES;
    uint64_t share = (bytes + round_of_shares - 1) / round_of_shares * P2P_SHARE_BYTES;
    return share > P2P_SHARE_BYTES && share * (event->channels - 1) >= bytes ? RS_ANY_CHANNELS : 0;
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
    struct rs_api_call api_call = rs_api_call_of(event->call.parent);
    uint8_t flags = rs_graph_flags(api_call);
    uint32_t launch = rs_launch_of(comm, event);
    unsigned lagging = rs_comm_can_lag(comm) ? channels_made_to_lag(comm, event) : 0;
    if (RS_UNLIKELY(lagging > RS_LOAD(comm->lagging_channels))) {
        rs_note_lag(comm, launch, lagging);
    }
    rs_note_deferred_task(comm, context, api_call, launch);
    /* Every replay names the same captured group, so there only the launch tells them apart. */
    uint32_t api_group = api_group_of_launch(comm, launch, flags == 0 ? api_call.api_group : 0);
    int64_t seq = count_pair(comm, &event->call);
    struct rs_claim claim;
    if (claim_for_group(comm, rs_p2p_group(api_group, launch), &claim) == RS_NO_SLOT) {
        return NULL;
    }
    struct rs_nccl_call *call = rs_describe_call(claim.slot, context, &event->call);
    rs_describe_task(call, event, launch);
    bool saw_call = api_group != 0 && RS_LOAD(comm->p2p_api_group) == api_group;
    call->enqueue_ns = saw_call ? RS_LOAD(comm->p2p_called_ns) : rs_monotonic_ns();
    call->api_group = api_group;
    call->seq = seq;
    RS_STORE(call->details, RS_LOAD(comm->p2p_details));
    if (RS_UNLIKELY(api_call.marks & RS_API_UNSTAMPED)) {
        rs_expect_no_kernel_events(call);
    }
    RS_STORE(call->flags, flags | RS_CALL_P2P);
    return rs_publish_as(claim, RS_STAGE_TASK);
}
