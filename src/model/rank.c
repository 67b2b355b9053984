#include "model/rank.h"

#include "base/intern.h"

#include <string.h>

#define RECENT_COMMS 32

struct rs_rank *rs_rank_new(void)
{
    struct rs_rank *rank = rs_alloc(1, sizeof *rank);
    rank->who = rs_blank_identity();
    rank->alive_ns = RS_NO_TIME;
    rank->exit_ns = RS_NO_TIME;
    rank->local_rank = RS_UNKNOWN;
    rank->segment = RS_UNKNOWN;
    return rank;
}

void rs_rank_free(struct rs_rank *rank)
{
    if (rank == NULL) {
        return;
    }
    RS_VEC_FREE(&rank->comms);
    rs_map_free(&rank->older_comms);
    rs_rank_free_ops(rank);
    rs_records_free(&rank->records);
    free(rank);
}

static bool same_id(const char *a, const char *b)
{
    return a == b || (a != NULL && b != NULL && strcmp(a, b) == 0);
}

static void learn_membership(struct rs_membership *known, const struct rs_membership *news)
{
    known->name = known->name != NULL ? known->name : rs_intern(news->name);
    known->rank = known->rank != RS_UNKNOWN ? known->rank : news->rank;
    known->size = known->size != RS_UNKNOWN ? known->size : news->size;
}

/* A job that makes many communicators uses the recent ones, which are found without interning the id. */
static int64_t find_comm(struct rs_rank *rank, const char *id)
{
    size_t older = rank->comms.count - RS_MIN(rank->comms.count, RECENT_COMMS);
    for (size_t i = rank->comms.count; i-- > older;) {
        if (same_id(rank->comms.items[i].membership.id, id)) {
            return (int64_t)i;
        }
    }
    for (size_t i = rank->older_comms.count; i < older; i++) {
        rs_map_put(&rank->older_comms, (struct rs_key){.low = (uintptr_t)rank->comms.items[i].membership.id},
                   (int64_t)i);
    }
    const int64_t *place =
        older > 0 ? rs_map_find(&rank->older_comms, (struct rs_key){.low = (uintptr_t)rs_intern(id)}) : NULL;
    return place != NULL ? *place : RS_UNKNOWN;
}

uint32_t rs_rank_join(struct rs_rank *rank, const struct rs_membership *membership)
{
    int64_t place = find_comm(rank, membership->id);
    if (place != RS_UNKNOWN) {
        learn_membership(&rank->comms.items[place].membership, membership);
        return (uint32_t)place;
    }
    struct rs_rank_comm joined = {.membership = *membership, .comm = RS_NO_COMM, .finished_seq = RS_UNKNOWN};
    joined.membership.id = rs_intern(membership->id);
    joined.membership.name = rs_intern(membership->name);
    RS_VEC_PUSH(&rank->comms, joined);
    return (uint32_t)rank->comms.count - 1;
}

uint32_t rs_rank_add_detail(struct rs_rank *rank, const struct rs_detail *detail)
{
    struct rs_stored_detail stored = {
        .first_child = (uint32_t)rank->children.count,
        .child_count = (uint32_t)detail->child_count,
        .user_tag = detail->user_tag,
        .stack = rs_intern(detail->stack),
        .stream = rs_intern(detail->stream),
    };
    RS_VEC_APPEND(&rank->children, detail->children, detail->child_count);
    RS_VEC_PUSH(&rank->details, stored);
    return (uint32_t)rank->details.count;
}

void rs_rank_copy_run(struct rs_rank *rank, const struct rs_rank *from, const struct rs_op *first, size_t count)
{
    RS_VEC_APPEND(&rank->ops, first, count);
    for (size_t i = 0; from->details.count > 0 && i < count; i++) {
        if (first[i].detail != 0) {
            struct rs_detail detail = rs_op_detail(from, &first[i]);
            rank->ops.items[rank->ops.count - count + i].detail = rs_rank_add_detail(rank, &detail);
        }
    }
}

struct rs_op *rs_rank_copy_op(struct rs_rank *rank, const struct rs_rank *from, const struct rs_op *op)
{
    struct rs_op original = *op; /* `op` may be the very place that the copy goes to */
    rs_rank_copy_run(rank, from, &original, 1);
    return RS_VEC_LAST(&rank->ops);
}

void rs_identity_learn(struct rs_identity *known, const struct rs_identity *news)
{
#define LEARN_NUMBER(member, key, unknown) known->member = known->member != (unknown) ? known->member : news->member;
#define LEARN_TEXT(member, key) LEARN_NUMBER(member, key, NULL)
    RS_IDENTITY_NUMBERS(LEARN_NUMBER)
    RS_IDENTITY_TEXTS(LEARN_TEXT)
}

bool rs_identities_agree(const struct rs_identity *a, const struct rs_identity *b)
{
#define AGREE(member, unknown) (a->member == b->member || a->member == (unknown) || b->member == (unknown))
    return AGREE(host, NULL) && AGREE(job, NULL) && AGREE(pid, RS_UNKNOWN) && AGREE(attempt, RS_UNKNOWN) &&
           AGREE(began_ns, RS_NO_TIME);
}

static void append_details(struct rs_rank *rank, const struct rs_rank *other)
{
    if (other->details.count == 0) {
        return;
    }
    RS_VEC_RESERVE(&rank->details, other->details.count);
    RS_VEC_FOR (detail, &other->details) {
        RS_VEC_PUSH(&rank->details, *detail)->first_child += (uint32_t)rank->children.count;
    }
    RS_VEC_APPEND(&rank->children, other->children.items, other->children.count);
}

void rs_rank_copy_ops(struct rs_rank *rank, const struct rs_rank *other)
{
    uint32_t *comms = rs_alloc(other->comms.count, sizeof *comms);
    for (size_t i = 0; i < other->comms.count; i++) {
        comms[i] = rs_rank_join(rank, &other->comms.items[i].membership);
        int64_t *finished_seq = &rank->comms.items[comms[i]].finished_seq;
        *finished_seq = RS_MAX(*finished_seq, other->comms.items[i].finished_seq);
    }
    uint32_t earlier_details = (uint32_t)rank->details.count;
    append_details(rank, other);
    RS_VEC_RESERVE(&rank->ops, other->ops.count);
    struct rs_op *copy = rank->ops.items + rank->ops.count;
    RS_VEC_FOR (op, &other->ops) {
        rs_op_fetch_ahead(copy);
        *copy = *op;
        copy->comm = comms[op->comm];
        copy->detail = op->detail != 0 ? op->detail + earlier_details : 0;
        copy++;
    }
    rank->ops.count += other->ops.count;
    free(comms);
}

void rs_rank_filter_ops(struct rs_rank *rank, bool (*keep)(const struct rs_op *op, const void *context),
                        const void *context)
{
    struct rs_rank before = *rank;
    rank->details = (__typeof__(rank->details)){0};
    rank->children = (__typeof__(rank->children)){0};
    rank->ops.count = 0;
    RS_VEC_FOR (op, &before.ops) {
        if (keep(op, context)) {
            rs_rank_copy_op(rank, &before, op);
        }
    }
    RS_VEC_FREE(&before.details);
    RS_VEC_FREE(&before.children);
}

static bool is_any(const struct rs_op *op RS_UNUSED, const void *context RS_UNUSED)
{
    return true;
}

#define DROP_FIRST(vec, dropped)                                                              \
    if ((dropped) > 0) {                                                                      \
        (vec)->count -= (dropped);                                                            \
        memmove((vec)->items, (vec)->items + (dropped), (vec)->count * sizeof *(vec)->items); \
    }

/* Details are stored in about the order of their operations, so those before the first that is in use can go. */
static void drop_first_details(struct rs_rank *rank)
{
    uint32_t dropped = (uint32_t)rank->details.count;
    RS_VEC_FOR (op, &rank->ops) {
        dropped = op->detail != 0 ? RS_MIN(dropped, op->detail - 1) : dropped;
    }
    size_t children = dropped < rank->details.count ? rank->details.items[dropped].first_child : rank->children.count;
    DROP_FIRST(&rank->details, dropped);
    DROP_FIRST(&rank->children, children);
    RS_VEC_FOR (detail, &rank->details) {
        detail->first_child -= (uint32_t)children;
    }
    RS_VEC_FOR (op, &rank->ops) {
        op->detail -= op->detail != 0 ? dropped : 0;
    }
}

void rs_rank_drop_first_ops(struct rs_rank *rank, size_t count)
{
    rank->earlier_ops += count;
    DROP_FIRST(&rank->ops, count);
    if (count > 0 && rank->details.count > 0) {
        drop_first_details(rank);
    }
    /* An old operation that stays keeps all the details after its own. */
    if (rank->details.count > 2 * rank->ops.count) {
        rs_rank_filter_ops(rank, is_any, NULL);
    }
}

void rs_rank_free_ops(struct rs_rank *rank)
{
    RS_VEC_FREE(&rank->ops);
    RS_VEC_FREE(&rank->details);
    RS_VEC_FREE(&rank->children);
}

static bool extend_gap(struct rs_gap *gap, const struct rs_gap *next)
{
    int64_t total = 0;
    if (gap->cause != next->cause || gap->to_ns != next->from_ns || (gap->count < 0) != (next->count < 0) ||
        __builtin_add_overflow(gap->count, next->count, &total)) {
        return false;
    }
    gap->to_ns = next->to_ns;
    gap->count = RS_MAX(total, RS_UNKNOWN);
    return true;
}

void rs_rank_join_gaps(struct rs_rank *rank, size_t first)
{
    size_t kept = first;
    for (size_t i = first; i < rank->gaps.count; i++) {
        if (kept == 0 || !extend_gap(&rank->gaps.items[kept - 1], &rank->gaps.items[i])) {
            rank->gaps.items[kept++] = rank->gaps.items[i];
        }
    }
    rank->gaps.count = kept;
}

bool rs_ranks_share_a_comm(const struct rs_rank *a, const struct rs_rank *b)
{
    RS_VEC_FOR (ours, &a->comms) {
        RS_VEC_FOR (theirs, &b->comms) {
            if (ours->membership.id != NULL && ours->membership.id == theirs->membership.id) {
                return true;
            }
        }
    }
    return false;
}

int64_t rs_rank_dropped(const struct rs_rank *rank)
{
    int64_t dropped = 0;
    RS_VEC_FOR (gap, &rank->gaps) {
        if (gap->count > 0 && __builtin_add_overflow(dropped, gap->count, &dropped)) {
            return INT64_MAX;
        }
    }
    return dropped;
}
