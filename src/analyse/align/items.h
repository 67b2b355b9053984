/* One rank's operations as a list to be lined up with another's. */
#pragma once

#include "model/job.h"

/* No clock reads less. It leaves room to shift two times and still take their difference. */
#define RS_EARLIEST_NS (-RS_MAX_TIME / 2)

/* An operation, or one send or receive of a batch. */
struct rs_item {
    int64_t start_ns;
    int64_t end_ns; /* RS_NO_TIME if its times cannot be used */
    int64_t order;  /* what it is sorted by; in an anchor, the latest end so far */
    int64_t bytes;  /* RS_UNKNOWN where the members may differ */
    int64_t seq;
    struct rs_op *op;
    struct rs_child *child; /* or NULL */
    uint32_t place;         /* among the list's items */
    uint8_t kind;           /* RS_OP_SEND for both ends of a pair */
};

typedef RS_VEC(struct rs_item) rs_items;

struct rs_list {
    int32_t slot;
    rs_items items;
    rs_items anchors; /* those that end together on all members; if there are none, all that have times */
    int64_t pace_ns;  /* the usual time from one anchor to the next */
};

/* Without a number, an operation whose times are doubtful, or whose reader left it out of a shared count, stays so. */
static inline bool rs_op_wants_number(const struct rs_op *op)
{
    return op->seq == RS_UNKNOWN && !(op->flags & (RS_FLAG_SEQ_SHARED | RS_FLAG_SUSPECT | RS_FLAG_DURATION_ONLY));
}

struct rs_item rs_item_of(struct rs_op *op, struct rs_child *child);
/* Whether the two may be one operation, times aside. */
bool rs_items_agree(const struct rs_item *a, const struct rs_item *b);
/* A kind that a kernel's name leaves open. */
bool rs_kind_is_vague(uint8_t kind);
bool rs_item_is_anchor(const struct rs_item *item);
/* Whether it joins other ranks as a send or receive, by itself or through its children. */
bool rs_op_is_p2p(const struct rs_rank *rank, const struct rs_op *op);

/* Sorts the items and then finds the anchors. */
void rs_list_sort(struct rs_list *list);
void rs_list_find_anchors(struct rs_list *list);
/* The place of the first anchor that ends at or after a time. */
size_t rs_list_seek(const struct rs_list *list, int64_t ns);
void rs_list_free(struct rs_list *list);
