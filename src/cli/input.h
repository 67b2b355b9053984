/* How every command turns its PATH operands into a job: the options that they share, and the loading. */
#pragma once

#include "cli/command.h"
#include "library/runs.h"

/* Zeroed, it takes all of the newest run. */
struct rs_job_input {
    const char *since;
    const char *until;
    const char *ranks;
    const char *run;
    const char *source;
    const char *device_offset;
    const char *kfd_topology;
    int64_t window_ops;

    /* For the command to set. */
    enum rs_kept_compute keep_compute;
    const struct rs_selection *stretch; /* if not NULL, its times stand for `since` and `until` */
};

extern const struct rs_option rs_job_input_options[];

/* The two of them that `annotate` takes, for a struct rs_job_input at offset `at`. */
/* clang-format off */
#define RS_DEVICE_OPTIONS(at)                                                              \
    {"device-offset", RS_OPTION_TEXT, (at) + offsetof(struct rs_job_input, device_offset), \
     "take this from the device ids in AMD traces", "N"},                                  \
    {"kfd-topology", RS_OPTION_PATH, (at) + offsetof(struct rs_job_input, kfd_topology),   \
     "a copy of /sys/class/kfd/kfd/topology, to work that offset out from", "DIR"}
/* clang-format on */

/*
 * Each gives an exit status, and has said what went wrong unless that is RS_EXIT_OK. The job starts empty, and comes
 * back sealed and aligned. `--run list` prints the runs and ends the process, as --help does.
 */
int rs_load_job(const struct rs_job_input *input, const char *command, struct rs_operands paths, struct rs_job *job);
/* Shows `visit` each window, the last included, which then stays in `job`. A short job is one window. */
int rs_load_windows(const struct rs_job_input *input, const char *command, struct rs_operands paths, struct rs_job *job,
                    rs_window_visitor *visit, void *context);
/* Opens the input, and leaves the loading to `use`. */
typedef bool rs_input_user(void *context, struct rs_input_runs *runs, struct rs_load_request *request,
                           struct rs_error *error);
int rs_use_input(const struct rs_job_input *input, const char *command, struct rs_operands paths, rs_input_user *use,
                 void *context);

/* The same input, for a command that shows the GPUs' time. */
static inline struct rs_job_input rs_with_gpu_compute(struct rs_job_input input)
{
    input.keep_compute = RS_KEEP_GPU_COMPUTE;
    return input;
}

/* Leaves `moment` alone if `text` is NULL. A failure names the option. */
bool rs_parse_moment_option(const char *option, const char *text, struct rs_moment *moment, struct rs_error *error);

/* Whether `output` is a file that one of the paths names too. */
bool rs_is_among_inputs(const char *output, struct rs_operands paths);
/* rs_out_open(), unless a rank was read from that file, as it can be when a folder was given. */
bool rs_open_output(struct rs_out *out, const char *path, const struct rs_job *job, struct rs_error *error);
/* Each prints to standard error. */
void rs_say_note(const struct rs_note *note);
void rs_say_notes(const struct rs_job *job);
