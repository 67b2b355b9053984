#include "sim/nccl/perform.h"

#include "base/clock.h"
#include "base/hash.h"

#include <pthread.h>
#include <stdatomic.h>

#define CHANNELS 4
/* The step of the GPU's timer, from Hopper on. */
#define TIMER_STEP_NS 32
#define CATCH_UP_NS (20 * RS_US)

struct act {
    const struct rs_op *op;
    struct rs_fake_task *tasks;
    size_t task_count;
    _Atomic bool is_enqueued;
};

struct cue {
    int64_t ns;
    struct act *act;
    bool is_end;
};

typedef RS_VEC(struct cue) cue_list;

struct performance {
    const struct rs_rank *rank;
    struct rs_fake_comm *comms;
    int64_t job_to_monotonic_ns;
    cue_list enqueues;
    cue_list kernels;
};

static int by_time(const void *a, const void *b)
{
    const struct cue *left = a;
    const struct cue *right = b;
    if (left->ns != right->ns) {
        return RS_COMPARE(left->ns, right->ns);
    }
    return left->act != right->act ? RS_COMPARE(left->act, right->act) : RS_COMPARE(left->is_end, right->is_end);
}

static void make_tasks(const struct rs_rank *rank, struct act *act)
{
    const struct rs_op *op = act->op;
    struct rs_detail detail = rs_op_detail(rank, op);
    struct rs_fake_task task = {op->kind, op->dtype, CHANNELS, op->peer, op->bytes, op->seq};
    act->tasks = rs_alloc(RS_MAX(detail.child_count, 1), sizeof *act->tasks);
    for (size_t i = 0; i < detail.child_count; i++) {
        const struct rs_child *child = &detail.children[i];
        if (child->kind == RS_CHILD_PEER) {
            uint8_t kind = child->direction == RS_DIRECTION_SEND ? RS_OP_SEND : RS_OP_RECV;
            act->tasks[act->task_count++] = (struct rs_fake_task){kind, op->dtype, 1, child->peer, child->bytes};
        }
    }
    if (act->task_count == 0) {
        act->tasks[act->task_count++] = task;
    }
}

static void add_cues(struct performance *performance, struct act *act)
{
    RS_VEC_PUSH(&performance->enqueues, (struct cue){act->op->enqueue_ns, act});
    if (act->op->start_ns != RS_NO_TIME) {
        RS_VEC_PUSH(&performance->kernels, (struct cue){act->op->start_ns, act});
    }
    if (act->op->end_ns != RS_NO_TIME) {
        RS_VEC_PUSH(&performance->kernels, (struct cue){act->op->end_ns, act, true});
    }
}

static void *run_proxy(void *argument)
{
    const struct performance *performance = argument;
    RS_VEC_FOR (cue, &performance->kernels) {
        struct act *act = cue->act;
        rs_sleep_until(cue->ns + performance->job_to_monotonic_ns);
        while (!atomic_load(&act->is_enqueued)) {
            rs_sleep_ns(CATCH_UP_NS);
        }
        uint64_t stamp = (uint64_t)(cue->ns - cue->ns % TIMER_STEP_NS);
        for (size_t i = 0; i < act->task_count; i++) {
            if (cue->is_end) {
                rs_fake_transfer(&performance->comms[act->op->comm], &act->tasks[i]);
                rs_fake_kernel_stop(&performance->comms[act->op->comm], &act->tasks[i], stamp);
            } else {
                rs_fake_kernel_start(&performance->comms[act->op->comm], &act->tasks[i], stamp);
            }
        }
    }
    return NULL;
}

static void run_threads(struct performance *performance)
{
    pthread_t proxy;
    if (pthread_create(&proxy, NULL, run_proxy, performance) != 0) {
        return;
    }
    RS_VEC_FOR (cue, &performance->enqueues) {
        rs_sleep_until(cue->ns + performance->job_to_monotonic_ns);
        rs_fake_enqueue(&performance->comms[cue->act->op->comm], cue->act->tasks, cue->act->task_count);
        atomic_store(&cue->act->is_enqueued, true);
    }
    pthread_join(proxy, NULL);
}

void rs_perform(struct rs_fake_nccl *nccl, const struct rs_rank *rank, int64_t job_ns, int64_t monotonic_ns)
{
    struct performance performance = {rank, rs_alloc(rank->comms.count, sizeof *performance.comms),
                                      monotonic_ns - job_ns};
    struct act *acts = rs_alloc(rank->ops.count, sizeof *acts);
    for (size_t i = 0; i < rank->ops.count; i++) {
        acts[i].op = &rank->ops.items[i];
        make_tasks(rank, &acts[i]);
        add_cues(&performance, &acts[i]);
    }
    RS_VEC_SORT(&performance.enqueues, by_time);
    RS_VEC_SORT(&performance.kernels, by_time);
    for (size_t i = 0; i < rank->comms.count; i++) {
        const struct rs_membership *comm = &rank->comms.items[i].membership;
        uint64_t id = rs_hash_mix(rs_hash_bytes(comm->id, strlen(comm->id)), (uint64_t)monotonic_ns);
        performance.comms[i] = rs_fake_comm_init(nccl, id, comm->name, comm->size, comm->rank);
    }
    run_threads(&performance);
    for (size_t i = 0; rank->exit_ns != RS_NO_TIME && i < rank->comms.count; i++) {
        rs_fake_comm_destroy(&performance.comms[i]);
    }
    for (size_t i = 0; i < rank->ops.count; i++) {
        free(acts[i].tasks);
    }
    free(acts);
    free(performance.comms);
    RS_VEC_FREE(&performance.enqueues);
    RS_VEC_FREE(&performance.kernels);
}
