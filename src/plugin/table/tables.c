#include "plugin/table/tables.h"

#include "base/hash.h"
#include "base/text.h"

#include <stdlib.h>
#include <unistd.h>

/* Set in every tag, so that no user-space pointer looks like a token. */
#define TAG_TOP_BIT 0x8000
/* Before version 4 nothing says how many peers there may be. Only the counts that are used take memory. */
#define ASSUMED_PEERS 65536

struct rs_tables rs_tables = {.tag = RS_NO_TAG};

bool rs_tables_create(bool deep)
{
    if (!rs_pool_create(&rs_tables.ops, sizeof(struct rs_op_slot), true, &rs_tables.wakeup) ||
        !rs_pool_create(&rs_tables.parts, sizeof(struct rs_part_slot), deep, &rs_tables.wakeup)) {
        return false;
    }
    rs_tables.pid = getpid();
    /* Process ids repeat across containers, so the time goes in too. */
    uint32_t tag = (uint16_t)rs_hash_mix(rs_tables.pid, rs_monotonic_ns()) | TAG_TOP_BIT;
    RS_RELEASE(rs_tables.tag, tag << RS_TOKEN_KIND_BITS);
    return true;
}

void rs_tables_disown(void)
{
    RS_STORE(rs_tables.tag, RS_NO_TAG);
    for (uint32_t index = 0; index < RS_LOAD(rs_tables.comm_count); index++) {
        RS_STORE(rs_comm_at(index)->state, RS_COMM_FREE);
    }
}

static uint32_t find_free_entry(void)
{
    uint32_t count = RS_LOAD(rs_tables.comm_count);
    for (uint32_t index = 0; index < count; index++) {
        if (RS_ACQUIRE(rs_comm_at(index)->state) == RS_COMM_FREE) {
            return index;
        }
    }
    struct rs_plugin_comm *comm = count < RS_MAX_COMMS ? aligned_alloc(RS_CACHE_LINE, sizeof *comm) : NULL;
    if (comm == NULL) {
        return RS_MAX_COMMS;
    }
    memset(comm, 0, sizeof *comm);
    RS_RELEASE(rs_tables.comms[count], comm);
    RS_RELEASE(rs_tables.comm_count, count + 1);
    return count;
}

/* The counts of groups and launches run on, so that the last user's handles match nothing. */
static void forget_last_user(struct rs_plugin_comm *comm)
{
    RS_STORE(comm->is_identified, false);
    RS_STORE(comm->may_lag, false);
    RS_STORE(comm->lagging_channels, 0);
    RS_STORE(comm->is_capturing, false);
    RS_STORE(comm->timed_api_group, 0);
    RS_STORE(comm->unlaunched.sends, 0);
    RS_STORE(comm->unlaunched.receives, 0);
    RS_STORE(comm->defers_tasks, false);
    RS_STORE(comm->open_api_group, 0);
    RS_STORE(comm->p2p_api_group, 0);
    RS_STORE(comm->p2p_group, 0);
    RS_STORE(comm->dropped, 0);
    RS_STORE(comm->dropped_groups, 0);
    for (int i = 0; i < RS_MAX_CHANNELS; i++) {
        struct rs_channel_history *history = &comm->channels[i];
        RS_STORE(history->highest_start, RS_NO_STAMP);
        RS_STORE(history->strikes, 0);
        RS_STORE(history->has_repeated, false);
        RS_STORE(history->is_distrusted, false);
    }
}

void *rs_tables_open_comm(const struct rs_nccl_init *init, const struct rs_gpu *gpu)
{
    uint32_t index = find_free_entry();
    if (index == RS_MAX_COMMS) {
        return NULL;
    }
    struct rs_plugin_comm *comm = rs_comm_at(index);
    forget_last_user(comm);
    comm->abi = init->abi;
    comm->size = init->ranks > 0 && init->ranks <= RS_MAX_RANKS ? init->ranks : RS_UNKNOWN;
    comm->spans_hosts = init->nodes != 1;
    comm->gpu = *gpu;
    comm->peer_limit = comm->size != RS_UNKNOWN ? comm->size : ASSUMED_PEERS;
    free((void *)comm->pair_counts);
    comm->pair_counts = calloc(2 * (size_t)comm->peer_limit, sizeof *comm->pair_counts);
    if (comm->pair_counts == NULL) {
        return NULL;
    }
    if (init->abi >= RS_ABI_GPU_STAMPS) {
        rs_comm_identify(comm, init->id, init->name, init->rank);
    }
    uint64_t generation = RS_LOAD(comm->generation) + 1;
    RS_STORE(comm->generation, (uint32_t)generation);
    RS_RELEASE(comm->state, RS_COMM_OPEN);
    return rs_token(RS_TOKEN_COMM, generation << RS_COMM_BITS | index);
}

void rs_comm_identify(struct rs_plugin_comm *comm, uint64_t id, const char *name, int32_t rank)
{
    comm->id = id;
    comm->rank = rs_sane_rank(rank);
    rs_text_copy(comm->name, sizeof comm->name, name);
    RS_RELEASE(comm->is_identified, true);
}

void rs_comm_close(struct rs_plugin_comm *comm)
{
    RS_STORE(comm->generation, RS_LOAD(comm->generation) + 1);
    RS_RELEASE(comm->state, RS_COMM_CLOSING);
}
