/*
 * Links each operation to the host events that describe it. A kernel shares a correlation with its launch, and the
 * launch lies inside the calls. The external id leads to the call directly, but until 2023 a kernel's was only a copy
 * of its correlation.
 */
#include "read/kineto/trace.h"

/* The calls that are looked at, going back from a launch, for one that encloses it. */
#define MAX_CALLS_BACK 64
#define AMBIGUOUS (-2)

static struct rs_key id_key(const struct rs_kineto_trace *trace, uint32_t thread, int64_t id)
{
    return (struct rs_key){(uint64_t)rs_kineto_rank_of(trace, thread), (uint64_t)id};
}

/* An id that occurs twice, as when files were merged without their ranks, leads nowhere. */
static void learn_place(int64_t *known, size_t place)
{
    *known = *known == RS_UNKNOWN ? (int64_t)place : AMBIGUOUS;
}

static void find_launches(struct rs_kineto_trace *trace)
{
    struct rs_map places = {0};
    RS_VEC_FOR (op, &trace->ops) {
        rs_map_put(&places, id_key(trace, op->thread, op->correlation), RS_UNKNOWN);
    }
    RS_VEC_FOR (launch, &trace->launches) {
        int64_t *place = rs_map_find(&places, id_key(trace, launch->thread, launch->correlation));
        if (place == NULL) {
            continue;
        }
        /* The runtime's call and the driver's inside it may both be there. */
        const struct rs_kineto_launch *other = *place >= 0 ? &trace->launches.items[*place] : NULL;
        if (other == NULL || other->thread != launch->thread) {
            learn_place(place, (size_t)(launch - trace->launches.items));
        } else if (launch->start_ns < other->start_ns) {
            *place = launch - trace->launches.items;
        }
    }
    RS_VEC_FOR (op, &trace->ops) {
        int64_t place = *rs_map_find(&places, id_key(trace, op->thread, op->correlation));
        if (place >= 0) {
            op->launch_ns = trace->launches.items[place].start_ns;
            op->launch_thread = trace->launches.items[place].thread;
            op->from_graph = trace->launches.items[place].of_graph;
        }
    }
    rs_map_free(&places);
}

/* Outer calls come before those inside them. */
static int by_thread_and_time(const void *a, const void *b)
{
    const struct rs_kineto_comm *left = a;
    const struct rs_kineto_comm *right = b;
    if (left->thread != right->thread) {
        return RS_COMPARE(left->thread, right->thread);
    }
    return left->start_ns != right->start_ns ? RS_COMPARE(left->start_ns, right->start_ns)
                                             : RS_COMPARE(right->end_ns, left->end_ns);
}

/* The place after the last call that began on the thread by then. */
static size_t calls_until(const struct rs_kineto_trace *trace, uint32_t thread, int64_t ns)
{
    size_t low = 0;
    size_t high = trace->calls.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct rs_kineto_comm *call = &trace->calls.items[middle];
        if (call->thread < thread || (call->thread == thread && call->start_ns <= ns)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* The innermost call in a role around that moment, or NULL. */
static struct rs_kineto_comm *find_around(const struct rs_kineto_trace *trace, uint32_t thread, int64_t ns,
                                          enum rs_kineto_role role)
{
    size_t end = ns == RS_NO_TIME ? 0 : calls_until(trace, thread, ns);
    for (size_t back = 1; back <= RS_MIN(end, MAX_CALLS_BACK) && trace->calls.items[end - back].thread == thread;
         back++) {
        struct rs_kineto_comm *call = &trace->calls.items[end - back];
        if (call->role == role && call->end_ns >= ns) {
            return call;
        }
    }
    return NULL;
}

static void learn_from_call(struct rs_kineto_comm *op, struct rs_kineto_comm *call)
{
    if (call == NULL) {
        return;
    }
    call->linked = true;
    op->linked |= call->role == RS_KINETO_PARAMETERS && call->named.kind != RS_OP_UNKNOWN;
    rs_kineto_learn(&op->collective, &call->collective);
    if (call->role == RS_KINETO_ANNOTATION) {
        op->named = call->named.kind != RS_OP_UNKNOWN ? call->named : op->named;
        op->inputs = call->inputs;
    }
    /* The call stands in for a launch that was lost, and for gloo's, which has none. */
    if (op->launch_ns == RS_NO_TIME && call->start_ns <= op->start_ns) {
        op->launch_ns = call->start_ns;
        op->launch_thread = call->thread;
    }
}

static void link_kernel(struct rs_kineto_trace *trace, const struct rs_map *by_external_id, struct rs_kineto_comm *op)
{
    const int64_t *place = rs_map_find(by_external_id, id_key(trace, op->thread, op->external_id));
    if (place != NULL && *place >= 0 && op->external_id != op->correlation) {
        learn_from_call(op, &trace->calls.items[*place]);
    } else if (!op->from_graph) {
        learn_from_call(op, find_around(trace, op->launch_thread, op->launch_ns, RS_KINETO_PARAMETERS));
    }
    if (!op->from_graph) {
        learn_from_call(op, find_around(trace, op->launch_thread, op->launch_ns, RS_KINETO_ANNOTATION));
    }
}

/*
 * The sends and receives of a batch launch nothing themselves: one kernel follows them all. Each has its own
 * record_param_comms, or from PyTorch 2.16 only its call into c10d.
 */
static void claim_batch(struct rs_kineto_trace *trace, struct rs_kineto_comm *op)
{
    enum rs_kineto_role role = op->linked ? RS_KINETO_CALL : RS_KINETO_PARAMETERS;
    size_t end = calls_until(trace, op->launch_thread, op->launch_ns);
    size_t first = end;
    for (size_t place = end; place-- > 0 && trace->calls.items[place].thread == op->launch_thread;) {
        struct rs_kineto_comm *call = &trace->calls.items[place];
        if (call->role != role) {
            if (first - place > MAX_CALLS_BACK) {
                break;
            }
            continue;
        }
        if (call->linked || !rs_kind_has_peer(call->named.kind) ||
            (role == RS_KINETO_CALL && rs_kineto_calls_nccl(trace, place))) {
            break;
        }
        call->linked = true;
        first = place;
    }
    if (first < end) {
        op->batch_first = first;
        op->batch_end = end;
    }
}

static int by_launch(const void *a, const void *b)
{
    return RS_COMPARE((*(struct rs_kineto_comm *const *)a)->launch_ns, (*(struct rs_kineto_comm *const *)b)->launch_ns);
}

static void link_batches(struct rs_kineto_trace *trace)
{
    RS_VEC(struct rs_kineto_comm *) batches = {0};
    RS_VEC_FOR (op, &trace->ops) {
        bool vague = op->named.kind == RS_OP_SENDRECV || op->named.kind == RS_OP_UNKNOWN;
        bool undescribed = vague && !op->linked && op->collective.name == NULL;
        if ((undescribed || (op->linked && rs_kineto_is_batch(op))) && op->launch_ns != RS_NO_TIME && !op->from_graph) {
            RS_VEC_PUSH(&batches, op);
        }
    }
    RS_VEC_SORT(&batches, by_launch);
    RS_VEC_FOR (op, &batches) {
        claim_batch(trace, *op);
    }
    RS_VEC_FREE(&batches);
}

void rs_kineto_link(struct rs_kineto_trace *trace)
{
    struct rs_map by_external_id = {0};
    find_launches(trace);
    RS_VEC_SORT(&trace->calls, by_thread_and_time);
    RS_VEC_FOR (call, &trace->calls) {
        if (call->role == RS_KINETO_PARAMETERS && call->external_id > 0) {
            int64_t *place = rs_map_put(&by_external_id, id_key(trace, call->thread, call->external_id), RS_UNKNOWN);
            learn_place(place, (size_t)(call - trace->calls.items));
        }
    }
    RS_VEC_FOR (op, &trace->ops) {
        if (op->role == RS_KINETO_NCCL_KERNEL) {
            link_kernel(trace, &by_external_id, op);
        } else if (rs_kind_has_peer(op->named.kind)) {
            learn_from_call(op, find_around(trace, op->thread, op->start_ns, RS_KINETO_CALL));
        }
    }
    rs_map_free(&by_external_id);
    link_batches(trace);
    rs_kineto_link_gloo(trace);
}
