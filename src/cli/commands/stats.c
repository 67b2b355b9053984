/* rankscope stats: durations, bandwidth and waiting. */
#include "write/stats.h"
#include "cli/input.h"
#include "cli/terminal.h"

#include <unistd.h>

struct settings {
    bool json;
    struct rs_stats_options table;
    struct rs_job_input input;
};

static const struct rs_option options[] = {
    {"json", RS_OPTION_FLAG, offsetof(struct settings, json), "write JSON, with every row"},
    {0},
};

static void add_window(void *stats, const struct rs_job *job)
{
    rs_stats_add(stats, job);
}

static int print(const struct settings *settings, const struct rs_stats *stats, const struct rs_job *job)
{
    struct rs_out out = rs_stdout();
    if (settings->json) {
        rs_write_stats_json(&out, stats, job);
    } else {
        rs_write_stats_text(&out, stats, job, settings->table.top, rs_wants_colour(STDOUT_FILENO));
    }
    int status = rs_finish(&out, RS_EXIT_OK);
    rs_say_notes(job);
    return status;
}

static int run(const void *given, struct rs_operands paths)
{
    const struct settings *settings = given;
    struct rs_stats stats = {.by = settings->table.by};
    struct rs_job job = {0};
    struct rs_job_input input = rs_for_analysis(settings->input);
    int status = rs_load_windows(&input, "stats", paths, &job, add_window, &stats);
    if (status == RS_EXIT_OK) {
        rs_stats_finish(&stats, &job);
        status = print(settings, &stats, &job);
    }
    rs_stats_free(&stats);
    rs_job_free(&job);
    return status;
}

const struct rs_command rs_command_stats = {
    .name = "stats",
    .topic = RS_TOPIC_DIAGNOSE,
    .summary = "show durations, bandwidth and waiting by operation, communicator, size and rank",
    .description = "Sums up any input. Each rank's part in a collective counts as one operation, and its duration "
                   "includes its waiting for the other ranks. Sizes and bandwidths are those of nccl-tests. "
                   "For a profile it also splits the GPUs' time into compute, exposed communication and idleness.\n\n"
                   "A rank that waits little may only be the victim of another; 'rankscope why' finds the cause.",
    .operands = "PATH...",
    .min_operands = 1,
    .max_operands = RS_ANY_NUMBER,
    .groups = {{options, 0},
               {rs_stats_option_table, offsetof(struct settings, table)},
               {rs_job_input_options, offsetof(struct settings, input)}},
    .examples =
        {
            {"rankscope stats DIR", "by operation and size, then by rank"},
            {"rankscope stats --by comm,op --since -5m DIR", "each communicator over the last five minutes"},
            {"rankscope stats --json --by rank DIR", "for a script"},
        },
    .settings_size = sizeof(struct settings),
    .run = run,
};
