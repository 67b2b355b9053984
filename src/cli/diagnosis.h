/* What every command that gives a verdict shares: loading with diagnosing, and printing. */
#pragma once

#include "cli/input.h"
#include "library/analysis.h"
#include "write/verdict.h"

/*
 * Loads the paths window by window and diagnoses them. Gives an exit status, and has said what went wrong unless that
 * is RS_EXIT_OK, in which case the caller frees the diagnosis. For a job that is already loaded there is rs_diagnose().
 */
int rs_diagnose_paths(const struct rs_job_input *input, const struct rs_diagnose_options *options, const char *command,
                      struct rs_operands paths, struct rs_diagnosis *diagnosis);
/* Likewise, for an analysis whose options are set. */
int rs_analyse_paths(const struct rs_job_input *input, const char *command, struct rs_operands paths,
                     struct rs_analysis *analysis);

/* The colour and width that suit where a descriptor leads. */
struct rs_verdict_style rs_verdict_style_for(int fd);
