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

static void add_window(void *diagnoser, const struct rs_job *window)
{
    rs_diagnoser_add(diagnoser, window);
}

int rs_diagnose_paths(const struct rs_job_input *input, const struct rs_diagnose_options *options, const char *command,
                      struct rs_operands paths, struct rs_diagnosis *diagnosis)
{
    struct rs_job job = {0};
    struct rs_diagnoser *diagnoser = rs_diagnoser_new(options);
    struct rs_job_input with_gpu = rs_with_gpu_compute(*input);
    int status = rs_load_windows(&with_gpu, command, paths, &job, add_window, diagnoser);
    if (status == RS_EXIT_OK) {
        rs_diagnoser_finish(diagnoser, &job, diagnosis);
    }
    rs_diagnoser_free(diagnoser);
    rs_job_free(&job);
    return status;
}

struct rs_verdict_style rs_verdict_style_for(int fd)
{
    struct winsize size;
    return (struct rs_verdict_style){rs_wants_colour(fd), ioctl(fd, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0};
}
