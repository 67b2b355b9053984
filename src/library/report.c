#include "library/report.h"

#include "base/credentials.h"
#include "base/intern.h"
#include "write/report/report.h"

/* The records may change under a running job, and a page that lacks a timeline is better than none. */
static void add_excerpts(struct rs_report *report, const struct rs_analysis *analysis)
{
    RS_VEC_FOR (highlight, &report->highlights) {
        struct rs_job stretch;
        struct rs_error ignored;
        if (rs_analysis_stretch(analysis, rs_report_reach(report, highlight), &stretch, &ignored)) {
            rs_report_add_excerpt(report, highlight, &stretch);
        }
        rs_job_free(&stretch);
    }
}

static const char *title_of(const struct rs_analysis *analysis)
{
    const char *title = analysis->last_window.ranks.items[0]->who.job;
    if (title != NULL) {
        return title;
    }
    char *path = rs_without_credentials(analysis->request.paths[0]);
    title = strcmp(path, "-") == 0 ? "standard input" : rs_intern(path);
    free(path);
    return title;
}

void rs_put_report(struct rs_out *out, const struct rs_analysis *analysis, const char *title)
{
    struct rs_report report = {title != NULL ? title : title_of(analysis), &analysis->last_window, &analysis->diagnosis,
                               &analysis->overview, analysis->options};
    rs_report_begin(&report);
    add_excerpts(&report, analysis);
    rs_report_finish(&report, out);
}
