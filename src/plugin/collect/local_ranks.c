#include "plugin/collect/local_ranks.h"

#include "plugin/control/listener.h"
#include "plugin/host/process.h"

#include <stdlib.h>

static const char *or_null(const char *text)
{
    return *text != '\0' ? text : NULL;
}

static struct rs_local_rank *add_rank(struct rs_local_ranks *ranks)
{
    struct rs_local_rank *rank = ranks->count < RS_RSC_MAX_STREAMS ? calloc(1, sizeof *rank) : NULL;
    if (rank == NULL) {
        return NULL;
    }
    rank->gpu.ordinal = RS_UNKNOWN;
    rank->widest_rank = RS_UNKNOWN;
    rank->widest_size = RS_UNKNOWN;
    struct rs_identity who = rs_blank_identity();
    who.host = or_null(rs_this_process.host);
    who.job = rs_this_process.launcher.job;
    who.pid = rs_this_process.pid;
    who.attempt = rs_this_process.launcher.attempt;
    who.began_ns = rs_this_process.began_ns;
    rs_stream_begin(&rank->stream, (uint16_t)ranks->count, &who);
    ranks->items[ranks->count++] = rank;
    return rank;
}

static void take_first_comm(struct rs_local_rank *rank, const struct rs_plugin_comm *comm)
{
    rank->has_had_comm = true;
    rank->gpu = comm->gpu;
    rank->widest_rank = comm->rank;
    rank->widest_size = comm->size;
    struct rs_identity who = rank->stream.who;
    who.library = or_null(rs_this_process.library.name);
    who.gpu_pci = or_null(rank->gpu.pci);
    who.gpu_uuid = or_null(rank->gpu.uuid);
    who.gpu_name = or_null(rank->gpu.name);
    who.device = RS_MAX(rank->gpu.ordinal, RS_UNKNOWN);
    rs_stream_identify(&rank->stream, &who);
}

/* One GPU holds one place in a communicator, so a second place means a second rank even if no GPU is known. */
static bool can_hold(const struct rs_local_rank *rank, const struct rs_plugin_comm *comm,
                     struct rs_backlog *const *backlogs, uint32_t backlog_count)
{
    if (rank->gpu.ordinal >= 0 && comm->gpu.ordinal >= 0) {
        return rank->gpu.ordinal == comm->gpu.ordinal;
    }
    for (uint32_t i = 0; i < backlog_count; i++) {
        const struct rs_backlog *other = backlogs[i];
        if (other != NULL && other->rank == rank && other->comm->id == comm->id && other->comm->rank != comm->rank) {
            return false;
        }
    }
    return true;
}

/* A launcher numbers processes, which are ranks only if each has one GPU. */
static bool launcher_applies(const struct rs_local_ranks *ranks, const struct rs_local_rank *rank)
{
    const struct rs_launcher *launcher = &rs_this_process.launcher;
    bool is_too_small = launcher->world_size != RS_UNKNOWN && launcher->world_size < rank->widest_size;
    /* In a communicator of the whole world the two ranks agree, and in a part of it the launcher's is no lower. */
    bool is_contradicted = launcher->world_size == RS_UNKNOWN
                               ? launcher->rank < rank->widest_rank
                               : launcher->world_size == rank->widest_size && launcher->rank != rank->widest_rank;
    bool is_inherited = launcher->rank_may_be_inherited && is_contradicted;
    return launcher->rank != RS_UNKNOWN && ranks->count == 1 && !is_too_small && !is_inherited;
}

static void number_ranks(const struct rs_local_ranks *ranks)
{
    for (int i = 0; i < ranks->count; i++) {
        struct rs_local_rank *rank = ranks->items[i];
        if (ranks->has_stated_rank && ranks->count == 1) {
            rs_stream_number(&rank->stream, ranks->stated_rank, ranks->stated_world_size, RS_RANK_STATED);
        } else if (launcher_applies(ranks, rank)) {
            rs_stream_number(&rank->stream, rs_this_process.launcher.rank, rs_this_process.launcher.world_size,
                             RS_RANK_STATED);
        } else {
            rs_stream_number(&rank->stream, rank->widest_rank, rank->widest_size, RS_RANK_COMMUNICATOR);
        }
        rs_listener_set_rank(i, rank->stream.who.rank);
        RS_STORE(rs_this_process.world_size, RS_MAX(RS_LOAD(rs_this_process.world_size), rank->stream.who.world_size));
    }
}

struct rs_local_rank *rs_local_rank_for(struct rs_local_ranks *ranks, const struct rs_plugin_comm *comm,
                                        struct rs_backlog *const *backlogs, uint32_t backlog_count)
{
    struct rs_local_rank *found = NULL;
    for (int i = 0; i < ranks->count; i++) {
        struct rs_local_rank *rank = ranks->items[i];
        bool has_that_place = rank->widest_rank == comm->rank && rank->widest_size == comm->size;
        if ((found == NULL || has_that_place) && can_hold(rank, comm, backlogs, backlog_count)) {
            found = rank;
        }
    }
    found = found != NULL ? found : add_rank(ranks);
    if (found == NULL) {
        return NULL;
    }
    if (!found->has_had_comm) {
        take_first_comm(found, comm);
    } else if (comm->size > found->widest_size) {
        found->widest_rank = comm->rank;
        found->widest_size = comm->size;
    }
    number_ranks(ranks);
    return found;
}

struct rs_local_rank *rs_local_rank_stated(struct rs_local_ranks *ranks, int32_t rank, int32_t world_size)
{
    if (ranks->count == 0 && add_rank(ranks) == NULL) {
        return NULL;
    }
    ranks->has_stated_rank = rank != RS_UNKNOWN;
    ranks->stated_rank = rank;
    ranks->stated_world_size = world_size;
    number_ranks(ranks);
    return ranks->items[0];
}
