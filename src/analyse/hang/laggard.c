#include "analyse/hang/laggard.h"

/* A host that is further ahead of its GPU may have been stopped by the driver's queue, at no particular call. */
#define MAX_COMPARABLE_LEAD 64

static bool has_just_left(const struct rs_scene *scene, const struct rs_attendee *attendee)
{
    if (attendee->progress != RS_PROGRESS_FINISHED && attendee->progress != RS_PROGRESS_CALLED) {
        return false;
    }
    if (scene->is_snapshot) {
        return attendee->progress == RS_PROGRESS_CALLED;
    }
    const struct rs_actor *actor = &scene->actors[attendee->who.slot];
    bool was_its_last = attendee->call != NULL && attendee->call->op->end_ns == actor->moved_ns;
    bool came_late = was_its_last && rs_op_duration(attendee->call->op) < scene->hang_after_ns;
    return actor->fate == RS_FATE_BUSY && (came_late || attendee->went_further);
}

bool rs_meeting_has_just_ended(const struct rs_scene *scene, const struct rs_meeting *meeting)
{
    RS_VEC_FOR (attendee, &meeting->attendees) {
        if (has_just_left(scene, attendee)) {
            return true;
        }
    }
    return false;
}

static bool went_further(const struct rs_attendee *attendee)
{
    return attendee->went_further;
}

static bool has_yet_to_come(const struct rs_attendee *attendee)
{
    return attendee->progress == RS_PROGRESS_ABSENT || attendee->progress == RS_PROGRESS_QUEUED;
}

static void give_fate(struct rs_scene *scene, const struct rs_attendee *attendee, enum rs_fate fate)
{
    struct rs_actor *actor = &scene->actors[attendee->who.slot];
    if (actor->fate == RS_FATE_NONE && rs_actor_is_stuck(scene, actor)) {
        actor->fate = fate;
    }
}

/* A broken link also lets some members finish, but it strands all those beyond it, and in that one operation. */
static void mark_left_behind(struct rs_scene *scene, const struct rs_meeting *meeting)
{
    int32_t finished = rs_meeting_count(meeting, RS_PROGRESS_FINISHED);
    int32_t unfinished = rs_meeting_count_if(meeting, rs_attendee_is_unfinished);
    bool synchronises = rs_kind_synchronises(meeting->call->op->kind);
    bool is_plain = unfinished == 1 || (synchronises && rs_meeting_count_if(meeting, went_further) > 0);
    if (finished == 0 || !is_plain || rs_meeting_count_if(meeting, has_yet_to_come) > 0 ||
        rs_meeting_has_just_ended(scene, meeting)) {
        return;
    }
    bool all_are_recorded = finished + unfinished == (int32_t)meeting->attendees.count;
    RS_VEC_FOR (attendee, &meeting->attendees) {
        bool was_free_to = synchronises || (all_are_recorded && rs_attendee_has_arrived(attendee));
        if (rs_attendee_is_unfinished(attendee) && was_free_to) {
            give_fate(scene, attendee, RS_FATE_LEFT_BEHIND);
        }
    }
}

static bool is_same_step(const struct rs_actor *a, const struct rs_actor *b, size_t place)
{
    const struct rs_op *left = a->unfinished.items[place].op;
    const struct rs_op *right = b->unfinished.items[place].op;
    if (left->kind != right->kind) {
        return false;
    }
    if (rs_kind_has_peer(left->kind)) {
        return left->peer == right->peer && left->bytes == right->bytes;
    }
    return left->seq == right->seq && rs_op_comm(a->rank, left) == rs_op_comm(b->rank, right);
}

/* The leader's host passed the same unfinished operations, so they are not what stopped this one's. */
static bool stopped_short_of(const struct rs_actor *actor, const struct rs_actor *leader)
{
    size_t count = actor->unfinished.count;
    if (count == 0 || count >= leader->unfinished.count || count > MAX_COMPARABLE_LEAD) {
        return false;
    }
    for (size_t place = 0; place < count; place++) {
        if (!is_same_step(actor, leader, place)) {
            return false;
        }
    }
    const struct rs_op *next = leader->unfinished.items[count].op;
    bool is_due = false;
    RS_VEC_FOR (joined, &actor->rank->comms) {
        is_due |= joined->comm == rs_op_comm(leader->rank, next);
    }
    return is_due && !rs_kind_has_peer(next->kind);
}

/* The first member is spared: programs give it logging and loading to do, which make its host wait for its GPU. */
static void mark_stopped_short(struct rs_scene *scene, const struct rs_meeting *meeting)
{
    const struct rs_actor *leader = &scene->actors[meeting->lane->slot];
    RS_VEC_FOR (attendee, &meeting->attendees) {
        if (attendee->call != NULL && scene->actors[attendee->who.slot].unfinished.count > leader->unfinished.count) {
            leader = &scene->actors[attendee->who.slot];
        }
    }
    RS_VEC(const struct rs_attendee *) laggards = {0};
    RS_VEC_FOR (attendee, &meeting->attendees) {
        if (attendee->who.slot != RS_UNKNOWN && stopped_short_of(&scene->actors[attendee->who.slot], leader)) {
            RS_VEC_PUSH(&laggards, attendee);
        }
    }
    for (size_t i = 0; 2 * laggards.count <= meeting->attendees.count && i < laggards.count; i++) {
        if (laggards.items[i] != meeting->attendees.items) {
            give_fate(scene, laggards.items[i], RS_FATE_STOPPED_SHORT);
        }
    }
    RS_VEC_FREE(&laggards);
}

void rs_mark_laggards(struct rs_scene *scene, const struct rs_meeting *meeting)
{
    if (rs_meeting_is_transfer(meeting)) {
        return;
    }
    mark_left_behind(scene, meeting);
    /* Where starts are seen, they say who holds up whom, and far more surely. */
    if (scene->is_snapshot && meeting->call->progress == RS_PROGRESS_PENDING) {
        mark_stopped_short(scene, meeting);
    }
}
