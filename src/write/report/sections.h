/* The parts of a report's data. Each function adds members to the outermost object, and each bounds its own size. */
#pragma once

#include "write/report/draft.h"

void rs_report_put_history(struct rs_report *report);
void rs_report_put_usage(struct rs_report *report);
void rs_report_put_gpu(struct rs_report *report);
void rs_report_put_flame(struct rs_report *report);
void rs_report_put_counters(struct rs_report *report);
void rs_report_put_links(struct rs_report *report);
void rs_report_put_waits(struct rs_report *report);

/* The page knows a rank by its global number, or by a negative one if it has none. */
static inline int32_t rs_report_rank_id(const struct rs_job *job, int32_t slot)
{
    int32_t rank = job->ranks.items[slot]->who.rank;
    return rank != RS_UNKNOWN ? rank : -1 - slot;
}

/* The page counts time from the first operation, which its numbers can hold exactly. */
static inline double rs_report_time(const struct rs_report *report, int64_t ns)
{
    struct rs_span span = report->overview->span;
    return (double)(int64_t)((uint64_t)ns - (uint64_t)(rs_span_is_empty(span) ? 0 : span.first_ns));
}

static inline void rs_json_put_whole(struct rs_json_writer *json, const char *key, double value)
{
    rs_json_put_decimal(json, key, value, 0);
}
