#include "cli/input.h"

#include "cli/progress.h"
#include "cli/terminal.h"

#include <unistd.h>

static _Noreturn void list_runs(struct rs_assembler *runs)
{
    struct rs_out out = rs_stdout();
    rs_put_runs(&out, &runs->runs);
    rs_assembler_free(runs);
    exit(rs_finish(&out, RS_EXIT_OK));
}

int rs_use_input(const struct rs_job_input *input, const char *command, struct rs_operands paths, rs_input_user *use,
                 void *context)
{
    struct rs_load_request request;
    struct rs_error error;
    if (!rs_request_input(input, paths.items, paths.count, &request, &error)) {
        return rs_usage_error(command, "%s", error.message);
    }
    if (input->kfd_topology != NULL && access(input->kfd_topology, R_OK) != 0) {
        rs_fail_errno(&error, "cannot read %s", input->kfd_topology);
        return rs_failure(&error);
    }
    struct rs_progress progress = {0};
    request.progress = &progress;
    struct rs_progress_bar *bar = rs_progress_bar_start(&progress);
    struct rs_assembler runs;
    bool lists = input->run != NULL && strcmp(input->run, "list") == 0;
    bool loaded = rs_runs_open(&runs, &request, &error) && (lists || use(context, &runs, &request, &error));
    rs_progress_bar_stop(bar);
    if (loaded && lists) {
        list_runs(&runs);
    }
    rs_assembler_free(&runs);
    return loaded ? RS_EXIT_OK : rs_failure(&error);
}

struct loading {
    struct rs_job *job;
    rs_window_visitor *visit;
    void *context;
};

static bool load(void *context, struct rs_assembler *runs, struct rs_load_request *request, struct rs_error *error)
{
    const struct loading *loading = context;
    request->visit = loading->visit;
    request->context = loading->context;
    return rs_load_run(runs, request, loading->job, error);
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
