#include "write/dashboard/dashboard.h"

#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"
#include "write/dashboard/rank_page.h"
#include "write/verdict.h"

#include <ctype.h>
#include <math.h>

#define HOST_COLUMNS 12
#define OP_COLUMNS 21
#define SUMMARY_LINES 3
#define CAUSE_LINES 2
#define ADVICE_LINES 2
/* An operation younger than this is no sign of trouble, and would only shuffle the rows. */
#define NOTABLE_AGE_NS (2 * RS_SECOND)
/* How far a rank's last record may lag the job's, allowing for heartbeats and clocks. */
#define SILENCE_NS (10 * RS_SECOND)

#define NAME_OF_ORDER(symbol, name) name,
const char *const rs_dashboard_order_names[] = {RS_DASHBOARD_ORDERS(NAME_OF_ORDER) NULL};

struct row {
    const struct rs_pulse *pulse;
    bool is_culprit;
    int64_t silent_ns;
    double urgency; /* highest first */
};

/* Hosts differ at the end of their first label, so that is what is kept. */
static const char *host_cell(const char *host)
{
    if (host == NULL) {
        host = "-";
    } else if (rs_text_width(host) > HOST_COLUMNS && !isdigit((unsigned char)host[0])) {
        host = rs_intern_bytes(host, strcspn(host, "."));
    }
    int spare = HOST_COLUMNS - (int)rs_text_width(host);
    return spare >= 0 ? rs_intern_format("%s%*s", host, spare, "")
                      : rs_intern_format("~%s", host + rs_fitting_length(host, 1 - spare));
}

static const char *number_cell(double value, int decimals, const char *unit)
{
    return isnan(value) ? "-" : rs_intern_format("%.*f%s", decimals, value, unit);
}

static const char *activity_cell(const struct row *row)
{
    const struct rs_op *op = row->pulse->oldest;
    const char *activity = "";
    int64_t age_ns = row->pulse->oldest_ns;
    if (row->silent_ns > 0) {
        activity = "(silent)";
        age_ns = row->silent_ns;
    } else if (op != NULL) {
        const char *state = op->state == RS_STATE_ABORTED ? " aborted" : op->start_ns == RS_NO_TIME ? " queued" : "";
        const char *seq = op->seq != RS_UNKNOWN ? rs_intern_format(" #%lld", (long long)op->seq) : "";
        activity = rs_intern_format("%s%s", rs_op_kind_name(op->kind), *state != '\0' ? state : seq);
    } else {
        return row->pulse->rank->exit_ns != RS_NO_TIME ? "(exited)" : "-";
    }
    return rs_intern_format("%-*.*s %8s", OP_COLUMNS, OP_COLUMNS, activity, rs_show_duration(age_ns).text);
}

static struct rs_screen_line *add_row(struct rs_screen_lines *lines, const struct row *row)
{
    const struct rs_pulse *pulse = row->pulse;
    const struct rs_identity *who = &pulse->rank->who;
    enum rs_tone tone = row->is_culprit ? RS_TONE_BAD : row->silent_ns > 0 ? RS_TONE_DOUBT : RS_TONE_PLAIN;
    return rs_add_line(lines, tone,
                       rs_intern_format("%c%5s %s %7s %3s %5.0f %5s %4s %s", row->is_culprit ? '*' : ' ',
                                        rs_show_id(who->rank, "-"), host_cell(who->host), rs_show_id(who->pid, "-"),
                                        rs_show_id(who->device, "-"), pulse->ops_per_second,
                                        number_cell(pulse->bus_gbs, pulse->bus_gbs < 1 ? 3 : 1, ""),
                                        number_cell(pulse->waiting * RS_PERCENT, 0, "%"), activity_cell(row)));
}

static double urgency_of(const struct row *row, enum rs_dashboard_order order)
{
    const struct rs_pulse *pulse = row->pulse;
    switch (order) {
    case RS_ORDER_TROUBLE:
        return row->is_culprit ? 3 : row->silent_ns > 0 ? 2 : pulse->oldest_ns > NOTABLE_AGE_NS;
    case RS_ORDER_BANDWIDTH:
        return isnan(pulse->bus_gbs) ? -INFINITY : -pulse->bus_gbs;
    case RS_ORDER_WAITING:
        return isnan(pulse->waiting) ? -INFINITY : -pulse->waiting;
    case RS_ORDER_OLDEST:
        return (double)pulse->oldest_ns;
    default:
        return 0;
    }
}

static int by_urgency(const void *a, const void *b)
{
    const struct row *left = a;
    const struct row *right = b;
    int order = RS_COMPARE(right->urgency, left->urgency);
    return order != 0 ? order : RS_COMPARE(left->pulse, right->pulse);
}

static struct row *sorted_rows(const struct rs_dashboard *dashboard, const struct rs_job *job,
                               const struct rs_diagnosis *diagnosis, const struct rs_pulse *pulses)
{
    struct row *rows = rs_alloc(job->ranks.count, sizeof *rows);
    RS_VEC_FOR (culprit, &diagnosis->culprits) {
        int32_t slot = rs_job_slot(job, *culprit);
        if (slot != RS_UNKNOWN) {
            rows[slot].is_culprit = true;
        }
    }
    for (size_t slot = 0; slot < job->ranks.count; slot++) {
        const struct rs_rank *rank = job->ranks.items[slot];
        bool is_due = rank->alive_ns != RS_NO_TIME && rank->exit_ns == RS_NO_TIME;
        int64_t lag_ns = is_due ? job->last_ns - pulses[slot].last_heard_ns : 0;
        rows[slot].pulse = &pulses[slot];
        rows[slot].silent_ns = lag_ns > SILENCE_NS ? lag_ns : 0;
        rows[slot].urgency = urgency_of(&rows[slot], dashboard->order);
    }
    qsort(rows, job->ranks.count, sizeof *rows, by_urgency);
    return rows;
}

static void add_title(struct rs_screen_lines *lines, const struct rs_dashboard *dashboard, const struct rs_job *job,
                      const struct rs_diagnosis *diagnosis)
{
    struct rs_out title = {0};
    rs_printf(&title, "%s of %s ranks", rs_show_count(diagnosis->coverage.ranks_seen).text,
              rs_show_count(diagnosis->coverage.ranks_expected).text);
    if (diagnosis->pace.steps.count > 0) {
        rs_printf(&title, ", %s a step", rs_show_duration(diagnosis->pace.steps.median_ns).text);
    }
    int64_t age_ns = dashboard->silent_ns;
    if (age_ns != RS_UNKNOWN) {
        rs_put(&title, age_ns < NOTABLE_AGE_NS && !dashboard->has_ended
                           ? ", live"
                           : rs_intern_format(", %s %s ago", dashboard->has_ended ? "ended" : "last record",
                                              rs_show_duration(age_ns).text));
    }
    const char *id = job->ranks.items[0]->who.job;
    rs_printf(&title, ", %s%s", id != NULL ? "job " : "", id != NULL ? id : dashboard->path);
    rs_add_line(lines, RS_TONE_PLAIN, rs_out_text(&title));
    rs_out_free(&title);
}

static void add_verdict(struct rs_screen_lines *lines, const struct rs_diagnosis *diagnosis)
{
    enum rs_verdict verdict = diagnosis->verdict;
    enum rs_tone tone = verdict == RS_VERDICT_HEALTHY        ? RS_TONE_GOOD
                        : verdict == RS_VERDICT_INCONCLUSIVE ? RS_TONE_DOUBT
                                                             : RS_TONE_BAD;
    rs_add_paragraph(lines, tone, rs_intern_format("%s: %s", rs_verdict_heading(verdict), diagnosis->summary),
                     SUMMARY_LINES);
    if (diagnosis->findings.count == 0) {
        return;
    }
    const struct rs_cause *cause = &diagnosis->findings.items[0].cause;
    if (cause->kind != RS_CAUSE_UNKNOWN) {
        const char *summary = cause->summary != NULL ? cause->summary : "";
        rs_add_paragraph(lines, RS_TONE_PLAIN, rs_intern_format("%s: %s", rs_cause_kind_name(cause->kind), summary),
                         CAUSE_LINES);
    }
    if (diagnosis->advice != NULL) {
        const char *action = rs_next_action_name(diagnosis->action);
        rs_add_paragraph(lines, RS_TONE_PLAIN, rs_intern_format("%s: %s", action, diagnosis->advice), ADVICE_LINES);
    }
}

/* Gives how many rows fit. */
static int64_t add_table(struct rs_screen_lines *lines, struct rs_dashboard *dashboard, const struct row *rows,
                         int64_t count)
{
    rs_add_line(lines, RS_TONE_BAR,
                rs_intern_format("%6s %-*s %7s %3s %5s %5s %4s %-*s %8s", "RANK", HOST_COLUMNS, "HOST", "PID", "GPU",
                                 "OPS/S", "GB/S", "WAIT", OP_COLUMNS, "OLDEST IN FLIGHT", "FOR"));
    bool is_screen = dashboard->lines > 0;
    int64_t shown = is_screen ? RS_MIN(count, RS_MAX(dashboard->lines - (int64_t)lines->all.count - 1, 1)) : count;
    int64_t selected = dashboard->selected_row;
    int64_t first = RS_MAX(RS_MIN(dashboard->first_row, RS_MIN(selected, count - shown)), selected - shown + 1);
    for (int64_t row = first; row < first + shown; row++) {
        add_row(lines, &rows[row])->is_selected = is_screen && row == selected;
    }
    dashboard->first_row = first;
    return shown;
}

static const char *table_keys(const struct rs_dashboard *dashboard, int64_t shown, int64_t count)
{
    struct rs_out keys = {0};
    rs_put(&keys, "q quit  Enter rank  sort:");
#define PUT_ORDER(symbol, name) rs_put(&keys, dashboard->order == RS_ORDER_##symbol ? " [" name "]" : " " name);
    RS_DASHBOARD_ORDERS(PUT_ORDER)
    if (shown < count) {
        rs_printf(&keys, "  %lld-%lld", (long long)dashboard->first_row + 1, (long long)dashboard->first_row + shown);
    }
    return rs_intern_out(&keys);
}

static void add_selected_rank(struct rs_screen_lines *lines, struct rs_dashboard *dashboard, const struct row *rows,
                              int64_t count)
{
    if (dashboard->shown_rank == RS_UNKNOWN) {
        dashboard->shown_rank = rows[dashboard->selected_row].pulse->rank->who.rank;
    }
    for (int64_t row = 0; row < count; row++) {
        if (rows[row].pulse->rank->who.rank == dashboard->shown_rank) {
            dashboard->selected_row = row;
            rs_add_rank_page(lines, rows[row].pulse);
            return;
        }
    }
    rs_add_line(lines, RS_TONE_DOUBT, "There is no record of that rank.");
}

/* Gives the line of keys. */
static const char *add_job(struct rs_screen_lines *lines, struct rs_dashboard *dashboard, const struct rs_job *job,
                           const struct rs_diagnosis *diagnosis, const struct rs_pulse *pulses)
{
    if (dashboard->run_count > 1 && dashboard->lines > 0) {
        rs_add_line(lines, RS_TONE_BAR,
                    rs_intern_format("Job %zu of %zu; Tab shows the next", dashboard->run + 1, dashboard->run_count));
    }
    add_title(lines, dashboard, job, diagnosis);
    add_verdict(lines, diagnosis);
    rs_add_line(lines, RS_TONE_PLAIN, "");
    struct row *rows = sorted_rows(dashboard, job, diagnosis, pulses);
    int64_t count = (int64_t)job->ranks.count;
    const char *keys = "q quit  Enter all ranks";
    dashboard->selected_row = RS_MAX(RS_MIN(dashboard->selected_row, count - 1), 0);
    if (dashboard->shows_rank) {
        add_selected_rank(lines, dashboard, rows, count);
    } else {
        keys = table_keys(dashboard, add_table(lines, dashboard, rows, count), count);
    }
    free(rows);
    return keys;
}

struct rs_screen_lines rs_dashboard_draw(struct rs_dashboard *dashboard, const struct rs_job *job,
                                         const struct rs_diagnosis *diagnosis, const struct rs_pulse *pulses)
{
    struct rs_screen_lines lines = {.columns = dashboard->columns};
    const char *keys = "q quit";
    if (job->ranks.count > 0) {
        keys = add_job(&lines, dashboard, job, diagnosis, pulses);
    } else {
        rs_add_paragraph(
            &lines, RS_TONE_DOUBT,
            rs_intern_format("No records yet in %s (.rsc and NDJSON can be followed; for the rest use 'rankscope why')",
                             dashboard->path),
            SUMMARY_LINES);
        /* The screen hides standard error, and a note may say why there are none. */
        for (size_t i = 0; dashboard->lines > 0 && i < job->notes.count; i++) {
            rs_add_paragraph(&lines, RS_TONE_PLAIN, job->notes.items[i].text, SUMMARY_LINES);
        }
    }
    if (dashboard->lines > 0) {
        while (lines.all.count < (size_t)dashboard->lines) {
            rs_add_line(&lines, RS_TONE_PLAIN, "");
        }
        lines.all.count = (size_t)dashboard->lines - 1;
        rs_add_line(&lines, RS_TONE_BAR, keys);
    }
    return lines;
}
