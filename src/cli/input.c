#include "cli/input.h"

#include "base/units.h"
#include "cli/progress.h"
#include "cli/terminal.h"

#include <sys/stat.h>
#include <unistd.h>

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

bool rs_parse_moment_option(const char *option, const char *text, struct rs_moment *moment, struct rs_error *error)
{
    return text == NULL || rs_moment_parse(text, moment, error) || rs_fail(error, "--%s: %s", option, error->message);
}

static bool parse_request(const struct rs_job_input *input, struct rs_load_request *request, struct rs_error *error)
{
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
    const struct rs_selection *stretch = input->stretch;
    if (stretch != NULL) {
        request->since = (struct rs_moment){stretch->has_since ? RS_MOMENT_UNIX : RS_MOMENT_UNSET, stretch->since_ns};
        request->until = (struct rs_moment){stretch->has_until ? RS_MOMENT_UNIX : RS_MOMENT_UNSET, stretch->until_ns};
        return true;
    }
    return rs_parse_moment_option("since", input->since, &request->since, error) &&
           rs_parse_moment_option("until", input->until, &request->until, error);
}

static _Noreturn void list_runs(struct rs_input_runs *runs)
{
    struct rs_out out = rs_stdout();
    rs_put_runs(&out, &runs->assembler.runs);
    rs_runs_close(runs);
    exit(rs_finish(&out, RS_EXIT_OK));
}

int rs_use_input(const struct rs_job_input *input, const char *command, struct rs_operands paths, rs_input_user *use,
                 void *context)
{
    struct rs_load_request request = {
        .paths = paths.items,
        .path_count = paths.count,
        .read = {.keep_compute = input->keep_compute, .kfd_topology = input->kfd_topology},
        .run = input->run,
        .window_ops = input->window_ops,
    };
    struct rs_error error;
    if (!parse_request(input, &request, &error)) {
        return rs_usage_error(command, "%s", error.message);
    }
    if (input->kfd_topology != NULL && access(input->kfd_topology, R_OK) != 0) {
        rs_fail_errno(&error, "cannot read %s", input->kfd_topology);
        return rs_failure(&error);
    }
    struct rs_progress progress = {0};
    request.progress = &progress;
    struct rs_progress_bar *bar = rs_progress_bar_start(&progress);
    struct rs_input_runs runs;
    bool lists = input->run != NULL && strcmp(input->run, "list") == 0;
    bool loaded = rs_runs_open(&runs, &request, &error) && (lists || use(context, &runs, &request, &error));
    rs_progress_bar_stop(bar);
    if (loaded && lists) {
        list_runs(&runs);
    }
    rs_runs_close(&runs);
    return loaded ? RS_EXIT_OK : rs_failure(&error);
}

struct loading {
    struct rs_job *job;
    rs_window_visitor *visit;
    void *context;
};

static bool load(void *context, struct rs_input_runs *runs, struct rs_load_request *request, struct rs_error *error)
{
    const struct loading *loading = context;
    request->visit = loading->visit;
    request->context = loading->context;
    return rs_load_run(&runs->assembler, request, loading->job, error);
}

int rs_load_windows(const struct rs_job_input *input, const char *command, struct rs_operands paths, struct rs_job *job,
                    rs_window_visitor *visit, void *context)
{
    return rs_use_input(input, command, paths, load, &(struct loading){job, visit, context});
}

int rs_load_job(const struct rs_job_input *input, const char *command, struct rs_operands paths, struct rs_job *job)
{
    return rs_load_windows(input, command, paths, job, NULL, NULL);
}

bool rs_is_among_inputs(const char *output, struct rs_operands paths)
{
    struct stat written;
    if (stat(output, &written) != 0 || !S_ISREG(written.st_mode)) {
        return false;
    }
    for (int i = 0; i < paths.count; i++) {
        struct stat given;
        if (stat(paths.items[i], &given) == 0 && given.st_dev == written.st_dev && given.st_ino == written.st_ino) {
            return true;
        }
    }
    return false;
}

bool rs_open_output(struct rs_out *out, const char *path, const struct rs_job *job, struct rs_error *error)
{
    RS_VEC(char *) inputs = {0};
    RS_VEC_FOR (rank, &job->ranks) {
        RS_VEC_PUSH(&inputs, (char *)(*rank)->path);
    }
    bool is_input = path != NULL && rs_is_among_inputs(path, (struct rs_operands){inputs.items, (int)inputs.count});
    RS_VEC_FREE(&inputs);
    return is_input ? rs_fail(error, "%s is also an input; write somewhere else", path) : rs_out_open(out, path, error);
}

void rs_say_note(const struct rs_note *note)
{
    rs_say("%s: %s", note->kind == RS_NOTE_DOUBT ? "warning" : "note", note->text);
}

void rs_say_notes(const struct rs_job *job)
{
    RS_VEC_FOR (note, &job->notes) {
        rs_say_note(note);
    }
}
