/* rankscope why: the verdict. */
#include "cli/diagnosis.h"
#include "cli/terminal.h"

#include <unistd.h>

enum format {
    TEXT,
    JSON,
    HOSTLIST,
    DRAIN,
};

static const char *const format_names[] = {"text", "json", "hostlist", "drain", NULL};

struct settings {
    bool json;
    bool explain;
    int format;
    struct rs_diagnose_options diagnose;
    struct rs_job_input input;
};

static const struct rs_option options[] = {
    {"json", RS_OPTION_FLAG, offsetof(struct settings, json), "the same as --format json"},
    {"format", RS_OPTION_CHOICE, offsetof(struct settings, format),
     "what to print (hostlist: the hosts to drain or suspect; drain: those with a proven fault, and why)", "FORMAT",
     "text", format_names, 'f'},
    {"explain", RS_OPTION_FLAG, offsetof(struct settings, explain),
     "add the account of the time, and why each leading rank was or was not named"},
    {0},
};

static int run(const void *given, struct rs_operands paths)
{
    const struct settings *settings = given;
    if (settings->json && settings->format > JSON) {
        return rs_usage_error("why", "--json and --format %s cannot both be printed", format_names[settings->format]);
    }
    struct rs_diagnosis diagnosis;
    int status = rs_diagnose_paths(&settings->input, &settings->diagnose, "why", paths, &diagnosis);
    if (status != RS_EXIT_OK) {
        return status;
    }
    struct rs_out out = rs_stdout();
    if (settings->json || settings->format == JSON) {
        rs_put_verdict_json(&out, &diagnosis);
    } else if (settings->format == HOSTLIST) {
        rs_put_verdict_hostlist(&out, &diagnosis);
    } else if (settings->format == DRAIN) {
        rs_put_verdict_drains(&out, &diagnosis);
    } else {
        rs_put_verdict_text(&out, &diagnosis, rs_verdict_style_for(STDOUT_FILENO));
    }
    if (settings->explain) {
        /* Beside output for a program, it goes where a person looks. */
        bool is_text = !settings->json && settings->format == TEXT;
        struct rs_out aside = rs_out_to_fd(STDERR_FILENO, "standard error");
        rs_put_verdict_explanation(is_text ? &out : &aside, &diagnosis);
        rs_out_flush(&aside);
        rs_out_free(&aside);
    }
    status = rs_verdict_exit_status(diagnosis.verdict);
    rs_diagnosis_free(&diagnosis);
    return rs_finish(&out, status);
}

const struct rs_command rs_command_why = {
    .name = "why",
    .topic = RS_TOPIC_DIAGNOSE,
    .leads_topic = true,
    .summary = "say which rank made the job slow, hang or die, or that none did",
    .description =
        "Reads rankscope's traces, a job's log, PyTorch's traces and Flight Recorder dumps, or any other input, and "
        "follows the waiting back to its cause. It needs no description of the job and no common clock.\n\n"
        "Exit status: 0 healthy, 3 inconclusive, 10 slow, 11 hung, 12 mismatch, 13 dead; 1 and 2 are errors.",
    .operands = "PATH...",
    .min_operands = 1,
    .max_operands = RS_ANY_NUMBER,
    .groups = {{options, 0},
               {rs_diagnose_option_table, offsetof(struct settings, diagnose)},
               {rs_job_input_options, offsetof(struct settings, input)}},
    .examples = {{"rankscope why rankscope-4711", "the verdict on a traced job"},
                 {"rankscope why slurm-4711.out", "the same from the log of a job that was not traced"},
                 {"rankscope why ~/.cache/torch", "the same from PyTorch's dumps of a hang"},
                 {"rankscope why --hang-after 10s DIR", "judge a job that stopped only a moment ago"},
                 {"rankscope why --format drain DIR", "only the hosts to drain"}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
