/* The callbacks of sends and receives. */
#include "plugin/providers/function_probes.h"
#include "plugin/record/filling.h"

/* NCCL rounds each channel's share of a send or receive up to this. */
#define P2P_SHARE_BYTES 4096

void *rs_on_p2p_api(void *context, void *parent, bool captured)
{
    struct rs_plugin_comm *comm = rs_comm_of(context);
    if (comm == NULL) {
        return NULL;
    }
    if (RS_UNLIKELY(captured)) {
        return rs_capture_token(comm, parent);
    }
    uint32_t api_group = rs_api_group_of(parent);
    if (RS_LOAD(comm->p2p_api_group) != api_group) {
        RS_STORE(comm->p2p_called_ns, rs_monotonic_ns());
        RS_STORE(comm->p2p_api_group, api_group);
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
        rs_raise_flag(&comm->may_lag);
    }
    struct rs_origin origin = rs_origin_of(event->call.parent);
    uint8_t flags = rs_graph_flags(origin);
    uint32_t launch = rs_launch_of(comm, event);
    /* Every replay names the same captured group, so there only the launch tells them apart. */
    uint32_t api_group = api_group_of_launch(comm, launch, flags == 0 ? origin.api_group : 0);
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
    if (RS_UNLIKELY(origin.marks & RS_API_UNSTAMPED)) {
        rs_expect_no_kernel_events(call);
    }
    RS_STORE(call->flags, flags | RS_CALL_P2P);
    return rs_publish_as(claim, RS_STAGE_TASK);
}
