#include "analyse/hang/presume.h"

#include "analyse/hang/difference.h"

/* How far a host is taken to run on past a collective that failed. */
#define MAX_RUN_AHEAD 16
#define NOT_WORKED_OUT INT64_MIN

bool rs_end_is_doubtful(const struct rs_rank *rank, const struct rs_op *op, int64_t hang_after_ns)
{
    if (rs_last_heartbeat(rank) == RS_NO_TIME) {
        return op->end_ns == RS_NO_TIME && rs_op_is_dumped(rank, op);
    }
    return op->end_ns == RS_NO_TIME || (op->flags & RS_FLAG_SUSPECT) || rs_op_duration(op) >= hang_after_ns;
}

static const struct rs_call *last_call(const struct rs_scene *scene, uint32_t comm, int32_t slot, uint8_t series,
                                       int64_t seq)
{
    return rs_lane_at_or_before(rs_scene_collectives(scene, slot, comm), series, seq);
}

static bool has_surely_finished(const struct rs_scene *scene, int32_t slot, const struct rs_op *op)
{
    return op->state == RS_STATE_DONE && op->end_ns != RS_NO_TIME &&
           !rs_end_is_doubtful(scene->actors[slot].rank, op, scene->hang_after_ns);
}

/* The first two witnesses are enough to find one other than the rank itself. */
static bool another_finished(const struct rs_scene *scene, const struct rs_call_lane *lane, const struct rs_call *call)
{
    const rs_witnesses *witnesses = &scene->witnesses[lane->comm];
    size_t asked = lane->direction == RS_DIRECTION_NONE ? RS_MIN(witnesses->count, 2) : 0;
    for (size_t i = 0; i < asked; i++) {
        const struct rs_call *other =
            last_call(scene, lane->comm, witnesses->items[i].slot, rs_call_series(call), call->seq);
        if (other != NULL && other->seq == call->seq && other->op->state == RS_STATE_DONE &&
            other->op->end_ns != RS_NO_TIME && rs_collectives_differ(call->op, other->op) == RS_DIFFERENCE_NONE) {
            return true;
        }
    }
    return false;
}

/* A lane finishes in order. Across lanes it takes more: the rank went on, and the operation is over for others. */
static void mend_lost_ends(const struct rs_scene *scene, struct rs_call_lane *lane, uint32_t turns_done)
{
    bool later_finished = false;
    for (size_t i = lane->calls.count; i-- > 0;) {
        struct rs_call *call = &lane->calls.items[i];
        bool went_on = call->progress == RS_PROGRESS_RUNNING && call->turn < turns_done;
        if (later_finished || (went_on && another_finished(scene, lane, call))) {
            call->progress = RS_PROGRESS_FINISHED;
        }
        later_finished |= has_surely_finished(scene, lane->slot, call->op);
    }
}

/* An abort that the rank outlived, going on to call and finish more, was the end of one communicator only. */
static void forget_old_aborts(const struct rs_scene *scene, struct rs_call_lane *lane, const struct rs_op *last_done)
{
    int64_t outlived_before_ns = rs_op_time(last_done) - scene->hang_after_ns;
    bool outlived = false;
    RS_VEC_FOR (call, &lane->calls) {
        outlived |= call->op->state == RS_STATE_ABORTED && rs_op_time(call->op) < outlived_before_ns;
        call->progress = outlived ? RS_PROGRESS_FINISHED : call->progress;
    }
}

void rs_presume_finished(struct rs_scene *scene)
{
    uint32_t *turns_done = rs_alloc(scene->actor_count, sizeof *turns_done);
    for (int32_t slot = 0; slot < scene->actor_count; slot++) {
        const struct rs_actor *actor = &scene->actors[slot];
        uint32_t turns = (uint32_t)actor->program.count;
        while (turns > 0 && !has_surely_finished(scene, slot, actor->program.items[turns - 1])) {
            turns--;
        }
        turns_done[slot] = turns;
    }
    RS_VEC_FOR (lane, &scene->lanes) {
        uint32_t turns = turns_done[lane->slot];
        if (turns > 0) {
            mend_lost_ends(scene, lane, turns);
            forget_old_aborts(scene, lane, scene->actors[lane->slot].program.items[turns - 1]);
        }
    }
    free(turns_done);
}

static int64_t last_called_by_all(const struct rs_scene *scene, uint32_t comm, uint8_t series)
{
    int64_t least = INT64_MAX;
    RS_VEC_FOR (witness, &scene->witnesses[comm]) {
        const struct rs_call *call = last_call(scene, comm, witness->slot, series, INT64_MAX);
        const struct rs_rank *rank = scene->actors[witness->slot].rank;
        if (call != NULL) {
            least = RS_MIN(least, call->seq);
        } else if (rank->gaps.count == 0 && rank->earlier_ops == 0) {
            return RS_UNKNOWN;
        }
    }
    return least;
}

static bool members_disagree(const struct rs_scene *scene, uint32_t comm, uint8_t series, int64_t seq)
{
    const struct rs_call *first = NULL;
    RS_VEC_FOR (witness, &scene->witnesses[comm]) {
        const struct rs_call *call = last_call(scene, comm, witness->slot, series, seq);
        if (call == NULL || call->seq != seq) {
            continue;
        }
        first = first != NULL ? first : call;
        if (rs_collectives_differ(first->op, call->op) != RS_DIFFERENCE_NONE) {
            return true;
        }
    }
    return false;
}

/* The number of the last collective that can have finished. */
static int64_t last_possible(const struct rs_scene *scene, uint32_t comm, uint8_t series)
{
    int64_t last = last_called_by_all(scene, comm, series);
    for (int64_t back = RS_MIN(last, MAX_RUN_AHEAD); back >= 0; back--) {
        if (members_disagree(scene, comm, series, last - back)) {
            return last - back - 1;
        }
    }
    return last;
}

static void presume_on_lane(struct rs_scene *scene, struct rs_call_lane *lane, struct rs_map *limits)
{
    const struct rs_rank *rank = scene->actors[lane->slot].rank;
    size_t presumed = 0;
    for (size_t i = lane->calls.count; i-- > 0;) {
        struct rs_call *call = &lane->calls.items[i];
        if (call->progress != RS_PROGRESS_FINISHED) {
            continue;
        }
        if (!rs_end_is_doubtful(rank, call->op, scene->hang_after_ns)) {
            return;
        }
        int64_t *limit = rs_map_put(limits, (struct rs_key){lane->comm, rs_call_series(call)}, NOT_WORKED_OUT);
        if (*limit == NOT_WORKED_OUT) {
            *limit = last_possible(scene, lane->comm, rs_call_series(call));
        }
        if (call->seq <= *limit) {
            return;
        }
        call->progress = call->op->start_ns == RS_NO_TIME ? RS_PROGRESS_PENDING : RS_PROGRESS_RUNNING;
        scene->is_skewed |= ++presumed > MAX_RUN_AHEAD && rs_op_is_dumped(rank, call->op);
    }
}

void rs_presume_unfinished(struct rs_scene *scene)
{
    struct rs_map limits = {0};
    RS_VEC_FOR (lane, &scene->lanes) {
        if (lane->direction == RS_DIRECTION_NONE) {
            presume_on_lane(scene, lane, &limits);
        }
    }
    rs_map_free(&limits);
}
