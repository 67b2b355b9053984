#include "analyse/hang/waits.h"

#include "analyse/hang/laggard.h"
#include "analyse/hang/mismatch.h"

/* With more idle ranks than this, no empty seat can be put down to one of them. */
#define MAX_IDLE_CANDIDATES 64

typedef RS_VEC(int32_t) slot_list;

static void connect(struct rs_waits *waits, uint32_t from, uint32_t to)
{
    RS_VEC_PUSH(&waits->graph.edges, (struct rs_edge){from, to});
}

/* Whether what the rank itself waits for is beside the point. */
static bool stopped_by_itself(const struct rs_actor *actor)
{
    return actor->fate != RS_FATE_NONE && actor->fate != RS_FATE_BUSY;
}

static void number_nodes(struct rs_waits *waits)
{
    const struct rs_scene *scene = &waits->scene;
    waits->first_op = rs_alloc(scene->actor_count, sizeof *waits->first_op);
    for (int32_t slot = 0; slot < scene->actor_count; slot++) {
        RS_VEC_PUSH(&waits->owners, slot);
    }
    for (int32_t slot = 0; slot < scene->actor_count; slot++) {
        waits->first_op[slot] = (uint32_t)waits->owners.count;
        for (size_t place = 0; place < scene->actors[slot].unfinished.count; place++) {
            RS_VEC_PUSH(&waits->owners, slot);
        }
    }
    waits->no_record = (uint32_t)(waits->owners.count + waits->meetings.count);
    waits->left_out = waits->no_record + 1;
    waits->graph.node_count = waits->left_out + 1;
}

static void connect_operations(struct rs_waits *waits, int32_t slot)
{
    const struct rs_actor *actor = &waits->scene.actors[slot];
    uint32_t first = waits->first_op[slot];
    for (uint32_t place = 1; place < actor->unfinished.count; place++) {
        connect(waits, first + place, first + place - 1);
    }
    if (actor->unfinished.count > 0 &&
        (actor->fate != RS_FATE_NONE || actor->unfinished.items[0].progress == RS_PROGRESS_QUEUED)) {
        connect(waits, first, slot);
    }
}

static void connect_to_holder(struct rs_waits *waits, uint32_t node, const struct rs_attendee *attendee)
{
    int32_t slot = attendee->who.slot;
    if (slot == RS_UNKNOWN) {
        connect(waits, node, attendee->progress == RS_PROGRESS_LEFT_OUT ? waits->left_out : waits->no_record);
        return;
    }
    const struct rs_actor *actor = &waits->scene.actors[slot];
    bool holds_up = rs_attendee_holds_up(attendee);
    if (holds_up && attendee->place > 0 && !stopped_by_itself(actor)) {
        connect(waits, node, waits->first_op[slot] + attendee->place - 1);
    } else if (holds_up || (stopped_by_itself(actor) && attendee->progress != RS_PROGRESS_FINISHED) ||
               (actor->fate == RS_FATE_BUSY && rs_attendee_is_unfinished(attendee))) {
        connect(waits, node, slot);
    }
}

static void connect_meeting(struct rs_waits *waits, const struct rs_meeting *meeting)
{
    uint32_t node = rs_meeting_node(waits, meeting);
    size_t holders = 0;
    RS_VEC_FOR (attendee, &meeting->attendees) {
        int32_t slot = attendee->who.slot;
        if (rs_attendee_is_unfinished(attendee) && attendee->progress != RS_PROGRESS_QUEUED &&
            !stopped_by_itself(&waits->scene.actors[slot])) {
            connect(waits, waits->first_op[slot] + attendee->place, node);
        }
        size_t before = waits->graph.edges.count;
        if (!meeting->is_disputed) {
            connect_to_holder(waits, node, attendee);
        }
        holders += waits->graph.edges.count - before;
    }
    const struct rs_job *job = waits->scene.job;
    bool may_be_larger = !job->comms.items[meeting->lane->comm].size_is_stated && !rs_meeting_is_transfer(meeting);
    if (holders == 0 && !meeting->is_disputed && may_be_larger && job->world_size > waits->scene.actor_count) {
        connect(waits, node, waits->missing.count > 0 ? waits->no_record : waits->left_out);
    }
}

static bool attends(const struct rs_waits *waits, const struct rs_meeting *meeting, int32_t slot)
{
    RS_VEC_FOR (joined, &waits->scene.actors[slot].rank->comms) {
        if (joined->comm == meeting->lane->comm) {
            return true;
        }
    }
    return false;
}

static bool is_empty_seat(const struct rs_attendee *attendee)
{
    return attendee->progress == RS_PROGRESS_NO_RECORD && attendee->who.rank == RS_UNKNOWN;
}

/* When every rank left a file, an empty seat belongs to one that has yet to use the communicator. */
static void seat_newcomers(const struct rs_waits *waits, struct rs_meeting *meeting, const slot_list *idle)
{
    slot_list newcomers = {0};
    int32_t empty = rs_meeting_count_if(meeting, is_empty_seat);
    for (size_t i = 0; empty > 0 && i < idle->count; i++) {
        if (!attends(waits, meeting, idle->items[i])) {
            RS_VEC_PUSH(&newcomers, idle->items[i]);
        }
    }
    size_t seated = newcomers.count <= (size_t)empty ? 0 : newcomers.count;
    RS_VEC_FOR (attendee, &meeting->attendees) {
        if (is_empty_seat(attendee) && seated < newcomers.count) {
            int32_t slot = newcomers.items[seated++];
            *attendee = (struct rs_attendee){.who = {rs_slot_rank(waits, slot), slot}, .progress = RS_PROGRESS_ABSENT};
        }
    }
    RS_VEC_FREE(&newcomers);
}

static void account_for_empty_seats(struct rs_waits *waits)
{
    const struct rs_scene *scene = &waits->scene;
    slot_list idle = {0};
    for (int32_t rank = 0; rank < scene->job->world_size; rank++) {
        int32_t slot = rs_job_slot(scene->job, rank);
        if (slot == RS_UNKNOWN && !rs_job_left_out(scene->job, rank)) {
            RS_VEC_PUSH(&waits->missing, rank);
        } else if (slot != RS_UNKNOWN && scene->actors[slot].unfinished.count == 0) {
            RS_VEC_PUSH(&idle, slot);
        }
    }
    if (waits->missing.count == 0 && idle.count <= MAX_IDLE_CANDIDATES) {
        RS_VEC_FOR (meeting, &waits->meetings) {
            seat_newcomers(waits, meeting, &idle);
        }
    }
    RS_VEC_FREE(&idle);
}

void rs_waits_build(struct rs_waits *waits, const struct rs_match *match, int64_t hang_after_ns)
{
    *waits = (struct rs_waits){0};
    rs_scene_build(&waits->scene, match, hang_after_ns);
    rs_meetings_gather(&waits->meetings, &waits->scene);
    account_for_empty_seats(waits);
    RS_VEC_FOR (meeting, &waits->meetings) {
        meeting->is_disputed = rs_meeting_is_disputed(&waits->scene, meeting);
        if (!meeting->is_disputed) {
            rs_mark_laggards(&waits->scene, meeting);
        }
    }
    number_nodes(waits);
    for (int32_t slot = 0; slot < waits->scene.actor_count; slot++) {
        connect_operations(waits, slot);
    }
    RS_VEC_FOR (meeting, &waits->meetings) {
        connect_meeting(waits, meeting);
    }
    rs_graph_index(&waits->graph);
}

void rs_waits_free(struct rs_waits *waits)
{
    rs_graph_free(&waits->graph);
    rs_meetings_free(&waits->meetings);
    rs_scene_free(&waits->scene);
    RS_VEC_FREE(&waits->owners);
    RS_VEC_FREE(&waits->missing);
    free(waits->first_op);
}
