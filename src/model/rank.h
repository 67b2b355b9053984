/* Everything known about one rank. All strings in the model are interned. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "format/fields.h"
#include "model/record_lists.h"
#include "model/span.h"

#define RS_NO_COMM UINT32_MAX

struct rs_rank_comm {
    struct rs_membership membership;
    uint32_t comm;        /* its place in the job's list once the job is sealed; RS_NO_COMM if it has no id */
    int64_t finished_seq; /* the last collective that the source says finished here, listed or not; or RS_UNKNOWN */
};

/* An rs_detail whose children are a range of the rank's list. */
struct rs_stored_detail {
    uint32_t first_child;
    uint32_t child_count;
    uint64_t user_tag;
    const char *stack;
    const char *stream;
};

struct rs_rank {
    struct rs_identity who;
    const char *path;   /* the first file that it came from */
    const char *source; /* the name of that file's reader */
    RS_VEC(struct rs_rank_comm) comms;
    struct rs_map older_comms; /* interned id to place in `comms`, for all but the newest few */
    RS_VEC(struct rs_op) ops;  /* in order of rs_op_time() once the job is sealed */
    RS_VEC(struct rs_stored_detail) details;
    RS_VEC(struct rs_child) children;
    RS_RECORD_LISTS;        /* gaps, steps and the other kinds that are about a rank */
    int64_t alive_ns;       /* the last heartbeat; RS_NO_TIME if the source has none */
    int64_t exit_ns;        /* an orderly end; RS_NO_TIME if none was seen */
    int32_t local_rank;     /* among the ranks of its process; RS_UNKNOWN if the source does not say */
    int32_t segment;        /* of a trace that is split over files; RS_UNKNOWN otherwise */
    int32_t listed_devices; /* the GPUs that its file lists; 0 if it does not say */
    size_t earlier_ops;     /* how many it had in the windows before this one */
};

struct rs_rank *rs_rank_new(void);
void rs_rank_free(struct rs_rank *rank);

/* The value for rs_op.comm. A communicator is added when its id is new, and learns what it did not know. */
uint32_t rs_rank_join(struct rs_rank *rank, const struct rs_membership *membership);
/* Copies the detail with its children, and gives the value for rs_op.detail. */
uint32_t rs_rank_add_detail(struct rs_rank *rank, const struct rs_detail *detail);
/* Appends an operation of `from` with its detail, and leaves its `comm` as it was. */
struct rs_op *rs_rank_copy_op(struct rs_rank *rank, const struct rs_rank *from, const struct rs_op *op);
/* The same for `count` consecutive ones. */
void rs_rank_copy_run(struct rs_rank *rank, const struct rs_rank *from, const struct rs_op *first, size_t count);
/* Appends the operations of `other`, joining its communicators. */
void rs_rank_copy_ops(struct rs_rank *rank, const struct rs_rank *other);
/* Removes each operation for which `keep` is false, and its detail. */
void rs_rank_filter_ops(struct rs_rank *rank, bool (*keep)(const struct rs_op *op, const void *context),
                        const void *context);
/* Removes so many operations from the front, with their details, and counts them as earlier ones. */
void rs_rank_drop_first_ops(struct rs_rank *rank, size_t count);
/* Removes all operations and details, and frees their memory. */
void rs_rank_free_ops(struct rs_rank *rank);
/* A gap that lasts is written in parts. This joins each from `first` on to the one before, where it goes on from it. */
void rs_rank_join_gaps(struct rs_rank *rank, size_t first);

/* Stable, and one pass when they are in order already. */
void rs_rank_sort_ops(struct rs_rank *rank);
/* Completes their sizes and sorts them. Gives the longest that one took, which is RS_MAX_TIME if one is not done. */
int64_t rs_rank_seal_ops(struct rs_rank *rank);
/* From its first dated operation to the end of its last. */
struct rs_span rs_rank_op_span(const struct rs_rank *rank);

/* Fills in what `known` does not know. */
void rs_identity_learn(struct rs_identity *known, const struct rs_identity *news);
/* Whether the two could be one process: nothing that both know of it differs. */
bool rs_identities_agree(const struct rs_identity *a, const struct rs_identity *b);

bool rs_ranks_share_a_comm(const struct rs_rank *a, const struct rs_rank *b);
/* The operations that its gaps are known to have lost. */
int64_t rs_rank_dropped(const struct rs_rank *rank);

/* Whether rs_op_time() is a time on a clock. A bare duration is stored as if it began at zero. */
static inline bool rs_op_is_dated(const struct rs_op *op)
{
    return rs_op_time(op) != RS_NO_TIME && !((op->flags & RS_FLAG_DURATION_ONLY) && op->start_ns == 0);
}

static inline bool rs_op_has_ended(const struct rs_op *op)
{
    return op->state == RS_STATE_DONE || op->state == RS_STATE_ABORTED;
}

/* Within one communicator of one rank, operations with the same value here are numbered together. */
static inline uint32_t rs_op_series(const struct rs_op *op)
{
    return (uint32_t)(rs_kind_has_peer(op->kind) ? op->peer + 1 : 0) << 8 | op->kind;
}

static inline const struct rs_membership *rs_op_membership(const struct rs_rank *rank, const struct rs_op *op)
{
    return &rank->comms.items[op->comm].membership;
}

/* Zeroed if the operation has none. The children hold until the rank next gains a detail. */
static inline struct rs_detail rs_op_detail(const struct rs_rank *rank, const struct rs_op *op)
{
    if (op->detail == 0) {
        return (struct rs_detail){0};
    }
    const struct rs_stored_detail *stored = &rank->details.items[op->detail - 1];
    return (struct rs_detail){
        .children = stored->child_count > 0 ? &rank->children.items[stored->first_child] : NULL,
        .child_count = stored->child_count,
        .user_tag = stored->user_tag,
        .stack = stored->stack,
        .stream = stored->stream,
    };
}
