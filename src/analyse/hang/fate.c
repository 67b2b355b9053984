#include "analyse/hang/fate.h"

#include "analyse/clocks.h"
#include "analyse/hang/presume.h"
#include "base/order.h"

/* Ranks that die together may have last written a heartbeat this far apart. */
#define HEARTBEAT_SPREAD_NS (1500 * RS_MS)
/* How wrong a clock may be that nothing ties to the others. */
#define UNALIGNED_ERROR_NS (30 * RS_SECOND)

typedef RS_VEC(int64_t) time_list;

/* For how long the typical stuck rank had not moved, and when it was last seen, on the common clock. */
struct standstill {
    int64_t length_ns;
    int64_t ended_ns;
};

static int64_t first_unfinished_turn(const struct rs_actor *actor)
{
    int64_t first = (int64_t)actor->program.count;
    RS_VEC_FOR (unfinished, &actor->unfinished) {
        first = RS_MIN(first, unfinished->turn);
    }
    return first;
}

/* A host may go on calling long after its GPU has stopped, so a call behind an unfinished one is not progress. */
static void measure(struct rs_actor *actor)
{
    int64_t first_unfinished = first_unfinished_turn(actor);
    bool *is_unfinished = rs_alloc(actor->program.count, sizeof *is_unfinished);
    RS_VEC_FOR (unfinished, &actor->unfinished) {
        is_unfinished[unfinished->turn] = true;
    }
    actor->seen_ns = rs_last_heartbeat(actor->rank);
    actor->moved_ns = RS_NO_TIME;
    int64_t sure_since_ns = RS_NO_TIME;
    for (int64_t turn = 0; turn < (int64_t)actor->program.count; turn++) {
        const struct rs_op *op = actor->program.items[turn];
        int64_t moved_ns = RS_MAX(op->start_ns, turn <= first_unfinished ? op->enqueue_ns : RS_NO_TIME);
        if (!is_unfinished[turn]) {
            moved_ns = RS_MAX(moved_ns, op->end_ns);
            sure_since_ns = RS_MAX(sure_since_ns, rs_op_time(op));
        }
        actor->moved_ns = RS_MAX(actor->moved_ns, moved_ns);
        actor->seen_ns = RS_MAX(actor->seen_ns, RS_MAX(op->enqueue_ns, RS_MAX(op->start_ns, op->end_ns)));
    }
    free(is_unfinished);
    RS_VEC_FOR (gap, &actor->rank->gaps) {
        bool is_open = gap->to_ns == RS_NO_TIME || gap->to_ns >= sure_since_ns;
        actor->blind |= is_open && gap->cause != RS_GAP_ROTATED;
    }
}

/* Frees the list. */
static int64_t median(time_list *times)
{
    RS_VEC_SORT(times, rs_ascending_int64);
    int64_t middle = times->count == 0 ? RS_NO_TIME : times->items[times->count / 2];
    RS_VEC_FREE(times);
    return middle;
}

static struct standstill find_standstill(const struct rs_scene *scene, const struct rs_clock *clocks)
{
    time_list stalls = {0};
    time_list seen = {0};
    for (int32_t slot = 0; slot < scene->actor_count; slot++) {
        const struct rs_actor *actor = &scene->actors[slot];
        if (rs_actor_is_stuck(scene, actor)) {
            RS_VEC_PUSH(&stalls, rs_actor_stall(scene, actor));
            RS_VEC_PUSH(&seen, rs_common_time(&clocks[slot], actor->seen_ns));
        }
    }
    return (struct standstill){median(&stalls), median(&seen)};
}

/* Whether its heartbeats may only have been lost. They go on while recording is overloaded or off. */
static bool is_cut_short(const struct rs_actor *actor)
{
    RS_VEC_FOR (gap, &actor->rank->gaps) {
        bool is_last = gap->to_ns == RS_NO_TIME || gap->to_ns >= actor->seen_ns;
        if (is_last && gap->cause != RS_GAP_OVERLOAD && gap->cause != RS_GAP_OFF && gap->cause != RS_GAP_ROTATED) {
            return true;
        }
    }
    return false;
}

/* Whether every other member finished the collective that it was last seen in. If so, that was no part of the hang. */
static bool was_passed(const struct rs_scene *scene, const struct rs_actor *actor)
{
    struct rs_call own = {.op = actor->unfinished.items[0].op};
    uint32_t comm = rs_op_comm(actor->rank, own.op);
    RS_VEC_FOR (witness, &scene->witnesses[comm]) {
        if (&scene->actors[witness->slot] == actor) {
            continue;
        }
        const struct rs_call *call =
            rs_lane_at_or_before(rs_scene_collectives(scene, witness->slot, comm), rs_call_series(&own), own.op->seq);
        if (call == NULL || call->seq != own.op->seq || call->progress != RS_PROGRESS_FINISHED) {
            return false;
        }
    }
    return true;
}

static int64_t clock_error(const struct rs_clock *clock)
{
    return clock->aligned ? clock->error_ns : UNALIGNED_ERROR_NS;
}

/* The start of the lane's last collective that cannot have finished without every member, or RS_NO_TIME. */
static int64_t last_joint_start(const struct rs_scene *scene, const struct rs_call_lane *lane)
{
    for (size_t i = lane->direction == RS_DIRECTION_NONE ? lane->calls.count : 0; i-- > 0;) {
        const struct rs_op *op = lane->calls.items[i].op;
        if (lane->calls.items[i].progress == RS_PROGRESS_FINISHED && rs_kind_synchronises(op->kind) &&
            rs_op_is_placed(op) && !rs_end_is_doubtful(scene->actors[lane->slot].rank, op, scene->hang_after_ns)) {
            return op->start_ns;
        }
    }
    return RS_NO_TIME;
}

/* For each communicator, until when all its members were surely alive, on the common clock. The caller frees it. */
static int64_t *find_proofs_of_life(const struct rs_scene *scene, const struct rs_clock *clocks)
{
    int64_t *alive_ns = rs_alloc(scene->job->comms.count, sizeof *alive_ns);
    for (size_t comm = 0; comm < scene->job->comms.count; comm++) {
        alive_ns[comm] = RS_NO_TIME;
    }
    RS_VEC_FOR (lane, &scene->lanes) {
        const struct rs_clock *clock = &clocks[lane->slot];
        int64_t start_ns = rs_common_time(clock, last_joint_start(scene, lane));
        if (start_ns != RS_NO_TIME) {
            alive_ns[lane->comm] = RS_MAX(alive_ns[lane->comm], start_ns - clock_error(clock));
        }
    }
    return alive_ns;
}

static bool outlived_its_record(const struct rs_actor *actor, const struct rs_clock *clock, const int64_t *alive_ns)
{
    if (actor->seen_ns == RS_NO_TIME || actor->rank->exit_ns != RS_NO_TIME) {
        return false;
    }
    int64_t gone_ns = rs_common_time(clock, actor->seen_ns) + clock_error(clock) + HEARTBEAT_SPREAD_NS;
    RS_VEC_FOR (joined, &actor->rank->comms) {
        if (joined->comm != RS_NO_COMM && alive_ns[joined->comm] > gone_ns) {
            return true;
        }
    }
    return false;
}

/* A rank that waited for a good while before it went was ended by the hang, and is not its cause. */
static enum rs_fate fate_of(const struct rs_scene *scene, const struct rs_actor *actor, struct standstill standstill)
{
    int64_t patience_ns = scene->hang_after_ns / 2;
    int64_t stall_ns = rs_actor_stall(scene, actor);
    bool has_waited = stall_ns >= patience_ns;
    if (actor->silent_ns <= standstill.length_ns / 2) {
        return has_waited || stall_ns == RS_UNKNOWN ? RS_FATE_NONE : RS_FATE_BUSY;
    }
    if (is_cut_short(actor) || (has_waited && actor->unfinished.count > 0 && !was_passed(scene, actor))) {
        return RS_FATE_NONE;
    }
    bool long_before = actor->silent_ns - standstill.length_ns > RS_MAX(scene->hang_after_ns, 2 * HEARTBEAT_SPREAD_NS);
    return long_before ? RS_FATE_FADED : RS_FATE_DEAD;
}

/* A death breaks connections, and the ranks at their other ends fail in turn, in the middle of an operation. */
static void spare_later_deaths(struct rs_scene *scene)
{
    const struct rs_actor *first = NULL;
    bool one_was_killed = false;
    for (int32_t slot = 0; slot < scene->actor_count; slot++) {
        const struct rs_actor *actor = &scene->actors[slot];
        if (actor->fate == RS_FATE_DEAD) {
            first = first == NULL || actor->silent_ns > first->silent_ns ? actor : first;
            one_was_killed |= actor->rank->exit_ns == RS_NO_TIME || actor->unfinished.count == 0;
        }
    }
    for (int32_t slot = 0; first != NULL && slot < scene->actor_count; slot++) {
        struct rs_actor *actor = &scene->actors[slot];
        bool gave_up = one_was_killed && actor->rank->exit_ns != RS_NO_TIME;
        bool later = first->silent_ns - actor->silent_ns > HEARTBEAT_SPREAD_NS;
        if (actor->fate == RS_FATE_DEAD && actor->unfinished.count > 0 && (gave_up || later)) {
            actor->fate = RS_FATE_NONE;
        }
    }
}

void rs_judge_fates(struct rs_scene *scene, const struct rs_match *match)
{
    for (int32_t slot = 0; slot < scene->actor_count; slot++) {
        measure(&scene->actors[slot]);
    }
    if (scene->is_snapshot) {
        return;
    }
    struct rs_clock *clocks = rs_clocks_fit(match);
    struct standstill standstill = find_standstill(scene, clocks);
    int64_t *alive_ns = find_proofs_of_life(scene, clocks);
    for (int32_t slot = 0; standstill.ended_ns != RS_NO_TIME && slot < scene->actor_count; slot++) {
        struct rs_actor *actor = &scene->actors[slot];
        int64_t seen_ns = rs_common_time(&clocks[slot], actor->seen_ns);
        actor->silent_ns = seen_ns == RS_NO_TIME ? standstill.length_ns : standstill.ended_ns - seen_ns;
        if (!clocks[slot].aligned && actor->moved_ns != RS_NO_TIME) {
            /* Its clock may be anywhere, so the length of its own record must agree. */
            actor->silent_ns = RS_MIN(actor->silent_ns, standstill.length_ns - rs_actor_stall(scene, actor));
        }
        actor->fate = fate_of(scene, actor, standstill);
        bool seems_dead = actor->fate == RS_FATE_DEAD || actor->fate == RS_FATE_FADED;
        if (seems_dead && outlived_its_record(actor, &clocks[slot], alive_ns)) {
            actor->fate = RS_FATE_UNRECORDED;
        }
    }
    spare_later_deaths(scene);
    free(alive_ns);
    free(clocks);
}
