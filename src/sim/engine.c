#include "sim/engine.h"

#include "sim/process.h"
#include "sim/rng.h"

#define START_SPREAD_NS (20 * RS_MS)
#define CONNECT_LAYERS 12 /* the time to connect a group, in forward passes of a layer */

/* A communicator runs its operations in turn, so a group has one rendezvous at a time. */
struct rendezvous {
    const struct rs_instruction *first_call;
    int64_t number;
    int32_t arrived;
    int32_t connecting;
    int64_t latest_ns;
    int64_t connected_ns;
    bool is_stuck;
};

struct engine {
    const struct rs_plan *plan;
    struct rs_sim_process *processes;
    struct rendezvous *rendezvous; /* by first member and axis */
    RS_VEC(int32_t) runnable;
    RS_VEC(int64_t) ends;   /* of the members of one operation */
    int64_t first_start_ns; /* of an operation that is recorded */
    rs_sim_children children;
    struct rs_sim_outcome outcome;
};

static struct rendezvous *rendezvous_of(struct engine *engine, struct rs_sim_group group)
{
    return &engine->rendezvous[group.first * RS_AXES + group.axis];
}

static void schedule(struct engine *engine, int32_t rank)
{
    if (!engine->processes[rank].is_scheduled) {
        engine->processes[rank].is_scheduled = true;
        RS_VEC_PUSH(&engine->runnable, rank);
    }
}

static void finish_head(struct engine *engine, struct rs_sim_process *process, struct rs_sim_stream_state *stream,
                        int64_t end_ns)
{
    struct rs_sim_task *task = rs_sim_task_at(process, stream->head);
    task->end_ns = end_ns;
    stream->head = task->next;
    stream->free_ns = end_ns;
    stream->is_waiting = false;
    if (task->work.step < engine->plan->spec.unrecorded) {
        process->unrecorded_end_ns = RS_MAX(process->unrecorded_end_ns, end_ns);
    }
    engine->outcome.end_ns = RS_MAX(engine->outcome.end_ns, end_ns);
}

static struct rs_sim_task *waiting_task(struct engine *engine, struct rs_sim_group group, int32_t place)
{
    struct rs_sim_process *process = &engine->processes[rs_sim_group_member(group, place)];
    return rs_sim_task_at(process, rs_sim_waiting_stream(process, group)->head);
}

static void release(struct engine *engine, struct rs_transfer transfer, int32_t rank, int64_t end_ns)
{
    struct rs_sim_process *process = &engine->processes[rank];
    struct rs_sim_stream_state *stream = rs_sim_waiting_stream(process, transfer.group);
    const struct rs_sim_task *task = rs_sim_task_at(process, stream->head);
    if (task->op != RS_SIM_NO_OP) {
        const struct rs_op *op = rs_sim_record_end(&process->recorder, engine->plan, task->op, end_ns);
        if (engine->plan->spec.links) {
            transfer.instruction = task->work.instruction;
            rs_add_link_children(engine->plan, &transfer, rank, op, &engine->children);
            rs_sim_record_children(&process->recorder, task->op, &engine->children);
        }
    }
    finish_head(engine, process, stream, end_ns);
    schedule(engine, rank);
}

static bool loses_a_member(const struct engine *engine, struct rs_sim_group group, int64_t end_ns)
{
    for (int32_t place = 0; end_ns > engine->plan->kill_ns && place < group.size; place++) {
        if (engine->processes[rs_sim_group_member(group, place)].death_ns < end_ns) {
            return true;
        }
    }
    return false;
}

static int64_t start_of(struct engine *engine, struct rs_sim_group group, int32_t place)
{
    return waiting_task(engine, group, (place + group.size) % group.size)->ready_ns;
}

/* A small broadcast is buffered, so a member waits only for those before it. One of a ring waits for its neighbours. */
static void complete_rendezvous(struct engine *engine, struct rs_sim_group group, struct rendezvous *rendezvous)
{
    const struct rs_plan *plan = engine->plan;
    const struct rs_work *work = &waiting_task(engine, group, 0)->work;
    struct rs_instruction call = *work->instruction;
    call.bytes = rs_work_bytes(plan, work);
    struct rs_transfer transfer = {group, &call, work->step, rendezvous->number, rendezvous->latest_ns};
    int64_t ns = rs_transfer_ns(plan, &transfer);
    if (rendezvous->is_stuck && plan->culprit_finishes) {
        release(engine, transfer, plan->culprit, rendezvous->latest_ns + ns / 2);
    }
    if (rendezvous->is_stuck || loses_a_member(engine, group, rendezvous->latest_ns + ns)) {
        return;
    }
    struct rs_rng rng = rs_rng_for(plan->spec.seed, RS_RNG_ENDING, group.first, rendezvous->number);
    int64_t begin_ns = call.kind == RS_OP_BROADCAST && call.bytes < RS_SIM_SMALL_BYTES ? 0 : rendezvous->latest_ns;
    engine->ends.count = 0;
    for (int32_t place = 0; place < group.size; place++) {
        if (group.axis == RS_AXIS_CONTEXT) {
            begin_ns = RS_MAX(start_of(engine, group, place - 1), start_of(engine, group, place + 1));
        }
        begin_ns = RS_MAX(begin_ns, start_of(engine, group, place));
        int64_t spread_ns = (int64_t)rs_rng_real(&rng, 0, (double)rs_transfer_end_spread_ns(plan, ns));
        RS_VEC_PUSH(&engine->ends, begin_ns + ns + spread_ns);
    }
    for (int32_t place = 0; place < group.size; place++) {
        release(engine, transfer, rs_sim_group_member(group, place), engine->ends.items[place]);
    }
    rendezvous->number++;
    rendezvous->arrived = 0;
}

/* After a skipped call, later ones pair up wrongly and go through for as long as they are alike. */
static bool calls_differ(const struct rs_instruction *a, const struct rs_instruction *b)
{
    return !rs_axis_is_p2p(a->axis) && (a->kind != b->kind || a->bytes != b->bytes);
}

static void arrive(struct engine *engine, struct rs_sim_process *process, struct rs_sim_stream_state *stream,
                   struct rs_sim_task *task)
{
    struct rs_sim_group group = process->groups[task->work.instruction->axis];
    struct rendezvous *rendezvous = rendezvous_of(engine, group);
    if (task->op != RS_SIM_NO_OP) {
        rs_sim_record_start(&process->recorder, task->op, task->ready_ns);
    }
    if (rs_sim_is_recorded(engine->plan, &task->work)) {
        engine->first_start_ns = RS_MIN(engine->first_start_ns, task->ready_ns);
    }
    if (rendezvous->arrived == 0) {
        rendezvous->first_call = task->work.instruction;
    }
    stream->is_waiting = true;
    rendezvous->latest_ns = RS_MAX(rendezvous->latest_ns, task->ready_ns);
    rendezvous->is_stuck |= task->is_affected || calls_differ(rendezvous->first_call, task->work.instruction);
    engine->outcome.end_ns = RS_MAX(engine->outcome.end_ns, task->ready_ns);
    if (++rendezvous->arrived == group.size) {
        complete_rendezvous(engine, group, rendezvous);
    }
}

static bool advance_stream(struct engine *engine, struct rs_sim_process *process, struct rs_sim_stream_state *stream)
{
    if (stream->head == RS_SIM_NO_TASK || stream->is_waiting) {
        return false;
    }
    struct rs_sim_task *task = rs_sim_task_at(process, stream->head);
    enum rs_action action = task->is_left_out ? RS_DO_AWAIT : task->work.instruction->action;
    int64_t after_ns = rs_sim_end_of(process, task->after);
    int64_t start_ns = RS_MAX(RS_MAX(task->ready_ns, stream->free_ns), after_ns);
    if (start_ns >= process->death_ns || (task->is_affected && action == RS_DO_COMPUTE)) {
        return false;
    }
    if (action == RS_DO_COMMUNICATE) {
        task->ready_ns = start_ns + rs_work_launch_ns(engine->plan, &task->work);
        arrive(engine, process, stream, task);
    } else {
        int64_t ns = action == RS_DO_COMPUTE ? rs_work_compute_ns(engine->plan, &task->work) : 0;
        finish_head(engine, process, stream, start_ns + ns);
    }
    return true;
}

/* NCCL connects a group inside its first call, which blocks the hosts until all have made it. */
static int64_t connected_ns(struct engine *engine, struct rs_sim_process *process, enum rs_axis axis)
{
    struct rs_sim_group group = process->groups[axis];
    struct rendezvous *rendezvous = rendezvous_of(engine, group);
    if (!process->asked_to_connect[axis]) {
        process->asked_to_connect[axis] = true;
        int64_t ready_ns = process->host_ns + CONNECT_LAYERS * engine->plan->spec.layer_ns;
        rendezvous->connected_ns = RS_MAX(rendezvous->connected_ns, ready_ns);
        rendezvous->connecting++;
        for (int32_t place = 0; rendezvous->connecting == group.size && place < group.size; place++) {
            schedule(engine, rs_sim_group_member(group, place));
        }
    }
    return rendezvous->connecting == group.size ? rendezvous->connected_ns : RS_SIM_NEVER;
}

static int64_t host_ready_ns(struct engine *engine, struct rs_sim_process *process,
                             const struct rs_instruction *instruction)
{
    int64_t needed_ns = 0;
    if (instruction->action == RS_DO_SYNC || engine->plan->spec.gloo) {
        needed_ns = rs_sim_end_of(process, process->streams[RS_STREAM_MAIN].tail);
    }
    if (instruction->action == RS_DO_COMMUNICATE && process->step == 0 && needed_ns != RS_SIM_NEVER) {
        needed_ns = RS_MAX(needed_ns, connected_ns(engine, process, instruction->axis));
    }
    int64_t room_ns = rs_sim_end_of(process, process->issued - RS_SIM_QUEUE_DEPTH);
    return RS_MAX(process->host_ns, RS_MAX(needed_ns, room_ns));
}

static void move_on(struct engine *engine, struct rs_sim_process *process, int32_t rank)
{
    process->issued++;
    if (++process->place < process->program->count) {
        return;
    }
    process->place = 0;
    rs_sim_record_step(&process->recorder, engine->plan, process->step++, process->host_ns);
    if (rank == engine->plan->culprit && process->step == engine->plan->onset) {
        engine->outcome.onset_ns = process->host_ns;
    }
}

static bool advance_host(struct engine *engine, struct rs_sim_process *process, int32_t rank)
{
    const struct rs_plan *plan = engine->plan;
    enum rs_sim_fault fault = plan->spec.fault;
    bool hangs_now = process->step == plan->onset && plan->affected[rank] && rs_sim_blocks_a_call(fault);
    bool is_affected = hangs_now && process->place == plan->instruction;
    size_t place = process->place;
    if (hangs_now && fault == RS_SIM_DEADLOCK && place - plan->instruction < 2) {
        place = is_affected ? place + 1 : place - 1;
    }
    if (process->step == plan->spec.steps || (process->step == plan->onset && rs_plan_stops_host(plan, rank, place))) {
        return false;
    }
    struct rs_work work = {&process->program->items[place], rank, process->step, process->issued};
    int64_t ready_ns = host_ready_ns(engine, process, work.instruction);
    if (ready_ns >= process->death_ns) {
        return false;
    }
    bool is_left_out = rs_work_is_left_out(plan, &work);
    process->host_ns = ready_ns + (is_left_out ? 0 : rs_work_host_ns(plan, &work));
    struct rs_sim_task *task = rs_sim_task_at(process, process->issued);
    *task = (struct rs_sim_task){
        .work = work,
        .ready_ns = process->host_ns,
        .end_ns = process->host_ns,
        .after = RS_SIM_NO_TASK,
        .next = RS_SIM_NO_TASK,
        .op = RS_SIM_NO_OP,
        .is_affected = is_affected,
        .is_left_out = is_left_out,
    };
    if (work.instruction->action >= RS_DO_COMPUTE) {
        rs_sim_enqueue(process, task);
    }
    if (work.instruction->action == RS_DO_COMMUNICATE && !is_left_out) {
        bool is_wrong = is_affected && rs_sim_mismatches(fault);
        task->op = rs_sim_record_enqueue(&process->recorder, plan, &work, process->host_ns, is_wrong);
    }
    move_on(engine, process, rank);
    return true;
}

static void advance(struct engine *engine, int32_t rank)
{
    struct rs_sim_process *process = &engine->processes[rank];
    for (bool moved = true; moved;) {
        moved = false;
        while (advance_host(engine, process, rank)) {
            moved = true;
        }
        for (int i = 0; i < RS_STREAMS; i++) {
            while (advance_stream(engine, process, &process->streams[i])) {
                moved = true;
            }
        }
    }
    process->is_scheduled = false;
}

static void start_process(struct engine *engine, int32_t rank, struct rs_job *job)
{
    const struct rs_plan *plan = engine->plan;
    struct rs_sim_process *process = &engine->processes[rank];
    struct rs_rng rng = rs_rng_for(plan->spec.seed, RS_RNG_RANK, rank, 1);
    process->program = rs_plan_program(plan, rank);
    process->host_ns = rs_rng_int(&rng, 0, START_SPREAD_NS);
    process->death_ns = rs_plan_death_ns(plan, rank);
    for (int axis = 0; axis < RS_AXES; axis++) {
        process->groups[axis] = rs_sim_group_of(&plan->spec, axis, rank);
    }
    for (int i = 0; i < RS_STREAMS; i++) {
        process->streams[i] = (struct rs_sim_stream_state){.head = RS_SIM_NO_TASK, .tail = RS_SIM_NO_TASK};
    }
    if (job != NULL) {
        rs_sim_recorder_start(&process->recorder, plan, rank, rs_job_add_rank(job));
    }
    schedule(engine, rank);
}

static void record_stuck_links(struct engine *engine, int32_t rank)
{
    struct rs_sim_process *process = &engine->processes[rank];
    for (int i = 0; i < RS_STREAMS; i++) {
        const struct rs_sim_task *task = rs_sim_task_at(process, process->streams[i].head);
        if (process->streams[i].is_waiting && task->op != RS_SIM_NO_OP) {
            struct rs_transfer transfer = {process->groups[task->work.instruction->axis], task->work.instruction};
            bool stalled = engine->plan->spec.fault == RS_SIM_STALLED_TRANSFER && task->is_affected;
            const struct rs_op *op = &process->recorder.rank->ops.items[task->op];
            rs_add_stuck_children(engine->plan, &transfer, rank, op, stalled, &engine->children);
            rs_sim_record_children(&process->recorder, task->op, &engine->children);
        }
    }
}

static struct rs_span recorded_span(const struct engine *engine)
{
    const struct rs_plan *plan = engine->plan;
    struct rs_span span = {engine->first_start_ns, engine->outcome.end_ns};
    for (int32_t rank = 0; plan->spec.marks && rank < rs_sim_ranks(&plan->spec); rank++) {
        span.first_ns = RS_MIN(span.first_ns, engine->processes[rank].unrecorded_end_ns);
    }
    if (plan->spec.workload == RS_SIM_SERVING) {
        span.last_ns = engine->processes[plan->culprit].streams[RS_STREAM_MAIN].free_ns;
    }
    return span;
}

struct rs_sim_outcome rs_engine_run(const struct rs_plan *plan, struct rs_job *job)
{
    int32_t ranks = rs_sim_ranks(&plan->spec);
    struct engine engine = {
        .plan = plan,
        .first_start_ns = RS_SIM_NEVER,
        .processes = rs_alloc(ranks, sizeof *engine.processes),
        .rendezvous = rs_alloc((size_t)ranks * RS_AXES, sizeof *engine.rendezvous),
    };
    for (int32_t rank = 0; rank < ranks; rank++) {
        start_process(&engine, rank, job);
    }
    while (engine.runnable.count > 0) {
        advance(&engine, engine.runnable.items[--engine.runnable.count]);
    }
    for (int32_t rank = 0; plan->spec.links && rank < ranks; rank++) {
        record_stuck_links(&engine, rank);
    }
    engine.outcome.recorded = recorded_span(&engine);
    free(engine.processes);
    free(engine.rendezvous);
    RS_VEC_FREE(&engine.runnable);
    RS_VEC_FREE(&engine.ends);
    RS_VEC_FREE(&engine.children);
    return engine.outcome;
}
