/* Turns the program's facts into records. Only the collector calls these. */
#pragma once

#include "plugin/collect/local_ranks.h"
#include "plugin/facts/table.h"
#include "plugin/output/output.h"

struct rs_fact_collector {
    struct rs_output *output;
    struct rs_local_ranks *ranks;
    uint32_t *comms_numbered; /* shared with NCCL's communicators */

    struct rs_lasting_fact {
        uint16_t slot;
        bool is_announced;    /* to the live outputs, while it lasted */
    } lasting[RS_POOL_SLOTS]; /* adopted and not yet given back, oldest first */
    uint32_t lasting_count;
    /* Records point into their facts' texts until they are written, so these slots are given back last. */
    uint16_t finished[RS_POOL_SLOTS];
    bool is_setting_up;
    int64_t progress_ns; /* when an operation last ended */
    uint64_t steps;
    uint32_t drops_counted;
    struct rs_out rows[RS_KIND_COUNT]; /* this round's records, so that those of a kind share a block */
};

/* One round. Gives whether there were new facts other than evidence. */
bool rs_facts_collect(struct rs_fact_collector *facts, int64_t last_round_ns, int64_t now_ns);
/* The name of the one group that NCCL carries and that has this place and size, or NULL. A group is used once. */
const char *rs_facts_name_comm(struct rs_fact_collector *facts, const struct rs_membership *comm);
