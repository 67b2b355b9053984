#include "library/analysis.h"

#include "analyse/highlight.h"
#include "clickhouse/url.h"

#include <sys/stat.h>

static void add_window(void *overview, const struct rs_match *window)
{
    rs_overview_add(overview, window);
}

static bool is_stream(const char *path)
{
    struct stat status;
    return strcmp(path, "-") == 0 ||
           (!rs_is_url(path) && stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

static bool can_be_read_twice(const struct rs_load_request *request)
{
    for (size_t i = 0; i < request->path_count; i++) {
        if (is_stream(request->paths[i])) {
            return false;
        }
    }
    return true;
}

bool rs_analysis_open(struct rs_analysis *analysis, struct rs_assembler *runs, const struct rs_load_request *request,
                      struct rs_error *error)
{
    analysis->overview = rs_blank_overview();
    analysis->request = *request;
    analysis->request.progress = NULL;
    struct rs_load_request load = *request;
    load.window_ops = can_be_read_twice(request) ? request->window_ops : SIZE_MAX;
    return rs_load_diagnosed(runs, load,
                             (struct rs_diagnose_request){analysis->options, add_window, &analysis->overview},
                             &analysis->last_window, &analysis->diagnosis, error);
}

void rs_analysis_close(struct rs_analysis *analysis)
{
    rs_job_free(&analysis->last_window);
    rs_diagnosis_free(&analysis->diagnosis);
    rs_overview_free(&analysis->overview);
}

/* Selections go by the hosts' own clocks, so the span grows by their skew. What the user asked for still holds. */
static struct rs_selection narrow(const struct rs_analysis *analysis, struct rs_span span)
{
    struct rs_selection selection = analysis->last_window.selection;
    struct rs_span whole = analysis->overview.span;
    double skew_ns = (double)analysis->overview.skew_ns;
    if (rs_span_is_empty(span) || rs_span_is_empty(whole)) {
        return selection;
    }
    if (span.first_ns > whole.first_ns) {
        int64_t since_ns = rs_span_round(RS_MIN(span.first_ns, whole.last_ns), skew_ns).first_ns;
        selection.since_ns = selection.has_since ? RS_MAX(selection.since_ns, since_ns) : since_ns;
        selection.has_since = true;
    }
    if (span.last_ns < whole.last_ns) {
        int64_t until_ns = rs_span_round(RS_MAX(span.last_ns, whole.first_ns), skew_ns).last_ns;
        selection.until_ns = selection.has_until ? RS_MIN(selection.until_ns, until_ns) : until_ns;
        selection.has_until = true;
    }
    return selection;
}

bool rs_analysis_stretch(const struct rs_analysis *analysis, struct rs_span span, struct rs_job *stretch,
                         struct rs_error *error)
{
    struct rs_selection selection = narrow(analysis, span);
    *stretch = (struct rs_job){0};
    if (analysis->last_window.window == 0) {
        rs_job_copy(stretch, &analysis->last_window, &selection);
        return true;
    }
    struct rs_load_request request = analysis->request;
    request.since = (struct rs_moment){selection.has_since ? RS_MOMENT_UNIX : RS_MOMENT_UNSET, selection.since_ns};
    request.until = (struct rs_moment){selection.has_until ? RS_MOMENT_UNIX : RS_MOMENT_UNSET, selection.until_ns};
    return rs_load_input(request, NULL, NULL, stretch, error);
}
