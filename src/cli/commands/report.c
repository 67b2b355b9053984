/* rankscope report: one self-contained page. */
#include "library/report.h"
#include "cli/diagnosis.h"
#include "cli/output.h"
#include "cli/terminal.h"

struct settings {
    const char *output;
    const char *title;
    struct rs_diagnose_options diagnose;
    struct rs_job_input input;
};

static const struct rs_option options[] = {
    {"output", RS_OPTION_PATH, offsetof(struct settings, output), "the file to write; - is standard output", "FILE",
     "rankscope-report.html", .letter = 'o'},
    {"title", RS_OPTION_TEXT, offsetof(struct settings, title), "what to call the job; else its id or its path",
     "TEXT"},
    RS_NO_TEXT_OPTION(offsetof(struct settings, input)),
    {0},
};

static int write_page(const struct settings *settings, const struct rs_analysis *analysis)
{
    struct rs_out out;
    struct rs_error error;
    if (!rs_open_output(&out, settings->output, &analysis->last_window, &error)) {
        return rs_failure(&error);
    }
    rs_put_report(&out, analysis, settings->title);
    return rs_finish(&out, RS_EXIT_OK);
}

static int run(const void *given, struct rs_operands paths)
{
    const struct settings *settings = given;
    if (rs_is_among_inputs(settings->output, paths)) {
        return rs_usage_error("report", "the output is also an input");
    }
    struct rs_job_input input = rs_for_analysis(settings->input);
    struct rs_analysis analysis = {&settings->diagnose};
    int status = rs_analyse_paths(&input, "report", paths, &analysis);
    if (status != RS_EXIT_OK) {
        return status;
    }
    status = write_page(settings, &analysis);
    if (status == RS_EXIT_OK && strcmp(settings->output, "-") != 0) {
        rs_say("wrote %s (%s): %s", settings->output, rs_verdict_name(analysis.diagnosis.verdict),
               analysis.diagnosis.summary);
    }
    rs_analysis_close(&analysis);
    return status;
}

const struct rs_command rs_command_report = {
    .name = "report",
    .topic = RS_TOPIC_DIAGNOSE,
    .summary = "write the verdict and its evidence as one web page",
    .description = "Writes one HTML file that works offline: the verdict and its chain, what each rank cost the others "
                   "over time, step times, a timeline round each finding, who waits for whom in a hang, bandwidth, "
                   "links and tables. It stays small however long the job was.\n"
                   "The exit status is 0 whatever the verdict.",
    .operands = "PATH...",
    .min_operands = 1,
    .max_operands = RS_ANY_NUMBER,
    .groups = {{options, 0},
               {rs_diagnose_option_table, offsetof(struct settings, diagnose)},
               {rs_job_input_options, offsetof(struct settings, input)}},
    .examples = {{"rankscope report -o job.html rankscope-4711", "a page to send to whoever owns the job"},
                 {"rankscope report --since -10m --title 'llama, after the restart' DIR", "only the last ten minutes"}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
