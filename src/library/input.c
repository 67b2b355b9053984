#include "library/input.h"

#include "analyse/stats.h"
#include "base/units.h"

#define AT(member) offsetof(struct rs_job_input, member)

const struct rs_option rs_job_input_options[] = {
    {"since", RS_OPTION_TEXT, AT(since), "start here: +30s into the run, -5m from its end, an ISO time or a Unix time",
     "TIME"},
    {"until", RS_OPTION_TEXT, AT(until), "stop here, given like --since", "TIME"},
    {"ranks", RS_OPTION_TEXT, AT(ranks), "only these ranks, such as 0,4-7", "LIST"},
    {"run", RS_OPTION_TEXT, AT(run), "of several runs take this number or job id, not the newest; 'list' shows them",
     "RUN"},
    {"source", RS_OPTION_TEXT, AT(source),
     "of several formats read only this one, such as rsc, pytorch or flight-pickle", "FORMAT"},
    RS_DEVICE_OPTIONS(0),
    {"window-ops", RS_OPTION_INT, AT(window_ops), "hold about this many operations of a long .rsc trace at once", "N",
     .bound = RS_FROM_ZERO},
    {0},
};

const struct rs_option rs_diagnose_option_table[] = {
    {"hang-after", RS_OPTION_DURATION, offsetof(struct rs_diagnose_options, hang_after_ns),
     "how long a rank must make no progress to count as stuck", "T", "60s", .bound = RS_ABOVE_ZERO},
    {"min-loss", RS_OPTION_PERCENT, offsetof(struct rs_diagnose_options, min_loss),
     "the least share of the job's time that a slowness must cost", "PCT", "3"},
    {0},
};

const struct rs_option rs_stats_option_table[] = {
    {"by", RS_OPTION_CHOICES, offsetof(struct rs_stats_options, by), "group the rows by these", "KEYS", "op,size",
     rs_stats_key_names},
    {"top", RS_OPTION_INT, offsetof(struct rs_stats_options, top), "the most rows that a table shows; 0 for all", "N",
     "20", .bound = RS_FROM_ZERO},
    {0},
};

bool rs_parse_moment_option(const char *option, const char *text, struct rs_moment *moment, struct rs_error *error)
{
    return text == NULL || rs_moment_parse(text, moment, error) || rs_fail(error, "--%s: %s", option, error->message);
}

bool rs_request_input(const struct rs_job_input *input, char *const *paths, size_t path_count,
                      struct rs_load_request *request, struct rs_error *error)
{
    *request = (struct rs_load_request){
        .paths = paths,
        .path_count = path_count,
        .read = {.keep_compute = input->keep_compute,
                 .bounds_samples = input->bounds_samples,
                 .kfd_topology = input->kfd_topology},
        .run = input->run,
        .drops_text = input->no_text,
        .window_ops = input->window_ops,
    };
    int64_t offset = RS_UNKNOWN;
    if (input->device_offset != NULL &&
        (!rs_parse_int(input->device_offset, &offset) || offset < 0 || offset >= RS_MAX_RANKS)) {
        return rs_fail(error, "--device-offset: expected a whole number from 0, not '%s'", input->device_offset);
    }
    request->read.device_offset = (int32_t)offset;
    if (input->source != NULL && (request->only = rs_format_named(input->source)) == NULL) {
        return rs_fail(error, "--source: expected one of %s, not '%s'", rs_format_names(), input->source);
    }
    if (input->ranks != NULL && !rs_selection_parse_ranks(&request->selection, input->ranks, error)) {
        return rs_fail(error, "--ranks: %s", error->message);
    }
    return rs_parse_moment_option("since", input->since, &request->since, error) &&
           rs_parse_moment_option("until", input->until, &request->until, error);
}
