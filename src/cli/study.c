#include "cli/study.h"

#include "analyse/highlight.h"
#include "base/intern.h"
#include "cli/terminal.h"
#include "clickhouse/url.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>

struct first_pass {
    struct rs_diagnoser *diagnoser;
    struct rs_overview *overview;
};

static void add_window(void *context, const struct rs_job *window)
{
    struct first_pass *pass = context;
    rs_diagnoser_add(pass->diagnoser, window);
    rs_overview_add(pass->overview, window);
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

int rs_study_open(struct rs_study *study)
{
    study->overview = rs_blank_overview();
    struct first_pass pass = {rs_diagnoser_new(study->options), &study->overview};
    bool in_windows = can_be_read_twice(study->paths);
    int status = rs_load_windows(study->input, study->command, study->paths, &study->last_window,
                                 in_windows ? add_window : NULL, &pass);
    if (status == RS_EXIT_OK) {
        if (!in_windows) {
            add_window(&pass, &study->last_window);
        }
        rs_diagnoser_finish(pass.diagnoser, &study->last_window, &study->diagnosis);
    }
    rs_diagnoser_free(pass.diagnoser);
    return status;
}

void rs_study_close(struct rs_study *study)
{
    rs_job_free(&study->last_window);
    rs_diagnosis_free(&study->diagnosis);
    rs_overview_free(&study->overview);
}

/* Selections go by the hosts' own clocks, so the span grows by their skew. What the user asked for still holds. */
static struct rs_selection narrow(const struct rs_study *study, struct rs_span span)
{
    struct rs_selection selection = study->last_window.selection;
    struct rs_span whole = study->overview.span;
    double skew_ns = (double)study->overview.skew_ns;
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

static void copy_rank(struct rs_rank *copy, const struct rs_rank *rank, const struct rs_selection *selection)
{
    copy->who = rank->who;
    copy->path = rank->path;
    copy->source = rank->source;
    copy->alive_ns = rank->alive_ns;
    copy->exit_ns = rank->exit_ns;
    RS_VEC_FOR (joined, &rank->comms) {
        RS_VEC_PUSH(&copy->comms, *joined);
    }
    rs_records_append(&copy->records, &rank->records);
    RS_VEC_FOR (op, &rank->ops) {
        if (rs_selection_has_op(selection, op)) {
            rs_rank_copy_op(copy, rank, op);
        }
    }
}

static void copy_job(struct rs_job *copy, const struct rs_job *job, const struct rs_selection *selection)
{
    rs_records_append(&copy->records, &job->records);
    RS_VEC_FOR (rank, &job->ranks) {
        copy_rank(rs_job_add_rank(copy), *rank, selection);
        rs_selection_cut(selection, *RS_VEC_LAST(&copy->ranks));
    }
    RS_VEC_FOR (roster, &job->rosters) {
        rs_job_add_roster(copy, roster->id, roster->ranks.items, roster->ranks.count);
    }
    RS_VEC_FOR (note, &job->notes) {
        RS_VEC_PUSH(&copy->notes, *note);
    }
    copy->selection = *selection;
    rs_job_seal(copy);
}

/* As --since takes it. An ISO time, unlike a bare number, means the same in any year. */
static const char *spell_time(bool is_set, int64_t ns)
{
    if (!is_set) {
        return NULL;
    }
    time_t seconds = RS_MAX(ns, 0) / RS_SECOND;
    struct tm fields;
    char text[sizeof "2025-12-25T03:14:07"];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &fields));
    return rs_intern_format("%s.%09" PRId64, text, RS_MAX(ns, 0) % RS_SECOND);
}

int rs_study_stretch(const struct rs_study *study, struct rs_span span, struct rs_job *stretch)
{
    struct rs_selection selection = narrow(study, span);
    *stretch = (struct rs_job){0};
    if (study->last_window.window == 0) {
        copy_job(stretch, &study->last_window, &selection);
        return RS_EXIT_OK;
    }
    struct rs_job_input input = *study->input;
    input.since = spell_time(selection.has_since, selection.since_ns);
    input.until = spell_time(selection.has_until, selection.until_ns);
    return rs_load_job(&input, study->command, study->paths, stretch);
}
