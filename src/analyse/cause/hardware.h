/* Faults that a GPU or a network port reports of itself. */
#pragma once

#include "analyse/cause.h"
#include "analyse/cause/comparison.h"

/* What a fault can bring about. */
enum rs_symptom {
    RS_SYMPTOM_GPU_STOPPED = 1,
    RS_SYMPTOM_TRANSFER_STOPPED = 2,
    RS_SYMPTOM_TRANSFER_SLOW = 4,
};

/* Each looks at the comparison's one subject, and gives an unknown cause if it finds nothing. */
struct rs_cause rs_cause_from_errors(const struct rs_comparison *comparison, unsigned symptoms);
struct rs_cause rs_cause_from_clock(const struct rs_comparison *comparison);
/* Whether the rank's cgroup lost a process for want of memory in the view. */
bool rs_saw_oom_kill(const struct rs_view *view);
