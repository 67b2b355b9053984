/* The options that the commands and the Python module share, and the request for loading that they make. */
#pragma once

#include "base/option.h"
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
    bool no_text;
    enum rs_kept_compute keep_compute; /* these two are for the command to set */
    bool bounds_samples;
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

/* --no-text, likewise, for the commands whose output is passed on. */
#define RS_NO_TEXT_OPTION(at)                                                                     \
    {                                                                                             \
        "no-text", RS_OPTION_FLAG, (at) + offsetof(struct rs_job_input, no_text), RS_NO_TEXT_HELP \
    }
#define RS_NO_TEXT_HELP "leave out stacks, messages, log lines and the names of annotations"

/* --hang-after and --min-loss, for a struct rs_diagnose_options. */
extern const struct rs_option rs_diagnose_option_table[];

struct rs_stats_options {
    unsigned by;
    int64_t top;
};

extern const struct rs_option rs_stats_option_table[];

/* Fails, naming the option, if one cannot be parsed. The request points to the paths. */
bool rs_request_input(const struct rs_job_input *input, char *const *paths, size_t path_count,
                      struct rs_load_request *request, struct rs_error *error);
/* Leaves `moment` alone if `text` is NULL. A failure names the option. */
bool rs_parse_moment_option(const char *option, const char *text, struct rs_moment *moment, struct rs_error *error);
