/* rankscope bundle: the verdict and the minutes round an incident, in one archive. */
#include "write/bundle.h"
#include "analyse/highlight.h"
#include "cli/diagnosis.h"
#include "cli/output.h"
#include "cli/terminal.h"

#include <math.h>
#include <unistd.h>

#define WIDENING 3

struct settings {
    const char *output;
    int64_t margin_ns;
    int64_t max_ops;
    struct rs_diagnose_options diagnose;
    struct rs_job_input input;
};

static const struct rs_option options[] = {
    {"output", RS_OPTION_PATH, offsetof(struct settings, output), "the file to write; - is standard output", "FILE",
     "rankscope-bundle.tar.gz", .letter = 'o'},
    {"margin", RS_OPTION_DURATION, offsetof(struct settings, margin_ns),
     "how much time to keep on each side of the incident", "T", "2m", .bound = RS_ABOVE_ZERO},
    {"max-ops", RS_OPTION_INT, offsetof(struct settings, max_ops),
     "keep less time if it would hold more than about this many operations", "N", "4000000", .bound = RS_ABOVE_ZERO},
    RS_NO_TEXT_OPTION(offsetof(struct settings, input)),
    {0},
};

/* When the gravest finding began, or else when it is clearest. With no finding, the end of the run. */
static int64_t find_incident(const struct rs_analysis *analysis)
{
    rs_highlights highlights = rs_highlights_choose(&analysis->diagnosis, analysis->overview.span);
    struct rs_highlight first = highlights.items[0];
    RS_VEC_FREE(&highlights);
    if (first.finding == NULL) {
        return analysis->overview.span.last_ns;
    }
    return first.finding->onset_ns != RS_NO_TIME ? first.finding->onset_ns : first.at_ns;
}

/* Of two equal verdicts. The advice of an inconclusive one tells its reasons apart, without their figures. */
static bool has_same_cause(const struct rs_diagnosis *a, const struct rs_diagnosis *b)
{
    if (a->findings.count == 0 || b->findings.count == 0) {
        return a->findings.count == b->findings.count &&
               (a->verdict == RS_VERDICT_HEALTHY || strcmp(a->advice, b->advice) == 0);
    }
    return a->findings.items[0].kind == b->findings.items[0].kind &&
           a->findings.items[0].cause.kind == b->findings.items[0].cause.kind;
}

static bool agrees(const struct rs_analysis *analysis, const struct rs_job *stretch)
{
    const struct rs_diagnosis *whole = &analysis->diagnosis;
    struct rs_diagnosis part;
    rs_diagnose(stretch, analysis->options, &part);
    bool same =
        part.verdict == whole->verdict && part.culprits.count == whole->culprits.count && has_same_cause(&part, whole);
    for (size_t i = 0; same && i < part.culprits.count; i++) {
        same = part.culprits.items[i] == whole->culprits.items[i];
    }
    rs_diagnosis_free(&part);
    return same;
}

static double first_reach(const struct settings *settings, const struct rs_overview *overview)
{
    double length_ns = (double)overview->span.last_ns - (double)overview->span.first_ns;
    double share = (double)settings->max_ops / (double)RS_MAX(overview->ops, 1);
    return share >= 1 ? (double)settings->margin_ns : fmin((double)settings->margin_ns, 1 + length_ns * share / 2);
}

/* Widens the stretch until it has the same diagnosis as the whole job. A hang is kept to the end of the records. */
static int cut_incident(const struct rs_analysis *analysis, double reach_ns, struct rs_job *stretch)
{
    struct rs_span whole = analysis->overview.span;
    int64_t incident_ns = find_incident(analysis);
    for (;;) {
        struct rs_span span = rs_span_round(incident_ns, reach_ns);
        span.last_ns = analysis->diagnosis.verdict > RS_VERDICT_SLOW ? RS_MAX_TIME : span.last_ns;
        bool is_whole = (span.first_ns <= whole.first_ns && span.last_ns >= whole.last_ns) || reach_ns >= RS_MAX_TIME;
        struct rs_error error;
        if (!rs_analysis_stretch(analysis, is_whole ? RS_NO_SPAN : span, stretch, &error)) {
            return rs_failure(&error);
        }
        if (agrees(analysis, stretch)) {
            return RS_EXIT_OK;
        }
        if (is_whole) {
            rs_warn("the packed records give another verdict than verdict.txt; is the job still running?");
            return RS_EXIT_OK;
        }
        rs_job_free(stretch);
        reach_ns *= WIDENING;
    }
}

static int write_archive(const char *path, const struct rs_bundle *bundle)
{
    struct rs_out out;
    struct rs_error error;
    if (!rs_open_output(&out, path, bundle->stretch, &error)) {
        return rs_failure(&error);
    }
    rs_write_bundle(&out, bundle);
    int status = rs_finish(&out, RS_EXIT_OK);
    if (status == RS_EXIT_OK && strcmp(path, "-") != 0) {
        rs_say("wrote %s (%s) with %s", path, rs_verdict_name(bundle->diagnosis->verdict), rs_show_bundle(bundle));
    }
    return status;
}

/* What is wrong with the options, or NULL. */
static const char *misuse(const struct settings *settings, struct rs_operands paths)
{
    if (strcmp(settings->output, "-") == 0 && isatty(STDOUT_FILENO)) {
        return "a bundle is binary; name a file with -o";
    }
    return rs_is_among_inputs(settings->output, paths) ? "the output is also an input" : NULL;
}

static int run(const void *given, struct rs_operands paths)
{
    const struct settings *settings = given;
    const char *problem = misuse(settings, paths);
    if (problem != NULL) {
        return rs_usage_error("bundle", "%s", problem);
    }
    struct rs_analysis analysis = {&settings->diagnose};
    struct rs_job_input input = settings->input;
    input.keep_compute = RS_KEEP_GPU_COMPUTE;
    int status = rs_analyse_paths(&input, "bundle", paths, &analysis);
    if (status != RS_EXIT_OK) {
        return status;
    }
    struct rs_job stretch;
    status = cut_incident(&analysis, first_reach(settings, &analysis.overview), &stretch);
    if (status == RS_EXIT_OK) {
        status =
            write_archive(settings->output, &(struct rs_bundle){&stretch, &analysis.diagnosis, &settings->diagnose});
    }
    rs_job_free(&stretch);
    rs_analysis_close(&analysis);
    return status;
}

const struct rs_command rs_command_bundle = {
    .name = "bundle",
    .topic = RS_TOPIC_CONVERT,
    .summary = "pack the verdict and the minutes round an incident into one archive",
    .description = "Writes a .tar.gz that every command reads as it is. It holds the verdict on the whole job, and the "
                   "records round the incident: more than the options ask for, if it takes more to give the same "
                   "verdict, culprits and cause.\n"
                   "It names hosts and communicators, and holds no environment variables and no command lines. It "
                   "holds stacks and exceptions' messages, unless --no-text is given.",
    .operands = "PATH...",
    .min_operands = 1,
    .max_operands = RS_ANY_NUMBER,
    .groups = {{options, 0},
               {rs_diagnose_option_table, offsetof(struct settings, diagnose)},
               {rs_job_input_options, offsetof(struct settings, input)}},
    .examples = {{"rankscope bundle -o incident.tar.gz rankscope-4711", "something to attach to a ticket"},
                 {"rankscope bundle --margin 10s -o - DIR | ssh desk rankscope why -",
                  "as little as gives the same verdict"}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
