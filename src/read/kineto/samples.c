#include "read/kineto/samples.h"

#include "base/intern.h"
#include "read/kineto/frames.h"

/* A longer profile is sampled at every so many ticks. */
#define MOST_SAMPLES 4096
#define MOST_DEPTH 96

typedef RS_VEC(const struct rs_kineto_work *) open_calls;

static void close_ended(open_calls *open, int64_t ns)
{
    while (open->count > 0 && (*RS_VEC_LAST(open))->end_ns < ns) {
        open->count--;
    }
}

static const char *stack_of(const open_calls *open)
{
    struct rs_out out = {0};
    for (size_t depth = 0; depth < RS_MIN(open->count, MOST_DEPTH); depth++) {
        rs_put(&out, depth > 0 ? "\n" : "");
        rs_put(&out, open->items[open->count - 1 - depth]->name);
    }
    return rs_intern_out(&out);
}

void rs_kineto_sample_frames(struct rs_kineto_trace *trace, struct rs_rank *rank)
{
    RS_VEC_SORT(&trace->frames, rs_kineto_work_order);
    int64_t last_ns = 0;
    RS_VEC_FOR (call, &trace->frames) {
        last_ns = RS_MAX(last_ns, call->end_ns);
    }
    int64_t first_ns = (trace->frames.items->start_ns / RS_KINETO_TICK_NS + 1) * RS_KINETO_TICK_NS;
    int64_t every_ns = RS_KINETO_TICK_NS * (1 + (last_ns - first_ns) / RS_KINETO_TICK_NS / MOST_SAMPLES);
    open_calls open = {0};
    size_t next = 0;
    for (int64_t ns = first_ns; ns <= last_ns; ns += every_ns) {
        for (; next < trace->frames.count && trace->frames.items[next].start_ns < ns; next++) {
            close_ended(&open, ns);
            RS_VEC_PUSH(&open, &trace->frames.items[next]);
        }
        close_ended(&open, ns);
        if (open.count > 0) {
            RS_VEC_PUSH(
                &rank->samples,
                (struct rs_sample){.ns = rs_kineto_unix_ns(trace, ns), .thread = RS_UNKNOWN, .stack = stack_of(&open)});
        }
    }
    RS_VEC_FREE(&open);
}
