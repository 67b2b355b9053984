/*
 * Finds what makes a job slow, and what it costs. Windows of operations are reduced to a summary, which can be judged
 * at any time. docs/internals/method.md describes the method.
 */
#pragma once

#include "analyse/match.h"
#include "analyse/slow/result.h"

#define RS_DEFAULT_MIN_LOSS 0.03

struct rs_summary;

/* Appends the findings. `min_loss` is the least share of the job's time that one must cost. */
void rs_summary_judge(const struct rs_summary *summary, double min_loss, rs_findings *findings,
                      struct rs_slow_result *result);
void rs_slow_result_free(struct rs_slow_result *result);
