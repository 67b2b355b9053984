/* rankscope links: rates between pairs of ranks. */
#include "write/links.h"
#include "cli/input.h"
#include "cli/terminal.h"

#include <unistd.h>

struct settings {
    bool json;
    int64_t top;
    struct rs_job_input input;
};

static const struct rs_option options[] = {
    {"json", RS_OPTION_FLAG, offsetof(struct settings, json), "write JSON, with every link"},
    {"top", RS_OPTION_INT, offsetof(struct settings, top), "the most links to show; 0 for all", "N", "15",
     .bound = RS_FROM_ZERO},
    {0},
};

static void add_window(void *links, const struct rs_job *job)
{
    struct rs_match match;
    rs_match_build(&match, job);
    rs_links_add(links, &match);
    rs_match_free(&match);
}

static int print(const struct settings *settings, struct rs_links *links)
{
    if (links->list.count == 0) {
        rs_say("the input shows no transfers between ranks. Record some with RANKSCOPE_LEVEL=step, or in a running "
               "job with 'rankscope ctl DIR --level step --for 60s'. NCCL reports only those over the network.");
        return RS_EXIT_FAILURE;
    }
    rs_links_sort(links);
    struct rs_out out = rs_stdout();
    if (settings->json) {
        rs_write_links_json(&out, links);
    } else {
        rs_write_links_text(&out, links, settings->top, rs_wants_colour(STDOUT_FILENO));
    }
    return rs_finish(&out, RS_EXIT_OK);
}

static int run(const void *given, struct rs_operands paths)
{
    const struct settings *settings = given;
    struct rs_links links = {0};
    struct rs_job job = {0};
    int status = rs_load_windows(&settings->input, "links", paths, &job, add_window, &links);
    if (status == RS_EXIT_OK) {
        status = print(settings, &links);
        rs_say_notes(&job);
    }
    rs_links_free(&links);
    rs_job_free(&job);
    return status;
}

const struct rs_command rs_command_links = {
    .name = "links",
    .topic = RS_TOPIC_DIAGNOSE,
    .summary = "list the links between ranks, the slowest first",
    .description = "Measures each link by its sender's time on the wire, so a late rank does not make a link look "
                   "slow. The slowest come first. It needs a trace recorded at level step.\n\n"
                   "'rankscope why' says whether a slow link costs the job any time.",
    .operands = "PATH...",
    .min_operands = 1,
    .max_operands = RS_ANY_NUMBER,
    .groups = {{options, 0}, {rs_job_input_options, offsetof(struct settings, input)}},
    .examples = {{"rankscope links DIR", "the slowest links"}, {"rankscope links --json DIR", "all, for a script"}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
