/* The chain's `init` and `finalize`, which load the guest for as long as a communicator is open. */
#include "base/text.h"
#include "plugin/chain/chain.h"
#include "plugin/chain/chaining.h"
#include "plugin/chain/library.h"
#include "plugin/chain/masks.h"
#include "plugin/chain/pairs.h"
#include "plugin/control/details.h"
#include "plugin/host/log.h"
#include "plugin/host/process.h"
#include "plugin/providers/function_probes.h"

#include <dlfcn.h>
#include <pthread.h>
#include <strings.h>

/* Guards the rest, and the taking of entries. It is not held while the guest runs, and no event callback takes it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_decided;
static void *library;
static int open_comms;

/* A child does not inherit the tables, and passes every call through. */
static void after_fork_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    RS_STORE(rs_chaining.is_active, false);
}

static bool load_guest(void)
{
    struct rs_error error;
    struct rs_guest_library found;
    if (!rs_guest_open(rs_this_process.settings.chain, rs_chaining.abi, &found, &error)) {
        RS_WARN_ONCE("RANKSCOPE_CHAIN: %s; going on without it", error.message);
        return false;
    }
    library = found.handle;
    rs_chaining.guest = *found.plugin;
    rs_chaining.guest_abi = found.abi;
    rs_chaining.guest_types = rs_types_known_to(found.abi, rs_chaining.abi);
    return true;
}

static bool activate(int abi)
{
    const char *name = rs_this_process.settings.chain;
    if (name == NULL || strcasecmp(name, "none") == 0) {
        return false;
    }
    rs_chaining.abi = abi;
    rs_chaining.comms = rs_map_table(RS_MAX_COMMS * sizeof *rs_chaining.comms, false);
    if (RS_LOAD(rs_tables.tag) == RS_NO_TAG || rs_chaining.comms == NULL || !rs_handle_pairs_create() ||
        pthread_atfork(NULL, NULL, after_fork_in_child) != 0) {
        rs_log("warning: RANKSCOPE_CHAIN: out of memory; going on without it");
        return false;
    }
    return load_guest();
}

/* NULL if the chain is not in use or is full. */
static struct rs_chained_comm *take_entry(int abi)
{
    if (!has_decided) {
        has_decided = true;
        RS_RELEASE(rs_chaining.is_active, activate(abi));
    }
    for (uint32_t index = 0; RS_LOAD(rs_chaining.is_active) && index < RS_MAX_COMMS; index++) {
        struct rs_chained_comm *comm = &rs_chaining.comms[index];
        if (!comm->is_taken) {
            comm->is_taken = true;
            comm->generation++;
            comm->has_guest = library != NULL || load_guest();
            open_comms++;
            return comm;
        }
    }
    return NULL;
}

/* NCCL closes a plugin with its last communicator, and some plugins cannot start again unless they have been. */
static void free_entry(struct rs_chained_comm *comm)
{
    comm->is_taken = false;
    if (--open_comms == 0 && library != NULL) {
        dlclose(library);
        library = NULL;
    }
}

static int call_init(const struct rs_nccl_profiler *plugin, void **context, const struct rs_nccl_init *init)
{
    if (init->abi < RS_ABI_GPU_STAMPS) {
        return plugin->init_v1(context, init->mask);
    }
    if (init->abi < RS_ABI_API_EVENTS) {
        return plugin->init_v4(context, init->mask, init->name, init->id, init->nodes, init->ranks, init->rank,
                               init->log);
    }
    return plugin->init_v5(context, init->id, init->mask, init->name, init->nodes, init->ranks, init->rank, init->log);
}

static bool init_guest(struct rs_chained_comm *comm, struct rs_nccl_init init)
{
    init.abi = rs_chaining.guest_abi;
    init.mask = &rs_guest_mask;
    int result = call_init(&rs_chaining.guest, &comm->guests, &init);
    if (result != 0) {
        RS_WARN_ONCE("RANKSCOPE_CHAIN: the init of %s failed with code %d; it gets no events where that happens",
                     rs_this_process.settings.chain, result);
        return false;
    }
    rs_details_share_mask(rs_chaining.guest_types);
    return true;
}

int rs_chain_init(const struct rs_nccl_profiler *own, void **context, const struct rs_nccl_init *init)
{
    RS_PROBE_FUNCTION();
    RS_RELEASE(rs_chaining.own, own);
    int result = call_init(own, context, init);
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    struct rs_chained_comm *comm = context != NULL ? take_entry(init->abi) : NULL;
    pthread_mutex_unlock(&lock);
    if (comm != NULL) {
        comm->own = *context;
        comm->guests = NULL;
        comm->id = init->id;
        rs_text_copy(comm->name, sizeof comm->name, init->name);
        comm->has_guest = comm->has_guest && init_guest(comm, *init);
        uint64_t index = (uint64_t)(comm - rs_chaining.comms);
        *context = rs_token(RS_TOKEN_CHAINED_COMM, (uint64_t)comm->generation << RS_COMM_BITS | index);
        RS_RELEASE(comm->token, (uintptr_t)*context);
    }
    errno = saved_errno;
    return result;
}

int rs_chain_finalize(void *context)
{
    RS_PROBE_FUNCTION();
    const struct rs_nccl_profiler *own = RS_ACQUIRE(rs_chaining.own);
    if (!RS_ACQUIRE(rs_chaining.is_active) || rs_chained_comm_of(context) == NULL) {
        return own != NULL ? own->finalize(context) : 0;
    }
    int saved_errno = errno;
    struct rs_chained_comm *comm = &rs_chaining.comms[rs_comm_index(context)];
    RS_STORE(comm->token, 0);
    /* First, so that the trace is whole even if the guest never returns. */
    int result = own->finalize(comm->own);
    /* From NCCL 2.28 a NULL context is not finalized. */
    if (comm->has_guest && (comm->guests != NULL || rs_chaining.abi < RS_ABI_API_EVENTS)) {
        rs_chaining.guest.finalize(comm->guests);
    }
    pthread_mutex_lock(&lock);
    free_entry(comm);
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
    return result;
}
