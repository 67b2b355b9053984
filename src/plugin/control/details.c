#include "plugin/control/details.h"

#include "plugin/host/log.h"
#include "plugin/host/process.h"
#include "plugin/providers/function_probes.h"
#include "plugin/table/tables.h"

#include <pthread.h>
#include <string.h>

#define LOWEST_FREE_TYPE_BIT 15
#define HIGHEST_MASK_BIT 30

static struct {
    pthread_mutex_t lock; /* guards the rest; no callback waits for it */
    int *_Atomic mask;
    _Atomic int wanted_types; /* for good, by the fallbacks */
    _Atomic bool has_brief_types;
    _Atomic int guest_types;
    _Atomic int guest_mask; /* as last seen */
    int64_t off_since_ns;   /* of the latest time off; 0 if there has been none */
    int64_t on_since_ns;    /* INT64_MAX while that lasts */
} state;

int rs_guest_mask;

static void turn_on_kernel_bit(void)
{
    RS_STORE(rs_tables.has_kernel_bit, !RS_LOAD(rs_tables.shuns_kernel_bit));
}

static int kernel_types(void)
{
    return RS_NCCL_KERNEL_CH | (rs_this_process.abi >= RS_ABI_KERNEL_PHASES ? RS_NCCL_KERNEL_PHASE : 0);
}

/* Even when off, calls are counted, so that both ends of a send still agree on its number afterwards. */
static int mask_for(unsigned details)
{
    int abi = rs_this_process.abi;
    int mask = RS_NCCL_GROUP | RS_NCCL_COLL | RS_NCCL_P2P;
    if (abi >= RS_ABI_API_EVENTS) {
        mask |= RS_NCCL_GROUP_API | RS_NCCL_COLL_API | RS_NCCL_P2P_API;
    }
    if (abi >= RS_ABI_COPY_ENGINES) {
        mask |= RS_NCCL_CE_COLL;
    }
    if (abi >= RS_ABI_KERNEL_EVENTS && RS_LOAD(rs_tables.has_kernel_bit)) {
        mask |= RS_NCCL_KERNEL_CH;
    }
    if (abi >= RS_ABI_KERNEL_PHASES && (details & RS_DETAIL_CHANNEL) && !rs_this_process.library.is_rccl) {
        mask |= RS_NCCL_KERNEL_PHASE;
    }
    if ((details & RS_DETAIL_PROXY) || (abi < RS_ABI_KERNEL_EVENTS && (details & RS_DETAIL_KERNEL))) {
        mask |= RS_NCCL_PROXY_OP;
    }
    if (details & RS_DETAIL_KERNEL) {
        mask |= state.wanted_types;
    }
    if (details & RS_DETAIL_STEP) {
        mask |= RS_NCCL_PROXY_STEP | (int)RS_LOAD(rs_tables.kernel_step_type);
        mask |= abi >= RS_ABI_KERNEL_EVENTS ? RS_NCCL_NET_PLUGIN : 0;
    }
    return mask | (RS_LOAD(state.guest_mask) & ~(RS_LOAD(rs_tables.has_kernel_bit) ? 0 : kernel_types()));
}

/* Needs no lock. */
static void add_to_mask(int types, unsigned details)
{
    int *mask = state.mask;
    if (mask != NULL && (details & RS_DETAIL_KERNEL)) {
        __atomic_fetch_or(mask, types, __ATOMIC_SEQ_CST);
    }
}

static void publish_mask(unsigned details)
{
    if (state.mask != NULL) {
        __atomic_store_n(state.mask, mask_for(details), __ATOMIC_SEQ_CST);
        /* Again, since a callback may have just added to them. */
        add_to_mask(state.wanted_types, details);
    }
}

void rs_details_want(int types)
{
    if ((RS_LOAD(state.wanted_types) & types) != types) {
        atomic_fetch_or(&state.wanted_types, types);
        add_to_mask(types, RS_LOAD(rs_tables.details));
    }
}

void rs_details_want_briefly(int types)
{
    add_to_mask(types, RS_LOAD(rs_tables.details));
    RS_STORE(state.has_brief_types, true);
}

void rs_details_end_brief_wants(void)
{
    if (RS_LOAD(state.has_brief_types) && pthread_mutex_trylock(&state.lock) == 0) {
        RS_STORE(state.has_brief_types, false);
        publish_mask(RS_LOAD(rs_tables.details));
        pthread_mutex_unlock(&state.lock);
    }
}

static void apply(unsigned details)
{
    unsigned before = RS_LOAD(rs_tables.details);
    bool is_off = state.on_since_ns == INT64_MAX;
    if (details == 0 && !is_off) {
        state.off_since_ns = rs_monotonic_ns();
        state.on_since_ns = INT64_MAX;
    }
    /* NCCL sends more before an operation asks for it, and less only after. */
    publish_mask(before | details);
    RS_RELEASE(rs_tables.details, (uint8_t)details);
    publish_mask(details);
    if (details != 0 && is_off) {
        state.on_since_ns = rs_monotonic_ns();
    }
}

void rs_details_begin(void)
{
    int64_t bit = rs_this_process.settings.kernel_step_bit;
    bool is_usable = bit >= LOWEST_FREE_TYPE_BIT && bit <= HIGHEST_MASK_BIT;
    if (bit != 0 && !is_usable) {
        rs_log("warning: RANKSCOPE_KERNEL_STEP_BIT must be from %d to %d; kernel steps are not recorded",
               LOWEST_FREE_TYPE_BIT, HIGHEST_MASK_BIT);
    }
    RS_STORE(rs_tables.kernel_step_type, is_usable ? UINT64_C(1) << bit : 0);
    RS_STORE(rs_tables.has_kernel_bit, false);
    memset(&state, 0, sizeof state);
    pthread_mutex_init(&state.lock, NULL);
    apply(rs_level_details(rs_this_process.settings.level));
}

void rs_details_begin_nccl(bool allows_kernel_events)
{
    RS_STORE(rs_tables.shuns_kernel_bit, !allows_kernel_events);
    pthread_mutex_lock(&state.lock);
    if (RS_LOAD(rs_tables.details) & RS_DETAIL_KERNEL) {
        turn_on_kernel_bit();
    }
    pthread_mutex_unlock(&state.lock);
}

void rs_details_attach(int *mask)
{
    pthread_mutex_lock(&state.lock);
    state.mask = mask;
    publish_mask(RS_LOAD(rs_tables.details));
    pthread_mutex_unlock(&state.lock);
}

/*
 * The kernel bit is never cleared, and from NCCL 2.31 it cannot be set late either: the host counts kernels only while
 * it is on and the GPU always does, so every stamp after that would be another operation's.
 */
unsigned rs_details_set(unsigned details)
{
    RS_PROBE_FUNCTION();
    pthread_mutex_lock(&state.lock);
    unsigned wanted = rs_details_usable(details);
    unsigned granted = wanted;
    if ((wanted & RS_DETAIL_KERNEL) && !RS_LOAD(rs_tables.has_kernel_bit)) {
        if (rs_this_process.abi < RS_ABI_KERNEL_PHASES) {
            turn_on_kernel_bit();
        } else {
            granted = rs_details_usable(wanted & ~RS_DETAIL_KERNEL);
        }
    }
    apply(granted);
    pthread_mutex_unlock(&state.lock);
    return wanted & ~granted;
}

static int guest_mask_now(void)
{
    return __atomic_load_n(&rs_guest_mask, __ATOMIC_RELAXED) & RS_LOAD(state.guest_types);
}

/* Its kernel bit is under the same rules as ours. `is_early` says that no kernel has been launched. */
static void take_guest_mask(bool is_early)
{
    RS_STORE(state.guest_mask, guest_mask_now());
    if ((RS_LOAD(state.guest_mask) & kernel_types()) && !RS_LOAD(rs_tables.has_kernel_bit)) {
        if (is_early || rs_this_process.abi < RS_ABI_KERNEL_PHASES) {
            turn_on_kernel_bit();
        } else {
            RS_WARN_ONCE("RANKSCOPE_CHAIN: from NCCL 2.31, kernel events cannot be switched on in a running job, "
                         "so the second plugin gets none; start with RANKSCOPE_LEVEL=gpu");
        }
    }
    publish_mask(RS_LOAD(rs_tables.details));
}

void rs_details_share_mask(int types)
{
    pthread_mutex_lock(&state.lock);
    RS_STORE(state.guest_types, types);
    take_guest_mask(RS_LOAD(rs_tables.ops.next_ticket) == 0);
    pthread_mutex_unlock(&state.lock);
}

void rs_details_follow_guest(void)
{
    if (guest_mask_now() != RS_LOAD(state.guest_mask) && pthread_mutex_trylock(&state.lock) == 0) {
        take_guest_mask(false);
        pthread_mutex_unlock(&state.lock);
    }
}

bool rs_details_have_kernel_bit(void)
{
    return RS_LOAD(rs_tables.has_kernel_bit);
}

unsigned rs_details_get(void)
{
    return RS_LOAD(rs_tables.details);
}

bool rs_details_were_off(int64_t since_ns, int64_t now_ns, int64_t *from_ns, int64_t *to_ns)
{
    pthread_mutex_lock(&state.lock);
    *from_ns = RS_MAX(state.off_since_ns, since_ns);
    *to_ns = RS_MIN(state.on_since_ns, now_ns);
    pthread_mutex_unlock(&state.lock);
    return *from_ns < *to_ns;
}
