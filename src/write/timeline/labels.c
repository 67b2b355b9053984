#include "write/timeline/labels.h"

#include "base/intern.h"

static struct rs_slice_labels label_gap(const void *record RS_UNUSED)
{
    return (struct rs_slice_labels){rs_intern("gaps"), "not recorded", "gap"};
}

static struct rs_slice_labels label_compute(const void *record)
{
    const struct rs_compute *compute = record;
    const char *track =
        compute->stream != NULL ? rs_intern_format("compute: %s", compute->stream) : rs_intern("compute");
    return (struct rs_slice_labels){track, compute->name != NULL ? compute->name : "compute", "compute"};
}

static struct rs_slice_labels label_step(const void *record)
{
    const struct rs_step *step = record;
    const char *name = step->number != RS_UNKNOWN ? rs_intern_format("step %lld", (long long)step->number) : "step";
    return (struct rs_slice_labels){rs_intern("training steps"), name, "training_step"};
}

static struct rs_slice_labels label_activity(const void *record)
{
    const struct rs_activity *activity = record;
    const char *kind = rs_activity_kind_names[activity->kind];
    return (struct rs_slice_labels){rs_intern_format("host: %s", kind), activity->name != NULL ? activity->name : kind,
                                    "activity"};
}

static struct rs_slice_labels label_failure(const void *record)
{
    const struct rs_failure *failure = record;
    return (struct rs_slice_labels){rs_intern("failures"), failure->exception != NULL ? failure->exception : "failed",
                                    "failure"};
}

static struct rs_slice_labels (*const labellers[RS_KIND_COUNT])(const void *record) = {
    [RS_KIND_gap] = label_gap,           [RS_KIND_compute] = label_compute, [RS_KIND_step] = label_step,
    [RS_KIND_activity] = label_activity, [RS_KIND_failure] = label_failure,
};

bool rs_kind_is_drawn(const struct rs_kind *kind)
{
    return labellers[kind->id] != NULL;
}

struct rs_slice_labels rs_labels_of(const struct rs_kind *kind, const void *record)
{
    return labellers[kind->id](record);
}
