/*
 * Links gloo's collectives to their calls. Worker threads take them from a queue, and no id joins the two, so they go
 * by order among those of one kind and size. Matching them like brackets first sets aside a call that ran nothing and
 * the further collectives of a call that ran several, which would put all later ones out of step.
 */
#include "base/order.h"
#include "read/kineto/trace.h"

/* A call, or a collective on a worker thread. */
struct gloo_event {
    int64_t process[2];
    int64_t kind;
    int64_t elements;
    struct rs_kineto_comm *event;
    bool has_partner;
};

typedef RS_VEC(struct gloo_event) entries;

static bool is_call(const struct gloo_event *entry)
{
    return entry->event->role == RS_KINETO_CALL;
}

static int by_class(const struct gloo_event *left, const struct gloo_event *right)
{
    const int orders[] = {
        RS_COMPARE(left->process[0], right->process[0]),
        RS_COMPARE(left->process[1], right->process[1]),
        RS_COMPARE(left->kind, right->kind),
        RS_COMPARE(left->elements, right->elements),
    };
    return RS_FIRST_ORDER(orders);
}

static int by_class_and_time(const void *a, const void *b)
{
    const struct gloo_event *left = a;
    const struct gloo_event *right = b;
    const int orders[] = {
        by_class(left, right),
        RS_COMPARE(left->event->start_ns, right->event->start_ns),
        RS_COMPARE(is_call(right), is_call(left)),
    };
    return RS_FIRST_ORDER(orders);
}

/* Calls that work in place take their input first, and the others take it after their output. */
static int64_t input_of(const struct rs_kineto_comm *event)
{
    uint8_t kind = event->named.kind;
    bool in_place = kind == RS_OP_ALL_REDUCE || kind == RS_OP_BROADCAST || kind == RS_OP_REDUCE;
    return event->role == RS_KINETO_CALL ? event->inputs.elements[!in_place] : event->inputs.all_elements;
}

static void add_entry(entries *list, const struct rs_kineto_trace *trace, struct rs_kineto_comm *event, bool by_size)
{
    const struct rs_kineto_thread *thread = &trace->threads.items[event->thread];
    /* gloo carries out a reduce-scatter as an all-reduce. */
    uint8_t kind = event->named.kind == RS_OP_REDUCE_SCATTER ? RS_OP_ALL_REDUCE : event->named.kind;
    if (!event->linked && !rs_kind_has_peer(kind)) {
        RS_VEC_PUSH(
            list, (struct gloo_event){{thread->merged_rank, thread->pid}, kind, by_size ? input_of(event) : 0, event});
    }
}

static void match_brackets(struct gloo_event *first, const struct gloo_event *end)
{
    RS_VEC(struct gloo_event *) open = {0};
    for (struct gloo_event *entry = first; entry < end; entry++) {
        if (is_call(entry)) {
            RS_VEC_PUSH(&open, entry);
        } else if (open.count > 0) {
            entry->has_partner = open.items[--open.count]->has_partner = true;
        }
    }
    RS_VEC_FREE(&open);
}

static void link_class(struct gloo_event *first, const struct gloo_event *end)
{
    match_brackets(first, end);
    const struct gloo_event *call = first;
    for (const struct gloo_event *work = first; work < end; work++) {
        if (!is_call(work) && work->has_partner) {
            while (!is_call(call) || !call->has_partner) {
                call++;
            }
            work->event->linked = call->event->linked = true;
            work->event->launch_ns = call->event->start_ns;
            rs_kineto_learn(&work->event->collective, &call->event->collective);
            call++;
        }
    }
}

static void link_classes(struct rs_kineto_trace *trace, bool by_size)
{
    entries list = {0};
    RS_VEC_FOR (op, &trace->ops) {
        if (op->role == RS_KINETO_GLOO_WORK) {
            add_entry(&list, trace, op, by_size);
        }
    }
    for (size_t i = 0; i < trace->calls.count && list.count > 0; i++) {
        if (trace->calls.items[i].role == RS_KINETO_CALL && !rs_kineto_calls_nccl(trace, i)) {
            add_entry(&list, trace, &trace->calls.items[i], by_size);
        }
    }
    RS_VEC_SORT(&list, by_class_and_time);
    for (size_t first = 0, end = 0; first < list.count; first = end) {
        while (end < list.count && by_class(&list.items[first], &list.items[end]) == 0) {
            end++;
        }
        link_class(&list.items[first], &list.items[end]);
    }
    RS_VEC_FREE(&list);
}

void rs_kineto_link_gloo(struct rs_kineto_trace *trace)
{
    link_classes(trace, true);
    /* Some calls do not show the size that their collective does. */
    link_classes(trace, false);
}
