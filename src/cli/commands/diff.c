/* rankscope diff: what changed between two runs. */
#include "write/diff.h"
#include "assemble/diagnosed.h"
#include "base/credentials.h"
#include "base/intern.h"
#include "base/units.h"
#include "cli/input.h"
#include "cli/terminal.h"

#include <math.h>
#include <unistd.h>

struct settings {
    bool json;
    const char *fail_over;
    int64_t top;
    const char *runs[RS_SIDES];
    struct rs_job_input input;
};

static const struct rs_option options[] = {
    {"json", RS_OPTION_FLAG, offsetof(struct settings, json), "write JSON, with every row"},
    {"fail-over", RS_OPTION_TEXT, offsetof(struct settings, fail_over),
     "exit with 10 if AFTER takes this much longer, or did not finish", "PCT"},
    {"top", RS_OPTION_INT, offsetof(struct settings, top), "the most rows that a table shows; 0 for all", "N", "5",
     .bound = RS_FROM_ZERO},
    {"before-run", RS_OPTION_TEXT, offsetof(struct settings, runs[RS_BEFORE]), "--run, for BEFORE alone", "RUN"},
    {"after-run", RS_OPTION_TEXT, offsetof(struct settings, runs[RS_AFTER]), "--run, for AFTER alone", "RUN"},
    {0},
};

static void add_window(void *run_time, const struct rs_match *window)
{
    rs_run_time_add(run_time, window);
}

struct reading {
    struct rs_diff_run *run;
    struct rs_job last_window;
};

static bool load(void *context, struct rs_assembler *runs, struct rs_load_request *request, struct rs_error *error)
{
    struct reading *reading = context;
    struct rs_diagnose_request diagnose = {&RS_DEFAULT_DIAGNOSE_OPTIONS, add_window, &reading->run->run_time};
    return rs_load_diagnosed(runs, *request, diagnose, &reading->last_window, &reading->run->diagnosis, error);
}

static int read_run(const struct settings *settings, enum rs_side side, char *path, struct rs_diff_run *run)
{
    struct rs_job_input input = rs_for_analysis(settings->input);
    input.run = settings->runs[side] != NULL ? settings->runs[side] : input.run;
    struct reading reading = {run};
    char *shown = rs_without_credentials(path);
    run->path = rs_intern(shown);
    free(shown);
    int status = rs_use_input(&input, "diff", (struct rs_operands){(char *[]){path, NULL}, 1}, load, &reading);
    if (status == RS_EXIT_OK) {
        rs_run_time_finish(&run->run_time, &reading.last_window);
        rs_say_notes(&reading.last_window);
    }
    rs_job_free(&reading.last_window);
    return status;
}

static int check_limit(const struct rs_diff *diff, double limit)
{
    enum rs_verdict verdict = diff->runs[RS_AFTER].diagnosis.verdict;
    if (isfinite(limit) && verdict > RS_VERDICT_SLOW) {
        rs_say("AFTER did not finish: its verdict is %s", rs_verdict_name(verdict));
    } else if (diff->change > limit) {
        rs_say("AFTER takes %.1f%% longer, which is over the limit of %g%%", RS_PERCENT * diff->change,
               RS_PERCENT * limit);
    } else {
        return RS_EXIT_OK;
    }
    return rs_verdict_exit_status(RS_VERDICT_SLOW);
}

static int compare(const struct settings *settings, const struct rs_diff_run runs[RS_SIDES], double limit)
{
    for (int side = 0; side < RS_SIDES; side++) {
        if (runs[side].run_time.ranks == 0 && !rs_diff_has_gpu(runs)) {
            rs_say("%s has no finished operation with a start and an end, so there is nothing to compare",
                   runs[side].path);
            return RS_EXIT_FAILURE;
        }
    }
    struct rs_diff diff;
    rs_diff_compare(&diff, runs);
    struct rs_out out = rs_stdout();
    if (settings->json) {
        rs_write_diff_json(&out, &diff);
    } else {
        rs_write_diff_text(&out, &diff, settings->top, rs_wants_colour(STDOUT_FILENO));
    }
    int status = rs_finish(&out, RS_EXIT_OK);
    status = status == RS_EXIT_OK ? check_limit(&diff, limit) : status;
    rs_diff_free(&diff);
    return status;
}

static int run(const void *given, struct rs_operands paths)
{
    const struct settings *settings = given;
    double limit = INFINITY;
    if (settings->fail_over != NULL && !rs_parse_percent(settings->fail_over, &limit)) {
        return rs_usage_error("diff", "--fail-over: expected a percentage such as 5, not '%s'", settings->fail_over);
    }
    struct rs_diff_run runs[RS_SIDES] = {{0}};
    int status = RS_EXIT_OK;
    for (int side = 0; side < RS_SIDES && status == RS_EXIT_OK; side++) {
        status = read_run(settings, side, paths.items[side], &runs[side]);
    }
    status = status == RS_EXIT_OK ? compare(settings, runs, limit) : status;
    for (int side = 0; side < RS_SIDES; side++) {
        rs_run_time_free(&runs[side].run_time);
        rs_diagnosis_free(&runs[side].diagnosis);
    }
    return status;
}

const struct rs_command rs_command_diff = {
    .name = "diff",
    .topic = RS_TOPIC_DIAGNOSE,
    .summary = "account for the change in speed between two runs",
    .description = "Compares the time for a step, and splits the change by operation, communicator and rank. The runs "
                   "may differ in length and in format. Communicators are paired by their members.",
    .operands = "BEFORE AFTER",
    .min_operands = 2,
    .max_operands = 2,
    .groups = {{options, 0}, {rs_job_input_options, offsetof(struct settings, input)}},
    .examples = {{"rankscope diff monday/ tuesday/", "where the time went"},
                 {"rankscope diff --fail-over 5 baseline/ candidate/", "a gate for CI"},
                 {"rankscope diff --before-run 1 --after-run 2 DIR DIR", "two runs in one folder"}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
