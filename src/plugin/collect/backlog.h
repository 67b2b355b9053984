/*
 * The collector's account of one communicator: its operations not yet recorded, in the order of enqueuing.
 * A unit of the list is a collective, or the first of a group of sends and receives with the rest chained behind it.
 */
#pragma once

#include "plugin/collect/local_rank.h"
#include "plugin/table/tables.h"

/* Kinds from this one up share a count. */
#define RS_COUNTED_KINDS (RS_OP_BARRIER + 2)

/* The collector's own notes on a slot. */
struct rs_entry {
    uint32_t next_unit;
    uint32_t next_member;
    uint32_t newest_part;
    uint32_t group_seq;  /* or that of a collective on the copy engines */
    uint8_t group_kind;  /* what a closed group amounts to, on each member */
    bool is_closed;      /* the group can gain no more members, or the copy has its number */
    bool is_overwritten; /* its stamps are a later operation's */
    bool has_told_begin; /* to the providers */
    uint8_t announced;   /* which listener was last told of it, and in which state */
};

/* An operation that finished with trusted times. */
struct rs_milestone {
    bool exists;
    uint32_t launch;
    uint64_t start;
    int64_t noticed_ns;
};

/* How far the GPU is known to have got. One communicator's kernels run in turn, so nothing later starts before it. */
struct rs_horizon {
    uint32_t launch;
    uint64_t end;         /* of that launch */
    uint64_t earlier_end; /* of those before it */
    /* Of the stamps so far, the one that was noticed soonest, and when; 0 if there is none. */
    uint64_t anchor;
    int64_t anchor_ns;
};

struct rs_backlog {
    struct rs_plugin_comm *comm;
    struct rs_local_rank *rank;
    struct rs_described_comm described;
    char id[sizeof "0x0123456789abcdef"];
    /* These two are read before slots are adopted, so that all that they promise has been. */
    bool is_closing;
    uint32_t ended_launch;

    uint32_t first_unit;
    uint32_t last_unit;
    uint32_t unit_count;
    uint32_t open_group; /* the unit that the next send or receive may join, and its last member */
    uint32_t last_member;
    int64_t group_grew_ns;

    int64_t latest_enqueue_ns;
    int64_t progress_ns;
    int64_t latest_task_called_ns; /* of the latest direct call that has become a task, and its API group */
    uint32_t latest_task_api_group;
    struct rs_milestone newest;
    struct rs_milestone recent; /* becomes `proven` once events that crossed it have had time to arrive */
    struct rs_milestone proven;
    struct rs_horizon horizon;
    int64_t latest_unfinished_ns; /* when the last task that still owes kernel events was enqueued; 0 if none does */
    uint32_t abandoned;           /* started, never ended, and passed by later operations */
    bool is_blind;                /* NCCL sends it no kernel events */

    /* On a communicator that lags. */
    bool lags;
    bool ignores_stamps;       /* they may never come */
    uint16_t lagging_channels; /* as of the last round */
    uint32_t first_lagging_launch;
    uint32_t last_unsure_launch; /* up to this one, a channel that lags may not have been caught */
    bool has_begun_launch;
    uint32_t begun_launch;    /* the latest that is known to have started */
    int64_t first_waiting_ns; /* when the oldest task that is seen to wait was enqueued; 0 if there is none */

    int64_t next_seq[RS_COUNTED_KINDS];
    uint32_t api_only_counts[RS_COUNTED_KINDS];
    uint32_t copy_counts[RS_COUNTED_KINDS];
    uint32_t group_counts[RS_COUNTED_KINDS];
    uint32_t broadcast_api_group; /* of the last API-only broadcast, and its root */
    int32_t broadcast_root;
    uint32_t drops_counted;
    uint8_t connecting_announced; /* as an entry's `announced` */
};

/* One for each slot of the two pools. */
extern struct rs_entry *rs_entries;
extern uint32_t *rs_older_parts;

bool rs_backlogs_create(void);
/* NULL if there is no memory. */
struct rs_backlog *rs_backlog_new(struct rs_plugin_comm *comm, struct rs_local_rank *rank, uint32_t number);
void rs_backlog_adopt(struct rs_backlog *backlog, uint32_t slot, int64_t now_ns);
/* Chains a part to its operation, or gives it back if that has been recorded. */
void rs_backlog_adopt_part(uint32_t slot);
/* Takes out the unit after `previous` (RS_NO_SLOT for the first), and gives back its slots and parts. */
void rs_backlog_retire(struct rs_backlog *backlog, uint32_t previous, uint32_t unit);

static inline unsigned rs_counted_kind(uint8_t kind)
{
    return RS_MIN(kind, RS_COUNTED_KINDS - 1);
}

static inline bool rs_launch_lags(const struct rs_backlog *backlog, uint32_t launch)
{
    return backlog->lags && !rs_launch_is_after(backlog->first_lagging_launch, launch);
}

/* Whether any of its stamps may be an earlier operation's, though none has been found to be. */
static inline bool rs_launch_is_unsure(const struct rs_backlog *backlog, uint32_t launch)
{
    return rs_launch_lags(backlog, launch) && !rs_launch_is_after(launch, backlog->last_unsure_launch);
}

#define RS_FOR_MEMBERS(member, unit) \
    for (uint32_t(member) = (unit); (member) != RS_NO_SLOT; (member) = rs_entries[member].next_member)
/* Newest first. */
#define RS_FOR_PARTS(part, slot) \
    for (uint32_t(part) = rs_entries[slot].newest_part; (part) != RS_NO_SLOT; (part) = rs_older_parts[part])
