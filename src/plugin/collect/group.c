#include "plugin/collect/group.h"

#define UNNUMBERED UINT32_MAX
/* With fewer peers than this, and no self-copy, talking to all of them may be just a ring or a pipeline. */
#define PEERS_THAT_SHOW_A_SHAPE 3
#define LOST_LAUNCH_END_NS RS_SECOND

enum {
    SENT,
    RECEIVED,
    DIRECTIONS
};

struct tally {
    int members; /* without the self-copy */
    int peers[DIRECTIONS];
    int64_t bytes[DIRECTIONS];
    int64_t own_bytes; /* RS_UNKNOWN without a self-copy */
    int32_t highest_peer;
    bool bytes_are_known;
    const struct rs_nccl_call *last;
};

/* A bit for each direction, all clear between tallies. Only the pages of real peers are ever touched. */
static uint8_t peers_seen[RS_MAX_RANKS];

static uint8_t *mark_of(const struct rs_nccl_call *call)
{
    return &peers_seen[(uint32_t)call->peer % RS_MAX_RANKS];
}

static void count_member(struct tally *tally, const struct rs_nccl_call *call)
{
    int direction = call->kind == RS_OP_RECV ? RECEIVED : SENT;
    int64_t bytes = rs_call_bytes(call);
    tally->members++;
    tally->peers[direction] += !(*mark_of(call) & 1 << direction);
    *mark_of(call) |= 1 << direction;
    tally->bytes[direction] = RS_MIN(tally->bytes[direction] + bytes, RS_MAX_BYTES);
    tally->bytes_are_known &= bytes != RS_UNKNOWN;
    tally->highest_peer = RS_MAX(tally->highest_peer, call->peer);
    tally->last = call;
}

static struct tally tally_of(const struct rs_backlog *backlog, uint32_t unit)
{
    struct tally tally = {.own_bytes = RS_UNKNOWN,
                          .highest_peer = backlog->comm->rank,
                          .bytes_are_known = true,
                          .last = &rs_op_slot(unit)->call};
    RS_FOR_MEMBERS (member, unit) {
        const struct rs_nccl_call *call = &rs_op_slot(member)->call;
        if (!rs_call_is_self_copy(backlog->comm, call)) {
            count_member(&tally, call);
        } else if (call->kind != RS_OP_RECV) {
            tally.own_bytes = RS_MAX(tally.own_bytes, 0) + RS_MAX(rs_call_bytes(call), 0);
        }
    }
    RS_FOR_MEMBERS (member, unit) {
        *mark_of(&rs_op_slot(member)->call) = 0;
    }
    return tally;
}

static uint8_t kind_of(const struct rs_backlog *backlog, const struct tally *tally)
{
    if (tally->members == 0) {
        return RS_OP_UNKNOWN;
    }
    int others = backlog->comm->size != RS_UNKNOWN ? backlog->comm->size - 1 : tally->highest_peer;
    if (tally->own_bytes != RS_UNKNOWN || others >= PEERS_THAT_SHOW_A_SHAPE) {
        if (tally->peers[SENT] == others && tally->peers[RECEIVED] == others) {
            return RS_OP_ALL_TO_ALL;
        }
        if (tally->peers[SENT] == 0 && tally->peers[RECEIVED] == others) {
            return RS_OP_GATHER;
        }
        if (tally->peers[SENT] == others && tally->peers[RECEIVED] == 0) {
            return RS_OP_SCATTER;
        }
    }
    return tally->members == 1 && rs_kind_has_peer(tally->last->kind) ? tally->last->kind : RS_OP_SENDRECV;
}

/* A large group takes several launches, and on a non-blocking communicator nothing marks the last. */
static bool may_still_grow(const struct rs_backlog *backlog, uint32_t unit, const struct rs_round_moment *moment)
{
    if (backlog->open_group != unit) {
        return false;
    }
    const struct rs_nccl_call *last = &rs_op_slot(backlog->last_member)->call;
    bool is_being_launched =
        rs_api_group_is_open(last->api_group) || backlog->ended_launch != RS_LOAD(backlog->comm->launches);
    int64_t wait_ns = is_being_launched ? LOST_LAUNCH_END_NS : RS_QUIET_NS;
    int64_t since_ns = is_being_launched ? backlog->group_grew_ns : last->enqueue_ns;
    return !moment->is_last && moment->now_ns - since_ns < wait_ns;
}

bool rs_group_close(struct rs_backlog *backlog, uint32_t unit, const struct rs_round_moment *moment)
{
    struct rs_entry *entry = &rs_entries[unit];
    if (entry->is_closed) {
        return true;
    }
    if (may_still_grow(backlog, unit, moment)) {
        return false;
    }
    if (backlog->open_group == unit) {
        backlog->open_group = RS_NO_SLOT;
    }
    struct tally tally = tally_of(backlog, unit);
    entry->is_closed = true;
    uint8_t kind = kind_of(backlog, &tally);
    RS_FOR_MEMBERS (member, unit) {
        rs_entries[member].group_kind = kind;
    }
    /* Once a group has been dropped unseen, this rank's count no longer agrees with the others'. */
    bool can_count = RS_LOAD(backlog->comm->dropped_groups) == 0;
    entry->group_seq = can_count ? backlog->group_counts[rs_counted_kind(entry->group_kind)]++ : UNNUMBERED;
    return true;
}

/* S counts this rank's own share, which is reported only when it is not already in place. */
static int64_t bytes_of(const struct tally *tally, uint8_t kind)
{
    int larger = tally->bytes[RECEIVED] > tally->bytes[SENT] ? RECEIVED : SENT;
    int64_t bytes = tally->bytes[larger];
    if (kind == RS_OP_ALL_TO_ALL || rs_kind_has_root(kind)) {
        bytes += tally->own_bytes != RS_UNKNOWN ? tally->own_bytes : bytes / RS_MAX(tally->peers[larger], 1);
    }
    return tally->bytes_are_known ? RS_MIN(bytes, RS_MAX_BYTES) : RS_UNKNOWN;
}

void rs_group_describe(const struct rs_backlog *backlog, uint32_t unit, struct rs_op *op)
{
    const struct rs_entry *entry = &rs_entries[unit];
    struct tally tally = tally_of(backlog, unit);
    op->kind = entry->group_kind;
    op->dtype = tally.last->dtype;
    op->bytes = bytes_of(&tally, op->kind);
    if (rs_kind_has_peer(op->kind)) {
        op->seq = tally.last->seq;
        op->peer = rs_sane_rank(tally.last->peer);
        op->channels = RS_LOAD(tally.last->channels);
        return;
    }
    op->seq = entry->group_seq != UNNUMBERED ? (int64_t)entry->group_seq : RS_UNKNOWN;
    op->root = rs_kind_has_root(op->kind) ? backlog->comm->rank : RS_UNKNOWN;
}
