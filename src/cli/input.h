/* How every command turns its PATH operands into a job: the options that they share, and the loading. */
#pragma once

#include "cli/command.h"
#include "library/input.h"

/*
 * Each gives an exit status, and has said what went wrong unless that is RS_EXIT_OK. The job starts empty, and comes
 * back sealed and aligned. `--run list` prints the runs and ends the process, as --help does.
 */
int rs_load_job(const struct rs_job_input *input, const char *command, struct rs_operands paths, struct rs_job *job);
/* Shows `visit` each window, the last included, which then stays in `job`. A short job is one window. */
int rs_load_windows(const struct rs_job_input *input, const char *command, struct rs_operands paths, struct rs_job *job,
                    rs_window_visitor *visit, void *context);
/* Opens the input, and leaves the loading to `use`. */
typedef bool rs_input_user(void *context, struct rs_assembler *runs, struct rs_load_request *request,
                           struct rs_error *error);
int rs_use_input(const struct rs_job_input *input, const char *command, struct rs_operands paths, rs_input_user *use,
                 void *context);

/* The same input, for a command that analyses the records and does not copy them. */
static inline struct rs_job_input rs_for_analysis(struct rs_job_input input)
{
    input.keep_compute = RS_KEEP_GPU_COMPUTE;
    input.bounds_samples = true;
    return input;
}

/* Each prints to standard error. */
void rs_say_note(const struct rs_note *note);
void rs_say_notes(const struct rs_job *job);
