/*
 * Lines up two lists by the order of their calls, which is exact when both hold the same stretch of the program. Times
 * only check it: nothing ends before a member that it needs has started.
 */
#pragma once

#include "analyse/align/aligner.h"

/* How far the first list's clock may be ahead of the second's. Nothing fits if `least_ns` is the greater. */
struct rs_leads {
    int64_t least_ns;
    int64_t most_ns;
};

/* The leads under which the lists are the same operations, place for place. */
struct rs_leads rs_leads_in_order(const struct rs_job *job, const struct rs_list *first, const struct rs_list *second);
/* Whether the two surely are. If so, what that shows of the ranks' clocks is learnt. */
bool rs_line_up_in_order(struct rs_aligner *aligner, const struct rs_list *first, const struct rs_list *second);

static inline int64_t rs_nearest_lead(struct rs_leads leads, int64_t lead_ns)
{
    return RS_MAX(leads.least_ns, RS_MIN(lead_ns, leads.most_ns));
}
