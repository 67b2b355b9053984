#include "read/profile/annotations.h"

#include "base/text.h"
#include "base/units.h"
#include "read/profile/kernel_names.h"

#define STEP_PREFIX "ProfilerStep#"
#define OPTIMIZER_PREFIX "Optimizer.step#"
#define LOADER_PREFIX "enumerate(DataLoader)"
/* A last step this many times shorter than all others is only the way out of the profiler. */
#define STUB_RATIO 10
/* Optimizers that follow each other this closely share a step. */
#define SAME_STEP_NS RS_MS

bool rs_profile_names_an_annotation(const char *name)
{
    return RS_NAME_BEGINS(name, STEP_PREFIX) || RS_NAME_BEGINS(name, OPTIMIZER_PREFIX) ||
           RS_NAME_BEGINS(name, LOADER_PREFIX);
}

void rs_profile_add_range(struct rs_rank *rank, const char *name, int64_t start_ns, int64_t end_ns)
{
    int64_t number;
    if (rs_starts_with(name, STEP_PREFIX) && rs_parse_int(name + strlen(STEP_PREFIX), &number) && number >= 0) {
        RS_VEC_PUSH(&rank->steps, (struct rs_step){start_ns, end_ns, number});
        return;
    }
    uint8_t kind = rs_starts_with(name, LOADER_PREFIX) ? RS_ACTIVITY_DATA_LOADING : RS_ACTIVITY_ANNOTATION;
    RS_VEC_PUSH(&rank->activities, (struct rs_activity){start_ns, end_ns, kind, name, .number = RS_UNKNOWN});
}

static int steps_by_start(const void *a, const void *b)
{
    return RS_COMPARE(((const struct rs_step *)a)->start_ns, ((const struct rs_step *)b)->start_ns);
}

/* Outer ones come before those inside them. */
static int activities_by_start(const void *a, const void *b)
{
    const struct rs_activity *left = a;
    const struct rs_activity *right = b;
    return left->start_ns != right->start_ns ? RS_COMPARE(left->start_ns, right->start_ns)
                                             : RS_COMPARE(right->end_ns, left->end_ns);
}

/* Each call of step() opens a step, the one after the program's last included. */
static void drop_stub(struct rs_rank *rank)
{
    const struct rs_step *last = RS_VEC_LAST(&rank->steps);
    bool is_stub = rank->steps.count > 1;
    for (const struct rs_step *step = rank->steps.items; step < last; step++) {
        is_stub &= last->end_ns - last->start_ns < (step->end_ns - step->start_ns) / STUB_RATIO;
    }
    rank->steps.count -= is_stub;
}

/* Of several optimizers, nested or in turn, the one that ends last closes the step. */
static const char *find_last_optimizer(const struct rs_rank *rank)
{
    const struct rs_activity *last = NULL;
    RS_VEC_FOR (activity, &rank->activities) {
        if (rs_starts_with(activity->name, OPTIMIZER_PREFIX) && (last == NULL || activity->end_ns > last->end_ns)) {
            last = activity;
        }
    }
    return last != NULL ? last->name : NULL;
}

static void add_optimizer_steps(struct rs_rank *rank)
{
    const char *optimizer = find_last_optimizer(rank);
    int64_t end_ns = RS_NO_TIME;
    RS_VEC_FOR (activity, &rank->activities) {
        if (activity->name != optimizer) {
            continue;
        }
        if (end_ns == RS_NO_TIME || activity->start_ns - end_ns >= SAME_STEP_NS) {
            RS_VEC_PUSH(&rank->steps, (struct rs_step){.start_ns = end_ns, .number = RS_UNKNOWN});
        }
        end_ns = RS_MAX(end_ns, activity->end_ns);
        RS_VEC_LAST(&rank->steps)->end_ns = end_ns;
    }
}

void rs_profile_finish_ranges(struct rs_rank *rank)
{
    RS_VEC_SORT(&rank->steps, steps_by_start);
    RS_VEC_SORT(&rank->activities, activities_by_start);
    if (rank->steps.count > 0) {
        drop_stub(rank);
    } else {
        add_optimizer_steps(rank);
    }
}
