#include "analyse/hang/meeting.h"

#include "analyse/hang/presume.h"

/* Keeps the work linear in the ranks. Members that are stuck at all are stuck at very few places of a communicator. */
#define MAX_MEETINGS_PER_COMM 16
/* Members with no record cost a file nothing to claim, so past this many a communicator gets only its first meeting. */
#define MAX_UNRECORDED_ATTENDEES RS_MAX_RANKS
/* A root can finish a few broadcasts that the other members have yet to call. */
#define MAX_UNLISTED_LEAD 8

static const struct rs_call *first_unfinished(const struct rs_call_lane *lane)
{
    for (size_t i = 0; lane != NULL && i < lane->calls.count; i++) {
        if (lane->calls.items[i].progress != RS_PROGRESS_FINISHED) {
            return &lane->calls.items[i];
        }
    }
    return NULL;
}

static const struct rs_rank_comm *membership_of(const struct rs_rank *rank, uint32_t comm)
{
    RS_VEC_FOR (joined, &rank->comms) {
        if (joined->comm == comm) {
            return joined;
        }
    }
    return NULL;
}

/* The number of the last call that a member is known to have finished, or RS_UNKNOWN. */
static int64_t finished_up_to(const struct rs_scene *scene, const struct rs_meeting *meeting,
                              const struct rs_attendee *attendee)
{
    uint8_t series = rs_call_series(meeting->call);
    int64_t finished = RS_UNKNOWN;
    for (size_t i = attendee->lane == NULL ? 0 : attendee->lane->calls.count; i-- > 0 && finished == RS_UNKNOWN;) {
        const struct rs_call *call = &attendee->lane->calls.items[i];
        if (call->progress == RS_PROGRESS_FINISHED && call->op->end_ns != RS_NO_TIME &&
            rs_call_series(call) == series) {
            finished = call->seq;
        }
    }
    if (!scene->is_snapshot || rs_meeting_is_transfer(meeting)) {
        return finished;
    }
    /* A dump may list only what is unfinished. */
    const struct rs_call *front = first_unfinished(attendee->lane);
    if (front != NULL) {
        return front->seq - 1;
    }
    /* PyTorch's own count is of sends and receives in a group that has any, which shows as a number out of reach. */
    const struct rs_rank_comm *joined = membership_of(scene->actors[attendee->who.slot].rank, meeting->lane->comm);
    int64_t reach = RS_VEC_LAST(&meeting->lane->calls)->seq + MAX_UNLISTED_LEAD;
    bool is_credible = joined != NULL && joined->finished_seq <= reach;
    return is_credible ? RS_MAX(finished, joined->finished_seq) : finished;
}

/* Nobody finishes what another member has yet to call, unless that member's dump is the older. */
static bool is_impossibly_far(const struct rs_meeting *meeting, const struct rs_attendee *attendee, int64_t finished)
{
    int64_t last_called = RS_VEC_LAST(&meeting->lane->calls)->seq;
    const struct rs_call *listed = rs_lane_at_or_before(attendee->lane, rs_call_series(meeting->call), finished);
    return finished > last_called + MAX_UNLISTED_LEAD ||
           (listed != NULL && listed->seq > last_called && listed->op->end_ns != RS_NO_TIME &&
            rs_kind_synchronises(listed->op->kind));
}

static void find_numbered_call(struct rs_scene *scene, const struct rs_meeting *meeting, struct rs_attendee *attendee)
{
    uint8_t series = rs_call_series(meeting->call);
    int64_t seq = meeting->call->seq;
    const struct rs_call *call = rs_lane_at_or_before(attendee->lane, series, seq);
    const struct rs_call *last = rs_lane_at_or_before(attendee->lane, series, INT64_MAX);
    int64_t finished = finished_up_to(scene, meeting, attendee);
    attendee->went_further = finished > seq;
    if (call != NULL && call->seq == seq) {
        attendee->call = call;
    } else if (finished >= seq) {
        attendee->progress = RS_PROGRESS_FINISHED;
    } else if (last != NULL && last->seq > seq) {
        attendee->progress = RS_PROGRESS_CALLED;
    }
    scene->is_skewed |=
        scene->is_snapshot && !rs_meeting_is_transfer(meeting) && is_impossibly_far(meeting, attendee, finished);
}

static void attend(struct rs_scene *scene, struct rs_meeting *meeting, struct rs_member who,
                   const struct rs_call_lane *lane)
{
    struct rs_attendee attendee = {.who = who, .lane = lane, .progress = RS_PROGRESS_ABSENT};
    if (who.slot == RS_UNKNOWN) {
        bool left_out =
            who.rank == RS_UNKNOWN ? scene->job->selection.range_count > 0 : rs_job_left_out(scene->job, who.rank);
        attendee.progress = left_out ? RS_PROGRESS_LEFT_OUT : RS_PROGRESS_NO_RECORD;
        RS_VEC_PUSH(&meeting->attendees, attendee);
        return;
    }
    if (lane == meeting->lane) {
        attendee.call = meeting->call;
    } else if (meeting->call->seq == RS_UNKNOWN) {
        attendee.call = first_unfinished(lane);
    } else {
        find_numbered_call(scene, meeting, &attendee);
    }
    const struct rs_actor *actor = &scene->actors[who.slot];
    attendee.place = (uint32_t)actor->unfinished.count;
    if (attendee.call != NULL) {
        bool is_doubtful = attendee.call->progress == RS_PROGRESS_FINISHED && !attendee.went_further &&
                           rs_end_is_doubtful(actor->rank, attendee.call->op, scene->hang_after_ns);
        attendee.progress = is_doubtful ? RS_PROGRESS_CALLED : attendee.call->progress;
        attendee.place = (uint32_t)rs_actor_place(actor, attendee.call);
    }
    RS_VEC_PUSH(&meeting->attendees, attendee);
}

static void gather_collective(struct rs_scene *scene, struct rs_meeting *meeting)
{
    uint32_t comm = meeting->lane->comm;
    const struct rs_comm *whole = &scene->job->comms.items[comm];
    bool is_seated = false;
    for (int32_t seat = 0; seat < whole->size; seat++) {
        struct rs_member who = whole->members[seat];
        is_seated |= who.slot == meeting->lane->slot;
        attend(scene, meeting, who, who.slot == RS_UNKNOWN ? NULL : rs_scene_collectives(scene, who.slot, comm));
    }
    if (!is_seated) {
        int32_t slot = meeting->lane->slot;
        attend(scene, meeting, (struct rs_member){scene->actors[slot].rank->who.rank, slot}, meeting->lane);
    }
}

static int32_t seat_of(const struct rs_scene *scene, const struct rs_call_lane *lane, const struct rs_call *call)
{
    int32_t stated = rs_op_membership(scene->actors[lane->slot].rank, call->op)->rank;
    if (stated != RS_UNKNOWN) {
        return stated;
    }
    RS_VEC_FOR (witness, &scene->witnesses[lane->comm]) {
        if (witness->slot == lane->slot) {
            return witness->seat;
        }
    }
    return RS_UNKNOWN;
}

static void gather_transfer(struct rs_scene *scene, struct rs_meeting *meeting)
{
    const struct rs_call_lane *own = meeting->lane;
    bool sends = own->direction == RS_DIRECTION_SEND;
    struct rs_member self = {scene->actors[own->slot].rank->who.rank, own->slot};
    struct rs_member peer = rs_comm_member(&scene->job->comms.items[own->comm], own->peer);
    const struct rs_call_lane *theirs = rs_scene_lane(scene, peer.slot, own->comm, seat_of(scene, own, meeting->call),
                                                      sends ? RS_DIRECTION_RECV : RS_DIRECTION_SEND);
    attend(scene, meeting, sends ? self : peer, sends ? own : theirs);
    attend(scene, meeting, sends ? peer : self, sends ? theirs : own);
}

struct allowance {
    int *meetings; /* so far, by communicator */
    int64_t unrecorded_attendees;
};

static bool admit_collective(struct allowance *allowance, const struct rs_scene *scene, uint32_t comm)
{
    int most = allowance->unrecorded_attendees < MAX_UNRECORDED_ATTENDEES ? MAX_MEETINGS_PER_COMM : 1;
    if (allowance->meetings[comm] >= most) {
        return false;
    }
    allowance->meetings[comm]++;
    allowance->unrecorded_attendees += scene->job->comms.items[comm].size - (int64_t)scene->witnesses[comm].count;
    return true;
}

void rs_meetings_gather(rs_meetings *meetings, struct rs_scene *scene)
{
    struct rs_map gathered = {0};
    struct allowance allowance = {rs_alloc(scene->job->comms.count, sizeof *allowance.meetings)};
    RS_VEC_FOR (lane, &scene->lanes) {
        const struct rs_call *call = first_unfinished(lane);
        bool is_collective = lane->direction == RS_DIRECTION_NONE;
        if (call == NULL || call->progress == RS_PROGRESS_QUEUED ||
            rs_map_find(&gathered, (struct rs_key){.low = (uintptr_t)call}) != NULL ||
            (is_collective && !admit_collective(&allowance, scene, lane->comm))) {
            continue;
        }
        struct rs_meeting *meeting = RS_VEC_PUSH(meetings, (struct rs_meeting){.lane = lane, .call = call});
        if (is_collective) {
            gather_collective(scene, meeting);
        } else {
            gather_transfer(scene, meeting);
        }
        RS_VEC_FOR (attendee, &meeting->attendees) {
            rs_map_put(&gathered, (struct rs_key){.low = (uintptr_t)attendee->call}, 0);
        }
    }
    free(allowance.meetings);
    rs_map_free(&gathered);
}

void rs_meetings_free(rs_meetings *meetings)
{
    RS_VEC_FOR (meeting, meetings) {
        RS_VEC_FREE(&meeting->attendees);
    }
    RS_VEC_FREE(meetings);
}

int32_t rs_meeting_count(const struct rs_meeting *meeting, enum rs_call_progress progress)
{
    int32_t count = 0;
    RS_VEC_FOR (attendee, &meeting->attendees) {
        count += attendee->progress == progress;
    }
    return count;
}

int32_t rs_meeting_count_if(const struct rs_meeting *meeting, bool (*test)(const struct rs_attendee *attendee))
{
    int32_t count = 0;
    RS_VEC_FOR (attendee, &meeting->attendees) {
        count += test(attendee);
    }
    return count;
}

bool rs_meeting_predates_records(const struct rs_scene *scene, const struct rs_meeting *meeting)
{
    const struct rs_call *call = meeting->call;
    bool begins_stuck = scene->actors[meeting->lane->slot].program.items[0]->state != RS_STATE_DONE;
    if (scene->is_snapshot || !begins_stuck || !rs_call_had_forerunners(call)) {
        return false;
    }
    RS_VEC_FOR (attendee, &meeting->attendees) {
        if (attendee->progress == RS_PROGRESS_ABSENT &&
            rs_lane_at_or_before(attendee->lane, rs_call_series(call), call->seq) == NULL) {
            return true;
        }
    }
    return false;
}

const struct rs_attendee *rs_meeting_waiter(const struct rs_meeting *meeting)
{
    const struct rs_attendee *unfinished = NULL;
    RS_VEC_FOR (attendee, &meeting->attendees) {
        if (rs_attendee_has_arrived(attendee)) {
            return attendee;
        }
        unfinished = unfinished == NULL && rs_attendee_is_unfinished(attendee) ? attendee : unfinished;
    }
    return unfinished;
}

uint8_t rs_attendee_kind(const struct rs_meeting *meeting, const struct rs_attendee *attendee)
{
    if (rs_meeting_is_transfer(meeting)) {
        return attendee == meeting->attendees.items ? RS_OP_SEND : RS_OP_RECV;
    }
    return (attendee->call != NULL ? attendee->call : meeting->call)->op->kind;
}
