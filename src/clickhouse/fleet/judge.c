#include "clickhouse/fleet/judge.h"

#include "assemble/diagnosed.h"
#include "base/clock.h"
#include "base/intern.h"
#include "clickhouse/block.h"
#include "clickhouse/fetch/source.h"
#include "clickhouse/schema.h"
#include "write/verdict.h"

/* A job whose last record is younger than this may still be running. */
#define RUNNING_NS (120 * RS_SECOND)

/* What the server holds of a job, and what it held when the job was last diagnosed. */
struct stored_job {
    const char *id;
    uint64_t fingerprint; /* of its rows in `ranks` */
    uint64_t op_count;
    int64_t last_ns;
    bool has_ended;
    int64_t expires_ns;
    uint64_t judged_fingerprint; /* these two are 0 if it was never diagnosed */
    uint64_t judged_op_count;
};

typedef RS_VEC(struct stored_job) stored_jobs;

/* The rows that one job's diagnoses make. */
struct results {
    const struct stored_job *job;
    int64_t judged_ns;
    struct rs_ch_block findings;
    struct rs_ch_block verdicts;
};

static void put_jobs_query(struct rs_out *sql, const char *database, const struct rs_ch_scope *scope)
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

static bool list_jobs(struct rs_ch_server *server, const struct rs_ch_scope *scope, stored_jobs *list,
                      struct rs_error *error)
{
    struct rs_out sql = {0};
    struct rs_ch_rows rows;
    put_jobs_query(&sql, server->url.database, scope);
    bool answered = rs_ch_select(server, &sql, &rows, error);
    while (rs_ch_has_row(&rows)) {
        struct stored_job *job = RS_VEC_PUSH(list, (struct stored_job){rs_ch_get_text(&rows)});
        job->fingerprint = rs_ch_get_number(&rows);
        job->op_count = rs_ch_get_number(&rows);
        job->last_ns = (int64_t)rs_ch_get_number(&rows);
        job->has_ended = rs_ch_get_number(&rows) != 0;
        job->expires_ns = (uint16_t)rs_ch_get_number(&rows) * RS_CH_DAY_NS;
        job->judged_fingerprint = rs_ch_get_number(&rows);
        job->judged_op_count = rs_ch_get_number(&rows);
    }
    return answered && rs_ch_rows_were_whole(server, &rows, error);
}

/* A running job waits until it has doubled, so that all its judging together costs twice the last. */
static bool is_due(const struct stored_job *job)
{
    bool is_running = !job->has_ended && job->last_ns > rs_unix_ns() - RUNNING_NS;
    return job->fingerprint != job->judged_fingerprint && (!is_running || job->op_count / 2 >= job->judged_op_count);
}

static void begin_row(struct rs_ch_block *block, const struct results *results, struct rs_span span, size_t run)
{
    rs_ch_begin_row(block, span.first_ns, results->job->expires_ns);
    rs_ch_put_date(block, span.last_ns);
    rs_ch_put_text(block, results->job->id);
    rs_ch_put_number(block, run);
    rs_ch_put_number(block, results->judged_ns);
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
    rs_ch_put_text(block, rs_cause_kind_name(finding->cause.kind));
    rs_ch_put_text(block, rs_next_action_name(rs_finding_action(finding)));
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
    return stalled_ns + (int64_t)(lost_share * (double)(diagnosis->pace.judged_ns + diagnosis->pace.warm_up_ns));
}

static void put_verdict(struct rs_ch_block *block, const struct stored_job *job, const struct rs_diagnosis *diagnosis,
                        struct rs_span span)
{
    rs_ch_put_number(block, job->fingerprint);
    rs_ch_put_number(block, job->op_count);
    rs_ch_put_text(block, rs_verdict_name(diagnosis->verdict));
    rs_ch_put_ints(block, diagnosis->culprits.items, diagnosis->culprits.count);
    rs_ch_put_number(block, diagnosis->coverage.ranks_expected);
    rs_ch_put_number(block, rs_span_is_empty(span) ? 0 : span.last_ns - span.first_ns);
    rs_ch_put_number(block, time_lost(diagnosis));
    rs_ch_put_text(block, diagnosis->summary);
    const struct rs_finding *first = diagnosis->findings.count > 0 ? &diagnosis->findings.items[0] : NULL;
    rs_ch_put_text(block, first != NULL ? rs_cause_kind_name(first->cause.kind) : NULL);
    rs_ch_put_text(block, rs_next_action_name(diagnosis->action));
}

static void cover_window(void *span, const struct rs_match *window)
{
    rs_span_join(span, (struct rs_span){window->job->first_ns, window->job->last_ns});
    RS_VEC_FOR (rank, &window->job->ranks) {
        rs_span_cover(span, (*rank)->alive_ns);
    }
}

static bool diagnose_run(struct rs_assembler *assembler, size_t number, const struct rs_ch_judging *judging,
                         struct results *results, struct rs_error *error)
{
    struct rs_span span = RS_NO_SPAN;
    struct rs_load_request load = {.read.device_offset = RS_UNKNOWN, .run = rs_intern_format("%zu", number)};
    struct rs_diagnose_request request = {&judging->diagnose, cover_window, &span};
    struct rs_job job = {0};
    struct rs_diagnosis diagnosis;
    bool is_loaded = rs_load_diagnosed(assembler, load, request, &job, &diagnosis, error);
    if (is_loaded) {
        for (size_t i = 0; i < diagnosis.findings.count; i++) {
            begin_row(&results->findings, results, span, number);
            put_finding(&results->findings, &diagnosis, i);
        }
        begin_row(&results->verdicts, results, span, number);
        put_verdict(&results->verdicts, results->job, &diagnosis, span);
        rs_diagnosis_free(&diagnosis);
    }
    /* A rank that is only late in arriving here looks dead, and the stored verdict has no place to say so. */
    RS_VEC_FOR (note, &job.notes) {
        if (note->kind == RS_NOTE_DOUBT) {
            judging->warn(rs_intern_format("job %s: %s", results->job->id, note->text));
        }
    }
    rs_job_free(&job);
    return is_loaded;
}

static bool diagnose_runs(struct rs_ch_url url, const struct rs_ch_judging *judging, struct results *results,
                          struct rs_error *error)
{
    url.job = results->job->id;
    struct rs_source *source = rs_ch_source_open(&url, &(struct rs_ch_source_options){.bounds_samples = true}, error);
    struct rs_assembler assembler = {0};
    bool fine = source != NULL && rs_find_runs(&assembler, source, error);
    for (size_t number = 1; fine && number <= assembler.runs.count; number++) {
        fine = diagnose_run(&assembler, number, judging, results, error);
    }
    rs_assembler_free(&assembler);
    return fine;
}

static bool judge_job(struct rs_ch_server *server, const struct stored_job *job, struct rs_ch_judging *judging,
                      struct rs_error *error)
{
    struct results results = {job, rs_unix_ns()};
    rs_ch_block_open(&results.findings, server, &rs_ch_findings);
    rs_ch_block_open(&results.verdicts, server, &rs_ch_verdicts);
    bool fine = diagnose_runs(server->url, judging, &results, error);
    if (fine) {
        judging->judged += results.verdicts.row_count > 0;
        fine = rs_ch_block_insert(&results.findings, error) && rs_ch_block_insert(&results.verdicts, error);
    } else {
        judging->warn(rs_intern_format("job %s could not be judged: %s", job->id, error->message));
        fine = rs_ch_check_schema(server, error);
    }
    rs_ch_block_close(&results.findings);
    rs_ch_block_close(&results.verdicts);
    return fine;
}

bool rs_ch_judge(struct rs_ch_server *server, const struct rs_ch_scope *scope, struct rs_ch_judging *judging,
                 struct rs_error *error)
{
    stored_jobs jobs = {0};
    bool fine = list_jobs(server, scope, &jobs, error);
    RS_VEC_FOR (job, &jobs) {
        if (fine && job->id != NULL && (judging->judges_all || is_due(job))) {
            fine = judge_job(server, job, judging, error);
        }
    }
    RS_VEC_FREE(&jobs);
    return fine;
}
