#include "cli/analysis.h"

#include "analyse/highlight.h"
#include "cli/terminal.h"
#include "clickhouse/url.h"

#include <sys/stat.h>

struct first_pass {
    struct rs_diagnoser *diagnoser;
    struct rs_overview *overview;
};

static void add_window(void *context, const struct rs_job *window)
{
    struct first_pass *pass = context;
    rs_overview_add(pass->overview, rs_diagnoser_add(pass->diagnoser, window));
}

static bool is_stream(const char *path)
{
    struct stat status;
    return strcmp(path, "-") == 0 ||
           (!rs_is_url(path) && stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

static bool can_be_read_twice(struct rs_operands paths)
{
    for (int i = 0; i < paths.count; i++) {
        if (is_stream(paths.items[i])) {
            return false;
        }
    }
    return true;
}

int rs_analysis_open(struct rs_analysis *analysis)
{
    analysis->overview = rs_blank_overview();
    struct first_pass pass = {rs_diagnoser_new(analysis->options), &analysis->overview};
    bool in_windows = can_be_read_twice(analysis->paths);
    int status = rs_load_windows(analysis->input, analysis->command, analysis->paths, &analysis->last_window,
                                 in_windows ? add_window : NULL, &pass);
    if (status == RS_EXIT_OK) {
        if (!in_windows) {
            add_window(&pass, &analysis->last_window);
        }
        rs_diagnoser_finish(pass.diagnoser, &analysis->last_window, &analysis->diagnosis);
    }
    rs_diagnoser_free(pass.diagnoser);
    return status;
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

int rs_analysis_stretch(const struct rs_analysis *analysis, struct rs_span span, struct rs_job *stretch)
{
    struct rs_selection selection = narrow(analysis, span);
    *stretch = (struct rs_job){0};
    if (analysis->last_window.window == 0) {
        rs_job_copy(stretch, &analysis->last_window, &selection);
        return RS_EXIT_OK;
    }
    struct rs_job_input input = *analysis->input;
    input.stretch = &selection;
    return rs_load_job(&input, analysis->command, analysis->paths, stretch);
}
