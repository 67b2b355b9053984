#include "library/runs.h"

#include "clickhouse/fetch/source.h"

/* An option on the command line stands. */
static bool take_moment(const char *name, const char *text, struct rs_moment *moment, struct rs_error *error)
{
    return text == NULL || moment->base != RS_MOMENT_UNSET || rs_moment_parse(text, moment, error) ||
           rs_fail(error, "%s in the URL: %s", name, error->message);
}

/* NULL on failure. */
static struct rs_source *open_source(struct rs_load_request *request, struct rs_error *error)
{
    bool has_url = false;
    for (size_t i = 0; i < request->path_count; i++) {
        has_url |= rs_is_url(request->paths[i]);
    }
    if (!has_url) {
        return rs_request_files(request);
    }
    struct rs_ch_url url;
    if (request->path_count > 1) {
        rs_fail(error, "a ClickHouse URL must be the only input");
        return NULL;
    }
    if (!rs_ch_url_parse(request->paths[0], &url, error) || !take_moment("since", url.since, &request->since, error) ||
        !take_moment("until", url.until, &request->until, error)) {
        return NULL;
    }
    bool skims = request->since.base != RS_MOMENT_UNSET || request->until.base != RS_MOMENT_UNSET;
    return rs_ch_source_open(&url, &(struct rs_ch_source_options){request->only, request->read.bounds_samples, skims},
                             error);
}

bool rs_runs_open(struct rs_assembler *runs, struct rs_load_request *request, struct rs_error *error)
{
    *runs = (struct rs_assembler){0};
    struct rs_source *source = open_source(request, error);
    return source != NULL && rs_find_runs(runs, source, error);
}

bool rs_diagnose_run(struct rs_assembler *runs, const struct rs_load_request *request,
                     const struct rs_diagnose_options *options, struct rs_diagnosis *diagnosis, struct rs_error *error)
{
    struct rs_job job = {0};
    struct rs_load_request load = *request;
    load.takes_no_rank = true;
    bool is_loaded = rs_load_diagnosed(runs, load, (struct rs_diagnose_request){options}, &job, diagnosis, error);
    rs_job_free(&job);
    return is_loaded;
}

bool rs_load_input(struct rs_load_request request, rs_window_visitor *visit, void *context, struct rs_job *job,
                   struct rs_error *error)
{
    struct rs_assembler runs;
    request.visit = visit;
    request.context = context;
    bool is_loaded = rs_runs_open(&runs, &request, error) && rs_load_run(&runs, &request, job, error);
    rs_assembler_free(&runs);
    return is_loaded;
}
