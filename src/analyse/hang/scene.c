#include "analyse/hang/scene.h"

#include "analyse/hang/fate.h"
#include "analyse/hang/presume.h"

#define HALF_WORD_BITS 32

static struct rs_key lane_key(int32_t slot, uint32_t comm, int32_t peer, enum rs_direction direction)
{
    return (struct rs_key){(uint64_t)slot << HALF_WORD_BITS | comm,
                           (uint64_t)direction << HALF_WORD_BITS | (uint32_t)peer};
}

struct rs_call_lane *rs_scene_lane(const struct rs_scene *scene, int32_t slot, uint32_t comm, int32_t peer,
                                   enum rs_direction direction)
{
    const int64_t *place = rs_map_find(&scene->lane_places, lane_key(slot, comm, peer, direction));
    return place == NULL ? NULL : &scene->lanes.items[*place];
}

const struct rs_call *rs_lane_at_or_before(const struct rs_call_lane *lane, uint8_t series, int64_t seq)
{
    for (size_t i = lane == NULL ? 0 : lane->calls.count; i-- > 0;) {
        const struct rs_call *call = &lane->calls.items[i];
        if (call->seq != RS_UNKNOWN && call->seq <= seq && rs_call_series(call) == series) {
            return call;
        }
    }
    return NULL;
}

size_t rs_actor_place(const struct rs_actor *actor, const struct rs_call *call)
{
    size_t place = 0;
    while (place < actor->unfinished.count && actor->unfinished.items[place].op != call->op) {
        place++;
    }
    return place;
}

static int64_t call_time(const struct rs_op *op)
{
    return op->enqueue_ns != RS_NO_TIME ? op->enqueue_ns : rs_op_time(op);
}

static int by_call_time(const void *a, const void *b)
{
    const struct rs_op *left = *(const struct rs_op *const *)a;
    const struct rs_op *right = *(const struct rs_op *const *)b;
    int order = RS_COMPARE(call_time(left), call_time(right));
    return order != 0 ? order : RS_COMPARE(left, right);
}

static void list_program(struct rs_actor *actor)
{
    bool ordered = true;
    RS_VEC_RESERVE(&actor->program, actor->rank->ops.count);
    RS_VEC_FOR (op, &actor->rank->ops) {
        ordered &= actor->program.count == 0 || call_time(op - 1) <= call_time(op);
        RS_VEC_PUSH(&actor->program, op);
    }
    if (!ordered) {
        RS_VEC_SORT(&actor->program, by_call_time);
    }
}

static enum rs_call_progress progress_of(const struct rs_op *op)
{
    if (op->state == RS_STATE_DONE) {
        return RS_PROGRESS_FINISHED;
    }
    if (op->state != RS_STATE_ENQUEUED) {
        return RS_PROGRESS_RUNNING;
    }
    return op->timing == RS_TIMING_NONE ? RS_PROGRESS_PENDING : RS_PROGRESS_QUEUED;
}

static void add_call(struct rs_scene *scene, struct rs_call_lane wanted, struct rs_call call)
{
    struct rs_key key = lane_key(wanted.slot, wanted.comm, wanted.peer, wanted.direction);
    size_t place = *rs_map_put(&scene->lane_places, key, (int64_t)scene->lanes.count);
    if (place == scene->lanes.count) {
        RS_VEC_PUSH(&scene->lanes, wanted);
    }
    RS_VEC_PUSH(&scene->lanes.items[place].calls, call);
}

/* Gives whether the operation is a group of sends and receives. */
static bool add_children(struct rs_scene *scene, struct rs_call_lane lane, struct rs_call parent)
{
    struct rs_detail detail = rs_op_detail(scene->actors[lane.slot].rank, parent.op);
    bool is_group = false;
    for (size_t i = 0; i < detail.child_count; i++) {
        const struct rs_child *child = &detail.children[i];
        if (child->kind == RS_CHILD_PEER && child->direction != RS_DIRECTION_NONE) {
            struct rs_call call = parent;
            call.seq = child->index;
            call.bytes = child->bytes;
            call.progress = child->end_ns != RS_NO_TIME ? RS_PROGRESS_FINISHED : parent.progress;
            lane.peer = child->peer;
            lane.direction = child->direction;
            add_call(scene, lane, call);
            is_group = true;
        }
    }
    return is_group;
}

static void add_calls(struct rs_scene *scene, int32_t slot, uint32_t turn)
{
    struct rs_actor *actor = &scene->actors[slot];
    const struct rs_op *op = actor->program.items[turn];
    struct rs_call_lane lane = {.slot = slot, .comm = rs_op_comm(actor->rank, op), .peer = RS_UNKNOWN};
    struct rs_call call = {.op = op, .seq = op->seq, .bytes = op->bytes, .turn = turn, .progress = progress_of(op)};
    if (!rs_op_is_joinable(actor->rank, op)) {
        actor->blind |= op->state != RS_STATE_DONE;
        return;
    }
    if (rs_kind_has_peer(op->kind)) {
        call.seq = op->flags & RS_FLAG_SEQ_INFERRED ? RS_UNKNOWN : op->seq;
        lane.peer = op->peer;
        lane.direction = op->kind == RS_OP_SEND ? RS_DIRECTION_SEND : RS_DIRECTION_RECV;
        add_call(scene, lane, call);
    } else if ((op->kind == RS_OP_ALL_TO_ALL || !add_children(scene, lane, call)) && op->seq != RS_UNKNOWN) {
        add_call(scene, lane, call);
    }
}

static int running_first(const void *a, const void *b)
{
    const struct rs_unfinished *left = a;
    const struct rs_unfinished *right = b;
    int order = RS_COMPARE(right->progress == RS_PROGRESS_RUNNING, left->progress == RS_PROGRESS_RUNNING);
    return order != 0 ? order : RS_COMPARE(left->turn, right->turn);
}

static void list_unfinished(struct rs_scene *scene)
{
    struct rs_map listed = {0};
    RS_VEC_FOR (lane, &scene->lanes) {
        struct rs_actor *actor = &scene->actors[lane->slot];
        RS_VEC_FOR (call, &lane->calls) {
            struct rs_key key = {.low = (uintptr_t)call->op};
            if (call->progress != RS_PROGRESS_FINISHED && (*rs_map_put(&listed, key, 0))++ == 0) {
                RS_VEC_PUSH(&actor->unfinished, (struct rs_unfinished){call->op, call->turn, call->progress});
                scene->is_snapshot |= rs_op_is_dumped(actor->rank, call->op);
            }
        }
    }
    rs_map_free(&listed);
    for (int32_t slot = 0; slot < scene->actor_count; slot++) {
        RS_VEC_SORT(&scene->actors[slot].unfinished, running_first);
    }
}

static void list_witnesses(struct rs_scene *scene)
{
    const struct rs_job *job = scene->job;
    scene->witnesses = rs_alloc(job->comms.count, sizeof *scene->witnesses);
    for (size_t place = 0; place < job->comms.count; place++) {
        const struct rs_comm *comm = &job->comms.items[place];
        for (int32_t seat = 0; seat < comm->size; seat++) {
            if (comm->members[seat].slot != RS_UNKNOWN) {
                RS_VEC_PUSH(&scene->witnesses[place], (struct rs_witness){seat, comm->members[seat].slot});
            }
        }
    }
}

void rs_scene_build(struct rs_scene *scene, const struct rs_match *match, int64_t hang_after_ns)
{
    const struct rs_job *job = match->job;
    *scene = (struct rs_scene){.job = job, .hang_after_ns = hang_after_ns, .actor_count = (int32_t)job->ranks.count};
    scene->actors = rs_alloc(job->ranks.count, sizeof *scene->actors);
    for (int32_t slot = 0; slot < scene->actor_count; slot++) {
        struct rs_actor *actor = &scene->actors[slot];
        actor->rank = job->ranks.items[slot];
        list_program(actor);
        for (uint32_t turn = 0; turn < actor->program.count; turn++) {
            add_calls(scene, slot, turn);
        }
    }
    list_witnesses(scene);
    rs_presume_finished(scene);
    rs_presume_unfinished(scene);
    list_unfinished(scene);
    rs_judge_fates(scene, match);
}

void rs_scene_free(struct rs_scene *scene)
{
    for (int32_t slot = 0; slot < scene->actor_count; slot++) {
        RS_VEC_FREE(&scene->actors[slot].program);
        RS_VEC_FREE(&scene->actors[slot].unfinished);
    }
    RS_VEC_FOR (lane, &scene->lanes) {
        RS_VEC_FREE(&lane->calls);
    }
    for (size_t comm = 0; comm < scene->job->comms.count; comm++) {
        RS_VEC_FREE(&scene->witnesses[comm]);
    }
    free(scene->witnesses);
    RS_VEC_FREE(&scene->lanes);
    rs_map_free(&scene->lane_places);
    free(scene->actors);
}
