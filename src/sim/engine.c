#include "sim/engine.h"

#include "sim/chance.h"
#include "sim/recorder.h"

#define QUEUE_DEPTH 64
/* Tasks are remembered for twice as long, since the last in the queue may wait for one a whole queue before it. */
#define REMEMBERED (2 * QUEUE_DEPTH)
#define NO_TASK (-1)
#define START_SPREAD_NS (20 * RS_MS)
#define CONNECT_LAYERS 12 /* the time to connect a group, in forward passes of a layer */
#define END_SPREAD_NS (3 * RS_US)

struct task {
    struct rs_work work;
    int64_t ready_ns; /* its enqueue, and then its start */
    int64_t end_ns;   /* RS_SIM_NEVER until known */
    int64_t after;    /* a task on another stream that must end first */
    int64_t next;     /* on its stream */
    uint32_t op;
    bool is_struck; /* the hang begins here */
};

struct stream {
    int64_t head;
    int64_t tail;
    int64_t free_ns;
    bool is_meeting; /* its head has started, and waits for the rest of its group */
};

struct player {
    const rs_program *program;
    struct rs_sim_group groups[RS_AXES];
    struct task queue[REMEMBERED];
    struct stream streams[RS_STREAMS];
    int64_t issued;
    int32_t step;
    size_t place; /* in the program */
    int64_t host_ns;
    int64_t death_ns;
    bool asked_to_connect[RS_AXES];
    bool is_scheduled;
    struct rs_sim_recorder recorder;
};

/* A communicator runs its operations in turn, so a group has one meeting at a time. */
struct meeting {
    int64_t number;
    int32_t arrived;
    int32_t connecting;
    int64_t latest_ns;
    int64_t connected_ns;
    bool is_stuck;
};

struct engine {
    const struct rs_plan *plan;
    bool records;
    struct player *players;
    struct meeting *meetings; /* by first member and axis */
    RS_VEC(int32_t) runnable;
    rs_sim_children children;
    struct rs_sim_outcome outcome;
};

static struct task *task_at(struct player *player, int64_t number)
{
    return &player->queue[(uint64_t)number % REMEMBERED];
}

/* A forgotten task ended before anything now in the queue was enqueued. */
static int64_t end_of(struct player *player, int64_t number)
{
    return number < 0 || number < player->issued - REMEMBERED ? 0 : task_at(player, number)->end_ns;
}

static struct meeting *meeting_of(struct engine *engine, struct rs_sim_group group)
{
    return &engine->meetings[group.first * RS_AXES + group.axis];
}

static void schedule(struct engine *engine, int32_t rank)
{
    if (!engine->players[rank].is_scheduled) {
        engine->players[rank].is_scheduled = true;
        RS_VEC_PUSH(&engine->runnable, rank);
    }
}

static void finish_head(struct engine *engine, struct player *player, struct stream *stream, int64_t end_ns)
{
    struct task *task = task_at(player, stream->head);
    task->end_ns = end_ns;
    stream->head = task->next;
    stream->free_ns = end_ns;
    stream->is_meeting = false;
    engine->outcome.end_ns = RS_MAX(engine->outcome.end_ns, end_ns);
}

static struct stream *meeting_stream(struct player *player, struct rs_sim_group group)
{
    struct stream *stream = player->streams;
    for (;; stream++) {
        if (stream->is_meeting) {
            struct rs_sim_group met = player->groups[task_at(player, stream->head)->work.instruction->axis];
            if (met.axis == group.axis && met.first == group.first) {
                return stream;
            }
        }
    }
}

static struct task *meeting_task(struct engine *engine, struct rs_sim_group group, int32_t place)
{
    struct player *player = &engine->players[rs_sim_group_member(group, place)];
    return task_at(player, meeting_stream(player, group)->head);
}

static void release(struct engine *engine, struct rs_transfer transfer, int32_t rank, int64_t end_ns)
{
    struct player *player = &engine->players[rank];
    struct stream *stream = meeting_stream(player, transfer.group);
    const struct task *task = task_at(player, stream->head);
    if (engine->records) {
        struct rs_op *op = &player->recorder.rank->ops.items[task->op];
        op->end_ns = end_ns;
        op->state = RS_STATE_DONE;
        if (engine->plan->spec.links) {
            transfer.instruction = task->work.instruction;
            rs_add_link_children(engine->plan, &transfer, rank, op, &engine->children);
            rs_record_children(&player->recorder, task->op, &engine->children);
        }
    }
    finish_head(engine, player, stream, end_ns);
    schedule(engine, rank);
}

static bool loses_a_member(const struct engine *engine, struct rs_sim_group group, int64_t end_ns)
{
    for (int32_t place = 0; end_ns > engine->plan->kill_ns && place < group.size; place++) {
        if (engine->players[rs_sim_group_member(group, place)].death_ns < end_ns) {
            return true;
        }
    }
    return false;
}

/* A broadcast's member waits only for those before it in the ring. */
static void hold_meeting(struct engine *engine, struct rs_sim_group group, struct meeting *meeting)
{
    const struct rs_plan *plan = engine->plan;
    const struct rs_work *work = &meeting_task(engine, group, 0)->work;
    struct rs_transfer transfer = {group, work->instruction, work->step, meeting->number, meeting->latest_ns};
    int64_t ns = rs_transfer_ns(plan, &transfer);
    if (meeting->is_stuck && plan->culprit_finishes) {
        release(engine, transfer, plan->culprit, meeting->latest_ns + ns / 2);
    }
    if (meeting->is_stuck || loses_a_member(engine, group, meeting->latest_ns + ns)) {
        return;
    }
    struct rs_dice dice = rs_dice_for(plan->spec.seed, RS_CHANCE_ENDING, group.first, meeting->number);
    int64_t begin_ns = transfer.instruction->kind == RS_OP_BROADCAST ? 0 : meeting->latest_ns;
    for (int32_t place = 0; place < group.size; place++) {
        int64_t start_ns = meeting_task(engine, group, place)->ready_ns;
        begin_ns = RS_MAX(begin_ns, start_ns);
        int64_t spread_ns = (int64_t)rs_roll_real(&dice, 0, END_SPREAD_NS + (double)ns * plan->spec.jitter);
        release(engine, transfer, rs_sim_group_member(group, place), begin_ns + ns + spread_ns);
    }
    meeting->number++;
    meeting->arrived = 0;
}

static void arrive(struct engine *engine, struct player *player, struct stream *stream, struct task *task)
{
    struct rs_sim_group group = player->groups[task->work.instruction->axis];
    struct meeting *meeting = meeting_of(engine, group);
    if (engine->records) {
        struct rs_op *op = &player->recorder.rank->ops.items[task->op];
        op->start_ns = task->ready_ns;
        op->state = RS_STATE_STARTED;
    }
    stream->is_meeting = true;
    meeting->latest_ns = RS_MAX(meeting->latest_ns, task->ready_ns);
    meeting->is_stuck |= task->is_struck;
    engine->outcome.end_ns = RS_MAX(engine->outcome.end_ns, task->ready_ns);
    if (++meeting->arrived == group.size) {
        hold_meeting(engine, group, meeting);
    }
}

static bool advance_stream(struct engine *engine, struct player *player, struct stream *stream)
{
    if (stream->head == NO_TASK || stream->is_meeting) {
        return false;
    }
    struct task *task = task_at(player, stream->head);
    enum rs_action action = task->work.instruction->action;
    int64_t after_ns = end_of(player, task->after);
    int64_t start_ns = RS_MAX(RS_MAX(task->ready_ns, stream->free_ns), after_ns);
    if (start_ns >= player->death_ns || (task->is_struck && action == RS_DO_COMPUTE)) {
        return false;
    }
    if (action == RS_DO_COMMUNICATE) {
        task->ready_ns = start_ns + rs_work_launch_ns(engine->plan, &task->work);
        arrive(engine, player, stream, task);
    } else {
        int64_t ns = action == RS_DO_COMPUTE ? rs_work_compute_ns(engine->plan, &task->work) : 0;
        finish_head(engine, player, stream, start_ns + ns);
    }
    return true;
}

/* NCCL connects a group inside its first call, which blocks the hosts until all have made it. */
static int64_t connected_ns(struct engine *engine, struct player *player, enum rs_axis axis)
{
    struct rs_sim_group group = player->groups[axis];
    struct meeting *meeting = meeting_of(engine, group);
    if (!player->asked_to_connect[axis]) {
        player->asked_to_connect[axis] = true;
        int64_t ready_ns = player->host_ns + CONNECT_LAYERS * engine->plan->spec.layer_ns;
        meeting->connected_ns = RS_MAX(meeting->connected_ns, ready_ns);
        meeting->connecting++;
        for (int32_t place = 0; meeting->connecting == group.size && place < group.size; place++) {
            schedule(engine, rs_sim_group_member(group, place));
        }
    }
    return meeting->connecting == group.size ? meeting->connected_ns : RS_SIM_NEVER;
}

static int64_t host_ready_ns(struct engine *engine, struct player *player, const struct rs_instruction *instruction)
{
    int64_t needed_ns = 0;
    if (instruction->action == RS_DO_SYNC) {
        needed_ns = end_of(player, player->streams[RS_STREAM_MAIN].tail);
    } else if (instruction->action == RS_DO_COMMUNICATE && player->step == 0) {
        needed_ns = connected_ns(engine, player, instruction->axis);
    }
    int64_t room_ns = end_of(player, player->issued - QUEUE_DEPTH);
    return RS_MAX(player->host_ns, RS_MAX(needed_ns, room_ns));
}

static void enqueue(struct player *player, struct task *task)
{
    const struct rs_instruction *instruction = task->work.instruction;
    struct stream *stream = &player->streams[instruction->stream];
    if (instruction->action == RS_DO_AWAIT) {
        task->after = player->issued - instruction->distance;
    } else if (instruction->stream != RS_STREAM_MAIN) {
        task->after = player->streams[RS_STREAM_MAIN].tail;
    }
    if (stream->head == NO_TASK) {
        stream->head = player->issued;
    } else {
        task_at(player, stream->tail)->next = player->issued;
    }
    stream->tail = player->issued;
    task->end_ns = RS_SIM_NEVER;
}

static void move_on(struct engine *engine, struct player *player, int32_t rank)
{
    player->issued++;
    if (++player->place < player->program->count) {
        return;
    }
    player->place = 0;
    player->step++;
    if (rank == engine->plan->culprit && player->step == engine->plan->onset) {
        engine->outcome.onset_ns = player->host_ns;
    }
}

static bool advance_host(struct engine *engine, struct player *player, int32_t rank)
{
    const struct rs_plan *plan = engine->plan;
    enum rs_sim_fault fault = plan->spec.fault;
    bool hangs_now = player->step == plan->onset && plan->struck[rank] && rs_sim_hangs(fault) && !rs_sim_kills(fault);
    bool is_struck = hangs_now && player->place == plan->instruction;
    size_t place = player->place;
    if (hangs_now && fault == RS_SIM_DEADLOCK && place - plan->instruction < 2) {
        place = is_struck ? place + 1 : place - 1;
    }
    if (player->step == plan->spec.steps || (is_struck && fault == RS_SIM_NEVER_ENQUEUED)) {
        return false;
    }
    struct rs_work work = {&player->program->items[place], rank, player->step, player->issued};
    int64_t ready_ns = host_ready_ns(engine, player, work.instruction);
    if (ready_ns >= player->death_ns) {
        return false;
    }
    player->host_ns = ready_ns + rs_work_host_ns(plan, &work);
    struct task *task = task_at(player, player->issued);
    *task = (struct task){work, player->host_ns, player->host_ns, NO_TASK, NO_TASK, .is_struck = is_struck};
    if (work.instruction->action >= RS_DO_COMPUTE) {
        enqueue(player, task);
    }
    if (work.instruction->action == RS_DO_COMMUNICATE && engine->records) {
        bool is_wrong = is_struck && rs_sim_mismatches(fault);
        task->op = rs_record_enqueue(&player->recorder, plan, &work, player->host_ns, is_wrong);
    }
    move_on(engine, player, rank);
    return true;
}

static void advance(struct engine *engine, int32_t rank)
{
    struct player *player = &engine->players[rank];
    for (bool moved = true; moved;) {
        moved = false;
        while (advance_host(engine, player, rank)) {
            moved = true;
        }
        for (int i = 0; i < RS_STREAMS; i++) {
            while (advance_stream(engine, player, &player->streams[i])) {
                moved = true;
            }
        }
    }
    player->is_scheduled = false;
}

static void seat_player(struct engine *engine, int32_t rank, struct rs_job *job)
{
    const struct rs_plan *plan = engine->plan;
    struct player *player = &engine->players[rank];
    struct rs_dice dice = rs_dice_for(plan->spec.seed, RS_CHANCE_RANK, rank, 1);
    player->program = rs_plan_program(plan, rank);
    player->host_ns = rs_roll_int(&dice, 0, START_SPREAD_NS);
    player->death_ns = rs_sim_kills(plan->spec.fault) && plan->struck[rank] ? plan->kill_ns : RS_SIM_NEVER;
    for (int axis = 0; axis < RS_AXES; axis++) {
        player->groups[axis] = rs_sim_group_of(&plan->spec, axis, rank);
    }
    for (int i = 0; i < RS_STREAMS; i++) {
        player->streams[i] = (struct stream){.head = NO_TASK, .tail = NO_TASK};
    }
    if (job != NULL) {
        rs_sim_recorder_start(&player->recorder, plan, rank, rs_job_add_rank(job));
    }
    schedule(engine, rank);
}

static void record_stuck_links(struct engine *engine, int32_t rank)
{
    struct player *player = &engine->players[rank];
    for (int i = 0; i < RS_STREAMS; i++) {
        if (player->streams[i].is_meeting) {
            const struct task *task = task_at(player, player->streams[i].head);
            struct rs_transfer transfer = {player->groups[task->work.instruction->axis], task->work.instruction};
            bool stalled = engine->plan->spec.fault == RS_SIM_STALLED_TRANSFER && task->is_struck;
            const struct rs_op *op = &player->recorder.rank->ops.items[task->op];
            rs_add_stuck_children(engine->plan, &transfer, rank, op, stalled, &engine->children);
            rs_record_children(&player->recorder, task->op, &engine->children);
        }
    }
}

struct rs_sim_outcome rs_engine_run(const struct rs_plan *plan, struct rs_job *job)
{
    int32_t ranks = rs_sim_ranks(&plan->spec);
    struct engine engine = {
        .plan = plan,
        .records = job != NULL,
        .players = rs_alloc(ranks, sizeof *engine.players),
        .meetings = rs_alloc((size_t)ranks * RS_AXES, sizeof *engine.meetings),
    };
    for (int32_t rank = 0; rank < ranks; rank++) {
        seat_player(&engine, rank, job);
    }
    while (engine.runnable.count > 0) {
        advance(&engine, engine.runnable.items[--engine.runnable.count]);
    }
    for (int32_t rank = 0; engine.records && plan->spec.links && rank < ranks; rank++) {
        record_stuck_links(&engine, rank);
    }
    free(engine.players);
    free(engine.meetings);
    RS_VEC_FREE(&engine.runnable);
    RS_VEC_FREE(&engine.children);
    return engine.outcome;
}
