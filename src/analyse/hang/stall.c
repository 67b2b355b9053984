#include "analyse/hang/stall.h"

#include "base/intern.h"
#include "base/text.h"

/* An unfinished piece of network work, as one of its ends saw it. */
struct strand {
    int32_t sender; /* global ranks */
    int32_t receiver;
    int32_t channel;
    uint8_t direction;
    uint8_t waits_on;
};

struct strands {
    RS_VEC(struct strand) all;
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

static void add_strands(struct strands *strands, const struct rs_waits *waits, const struct rs_meeting *meeting,
                        const struct rs_attendee *attendee)
{
    struct rs_detail detail = rs_op_detail(waits->scene.actors[attendee->who.slot].rank, attendee->call->op);
    for (size_t i = 0; i < detail.child_count; i++) {
        const struct rs_child *child = &detail.children[i];
        int32_t peer = rs_comm_member(&waits->scene.job->comms.items[meeting->lane->comm], child->peer).rank;
        if (child->end_ns != RS_NO_TIME || child->waits_on == RS_WAIT_NONE || peer == RS_UNKNOWN) {
            continue;
        }
        bool sends = child->direction == RS_DIRECTION_SEND;
        struct strand strand = {sends ? attendee->who.rank : peer, sends ? peer : attendee->who.rank, child->channel,
                                child->direction, child->waits_on};
        RS_VEC_PUSH(&strands->all, strand);
        rs_map_put(&strands->seen, edge_key(strand.sender, strand.receiver, strand.direction), 0);
        if (!sends && child->waits_on == RS_WAIT_WIRE) {
            rs_map_put(&strands->seen, starved_key(attendee->who.rank), 0);
        } else if (sends && child->waits_on != RS_WAIT_GPU) {
            rs_map_put(&strands->seen, backed_up_key(attendee->who.rank), 0);
        }
    }
}

static bool is_seen(const struct strands *strands, struct rs_key key)
{
    return rs_map_find(&strands->seen, key) != NULL;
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

static enum suspicion suspicion_of(const struct strands *strands, const struct strand *strand)
{
    bool sends = strand->direction == RS_DIRECTION_SEND;
    if (strand->waits_on == RS_WAIT_GPU) {
        int32_t owner = sends ? strand->sender : strand->receiver;
        bool has_excuse = is_seen(strands, starved_key(owner)) || is_seen(strands, backed_up_key(owner));
        return has_excuse ? NOT_SUSPECT : GPU_HAS_ALL_IT_NEEDS;
    }
    if (sends && strand->waits_on == RS_WAIT_PEER) {
        if (is_seen(strands, backed_up_key(strand->receiver))) {
            return NOT_SUSPECT;
        }
        return is_seen(strands, starved_key(strand->receiver)) ? PEER_GIVES_NO_ROOM : PEER_DOES_NOTHING;
    }
    if (sends) {
        return SEND_NEVER_COMPLETES;
    }
    bool is_unsent = is_seen(strands, edge_key(strand->sender, strand->receiver, RS_DIRECTION_SEND));
    return is_unsent ? NOT_SUSPECT : SENT_DATA_IS_MISSING;
}

static void blame_for(struct rs_finding *finding, const struct strand *strand)
{
    bool sends = strand->direction == RS_DIRECTION_SEND;
    if (strand->waits_on == RS_WAIT_WIRE || (strand->waits_on == RS_WAIT_GPU) == sends) {
        rs_finding_add_rank(finding, strand->sender);
    }
    if (strand->waits_on == RS_WAIT_WIRE || (strand->waits_on == RS_WAIT_GPU) != sends) {
        rs_finding_add_rank(finding, strand->receiver);
    }
}

static void name_edge(struct rs_candidate *candidate, const struct rs_waits *waits, const struct strand *strand)
{
    static const char *const advice[] = {
        [RS_WAIT_GPU] = "Look for Xid errors in that host's kernel log, and drain it.",
        [RS_WAIT_PEER] = "Look at that rank's NCCL proxy thread and at its network card.",
        [RS_WAIT_WIRE] = "Check the ports, cables and switch between those two, and their error counters.",
    };
    struct rs_finding *finding = &candidate->finding;
    const char *waits_on = rs_wait_names[strand->waits_on];
    finding->ranks_are_culprits = true;
    finding->summary = rs_intern_format("The transfer from rank %d to rank %d has stalled in %s, waiting on the %s.",
                                        strand->sender, strand->receiver, rs_show_meeting(waits, candidate->meeting),
                                        strand->waits_on == RS_WAIT_GPU ? "GPU" : waits_on);
    finding->advice = advice[strand->waits_on];
    rs_finding_add_reason(finding, "every other transfer waits for data or for room from this one");
    rs_finding_add_int(finding, "sender", strand->sender);
    rs_finding_add_int(finding, "receiver", strand->receiver);
    rs_finding_add_text(finding, "waits_on", waits_on);
    if (strand->channel != RS_UNKNOWN) {
        rs_finding_add_int(finding, "channel", strand->channel);
    }
}

/* Gives whether one edge, or the edges of a few ranks, stand out. */
static bool find_edge(struct rs_candidate *candidate, const struct rs_waits *waits, const struct strands *strands)
{
    const struct strand *worst = NULL;
    enum suspicion highest = NOT_SUSPECT;
    RS_VEC_FOR (strand, &strands->all) {
        enum suspicion suspicion = suspicion_of(strands, strand);
        worst = suspicion > highest ? strand : worst;
        highest = RS_MAX(highest, suspicion);
    }
    if (worst == NULL) {
        return false;
    }
    bool is_one_edge = true;
    RS_VEC_FOR (strand, &strands->all) {
        if (suspicion_of(strands, strand) == highest) {
            blame_for(&candidate->finding, strand);
            is_one_edge &= strand->sender == worst->sender && strand->receiver == worst->receiver;
        }
    }
    if (!is_one_edge && 2 * candidate->finding.ranks.count > candidate->meeting->attendees.count) {
        candidate->finding.ranks.count = 0;
        return false;
    }
    name_edge(candidate, waits, worst);
    return true;
}

static void blame_nobody(struct rs_candidate *candidate, const struct rs_waits *waits, bool has_strands)
{
    struct rs_finding *finding = &candidate->finding;
    RS_VEC_FOR (attendee, &candidate->meeting->attendees) {
        if (rs_attendee_is_unfinished(attendee)) {
            rs_finding_add_rank(finding, attendee->who.rank);
        }
    }
    bool saw_starts = candidate->meeting->call->progress == RS_PROGRESS_RUNNING;
    finding->summary = rs_intern_format("Every member %s %s, and it does not finish.",
                                        saw_starts ? "started" : "called", rs_show_meeting(waits, candidate->meeting));
    finding->advice = has_strands ? "Check the network and the GPUs of these hosts."
                                  : "Check the network and the GPUs of these hosts. With RANKSCOPE_LEVEL=step, "
                                    "the next hang will name the link.";
    rs_finding_add_reason(finding, "their calls agree, so the fault is not in the program");
    if (!saw_starts) {
        rs_finding_add_reason(finding, "this source does not show starts, so a GPU that never began looks the same");
    }
}

void rs_explain_stall(rs_candidates *candidates, const struct rs_waits *waits, const struct rs_meeting *meeting)
{
    int32_t finished = rs_meeting_count(meeting, RS_PROGRESS_FINISHED);
    /* One of a group of transfers may be over, and only seem stuck because another of the group is. */
    bool is_plain =
        finished == 0 && meeting->call->progress == RS_PROGRESS_RUNNING && meeting->call->op->kind != RS_OP_SENDRECV;
    struct rs_candidate *candidate =
        rs_candidates_add(candidates, RS_FINDING_STALLED_TRANSFER, is_plain ? RS_GRADE_PLAIN : RS_GRADE_POSSIBLE);
    candidate->meeting = meeting;
    RS_VEC_PUSH(&candidate->nodes, rs_meeting_node(waits, meeting));
    struct strands strands = {0};
    RS_VEC_FOR (attendee, &meeting->attendees) {
        if (rs_attendee_is_unfinished(attendee)) {
            add_strands(&strands, waits, meeting, attendee);
        }
    }
    if (!find_edge(candidate, waits, &strands)) {
        blame_nobody(candidate, waits, strands.all.count > 0);
    }
    if (finished > 0) {
        rs_finding_add_reason(&candidate->finding, "%d of its %zu members did finish it", finished,
                              meeting->attendees.count);
    }
    RS_VEC_FREE(&strands.all);
    rs_map_free(&strands.seen);
}
