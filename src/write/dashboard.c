#include "write/dashboard.h"

#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <math.h>

#define HOST_COLUMNS 14
#define OP_COLUMNS 23
#define SUMMARY_LINES 3
#define ADVICE_LINES 2
/* An operation younger than this is no sign of trouble, and would only shuffle the rows. */
#define NOTABLE_AGE_NS (2 * RS_SECOND)
/* How far a rank's last record may lag the job's, allowing for heartbeats and clocks. */
#define SILENCE_NS (10 * RS_SECOND)

#define NAME_OF_ORDER(symbol, name) name,
const char *const rs_dashboard_order_names[] = {RS_DASHBOARD_ORDERS(NAME_OF_ORDER) NULL};

struct sheet {
    const struct rs_dashboard *dashboard;
    rs_dashboard_lines lines;
};

struct row {
    const struct rs_pulse *pulse;
    bool is_culprit;
    int64_t silent_ns;
    double urgency; /* highest first */
};

/* The bytes of as many characters as fit. */
static size_t fitting_length(const char *text, int columns)
{
    size_t length = 0;
    for (int used = 0; used < columns && text[length] != '\0'; used++) {
        length += RS_MAX(rs_utf8_length(text + length), 1);
    }
    return length;
}

static void add_line(struct sheet *sheet, enum rs_tone tone, const char *text)
{
    struct rs_out safe = {0};
    rs_put_printable(&safe, text);
    const char *whole = rs_out_text(&safe);
    size_t length = fitting_length(whole, sheet->dashboard->columns);
    while (length > 0 && whole[length - 1] == ' ') {
        length--;
    }
    RS_VEC_PUSH(&sheet->lines, (struct rs_dashboard_line){rs_intern_bytes(whole, length), tone});
    rs_out_free(&safe);
}

static void add_paragraph(struct sheet *sheet, enum rs_tone tone, const char *text, int most_lines)
{
    for (int line = 0; line < most_lines && *text != '\0'; line++) {
        size_t length = fitting_length(text, sheet->dashboard->columns);
        const char *space = text[length] != '\0' ? memrchr(text, ' ', length + 1) : NULL;
        length = space != NULL ? (size_t)(space - text) : length;
        add_line(sheet, tone, rs_intern_bytes(text, length));
        text += length + (space != NULL);
    }
}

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
                      : rs_intern_format("~%s", host + fitting_length(host, 1 - spare));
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

static void add_row(struct sheet *sheet, const struct row *row)
{
    const struct rs_pulse *pulse = row->pulse;
    const struct rs_identity *who = &pulse->rank->who;
    enum rs_tone tone = row->is_culprit ? RS_TONE_BAD : row->silent_ns > 0 ? RS_TONE_DOUBT : RS_TONE_PLAIN;
    add_line(sheet, tone,
             rs_intern_format("%c%5s %s %3s %6.0f %8s %4s  %s", row->is_culprit ? '*' : ' ',
                              number_cell(who->rank != RS_UNKNOWN ? (double)who->rank : NAN, 0, ""),
                              host_cell(who->host),
                              number_cell(who->device != RS_UNKNOWN ? (double)who->device : NAN, 0, ""),
                              pulse->ops_per_second, number_cell(pulse->bus_gbs, pulse->bus_gbs < 1 ? 3 : 1, ""),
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

static void add_heading(struct sheet *sheet, const struct rs_job *job, const struct rs_diagnosis *diagnosis)
{
    const char *id = job->ranks.items[0]->who.job;
    const char *age = "";
    if (job->last_ns != RS_NO_TIME) {
        int64_t age_ns = RS_MAX(sheet->dashboard->now_ns - job->last_ns, 0);
        age = age_ns < NOTABLE_AGE_NS ? ", live"
                                      : rs_intern_format(", last record %s ago", rs_show_duration(age_ns).text);
    }
    add_line(sheet, RS_TONE_PLAIN,
             rs_intern_format("%s of %s ranks%s, %s%s", rs_show_count(diagnosis->coverage.ranks_seen).text,
                              rs_show_count(diagnosis->coverage.ranks_expected).text, age, id != NULL ? "job " : "",
                              id != NULL ? id : sheet->dashboard->path));
    enum rs_verdict verdict = diagnosis->verdict;
    enum rs_tone tone = verdict == RS_VERDICT_HEALTHY        ? RS_TONE_GOOD
                        : verdict == RS_VERDICT_INCONCLUSIVE ? RS_TONE_DOUBT
                                                             : RS_TONE_BAD;
    char *sentence = rs_format("%s: %s", rs_verdict_name(verdict), diagnosis->summary);
    for (char *letter = sentence; *letter != ':'; letter++) {
        *letter = (char)toupper(*letter);
    }
    add_paragraph(sheet, tone, sentence, SUMMARY_LINES);
    free(sentence);
    if (diagnosis->findings.count > 0 && diagnosis->advice != NULL) {
        add_paragraph(sheet, RS_TONE_PLAIN, diagnosis->advice, ADVICE_LINES);
    }
    add_line(sheet, RS_TONE_PLAIN, "");
    add_line(sheet, RS_TONE_BAR,
             rs_intern_format("%6s %-*s %3s %6s %8s %4s  %-*s %8s", "RANK", HOST_COLUMNS, "HOST", "GPU", "OPS/S",
                              "BUS GB/S", "WAIT", OP_COLUMNS, "OLDEST IN FLIGHT", "FOR"));
}

static void add_keys(struct sheet *sheet, int64_t shown, int64_t ranks)
{
    const struct rs_dashboard *dashboard = sheet->dashboard;
    while ((int)sheet->lines.count + 1 < dashboard->lines) {
        add_line(sheet, RS_TONE_PLAIN, "");
    }
    struct rs_out keys = {0};
    rs_put(&keys, "q quit  sort:");
#define PUT_ORDER(symbol, name) rs_put(&keys, dashboard->order == RS_ORDER_##symbol ? " [" name "]" : " " name);
    RS_DASHBOARD_ORDERS(PUT_ORDER)
    if (shown < ranks) {
        rs_printf(&keys, "  rows %lld-%lld", (long long)dashboard->first_rank + 1,
                  (long long)dashboard->first_rank + shown);
    }
    add_line(sheet, RS_TONE_BAR, rs_out_text(&keys));
    rs_out_free(&keys);
}

rs_dashboard_lines rs_dashboard_draw(struct rs_dashboard *dashboard, const struct rs_job *job,
                                     const struct rs_diagnosis *diagnosis, const struct rs_pulse *pulses)
{
    struct sheet sheet = {.dashboard = dashboard};
    int64_t ranks = (int64_t)job->ranks.count;
    int64_t shown = ranks;
    if (ranks == 0) {
        add_paragraph(&sheet, RS_TONE_DOUBT,
                      rs_intern_format("No records yet in %s (.rsc and NDJSON can be followed)", dashboard->path),
                      SUMMARY_LINES);
    } else {
        if (dashboard->run_count > 1 && dashboard->lines > 0) {
            add_line(&sheet, RS_TONE_BAR,
                     rs_intern_format("Job %zu of %zu; Tab shows the next", dashboard->run + 1, dashboard->run_count));
        }
        add_heading(&sheet, job, diagnosis);
        int64_t room = RS_MAX(dashboard->lines - (int64_t)sheet.lines.count - 1, 0);
        shown = dashboard->lines > 0 ? RS_MIN(ranks, room) : ranks;
        dashboard->first_rank = RS_MAX(RS_MIN(dashboard->first_rank, ranks - shown), 0);
        struct row *rows = sorted_rows(dashboard, job, diagnosis, pulses);
        for (int64_t i = 0; i < shown; i++) {
            add_row(&sheet, &rows[dashboard->first_rank + i]);
        }
        free(rows);
    }
    if (dashboard->lines > 0) {
        add_keys(&sheet, shown, ranks);
    }
    return sheet.lines;
}
