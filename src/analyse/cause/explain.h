/* From the rank to the cause: what the culprits were doing, or which part failed. See docs/internals/method.md. */
#pragma once

#include "analyse/gpu/gpu.h"
#include "analyse/slow/result.h"

/* Gives each finding its cause, where the records show one, and advice that fits it. It may change their ranks. */
void rs_explain_findings(const struct rs_match *recent, const struct rs_slow_result *pace,
                         const struct rs_gpu_time *gpu, rs_findings *findings);
