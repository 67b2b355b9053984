/*
 * Finds what makes a job slow, and what it costs. Windows of operations are reduced to a summary, which can be judged
 * at any time. docs/internals/method.md describes the method.
 */
#pragma once

#include "analyse/match.h"
#include "analyse/slow/result.h"

#define RS_DEFAULT_MIN_LOSS 0.03

struct rs_summary;

/* `window_ops` is the size that the user chose for windows, or 0. A small one makes the kept graphs small too. */
struct rs_summary *rs_summary_new(size_t window_ops);
/*
 * Windows come in order of time, and may be of any size. Communicators may be added; other ranks begin a new summary.
 * `link_excess_ns` is NULL, or says for each instance how much of its transfer is owed to links known to be slow.
 */
void rs_summary_add(struct rs_summary *summary, const struct rs_match *match, const int64_t *link_excess_ns);
/* Drops what is more than `keep_ns` older than the newest window, as far as that leaves enough steps to judge by. */
void rs_summary_forget(struct rs_summary *summary, int64_t keep_ns);
void rs_summary_free(struct rs_summary *summary);

/* Appends the findings. `min_loss` is the least share of the job's time that one must cost. */
void rs_summary_judge(const struct rs_summary *summary, double min_loss, rs_findings *findings,
                      struct rs_slow_result *result);
void rs_slow_result_free(struct rs_slow_result *result);
