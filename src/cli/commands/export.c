/* rankscope export: all ranks in one output. */
#include "cli/input.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "write/csv.h"
#include "write/ndjson.h"
#include "write/rsc.h"
#include "write/timeline/timeline.h"

#include <unistd.h>

enum format {
    NDJSON,
    CSV,
    CHROME,
    PERFETTO,
    RSC,
};

static const char *const format_names[] = {"ndjson", "csv", "chrome", "perfetto", "rsc", NULL};

struct settings {
    int format;
    const char *output;
    bool compute;
    struct rs_job_input input;
};

static const struct rs_option options[] = {
    {"format", RS_OPTION_CHOICE, offsetof(struct settings, format), "what to write", "FORMAT", "ndjson", format_names,
     'f'},
    {"output", RS_OPTION_PATH, offsetof(struct settings, output),
     "the file to write, or for rsc the folder; else standard output", "OUT", .letter = 'o'},
    {"compute", RS_OPTION_FLAG, offsetof(struct settings, compute), "keep a profile's compute events too; not for csv"},
    RS_NO_TEXT_OPTION(offsetof(struct settings, input)),
    {0},
};

struct conversion {
    const struct settings *settings;
    struct rs_out out;
    struct rs_timeline *timeline; /* NULL for the other formats */
    bool failed;
    struct rs_error error;
};

static void write_window(void *context, const struct rs_job *job)
{
    struct conversion *conversion = context;
    const struct settings *settings = conversion->settings;
    if (conversion->failed ||
        (job->window == 0 && !rs_open_output(&conversion->out, settings->output, job, &conversion->error))) {
        conversion->failed = true;
    } else if (settings->format == NDJSON) {
        rs_write_ndjson(&conversion->out, job);
    } else if (settings->format == CSV) {
        rs_write_csv(&conversion->out, job);
    } else {
        if (job->window == 0) {
            conversion->timeline = rs_timeline_new(settings->format == CHROME ? rs_chrome_canvas(&conversion->out)
                                                                              : rs_perfetto_canvas(&conversion->out));
        }
        rs_timeline_add(conversion->timeline, job);
    }
}

static int export_stream(const struct settings *settings, struct rs_operands paths, struct rs_job *job)
{
    struct conversion conversion = {.settings = settings};
    int status = rs_load_windows(&settings->input, "export", paths, job, write_window, &conversion);
    rs_timeline_finish(conversion.timeline);
    if (status != RS_EXIT_OK) {
        rs_out_free(&conversion.out);
        return status;
    }
    return conversion.failed ? rs_failure(&conversion.error) : rs_finish(&conversion.out, status);
}

static int export_folder(const struct settings *settings, struct rs_operands paths, struct rs_job *job)
{
    struct rs_error error;
    int status = rs_load_job(&settings->input, "export", paths, job);
    return status != RS_EXIT_OK || rs_write_rsc(job, settings->output, &error) ? status : rs_failure(&error);
}

/* What is wrong with the options, or NULL. */
static const char *misuse(const struct settings *settings, struct rs_operands paths)
{
    bool to_stdout = settings->output == NULL || strcmp(settings->output, "-") == 0;
    if (settings->format == RSC && to_stdout) {
        return "--format rsc writes a folder, which -o must name";
    }
    if (settings->format == PERFETTO && to_stdout && isatty(STDOUT_FILENO)) {
        return "--format perfetto is binary; name a file with -o";
    }
    if (settings->compute && settings->format == CSV) {
        return "--format csv holds only operations, so it cannot take --compute";
    }
    return !to_stdout && rs_is_among_inputs(settings->output, paths) ? "the output is also an input" : NULL;
}

static int run(const void *given, struct rs_operands paths)
{
    struct settings chosen = *(const struct settings *)given;
    chosen.input.keep_compute = chosen.compute ? RS_KEEP_ALL_COMPUTE : RS_KEEP_NO_COMPUTE;
    const struct settings *settings = &chosen;
    const char *problem = misuse(settings, paths);
    if (problem != NULL) {
        return rs_usage_error("export", "%s", problem);
    }
    struct rs_job job = {0};
    int status = settings->format == RSC ? export_folder(settings, paths, &job) : export_stream(settings, paths, &job);
    rs_say_notes(&job);
    rs_job_free(&job);
    return status;
}

const struct rs_command rs_command_export = {
    .name = "export",
    .topic = RS_TOPIC_CONVERT,
    .summary = "write all ranks as records, a table or a timeline",
    .description =
        "Reads any input and writes all of its ranks in one output. Every command reads ndjson and rsc back.\n\n"
        "chrome and perfetto are timelines for ui.perfetto.dev or chrome://tracing: clocks aligned, a track for each "
        "rank and communicator, waiting apart from transfer, and arrows from the last to arrive to those who waited.",
    .operands = "PATH...",
    .min_operands = 1,
    .max_operands = RS_ANY_NUMBER,
    .groups = {{options, 0}, {rs_job_input_options, offsetof(struct settings, input)}},
    .examples =
        {
            {"rankscope export --format perfetto --since -30s -o job.pftrace DIR",
             "the last half minute as a timeline"},
            {"rankscope export --format chrome --compute --ranks 0-7 -o job.json traces/",
             "eight PyTorch traces side by side"},
            {"rankscope export --format csv -o ops.csv DIR", "one row for each operation"},
        },
    .settings_size = sizeof(struct settings),
    .run = run,
};
