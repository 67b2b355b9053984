/* From the rank to the cause: what the culprits were doing, or which part failed. See docs/internals/method.md. */
#pragma once

#include "analyse/diagnose.h"

/* Gives each finding its cause, where the records show one, and advice that fits it. It may change their ranks. */
void rs_explain_findings(const struct rs_match *recent, struct rs_diagnosis *diagnosis);

/* Says so if most ranks spend much of their time in their loaders, which makes none of them late. */
void rs_explain_shared_loading(const struct rs_job *job, struct rs_diagnosis *diagnosis);
