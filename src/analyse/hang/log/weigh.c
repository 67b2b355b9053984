#include "analyse/hang/log/weigh.h"

#include "analyse/hang/log/rules.h"
#include "base/intern.h"

#include <inttypes.h>

/* What explains a mismatch comes before it, and what a mismatch would explain comes after. */
static rs_log_rule *const causes_of_death[] = {
    rs_log_find_failed_host, rs_log_find_failed_gpu,        rs_log_find_exception,
    rs_log_find_signal,      rs_log_find_unnamed_exception,
};
static rs_log_rule *const causes_of_waiting[] = {
    rs_log_find_disagreement, rs_log_find_failed_port,   rs_log_find_named_absence,
    rs_log_find_in_ras,       rs_log_find_in_stacks,     rs_log_find_early_finish,
    rs_log_find_silent_rank,  rs_log_find_vanished_rank, rs_log_find_unexplained_exit,
};

static bool apply(rs_log_rule *const *rules, size_t count, const struct rs_log_evidence *evidence,
                  struct rs_log_verdict *verdict)
{
    for (size_t i = 0; i < count; i++) {
        if (rules[i](evidence, verdict)) {
            return true;
        }
    }
    return false;
}

static const char *show_place(const struct rs_log_line *line)
{
    return rs_intern_format("%s:%" PRId64, line->file != NULL ? line->file : "line", line->line);
}

static bool has_finished(const struct rs_log_evidence *evidence)
{
    bool have_all = evidence->size > 0 && evidence->caught == NULL;
    RS_FOR_LOGGED_RANKS(rank, evidence)
    {
        have_all &= rank->destroyed != NULL && !rs_log_precedes(evidence->first_error, rank->destroyed);
    }
    return have_all || evidence->first[RS_LOG_FINISHED] != NULL;
}

static void explain_lost_peer(const struct rs_log_evidence *evidence, struct rs_log_verdict *verdict)
{
    const struct rs_log_line *error = evidence->first_victim;
    const char *host = NULL;
    RS_VEC_FOR (line, &evidence->job->log_lines) {
        bool names_host = line->event == RS_LOG_LOST_PEER || line->event == RS_LOG_LOST_STORE;
        host = host == NULL && names_host && rs_log_line_counts(evidence, line) ? line->other : host;
    }
    verdict->unjudged = rs_intern_format(
        "the log shows only ranks that lost a connection (%s), and not why the other end went", show_place(error));
    verdict->advice = host != NULL
                          ? rs_intern_format("Fetch the log and the dmesg of %s, and ask again with them.", host)
                          : "Fetch the logs of the other ranks, and ask again with them.";
    RS_FOR_LOGGED_RANKS(rank, evidence)
    {
        if (rank->victim == NULL && rank->stop == NULL && rank->exit == NULL) {
            RS_VEC_PUSH(&verdict->suspects, rs_log_rank_number(evidence, rank));
        }
    }
    verdict->suspects.count = 2 * verdict->suspects.count <= (size_t)evidence->size ? verdict->suspects.count : 0;
}

/* For a log in which nothing is shown to have failed. */
static void explain_no_failure(const struct rs_log_evidence *evidence, struct rs_log_verdict *verdict)
{
    const struct rs_log_line *const *first = evidence->first;
    const struct rs_log_line *kernel = first[RS_LOG_XID] != NULL ? first[RS_LOG_XID] : first[RS_LOG_OOM_KILL];
    const struct rs_log_line *exception = evidence->caught != NULL ? evidence->caught : evidence->unnamed_failure;
    if (kernel != NULL && evidence->size == 0) {
        verdict->unjudged =
            rs_intern_format("the kernel reports %s (%s), and nothing shows which job it struck",
                             kernel->event == RS_LOG_XID ? "an Xid" : "a kill for memory", show_place(kernel));
        verdict->advice = "Fetch the job's own output, and ask again with both.";
    } else if (exception != NULL) {
        verdict->unjudged = rs_intern_format("the log has an exception (%s), and does not show whether it ended a rank",
                                             show_place(exception));
        verdict->advice = "Fetch the rest of the job's output, with the launcher's.";
    } else if (first[RS_LOG_RESTART] != NULL) {
        verdict->unjudged = rs_intern_format("the job was restarted (%s), and the log shows no failure since",
                                             show_place(first[RS_LOG_RESTART]));
        verdict->advice = "Ask with --run for the attempt that failed.";
    } else if (first[RS_LOG_STACK] != NULL) {
        verdict->unjudged = "the stacks do not set a few processes apart from others that wait";
        verdict->advice = "Fetch every rank's stack, or two reports from ncclras.";
    } else {
        verdict->unjudged = "the log shows no failure of a rank and no orderly end, and a log cannot show slowness";
        verdict->advice = "If the job seems stuck, fetch two reports from ncclras or each rank's 'py-spy dump'.";
    }
}

/* Gives whether the log rules out `healthy`. */
static bool explain_doubt(const struct rs_log_evidence *evidence, struct rs_log_verdict *verdict)
{
    const struct rs_log_line *cancellation = evidence->first[RS_LOG_CANCELLED];
    const struct rs_log_line *exit = rs_log_first_exit(evidence);
    exit = exit != NULL ? exit : evidence->first[RS_LOG_STOPPING];
    if (cancellation != NULL && evidence->first_victim == NULL) {
        verdict->unjudged = rs_intern_format(
            "the job was ended from outside, as by Ctrl-C, scancel or a time limit (%s)", show_place(cancellation));
        verdict->advice = "No rank ended it. If it seemed stuck, launch it with 'rankscope run' or a shorter timeout.";
    } else if (has_finished(evidence) && exit == NULL) {
        verdict->unjudged = "the job ended in good order, and a log cannot show slowness";
        verdict->advice = "To see whether it is slow, launch it with 'rankscope run'.";
        return false;
    } else if (evidence->first_victim != NULL) {
        explain_lost_peer(evidence, verdict);
    } else if (exit != NULL) {
        verdict->unjudged = rs_intern_format("the job failed (%s), and the log has no rank's error", show_place(exit));
        verdict->advice = "Fetch the job's standard error, from every host.";
    } else {
        explain_no_failure(evidence, verdict);
        return false;
    }
    return true;
}

/* Logs give operations no times, and no other source is without both those and heartbeats. */
static bool is_only_logged(const struct rs_job *job)
{
    RS_VEC_FOR (rank, &job->ranks) {
        if ((*rank)->alive_ns != RS_NO_TIME || (*rank)->earlier_ops > 0 || !rs_span_is_empty(rs_rank_op_span(*rank))) {
            return false;
        }
    }
    return true;
}

/* Quotes a culprit's call, and that of another rank at the same place. */
static void quote_calls(const struct rs_job *job, struct rs_finding *finding)
{
    int32_t slot = finding->ranks.count > 0 ? rs_job_slot(job, finding->ranks.items[0]) : RS_UNKNOWN;
    const struct rs_op *op = NULL;
    for (size_t i = 0; slot != RS_UNKNOWN && op == NULL && i < job->ranks.items[slot]->ops.count; i++) {
        op = job->ranks.items[slot]->ops.items[i].state != RS_STATE_DONE ? &job->ranks.items[slot]->ops.items[i] : NULL;
    }
    const struct rs_log_line *calls[2] = {NULL, NULL};
    RS_VEC_FOR (line, &job->log_lines) {
        bool is_call = line->event == RS_LOG_CALLED || line->event == RS_LOG_TIMEOUT;
        if (op == NULL || !is_call || line->seq != op->seq || !rs_log_is_rank(line->rank)) {
            continue;
        }
        bool is_first = line->rank == finding->ranks.items[0];
        if (is_first || !finding->ranks_are_culprits || !rs_rank_set_has(&finding->ranks, (int32_t)line->rank)) {
            calls[!is_first] = calls[!is_first] != NULL ? calls[!is_first] : line;
        }
    }
    rs_finding_quote(finding, calls[0]);
    rs_finding_quote(finding, calls[1]);
}

/* Keeps those from `first` on that are of the kind, which may be RS_FINDING_KIND_COUNT for none. */
static void keep_only(rs_findings *findings, size_t first, enum rs_finding_kind kind)
{
    size_t kept = first;
    for (size_t i = first; i < findings->count; i++) {
        if (findings->items[i].kind == kind) {
            findings->items[kept++] = findings->items[i];
        } else {
            rs_finding_free(&findings->items[i]);
        }
    }
    findings->count = kept;
}

static void replace(rs_findings *findings, size_t first, struct rs_hang_result *result, struct rs_log_verdict *verdict)
{
    keep_only(findings, first, RS_FINDING_KIND_COUNT);
    if (verdict->finding.summary != NULL) {
        RS_VEC_PUSH(findings, verdict->finding);
    }
    RS_VEC_FREE(&result->suspects);
    *result = (struct rs_hang_result){
        .unjudged = verdict->unjudged, .advice = verdict->advice, .suspects = verdict->suspects};
    *verdict = (struct rs_log_verdict){0};
}

/* A log lists no rank's calls in full, so of the search's findings only calls that disagree can stand. */
static void judge_by_logs(const struct rs_log_evidence *evidence, rs_findings *findings, size_t first,
                          struct rs_hang_result *result)
{
    struct rs_log_verdict verdict = {0};
    keep_only(findings, first, RS_FINDING_MISMATCH);
    bool has_death = apply(causes_of_death, RS_COUNT_OF(causes_of_death), evidence, &verdict);
    if (!has_death && findings->count > first) {
        for (size_t i = first; i < findings->count; i++) {
            quote_calls(evidence->job, &findings->items[i]);
        }
        RS_VEC_FREE(&result->suspects);
        *result = (struct rs_hang_result){0};
        return;
    }
    if (!has_death && !apply(causes_of_waiting, RS_COUNT_OF(causes_of_waiting), evidence, &verdict)) {
        explain_doubt(evidence, &verdict);
    }
    replace(findings, first, result, &verdict);
}

/* Whether it names a culprit from that rank's own record, and not for want of one. */
static bool rests_on_a_record(const struct rs_job *job, const struct rs_finding *finding)
{
    return finding->kind == RS_FINDING_MISMATCH || (finding->ranks_are_culprits && finding->ranks.count > 0 &&
                                                    rs_job_slot(job, finding->ranks.items[0]) != RS_UNKNOWN);
}

static void corroborate(struct rs_finding *finding, const struct rs_finding *logged)
{
    if (!logged->ranks_are_culprits || !rs_rank_set_has(&finding->ranks, logged->ranks.items[0])) {
        return;
    }
    RS_VEC_APPEND(&finding->quotes, logged->quotes.items, logged->quotes.count);
    if (logged->cause.kind != RS_CAUSE_UNKNOWN &&
        (finding->cause.kind == RS_CAUSE_UNKNOWN || finding->cause.kind == RS_CAUSE_SIGNAL)) {
        finding->kind = logged->kind;
        finding->summary = logged->summary;
        finding->cause = logged->cause;
        finding->advice = logged->advice;
    }
}

/* Other records show more than a log, except of hardware and of ranks that they lack. */
static void add_to_records(const struct rs_log_evidence *evidence, rs_findings *findings, size_t first,
                           struct rs_hang_result *result)
{
    struct rs_log_verdict verdict = {0};
    bool has_trouble = apply(causes_of_death, RS_COUNT_OF(causes_of_death), evidence, &verdict) ||
                       apply(causes_of_waiting, RS_COUNT_OF(causes_of_waiting), evidence, &verdict) ||
                       explain_doubt(evidence, &verdict);
    const struct rs_finding *logged = &verdict.finding;
    bool stands = false;
    for (size_t i = first; i < findings->count; i++) {
        stands |= rests_on_a_record(evidence->job, &findings->items[i]) || !logged->ranks_are_culprits;
        corroborate(&findings->items[i], logged);
    }
    bool says_more = logged->summary != NULL || result->unjudged == NULL;
    if (has_trouble && says_more && (!stands || rs_cause_action(logged->cause.kind) == RS_NEXT_DRAIN)) {
        replace(findings, first, result, &verdict);
    }
    rs_finding_free(&verdict.finding);
    RS_VEC_FREE(&verdict.suspects);
}

void rs_weigh_logs(const struct rs_job *job, rs_findings *findings, size_t first, struct rs_hang_result *result)
{
    if (job->log_lines.count == 0) {
        return;
    }
    struct rs_log_evidence evidence;
    rs_log_evidence_read(&evidence, job);
    if (is_only_logged(job)) {
        judge_by_logs(&evidence, findings, first, result);
    } else {
        add_to_records(&evidence, findings, first, result);
    }
    rs_log_evidence_free(&evidence);
}
