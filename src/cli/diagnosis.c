#include "cli/diagnosis.h"

#include "cli/terminal.h"

#include <sys/ioctl.h>

const struct rs_option rs_diagnose_option_table[] = {
    {"hang-after", RS_OPTION_DURATION, offsetof(struct rs_diagnose_options, hang_after_ns),
     "how long a rank must make no progress to count as stuck", "T", "60s", .bound = RS_ABOVE_ZERO},
    {"min-loss", RS_OPTION_PERCENT, offsetof(struct rs_diagnose_options, min_loss),
     "the least share of the job's time that a slowness must cost", "PCT", "3"},
    {0},
};

struct diagnosing {
    const struct rs_diagnose_options *options;
    struct rs_diagnosis *diagnosis;
};

static bool diagnose(void *context, struct rs_input_runs *runs, struct rs_load_request *request, struct rs_error *error)
{
    const struct diagnosing *diagnosing = context;
    return rs_diagnose_run(runs, request, diagnosing->options, diagnosing->diagnosis, error);
}

int rs_diagnose_paths(const struct rs_job_input *input, const struct rs_diagnose_options *options, const char *command,
                      struct rs_operands paths, struct rs_diagnosis *diagnosis)
{
    struct rs_job_input with_gpu = rs_with_gpu_compute(*input);
    return rs_use_input(&with_gpu, command, paths, diagnose, &(struct diagnosing){options, diagnosis});
}

struct rs_verdict_style rs_verdict_style_for(int fd)
{
    struct winsize size;
    return (struct rs_verdict_style){rs_wants_colour(fd), ioctl(fd, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0};
}
