/* The ranks that this process holds: usually one, and one for each GPU that it drives. */
#pragma once

#include "plugin/collect/backlog.h"
#include "plugin/collect/local_rank.h"

struct rs_local_ranks {
    struct rs_local_rank *items[RS_RSC_MAX_STREAMS];
    int count;
    /* What PyTorch says, which counts for more than a launcher's variables. */
    bool has_stated_rank;
    int32_t stated_rank;
    int32_t stated_world_size;
};

/* The rank that a new communicator belongs to, given the backlogs that exist. NULL if there is no room. */
struct rs_local_rank *rs_local_rank_for(struct rs_local_ranks *ranks, const struct rs_plugin_comm *comm,
                                        struct rs_backlog *const *backlogs, uint32_t backlog_count);
/* The process's first rank, numbered as the program says. NULL if there is no room. */
struct rs_local_rank *rs_local_rank_stated(struct rs_local_ranks *ranks, int32_t rank, int32_t world_size);
