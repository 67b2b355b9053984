/* The chain's event callbacks. Like the plugin's own, they wait for no lock and allocate nothing. */
#include "plugin/abi/layout.h"
#include "plugin/chain/chain.h"
#include "plugin/chain/masks.h"
#include "plugin/chain/pairs.h"
#include "plugin/chain/translate.h"
#include "plugin/control/details.h"

#define TASKS (RS_NCCL_COLL | RS_NCCL_P2P)
#define CALLS (RS_NCCL_COLL_API | RS_NCCL_P2P_API)
/* NCCL reads the mask afresh for these. Any other event goes by the mask that its parent was started under. */
#define READS_MASK (CALLS | RS_NCCL_KERNEL_LAUNCH | RS_NCCL_CE_COLL | RS_NCCL_CE_SYNC | RS_NCCL_CE_BATCH)

static int types_wanted_now(void)
{
    rs_details_follow_guest();
    int mask = __atomic_load_n(&rs_guest_mask, __ATOMIC_RELAXED) & rs_chaining.guest_types;
    return rs_with_ancestors(mask, rs_chaining.guest_abi);
}

static bool is_captured(uint64_t type, const void *descriptor)
{
    switch (type) {
    case RS_NCCL_GROUP_API:
        return RS_FIELD_AT(uint8_t, descriptor, RS_AT_GROUP_API_CAPTURED) != 0;
    case RS_NCCL_COLL_API:
        return RS_FIELD_AT(uint8_t, descriptor, RS_AT_COLL_API_CAPTURED) != 0;
    case RS_NCCL_P2P_API:
        return RS_FIELD_AT(uint8_t, descriptor, RS_AT_P2P_API_CAPTURED) != 0;
    default:
        return false;
    }
}

/* Calls and tasks are stopped at once, and named as parents for as long as they wait to run. */
static uint8_t holds_of(uint64_t type, const void *descriptor)
{
    return RS_HOLD_UNTIL_STOP | (type & (CALLS | TASKS) ? RS_HOLD_UNTIL_CHILD : 0) |
           (is_captured(type, descriptor) ? RS_HOLD_FOR_REPLAYS : 0);
}

/* Whether its stop shows that the parent has had its turn. The network can be done while the kernel is not. */
static bool ends_parents_wait(uint64_t type)
{
    return (type & (TASKS | RS_NCCL_CE_COLL | RS_NCCL_KERNEL_CH)) ||
           (type == RS_NCCL_PROXY_OP && !rs_details_have_kernel_bit());
}

static void *start(const struct rs_chained_comm *comm, void *context, void *descriptor)
{
    uint64_t type = rs_descriptor_type(rs_chaining.abi, descriptor);
    void *parent_token = RS_FIELD_AT(void *, descriptor, RS_AT_PARENT);
    struct rs_handle_pair parent;
    struct rs_handle_pair group;
    bool has_parent = rs_handle_pair_use(parent_token, &parent);
    if (!has_parent) {
        parent = (struct rs_handle_pair){0};
    }
    if (!rs_handle_pair_use(rs_group_named_by(rs_chaining.abi, descriptor), &group)) {
        group = (struct rs_handle_pair){0};
    }
    struct rs_handle_pair pair = {
        .own = rs_start_own(comm, descriptor, (struct rs_relatives){parent.own, group.own}),
        .context = context,
        .parent = ends_parents_wait(type) ? parent_token : NULL,
        .types = has_parent && !(type & READS_MASK) ? parent.types : types_wanted_now(),
        .holds = holds_of(type, descriptor),
        .hides_states = type == RS_NCCL_PROXY_STEP && parent.guests == NULL,
    };
    if (comm->has_guest && (type & (uint32_t)(pair.types & rs_chaining.guest_types))) {
        pair.guests = rs_start_guest(comm, descriptor, (struct rs_relatives){parent.guests, group.guests});
        /* Up to NCCL 2.27, declining one of these declines everything below it. */
        if (pair.guests == NULL && rs_chaining.abi < RS_ABI_API_EVENTS && (type & (RS_NCCL_GROUP | RS_NCCL_PROXY_OP))) {
            pair.types = 0;
        }
    }
    return rs_handle_pair_new(&pair);
}

int rs_chain_start(void *context, void **handle, void *descriptor)
{
    const struct rs_nccl_profiler *own = RS_ACQUIRE(rs_chaining.own);
    if (own != NULL && !RS_ACQUIRE(rs_chaining.is_active)) {
        return own->start_event(context, handle, descriptor);
    }
    /* With PXN the context is another process's, and so is everything that the event names. */
    const struct rs_chained_comm *comm = rs_chained_comm_of(context);
    if (handle != NULL) {
        *handle = comm != NULL && descriptor != NULL ? start(comm, context, descriptor) : NULL;
    }
    return 0;
}

int rs_chain_stop(void *handle)
{
    const struct rs_nccl_profiler *own = RS_ACQUIRE(rs_chaining.own);
    if (own != NULL && !RS_ACQUIRE(rs_chaining.is_active)) {
        return own->stop_event(handle);
    }
    struct rs_handle_pair pair;
    if (rs_handle_pair_read(handle, &pair) && rs_handle_pair_let_go(handle, RS_HOLD_UNTIL_STOP)) {
        own->stop_event(pair.own);
        if (pair.guests != NULL) {
            rs_chaining.guest.stop_event(pair.guests);
        }
        rs_handle_pair_let_go(pair.parent, RS_HOLD_UNTIL_CHILD);
    }
    return 0;
}

int rs_chain_state(void *handle, int state, void *arguments)
{
    const struct rs_nccl_profiler *own = RS_ACQUIRE(rs_chaining.own);
    if (own != NULL && !RS_ACQUIRE(rs_chaining.is_active)) {
        return own->record_state(handle, state, arguments);
    }
    struct rs_handle_pair pair;
    if (rs_handle_pair_read(handle, &pair) && (pair.holds & RS_HOLD_UNTIL_STOP)) {
        own->record_state(pair.own, state, arguments);
        if (pair.guests != NULL && !pair.hides_states) {
            rs_tell_guest_state(pair.guests, state, arguments);
        }
    }
    return 0;
}
