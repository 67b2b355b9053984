/* What every command that gives a verdict shares: its options, loading with diagnosing, and printing. */
#pragma once

#include "cli/input.h"
#include "write/verdict.h"

/* --hang-after and --min-loss, for a struct rs_diagnose_options. */
extern const struct rs_option rs_diagnose_option_table[];

/*
 * Loads the paths window by window and diagnoses them. Gives an exit status, and has said what went wrong unless that
 * is RS_EXIT_OK, in which case the caller frees the diagnosis. For a job that is already loaded there is rs_diagnose().
 */
int rs_diagnose_paths(const struct rs_job_input *input, const struct rs_diagnose_options *options, const char *command,
                      struct rs_operands paths, struct rs_diagnosis *diagnosis);

/* The colour and width that suit where a descriptor leads. */
struct rs_verdict_style rs_verdict_style_for(int fd);
