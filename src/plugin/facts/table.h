/*
 * Facts that the job's program hands over, as opposed to NCCL's callbacks: its groups, the operations of other
 * backends, and records of any kind. They wait in a pool for the same collector. A fact that lasts is published when
 * it begins, and ended later through its handle.
 */
#pragma once

#include "format/kinds.h"
#include "plugin/table/pool.h"

/* No fact has this handle. */
#define RS_NO_FACT 0

enum rs_fact_type {
    RS_FACT_RANK, /* lasts while the process takes part in the job */
    RS_FACT_GROUP,
    RS_FACT_OP,
    RS_FACT_RECORD,
    RS_FACT_EVIDENCE, /* a record that was sampled, and so is no sign that the program is active */
};

struct rs_rank_fact {
    int32_t rank;
    int32_t world_size;
};

struct rs_group_fact {
    struct rs_membership membership; /* with no id if NCCL carries its operations */
    struct rs_open_group *open;      /* the collector's own */
};

struct rs_op_fact {
    uint64_t group;             /* a handle */
    struct rs_open_group *open; /* the collector's own */
    int64_t seq;
    int64_t bytes;
    int64_t received_bytes; /* of an all-to-all */
    int32_t peer;
    uint8_t kind;
    uint8_t dtype;
};

/* Its texts are on the heap, and become the collector's when it is published. Times in a record are Unix time. */
struct rs_program_fact {
    enum rs_fact_type type;
    const struct rs_kind *kind; /* of a record */
    union {
        struct rs_rank_fact rank;
        struct rs_group_fact group;
        struct rs_op_fact op;
        union rs_any_record record;
    };
    uint16_t local_rank; /* which of the process's ranks a piece of evidence is about */
};

enum rs_fact_end {
    RS_FACT_LASTS,
    RS_FACT_ENDED,
    RS_FACT_FAILED,
    RS_FACT_ENDED_UNSEEN, /* at a time that is not known */
};

struct rs_fact_slot {
    struct rs_slot_head head;
    int64_t begin_ns; /* these two are on the monotonic clock */
    _Atomic int64_t end_ns;
    _Atomic uint8_t end; /* enum rs_fact_end; its release store publishes end_ns */
    struct rs_program_fact fact;
};

struct rs_fact_table {
    struct rs_pool pool;
    _Atomic uint32_t tag;     /* in every handle; 0 while there is no table, as in a forked child */
    _Atomic uint32_t dropped; /* operations, for want of a slot */
};

extern struct rs_fact_table rs_fact_table;

bool rs_fact_table_create(struct rs_wakeup *wakeup);
void rs_fact_table_disown(void);

/* Publishes a fact that lasts, or with any other `end` one that is over. RS_NO_FACT if there is no room. */
uint64_t rs_fact_begin(struct rs_program_fact *fact, enum rs_fact_end end);
/* Only the first call with a handle counts. */
void rs_fact_end(uint64_t handle, enum rs_fact_end end);
/* NULL unless the handle is current. */
struct rs_fact_slot *rs_fact_of(uint64_t handle);
void rs_fact_free_texts(struct rs_program_fact *fact);

static inline struct rs_fact_slot *rs_fact_slot(uint32_t slot)
{
    return (struct rs_fact_slot *)rs_pool_slot(&rs_fact_table.pool, slot);
}
