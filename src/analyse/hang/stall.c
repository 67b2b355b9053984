#include "analyse/hang/stall.h"

#include "base/intern.h"
#include "base/text.h"

/* An unfinished piece of network work, as one of its ends saw it. */
struct transfer {
    int32_t sender; /* global ranks */
    int32_t receiver;
    int32_t channel;
    uint8_t direction;
    uint8_t waits_on;
};

struct transfers {
    RS_VEC(struct transfer) all;
    struct rs_map seen; /* the keys below */
};

static struct rs_key edge_key(int32_t sender, int32_t receiver, enum rs_direction direction)
{
    return (struct rs_key){(uint64_t)sender * RS_MAX_RANKS + (uint64_t)receiver, direction};
}

static struct rs_key starved_key(int32_t rank)
{
    return (struct rs_key){(uint64_t)rank, RS_DIRECTION_NONE};
}

static struct rs_key backed_up_key(int32_t rank)
{
    return (struct rs_key){(uint64_t)rank, RS_DIRECTIONS};
}

static void add_transfers(struct transfers *transfers, const struct rs_waits *waits,
                          const struct rs_blocked_op *blocked, const struct rs_participant *participant)
{
    struct rs_detail detail = rs_op_detail(waits->snapshot.states[participant->who.slot].rank, participant->call->op);
    for (size_t i = 0; i < detail.child_count; i++) {
        const struct rs_child *child = &detail.children[i];
        int32_t peer = rs_comm_member(&waits->snapshot.job->comms.items[blocked->queue->comm], child->peer).rank;
        if (child->end_ns != RS_NO_TIME || child->waits_on == RS_WAIT_NONE || peer == RS_UNKNOWN) {
            continue;
        }
        bool sends = child->direction == RS_DIRECTION_SEND;
        struct transfer transfer = {sends ? participant->who.rank : peer, sends ? peer : participant->who.rank,
                                    child->channel, child->direction, child->waits_on};
        RS_VEC_PUSH(&transfers->all, transfer);
        rs_map_put(&transfers->seen, edge_key(transfer.sender, transfer.receiver, transfer.direction), 0);
        if (!sends && child->waits_on == RS_WAIT_WIRE) {
            rs_map_put(&transfers->seen, starved_key(participant->who.rank), 0);
        } else if (sends && child->waits_on != RS_WAIT_GPU) {
            rs_map_put(&transfers->seen, backed_up_key(participant->who.rank), 0);
        }
    }
}

static bool is_seen(const struct transfers *transfers, struct rs_key key)
{
    return rs_map_find(&transfers->seen, key) != NULL;
}

/*
 * One stuck edge stops every other: those after it have no data, and those before it no room. These are the waits
 * that no other edge explains, the surest last.
 */
enum suspicion {
    NOT_SUSPECT,
    PEER_GIVES_NO_ROOM,
    SENT_DATA_IS_MISSING,
    PEER_DOES_NOTHING,
    GPU_HAS_ALL_IT_NEEDS,
    SEND_NEVER_COMPLETES,
};

static enum suspicion suspicion_of(const struct transfers *transfers, const struct transfer *transfer)
{
    bool sends = transfer->direction == RS_DIRECTION_SEND;
    if (transfer->waits_on == RS_WAIT_GPU) {
        int32_t owner = sends ? transfer->sender : transfer->receiver;
        bool has_excuse = is_seen(transfers, starved_key(owner)) || is_seen(transfers, backed_up_key(owner));
        return has_excuse ? NOT_SUSPECT : GPU_HAS_ALL_IT_NEEDS;
    }
    if (sends && transfer->waits_on == RS_WAIT_PEER) {
        if (is_seen(transfers, backed_up_key(transfer->receiver))) {
            return NOT_SUSPECT;
        }
        return is_seen(transfers, starved_key(transfer->receiver)) ? PEER_GIVES_NO_ROOM : PEER_DOES_NOTHING;
    }
    if (sends) {
        return SEND_NEVER_COMPLETES;
    }
    bool is_unsent = is_seen(transfers, edge_key(transfer->sender, transfer->receiver, RS_DIRECTION_SEND));
    return is_unsent ? NOT_SUSPECT : SENT_DATA_IS_MISSING;
}

static void blame_for(struct rs_finding *finding, const struct transfer *transfer)
{
    bool sends = transfer->direction == RS_DIRECTION_SEND;
    if (transfer->waits_on == RS_WAIT_WIRE || (transfer->waits_on == RS_WAIT_GPU) == sends) {
        rs_finding_add_rank(finding, transfer->sender);
    }
    if (transfer->waits_on == RS_WAIT_WIRE || (transfer->waits_on == RS_WAIT_GPU) != sends) {
        rs_finding_add_rank(finding, transfer->receiver);
    }
}

static void name_edge(struct rs_candidate *candidate, const struct rs_waits *waits, const struct transfer *transfer)
{
    static const char *const advice[] = {
        [RS_WAIT_GPU] = "Look for Xid errors in that host's kernel log, and drain it.",
        [RS_WAIT_PEER] = "Look at that rank's NCCL proxy thread and at its network card.",
        [RS_WAIT_WIRE] = "Check the ports, cables and switch between those two, and their error counters.",
    };
    struct rs_finding *finding = &candidate->finding;
    const char *waits_on = rs_wait_names[transfer->waits_on];
    finding->ranks_are_culprits = true;
    finding->summary =
        rs_intern_format("The transfer from rank %d to rank %d has stalled in %s, waiting on the %s.", transfer->sender,
                         transfer->receiver, rs_show_blocked_op(waits, candidate->blocked),
                         transfer->waits_on == RS_WAIT_GPU ? "GPU" : waits_on);
    finding->advice = advice[transfer->waits_on];
    rs_finding_add_reason(finding, "every other transfer waits for data or for room from this one");
    rs_finding_add_int(finding, "sender", transfer->sender);
    rs_finding_add_int(finding, "receiver", transfer->receiver);
    rs_finding_add_text(finding, "waits_on", waits_on);
    if (transfer->channel != RS_UNKNOWN) {
        rs_finding_add_int(finding, "channel", transfer->channel);
    }
}

/* Gives whether one edge, or the edges of a few ranks, stand out. */
static bool find_edge(struct rs_candidate *candidate, const struct rs_waits *waits, const struct transfers *transfers)
{
    const struct transfer *worst = NULL;
    enum suspicion highest = NOT_SUSPECT;
    RS_VEC_FOR (transfer, &transfers->all) {
        enum suspicion suspicion = suspicion_of(transfers, transfer);
        worst = suspicion > highest ? transfer : worst;
        highest = RS_MAX(highest, suspicion);
    }
    if (worst == NULL) {
        return false;
    }
    bool is_one_edge = true;
    RS_VEC_FOR (transfer, &transfers->all) {
        if (suspicion_of(transfers, transfer) == highest) {
            blame_for(&candidate->finding, transfer);
            is_one_edge &= transfer->sender == worst->sender && transfer->receiver == worst->receiver;
        }
    }
    if (!is_one_edge && 2 * candidate->finding.ranks.count > candidate->blocked->participants.count) {
        candidate->finding.ranks.count = 0;
        return false;
    }
    name_edge(candidate, waits, worst);
    return true;
}

static void blame_nobody(struct rs_candidate *candidate, const struct rs_waits *waits, bool has_transfers)
{
    struct rs_finding *finding = &candidate->finding;
    RS_VEC_FOR (participant, &candidate->blocked->participants) {
        if (rs_participant_is_unfinished(participant)) {
            rs_finding_add_rank(finding, participant->who.rank);
        }
    }
    bool saw_starts = candidate->blocked->call->progress == RS_PROGRESS_RUNNING;
    finding->summary =
        rs_intern_format("Every member %s %s, and it does not finish.", saw_starts ? "started" : "called",
                         rs_show_blocked_op(waits, candidate->blocked));
    finding->advice = has_transfers ? "Check the network and the GPUs of these hosts."
                                    : "Check the network and the GPUs of these hosts. With RANKSCOPE_LEVEL=step, "
                                      "the next hang will name the link.";
    rs_finding_add_reason(finding, "their calls agree, so the fault is not in the program");
    if (!saw_starts) {
        rs_finding_add_reason(finding, "this source does not show starts, so a GPU that never began looks the same");
    }
}

void rs_explain_stall(rs_candidates *candidates, const struct rs_waits *waits, const struct rs_blocked_op *blocked)
{
    int32_t finished = rs_blocked_op_count(blocked, RS_PROGRESS_FINISHED);
    /* One of a group of transfers may be over, and only seem stuck because another of the group is. */
    bool is_plain =
        finished == 0 && blocked->call->progress == RS_PROGRESS_RUNNING && blocked->call->op->kind != RS_OP_SENDRECV;
    struct rs_candidate *candidate =
        rs_candidates_add(candidates, RS_FINDING_STALLED_TRANSFER, is_plain ? RS_GRADE_PLAIN : RS_GRADE_POSSIBLE);
    candidate->blocked = blocked;
    RS_VEC_PUSH(&candidate->nodes, rs_blocked_op_node(waits, blocked));
    struct transfers transfers = {0};
    RS_VEC_FOR (participant, &blocked->participants) {
        if (rs_participant_is_unfinished(participant)) {
            add_transfers(&transfers, waits, blocked, participant);
        }
    }
    if (!find_edge(candidate, waits, &transfers)) {
        blame_nobody(candidate, waits, transfers.all.count > 0);
    }
    if (finished > 0) {
        rs_finding_add_reason(&candidate->finding, "%d of its %zu members did finish it", finished,
                              blocked->participants.count);
    }
    RS_VEC_FREE(&transfers.all);
    rs_map_free(&transfers.seen);
}
