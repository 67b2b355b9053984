#include "library/runs.h"

bool rs_runs_open(struct rs_input_runs *runs, struct rs_load_request *request, struct rs_error *error)
{
    *runs = (struct rs_input_runs){0};
    struct rs_job notes = {0};
    bool is_open = rs_ch_fetch_if_url(request, &runs->fetched, &notes, error) &&
                   rs_find_runs(&runs->assembler, rs_request_files(request), error);
    if (is_open) {
        rs_move_notes(&notes, &runs->assembler.source->notes);
    }
    rs_job_free(&notes);
    return is_open;
}

void rs_runs_close(struct rs_input_runs *runs)
{
    rs_assembler_free(&runs->assembler);
    rs_ch_fetched_free(&runs->fetched);
}

static void add_window(void *diagnoser, const struct rs_job *window)
{
    rs_diagnoser_add(diagnoser, window);
}

bool rs_diagnose_run(struct rs_input_runs *runs, const struct rs_load_request *request,
                     const struct rs_diagnose_options *options, struct rs_diagnosis *diagnosis, struct rs_error *error)
{
    struct rs_job job = {0};
    struct rs_load_request windowed = *request;
    windowed.takes_no_rank = true;
    windowed.visit = add_window;
    windowed.context = rs_diagnoser_new(options);
    bool is_loaded = rs_load_run(&runs->assembler, &windowed, &job, error);
    if (is_loaded) {
        rs_diagnoser_finish(windowed.context, &job, diagnosis);
    }
    rs_diagnoser_free(windowed.context);
    rs_job_free(&job);
    return is_loaded;
}

bool rs_load_input(struct rs_load_request request, rs_window_visitor *visit, void *context, struct rs_job *job,
                   struct rs_error *error)
{
    struct rs_input_runs runs;
    request.visit = visit;
    request.context = context;
    bool is_loaded = rs_runs_open(&runs, &request, error) && rs_load_run(&runs.assembler, &request, job, error);
    rs_runs_close(&runs);
    return is_loaded;
}
