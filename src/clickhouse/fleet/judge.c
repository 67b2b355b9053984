#include "clickhouse/fleet/judge.h"

#include "base/clock.h"
#include "base/intern.h"
#include "clickhouse/block.h"
#include "clickhouse/fetch/fetch.h"
#include "write/verdict.h"

/* A job whose last record is younger than this may still be running. */
#define RUNNING_NS (120 * RS_SECOND)

struct docket {
    const char *job;
    uint64_t fingerprint; /* of its rows in `ranks` */
    uint64_t op_count;
    int64_t last_ns;
    bool has_ended;
    int64_t expires_ns;
    uint64_t judged_fingerprint; /* these two are 0 if it was never judged */
    uint64_t judged_op_count;
};

typedef RS_VEC(struct docket) dockets;

struct court {
    struct rs_ch_server *server;
    struct rs_ch_judging *judging;
    struct rs_ch_block findings;
    struct rs_ch_block verdicts;
    const struct docket *docket;
    int64_t judged_ns;
};

static void put_docket_query(struct rs_out *sql, const char *database, const struct rs_ch_scope *scope)
{
    rs_printf(sql,
              "SELECT job, print, ops, last, toUInt64(ended), toUInt64(toUInt16(kept)), judged_print, judged_ops FROM ("
              "SELECT job, sum(cityHash64(source, shipped)) AS print, sum(held) AS ops, max(ends) AS last, "
              "max(exits) >= max(ends) AS ended, max(stays) AS kept FROM ("
              "SELECT job, source, max(shipped_ns) AS shipped, max(op_count) AS held, max(expires) AS stays, "
              "max(ifNull(last_ns, toInt64(0))) AS ends, max(ifNull(exit_ns, toInt64(0))) AS exits FROM `%s`.ranks "
              "WHERE job GLOBAL IN (SELECT job FROM `%s`.ranks WHERE ",
              database, database);
    rs_ch_put_scope(sql, scope, "last_day");
    rs_printf(sql,
              ") GROUP BY job, source) GROUP BY job) AS shipped_jobs ANY LEFT JOIN ("
              "SELECT job, argMax(fingerprint, judged_ns) AS judged_print, argMax(op_count, judged_ns) AS judged_ops "
              "FROM `%s`.verdicts GROUP BY job) AS judged_jobs USING job ORDER BY last",
              database);
}

static bool list_dockets(struct rs_ch_server *server, const struct rs_ch_scope *scope, dockets *list,
                         struct rs_error *error)
{
    struct rs_out sql = {0};
    struct rs_ch_rows rows;
    put_docket_query(&sql, server->url.database, scope);
    bool answered = rs_ch_select(server, &sql, &rows, error);
    while (rs_ch_has_row(&rows)) {
        struct docket *docket = RS_VEC_PUSH(list, (struct docket){rs_ch_get_text(&rows)});
        docket->fingerprint = rs_ch_get_number(&rows);
        docket->op_count = rs_ch_get_number(&rows);
        docket->last_ns = (int64_t)rs_ch_get_number(&rows);
        docket->has_ended = rs_ch_get_number(&rows) != 0;
        docket->expires_ns = (uint16_t)rs_ch_get_number(&rows) * RS_CH_DAY_NS;
        docket->judged_fingerprint = rs_ch_get_number(&rows);
        docket->judged_op_count = rs_ch_get_number(&rows);
    }
    return answered && rs_ch_rows_were_whole(server, &rows, error);
}

/* A running job waits until it has doubled, so that all its judging together costs twice the last. */
static bool is_due(const struct docket *docket)
{
    bool is_running = !docket->has_ended && docket->last_ns > rs_unix_ns() - RUNNING_NS;
    return docket->fingerprint != docket->judged_fingerprint &&
           (!is_running || docket->op_count / 2 >= docket->judged_op_count);
}

static void begin_row(struct rs_ch_block *block, const struct court *court, struct rs_span span, size_t run)
{
    rs_ch_begin_row(block, span.first_ns, court->docket->expires_ns);
    rs_ch_put_date(block, span.last_ns);
    rs_ch_put_text(block, court->docket->job);
    rs_ch_put_number(block, run);
    rs_ch_put_number(block, court->judged_ns);
}

static void put_finding(struct rs_ch_block *block, const struct rs_diagnosis *diagnosis, size_t ordinal)
{
    const struct rs_finding *finding = &diagnosis->findings.items[ordinal];
    rs_ch_put_number(block, ordinal);
    rs_ch_put_text(block, rs_finding_kind_name(finding->kind));
    rs_ch_put_ints(block, finding->ranks.items, finding->ranks.count);
    rs_ch_put_texts(block, finding->hosts.items, finding->hosts.count);
    rs_ch_put_number(block, rs_finding_blames_hosts(finding));
    rs_ch_put_number(block, diagnosis->coverage.ranks_expected);
    rs_ch_put_int_or_null(block, finding->lost_ns, RS_UNKNOWN);
    rs_ch_put_text(block, finding->summary);
    struct rs_out text = {0};
    struct rs_json_writer json = {.out = &text};
    rs_json_begin_object(&json, NULL);
    rs_json_put_finding_members(&json, finding);
    rs_json_end_object(&json);
    rs_ch_put_bytes(block, &text);
    rs_out_free(&text);
}

/* Slow findings overlap, so they are priced together; and all the ranks of a hang stand still for the same time. */
static int64_t time_lost(const struct rs_diagnosis *diagnosis)
{
    int64_t stalled_ns = 0;
    RS_VEC_FOR (finding, &diagnosis->findings) {
        if (rs_finding_verdict(finding->kind) > RS_VERDICT_SLOW) {
            stalled_ns = RS_MAX(stalled_ns, finding->lost_ns);
        }
    }
    double lost_share = diagnosis->slowdown > 1 ? 1 - 1 / diagnosis->slowdown : 0;
    return stalled_ns + (int64_t)(lost_share * (double)diagnosis->pace.judged_ns);
}

static void put_verdict(struct rs_ch_block *block, const struct docket *docket, const struct rs_diagnosis *diagnosis,
                        struct rs_span span)
{
    rs_ch_put_number(block, docket->fingerprint);
    rs_ch_put_number(block, docket->op_count);
    rs_ch_put_text(block, rs_verdict_name(diagnosis->verdict));
    rs_ch_put_ints(block, diagnosis->culprits.items, diagnosis->culprits.count);
    rs_ch_put_number(block, diagnosis->coverage.ranks_expected);
    rs_ch_put_number(block, rs_span_is_empty(span) ? 0 : span.last_ns - span.first_ns);
    rs_ch_put_number(block, time_lost(diagnosis));
    rs_ch_put_text(block, diagnosis->summary);
}

struct hearing {
    struct rs_diagnoser *diagnoser;
    struct rs_span span;
};

static void hear_window(void *context, const struct rs_job *window)
{
    struct hearing *hearing = context;
    rs_diagnoser_add(hearing->diagnoser, window);
    rs_span_join(&hearing->span, (struct rs_span){window->first_ns, window->last_ns});
    RS_VEC_FOR (rank, &window->ranks) {
        rs_span_cover(&hearing->span, (*rank)->alive_ns);
    }
}

/* Gives how many runs the job has, or 0 if this one could not be loaded. */
static size_t judge_run(struct court *court, struct rs_load_request request, size_t run, struct rs_error *error)
{
    struct hearing hearing = {rs_diagnoser_new(&court->judging->diagnose), RS_NO_SPAN};
    struct rs_job job = {0};
    request.run = rs_intern_format("%zu", run);
    request.visit = hear_window;
    request.context = &hearing;
    if (rs_load(&request, &job, error)) {
        struct rs_diagnosis diagnosis;
        rs_diagnoser_finish(hearing.diagnoser, &job, &diagnosis);
        for (size_t i = 0; i < diagnosis.findings.count; i++) {
            begin_row(&court->findings, court, hearing.span, run);
            put_finding(&court->findings, &diagnosis, i);
        }
        begin_row(&court->verdicts, court, hearing.span, run);
        put_verdict(&court->verdicts, court->docket, &diagnosis, hearing.span);
        rs_diagnosis_free(&diagnosis);
    }
    size_t run_count = job.run_count;
    rs_diagnoser_free(hearing.diagnoser);
    rs_job_free(&job);
    return run_count;
}

/* A rank that is only late in arriving here looks dead, and the stored verdict has no place to say so. */
static void warn_of_doubts(const struct court *court, const struct rs_job *notes)
{
    RS_VEC_FOR (note, &notes->notes) {
        if (note->kind == RS_NOTE_DOUBT) {
            court->judging->warn(rs_intern_format("job %s: %s", court->docket->job, note->text));
        }
    }
}

static bool judge_runs(struct court *court, struct rs_error *error)
{
    struct rs_load_request request = {.read.device_offset = RS_UNKNOWN};
    struct rs_ch_fetched fetched = {0};
    struct rs_job notes = {0};
    size_t run_count = rs_ch_fetch(court->server, court->docket->job, &request, &fetched, &notes, error);
    for (size_t run = 1; run <= run_count; run++) {
        run_count = judge_run(court, request, run, error);
    }
    warn_of_doubts(court, &notes);
    rs_job_free(&notes);
    rs_ch_fetched_free(&fetched);
    return run_count > 0;
}

static bool judge_job(struct court *court, const struct docket *docket, struct rs_error *error)
{
    court->docket = docket;
    court->judged_ns = rs_unix_ns();
    if (judge_runs(court, error)) {
        court->judging->judged++;
    } else if (court->server->may_recover) {
        return false;
    } else {
        rs_fail(error, "job %s could not be judged: %s", docket->job, error->message);
        court->judging->warn(error->message);
    }
    return rs_ch_block_insert(&court->findings, court->server, error) &&
           rs_ch_block_insert(&court->verdicts, court->server, error);
}

bool rs_ch_judge(struct rs_ch_server *server, const struct rs_ch_scope *scope, struct rs_ch_judging *judging,
                 struct rs_error *error)
{
    dockets list = {0};
    struct court court = {server, judging};
    rs_ch_block_open(&court.findings, &rs_ch_findings);
    rs_ch_block_open(&court.verdicts, &rs_ch_verdicts);
    bool fine = list_dockets(server, scope, &list, error);
    RS_VEC_FOR (docket, &list) {
        if (fine && docket->job != NULL && (judging->judges_all || is_due(docket))) {
            fine = judge_job(&court, docket, error);
        }
    }
    rs_ch_block_close(&court.findings);
    rs_ch_block_close(&court.verdicts);
    RS_VEC_FREE(&list);
    return fine;
}
