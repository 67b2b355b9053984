#include "sim/ending.h"

#include "base/intern.h"
#include "sim/rng.h"

#include <signal.h>

#define FLUSH_NS (250 * RS_MS) /* what a killed process may not have written */
#define HEARTBEAT_NS RS_SECOND
#define TEARDOWN_NS (2 * RS_SECOND)
#define UNWIND_NS (800 * RS_MS) /* the longest from an exception to the exit */
#define POLL_NS (100 * RS_MS)   /* until a launcher notices that a worker has ended */
#define SETUP_NS RS_MS

enum manner {
    STILL_RUNNING,
    EXITED,
    RAISED,
    TIMED_OUT,
    KILLED,  /* by SIGKILL, or with its host */
    STOPPED, /* by its launcher */
};

struct ending {
    enum manner manner;
    int64_t ns;
    int64_t unwritten_ns; /* at the end of its records */
};

static void forget_links(struct rs_rank *record, const struct rs_op *op)
{
    if (op->detail != 0) {
        struct rs_stored_detail *detail = &record->details.items[op->detail - 1];
        uint32_t kept = 0;
        while (kept < detail->child_count && record->children.items[detail->first_child + kept].kind == RS_CHILD_PEER) {
            kept++;
        }
        detail->child_count = kept;
    }
}

/* Leaves the record as it stood at that time. */
static void cut(struct rs_rank *record, int64_t ns)
{
    while (record->ops.count > 0 && RS_VEC_LAST(&record->ops)->enqueue_ns > ns) {
        record->ops.count--;
    }
    RS_VEC_FOR (op, &record->ops) {
        if (op->end_ns > ns || op->start_ns > ns) {
            op->end_ns = RS_NO_TIME;
            op->start_ns = op->start_ns > ns ? RS_NO_TIME : op->start_ns;
            op->state = op->start_ns == RS_NO_TIME ? RS_STATE_ENQUEUED : RS_STATE_STARTED;
            forget_links(record, op);
        }
    }
    while (record->steps.count > 0 && RS_VEC_LAST(&record->steps)->end_ns > ns) {
        record->steps.count--;
    }
    record->alive_ns = ns;
}

static bool is_waiting(const struct rs_plan *plan, int32_t rank, const struct rs_rank *record)
{
    RS_VEC_FOR (op, &record->ops) {
        if (op->state != RS_STATE_DONE) {
            return true;
        }
    }
    return plan->spec.fault == RS_SIM_NEVER_JOINED && !plan->affected[rank];
}

/* Ranks that wait time out and leave. The launcher then stops the rest. */
static struct ending end_of_hang(const struct rs_plan *plan, int64_t end_ns, bool waits, struct rs_rng *rng)
{
    const struct rs_sim_spec *spec = &plan->spec;
    if (spec->killed) {
        int64_t failure_ns = rs_sim_kills(spec->fault) ? plan->kill_ns : end_ns + UNWIND_NS;
        int64_t ns = failure_ns + spec->hang_ns + rs_rng_int(rng, 0, POLL_NS);
        return (struct ending){STOPPED, ns, rs_rng_int(rng, 0, FLUSH_NS)};
    }
    if (spec->aborts) {
        int64_t ns = end_ns + spec->hang_ns + rs_rng_int(rng, 0, TEARDOWN_NS);
        return waits ? (struct ending){TIMED_OUT, ns} : (struct ending){STOPPED, ns + TEARDOWN_NS};
    }
    return (struct ending){STILL_RUNNING, end_ns + spec->hang_ns + rs_rng_int(rng, 0, HEARTBEAT_NS)};
}

static struct ending ending_of(const struct rs_plan *plan, int64_t end_ns, int32_t rank, const struct rs_rank *record)
{
    enum rs_sim_fault fault = plan->spec.fault;
    struct rs_rng rng = rs_rng_for(plan->spec.seed, RS_RNG_ENDING, ~(uint64_t)rank, 0);
    int64_t death_ns = fault == RS_SIM_STOPPED ? plan->kill_ns : rs_plan_death_ns(plan, rank);
    if (death_ns != RS_SIM_NEVER) {
        enum manner manner = fault == RS_SIM_CANCELLED ? STOPPED : KILLED;
        return (struct ending){fault == RS_SIM_STOPPED ? STILL_RUNNING : manner, death_ns,
                               rs_rng_int(&rng, 0, RS_MIN(FLUSH_NS, death_ns))};
    }
    if (!rs_sim_hangs(fault) || (fault == RS_SIM_EXTRA_CALL && !plan->affected[rank])) {
        return (struct ending){EXITED, end_ns + rs_rng_int(&rng, RS_MS, FLUSH_NS)};
    }
    if ((fault == RS_SIM_EXCEPTION || fault == RS_SIM_ALL_FAIL) && plan->affected[rank]) {
        return (struct ending){RAISED, end_ns + rs_rng_int(&rng, POLL_NS, UNWIND_NS)};
    }
    return end_of_hang(plan, end_ns, is_waiting(plan, rank, record), &rng);
}

static void record_ending(const struct rs_sim_spec *spec, struct ending ending, struct rs_rank *record)
{
    bool exits = ending.manner == EXITED || ending.manner == RAISED || ending.manner == TIMED_OUT;
    RS_VEC_FOR (op, &record->ops) {
        if (ending.manner == TIMED_OUT && op->state == RS_STATE_STARTED) {
            op->state = RS_STATE_ABORTED;
        }
    }
    if (!exits) {
        cut(record, ending.ns - ending.unwritten_ns);
    }
    record->alive_ns = spec->heartbeats ? ending.ns - ending.unwritten_ns : RS_NO_TIME;
    record->exit_ns = spec->heartbeats && exits ? ending.ns : RS_NO_TIME;
}

static void record_setup(const struct rs_plan *plan, int32_t rank, struct ending ending, struct rs_rank *record)
{
    struct rs_activity setup = {.end_ns = SETUP_NS, .kind = RS_ACTIVITY_SETUP, .name = rs_intern("init_process_group")};
    if (plan->spec.fault == RS_SIM_NEVER_JOINED) {
        if (plan->affected[rank]) {
            return;
        }
        setup.end_ns = ending.manner == TIMED_OUT ? ending.ns - POLL_NS : RS_NO_TIME;
        setup.kind = ending.manner == TIMED_OUT ? RS_ACTIVITY_FAILED_SETUP : RS_ACTIVITY_SETUP;
    }
    RS_VEC_PUSH(&record->activities, setup);
}

static void record_failure(struct ending ending, struct rs_rank *record)
{
    if (ending.manner == RAISED || ending.manner == TIMED_OUT) {
        struct rs_failure failure = {
            .ns = ending.ns - POLL_NS,
            .status = 1,
            .exception = rs_intern(ending.manner == RAISED ? "ValueError" : "RuntimeError"),
            .message = rs_intern(ending.manner == RAISED ? "the batch is malformed" : "Timed out waiting for peers"),
        };
        RS_VEC_PUSH(&record->failures, failure);
    }
}

static struct rs_termination termination_of(struct ending ending, const struct rs_identity *who)
{
    bool has_signal = ending.manner == KILLED || ending.manner == STOPPED;
    return (struct rs_termination){
        .end_ns = ending.ns + POLL_NS,
        .role = RS_PROCESS_WORKER,
        .host = who->host,
        .pid = who->pid,
        .rank = who->rank,
        .status = has_signal ? RS_UNKNOWN : ending.manner != EXITED,
        .signal = has_signal ? (ending.manner == KILLED ? SIGKILL : SIGTERM) : RS_UNKNOWN,
        .parent_signal = RS_UNKNOWN,
        .stopped_ns = ending.manner == STOPPED ? ending.ns : RS_NO_TIME,
    };
}

/* A launcher that stops its workers although none of them failed was itself signalled, by the scheduler. */
static void record_launcher(struct rs_job *job, size_t first_worker)
{
    struct rs_termination command = job->terminations.items[first_worker];
    bool has_failed = false;
    bool has_stopped = false;
    for (size_t i = first_worker; i < job->terminations.count; i++) {
        const struct rs_termination *worker = &job->terminations.items[i];
        command.end_ns = RS_MAX(command.end_ns, worker->end_ns);
        has_stopped |= worker->stopped_ns != RS_NO_TIME;
        has_failed |= worker->stopped_ns == RS_NO_TIME && worker->status != 0;
    }
    command.role = RS_PROCESS_COMMAND;
    command.pid--;
    command.rank = RS_UNKNOWN;
    command.status = has_failed || has_stopped;
    command.signal = RS_UNKNOWN;
    command.stopped_ns = RS_NO_TIME;
    RS_VEC_PUSH(&job->terminations, command);
    for (size_t i = first_worker; has_stopped && !has_failed && i < job->terminations.count; i++) {
        job->terminations.items[i].parent_signal = SIGTERM;
    }
}

void rs_sim_end_host(const struct rs_plan *plan, int64_t end_ns, int32_t host, struct rs_job *job)
{
    const struct rs_sim_spec *spec = &plan->spec;
    int32_t first = host * RS_SIM_HOST_RANKS;
    int32_t count = RS_MIN(RS_SIM_HOST_RANKS, rs_sim_ranks(spec) - first);
    bool is_bystander = rs_plan_is_bystander(plan, host);
    bool has_launcher = spec->endings && !(spec->other_disk && is_bystander) &&
                        !(spec->fault == RS_SIM_DEAD_HOST && plan->affected[first]);
    size_t first_worker = job->terminations.count;
    for (int32_t rank = first; rank < first + count; rank++) {
        struct rs_rank *record = job->ranks.items[rank];
        struct ending ending = ending_of(plan, end_ns, rank, record);
        if (spec->late_files_ns > 0 && is_bystander) {
            ending = (struct ending){STILL_RUNNING, ending.ns, RS_MIN(spec->late_files_ns, ending.ns * 3 / 4)};
        }
        record_ending(spec, ending, record);
        if (spec->endings) {
            record_setup(plan, rank, ending, record);
            record_failure(ending, record);
        }
        if (has_launcher && ending.manner != STILL_RUNNING) {
            RS_VEC_PUSH(&job->terminations, termination_of(ending, &record->who));
        }
    }
    if (job->terminations.count == first_worker + (size_t)count) {
        record_launcher(job, first_worker);
    }
}
