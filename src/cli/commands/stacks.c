/* rankscope stacks: the ranks' Python stacks, merged into groups. */
#include "write/stacks.h"
#include "cli/input.h"
#include "cli/terminal.h"

#include <unistd.h>

struct settings {
    bool json;
    bool all_threads;
    bool full;
    int64_t top;
    struct rs_job_input input;
};

static const struct rs_option options[] = {
    {"json", RS_OPTION_FLAG, offsetof(struct settings, json), "write JSON, with every group and frame"},
    {"all-threads", RS_OPTION_FLAG, offsetof(struct settings, all_threads),
     "add the other threads and the loaders' workers, from each rank's last dump"},
    {"full", RS_OPTION_FLAG, offsetof(struct settings, full), "show the frames inside libraries too"},
    {"top", RS_OPTION_INT, offsetof(struct settings, top), "the most groups to show; 0 for all", "N", "20",
     .bound = RS_FROM_ZERO},
    {0},
};

/* Only the last window is needed. */
static void pass_over(void *context RS_UNUSED, const struct rs_job *window RS_UNUSED)
{
}

static int print(const struct settings *settings, const struct rs_stack_groups *groups)
{
    if (groups->list.count == 0) {
        rs_say("the input has no Python stack. The plugin and the PyTorch recorder sample them unless "
               "RANKSCOPE_EVIDENCE leaves them out; a PyTorch profile needs with_stack=True.");
        return RS_EXIT_FAILURE;
    }
    struct rs_out out = rs_stdout();
    if (settings->json) {
        rs_write_stacks_json(&out, groups);
    } else {
        rs_write_stacks_text(&out, groups,
                             (struct rs_stacks_style){rs_wants_colour(STDOUT_FILENO), settings->full, settings->top});
    }
    return rs_finish(&out, RS_EXIT_OK);
}

static int run(const void *given, struct rs_operands paths)
{
    const struct settings *settings = given;
    struct rs_job_input input = rs_for_analysis(settings->input);
    struct rs_job job = {0};
    int status = rs_load_windows(&input, "stacks", paths, &job, pass_over, NULL);
    if (status == RS_EXIT_OK) {
        struct rs_stack_groups groups = rs_group_stacks(&job, settings->all_threads);
        status = print(settings, &groups);
        rs_say_notes(&job);
        rs_stack_groups_free(&groups);
    }
    rs_job_free(&job);
    return status;
}

const struct rs_command rs_command_stacks = {
    .name = "stacks",
    .topic = RS_TOPIC_DIAGNOSE,
    .summary = "show where each rank is in Python, the odd ones first",
    .description = "Merges the ranks whose last stacks are equal into groups, and shows the smallest group first. In "
                   "a hang that is usually the rank that the others wait for, even outside NCCL. It reads the trace, "
                   "so the job may be running or long gone.",
    .operands = "PATH...",
    .min_operands = 1,
    .max_operands = RS_ANY_NUMBER,
    .groups = {{options, 0}, {rs_job_input_options, offsetof(struct settings, input)}},
    .examples = {{"rankscope stacks DIR", "where the ranks were at the end"},
                 {"rankscope stacks --all-threads --ranks 5 DIR", "every thread of one rank"},
                 {"rankscope stacks --until -2m DIR", "where they were two minutes before"}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
