#include "cli/diagnosis.h"

#include "cli/terminal.h"

#include <sys/ioctl.h>

struct diagnosing {
    const struct rs_diagnose_options *options;
    struct rs_diagnosis *diagnosis;
};

static bool diagnose(void *context, struct rs_assembler *runs, struct rs_load_request *request, struct rs_error *error)
{
    const struct diagnosing *diagnosing = context;
    return rs_diagnose_run(runs, request, diagnosing->options, diagnosing->diagnosis, error);
}

int rs_diagnose_paths(const struct rs_job_input *input, const struct rs_diagnose_options *options, const char *command,
                      struct rs_operands paths, struct rs_diagnosis *diagnosis)
{
    struct rs_job_input analysed = rs_for_analysis(*input);
    return rs_use_input(&analysed, command, paths, diagnose, &(struct diagnosing){options, diagnosis});
}

static bool analyse(void *analysis, struct rs_assembler *runs, struct rs_load_request *request, struct rs_error *error)
{
    return rs_analysis_open(analysis, runs, request, error);
}

int rs_analyse_paths(const struct rs_job_input *input, const char *command, struct rs_operands paths,
                     struct rs_analysis *analysis)
{
    return rs_use_input(input, command, paths, analyse, analysis);
}

struct rs_verdict_style rs_verdict_style_for(int fd)
{
    struct winsize size;
    return (struct rs_verdict_style){rs_wants_colour(fd), ioctl(fd, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0};
}
