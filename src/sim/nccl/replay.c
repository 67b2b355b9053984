#include "sim/nccl/replay.h"

#include "base/clock.h"
#include "base/hash.h"

#include <pthread.h>
#include <stdatomic.h>

#define CHANNELS 4
/* The step of the GPU's timer, from Hopper on. */
#define TIMER_STEP_NS 32
#define CATCH_UP_NS (20 * RS_US)

struct call {
    const struct rs_op *op;
    struct rs_fake_task *tasks;
    size_t task_count;
    _Atomic bool is_enqueued;
};

struct event {
    int64_t ns;
    struct call *call;
    bool is_end;
};

typedef RS_VEC(struct event) event_list;

struct replay {
    const struct rs_rank *rank;
    struct rs_fake_comm *comms;
    int64_t job_to_monotonic_ns;
    event_list enqueues;
    event_list kernels;
};

static int by_time(const void *a, const void *b)
{
    const struct event *left = a;
    const struct event *right = b;
    if (left->ns != right->ns) {
        return RS_COMPARE(left->ns, right->ns);
    }
    return left->call != right->call ? RS_COMPARE(left->call, right->call) : RS_COMPARE(left->is_end, right->is_end);
}

static void make_tasks(const struct rs_rank *rank, struct call *call)
{
    const struct rs_op *op = call->op;
    struct rs_detail detail = rs_op_detail(rank, op);
    struct rs_fake_task task = {op->kind, op->dtype, CHANNELS, op->peer, op->bytes, op->seq};
    call->tasks = rs_alloc(RS_MAX(detail.child_count, 1), sizeof *call->tasks);
    for (size_t i = 0; i < detail.child_count; i++) {
        const struct rs_child *child = &detail.children[i];
        if (child->kind == RS_CHILD_PEER) {
            uint8_t kind = child->direction == RS_DIRECTION_SEND ? RS_OP_SEND : RS_OP_RECV;
            call->tasks[call->task_count++] = (struct rs_fake_task){kind, op->dtype, 1, child->peer, child->bytes};
        }
    }
    if (call->task_count == 0) {
        call->tasks[call->task_count++] = task;
    }
}

static void add_events(struct replay *replay, struct call *call)
{
    RS_VEC_PUSH(&replay->enqueues, (struct event){call->op->enqueue_ns, call});
    if (call->op->start_ns != RS_NO_TIME) {
        RS_VEC_PUSH(&replay->kernels, (struct event){call->op->start_ns, call});
    }
    if (call->op->end_ns != RS_NO_TIME) {
        RS_VEC_PUSH(&replay->kernels, (struct event){call->op->end_ns, call, true});
    }
}

static void *run_proxy(void *argument)
{
    const struct replay *replay = argument;
    RS_VEC_FOR (event, &replay->kernels) {
        struct call *call = event->call;
        rs_sleep_until(event->ns + replay->job_to_monotonic_ns);
        while (!atomic_load(&call->is_enqueued)) {
            rs_sleep_ns(CATCH_UP_NS);
        }
        uint64_t stamp = (uint64_t)(event->ns - event->ns % TIMER_STEP_NS);
        for (size_t i = 0; i < call->task_count; i++) {
            if (event->is_end) {
                rs_fake_transfer(&replay->comms[call->op->comm], &call->tasks[i]);
                rs_fake_kernel_stop(&replay->comms[call->op->comm], &call->tasks[i], stamp);
            } else {
                rs_fake_kernel_start(&replay->comms[call->op->comm], &call->tasks[i], stamp);
            }
        }
    }
    return NULL;
}

static void run_threads(struct replay *replay)
{
    pthread_t proxy;
    if (pthread_create(&proxy, NULL, run_proxy, replay) != 0) {
        return;
    }
    RS_VEC_FOR (event, &replay->enqueues) {
        rs_sleep_until(event->ns + replay->job_to_monotonic_ns);
        rs_fake_enqueue(&replay->comms[event->call->op->comm], event->call->tasks, event->call->task_count);
        atomic_store(&event->call->is_enqueued, true);
    }
    pthread_join(proxy, NULL);
}

void rs_sim_replay_rank(struct rs_fake_nccl *nccl, const struct rs_rank *rank, int64_t job_ns, int64_t monotonic_ns)
{
    struct replay replay = {rank, rs_alloc(rank->comms.count, sizeof *replay.comms), monotonic_ns - job_ns};
    struct call *calls = rs_alloc(rank->ops.count, sizeof *calls);
    for (size_t i = 0; i < rank->ops.count; i++) {
        calls[i].op = &rank->ops.items[i];
        make_tasks(rank, &calls[i]);
        add_events(&replay, &calls[i]);
    }
    RS_VEC_SORT(&replay.enqueues, by_time);
    RS_VEC_SORT(&replay.kernels, by_time);
    for (size_t i = 0; i < rank->comms.count; i++) {
        const struct rs_membership *comm = &rank->comms.items[i].membership;
        uint64_t id = rs_hash_mix(rs_hash_bytes(comm->id, strlen(comm->id)), (uint64_t)monotonic_ns);
        replay.comms[i] = rs_fake_comm_init(nccl, id, comm->name, comm->size, comm->rank);
    }
    run_threads(&replay);
    for (size_t i = 0; rank->exit_ns != RS_NO_TIME && i < rank->comms.count; i++) {
        rs_fake_comm_destroy(&replay.comms[i]);
    }
    for (size_t i = 0; i < rank->ops.count; i++) {
        free(calls[i].tasks);
    }
    free(calls);
    free(replay.comms);
    RS_VEC_FREE(&replay.enqueues);
    RS_VEC_FREE(&replay.kernels);
}
