/* Ranks that failed by themselves. They are described as the endings of traced ranks are. */
#include "analyse/hang/ending.h"
#include "analyse/hang/log/rules.h"
#include "base/intern.h"
#include "base/text.h"

#include <signal.h>

/* What Python exits with for a wrong command line, which every rank has. */
#define USAGE_STATUS 2

static const char *exception_of(const struct rs_log_line *line)
{
    return line->name != NULL ? line->name : line->event == RS_LOG_OUT_OF_MEMORY ? "OutOfMemoryError" : "a GPU error";
}

static void describe_exception(struct rs_finding *finding, const struct rs_log_line *line, size_t of_ranks)
{
    struct rs_failure failure = RS_BLANK(failure);
    failure.exception = exception_of(line);
    failure.message = line->text;
    failure.stack = line->stack != NULL && line->stack[0] != '\0' ? line->stack : NULL;
    const char *type = line->text != NULL ? strstr(line->text, failure.exception) : NULL;
    if (type != NULL) {
        failure.message = type + strlen(failure.exception);
        failure.message += strspn(failure.message, ": ");
    }
    rs_describe_ending(finding, &(struct rs_ending){RS_ENDING_OWN, RS_NO_TIME, &failure}, of_ranks);
    if (line->event == RS_LOG_OUT_OF_MEMORY) {
        finding->cause.kind = RS_CAUSE_OUT_OF_MEMORY;
    } else if (line->event == RS_LOG_GPU_ERROR && finding->ranks_are_culprits) {
        finding->cause.kind = RS_CAUSE_GPU_ERROR;
        finding->advice = "Take that host out of service, and look for Xid errors in its kernel log.";
    }
    rs_finding_quote(finding, line);
}

static struct rs_termination termination_of(const struct rs_log_line *line)
{
    struct rs_termination termination = RS_BLANK(termination);
    termination.status = line->code > 0 || line->signal > 0 ? line->code : RS_LOG_UNCAUGHT_STATUS;
    termination.signal = line->event == RS_LOG_OOM_KILL ? SIGKILL : line->signal;
    return termination;
}

static const char *show_exit(const struct rs_log_line *line)
{
    struct rs_termination termination = termination_of(line);
    return line->code > 0 || line->signal > 0 ? rs_show_ending(&(struct rs_ending){.termination = &termination})
                                              : "an error";
}

static void describe_exit(struct rs_finding *finding, const struct rs_log_line *line, size_t of_ranks)
{
    struct rs_termination termination = termination_of(line);
    rs_describe_ending(finding, &(struct rs_ending){RS_ENDING_OWN, RS_NO_TIME, NULL, &termination}, of_ranks);
    rs_finding_quote(finding, line);
}

static void only_suspect(struct rs_log_verdict *verdict, const char *summary, const char *advice)
{
    RS_VEC_APPEND(&verdict->suspects, verdict->finding.ranks.items, verdict->finding.ranks.count);
    verdict->finding.ranks_are_culprits = false;
    verdict->finding.summary = summary;
    verdict->finding.advice = advice;
}

/*
 * Once operations have timed out and been aborted, any rank may compute on garbage and fail. A traceback has no date,
 * so in logs that were joined end to end it is the rank's exit that shows which came first.
 */
static bool is_before_timeouts(const struct rs_log_evidence *evidence, const struct rs_log_line *failure,
                               const struct rs_log_line *exit)
{
    return !rs_log_precedes(evidence->first_timeout, failure) ||
           (exit != NULL && exit->clock_s != RS_UNKNOWN && rs_log_precedes(exit, evidence->timeout_clock));
}

static bool has_failed_first(const struct rs_log_evidence *evidence, const struct rs_logged_rank *rank)
{
    return rank->failure != NULL && !rs_log_precedes(rank->victim, rank->failure) &&
           is_before_timeouts(evidence, rank->failure, rank->exit);
}

static bool are_alike(const struct rs_log_line *a, const struct rs_log_line *b)
{
    return a->event == b->event && (a->name == b->name || a->name == NULL || b->name == NULL);
}

/* It exited as an exception makes Python do, and the log has no error under its rank. */
static bool exited_unexplained(const struct rs_log_evidence *evidence, const struct rs_logged_rank *rank)
{
    return rank->exit != NULL && rank->exit->signal <= 0 && rank->failure == NULL && rank->victim == NULL &&
           rs_log_line_counts(evidence, rank->exit);
}

static size_t count_where(const struct rs_log_evidence *evidence,
                          bool (*test)(const struct rs_log_evidence *, const struct rs_logged_rank *))
{
    rs_rank_set ranks = rs_log_ranks_where(evidence, test);
    size_t count = ranks.count;
    RS_VEC_FREE(&ranks);
    return count;
}

static bool is_in_log(const struct rs_log_evidence *evidence RS_UNUSED, const struct rs_logged_rank *rank)
{
    return rank->any != NULL;
}

static void describe_as_common(struct rs_finding *finding, const struct rs_log_line *line)
{
    finding->ranks_are_culprits = false;
    finding->summary =
        rs_intern_format("Most ranks failed together, with %s; no particular rank is at fault.", exception_of(line));
}

bool rs_log_find_exception(const struct rs_log_evidence *evidence, struct rs_log_verdict *verdict)
{
    const struct rs_log_line *first = NULL;
    RS_FOR_LOGGED_RANKS(rank, evidence)
    {
        bool is_first =
            has_failed_first(evidence, rank) &&
            (first == NULL || (first->event != RS_LOG_GPU_ERROR &&
                               (rank->failure->event == RS_LOG_GPU_ERROR || rs_log_precedes(rank->failure, first))));
        first = is_first ? rank->failure : first;
    }
    if (first == NULL) {
        return false;
    }
    struct rs_finding *finding = rs_log_begin_finding(verdict, RS_FINDING_DEAD_RANK, (rs_rank_set){0}, true);
    RS_FOR_LOGGED_RANKS(rank, evidence)
    {
        if (has_failed_first(evidence, rank)) {
            RS_VEC_PUSH(are_alike(rank->failure, first) ? &finding->ranks : &verdict->suspects,
                        rs_log_rank_number(evidence, rank));
        }
    }
    describe_exception(finding, first, (size_t)evidence->size);
    /* A filter or a lost prefix hides the tracebacks of ranks that failed alike. */
    size_t hidden = evidence->unnamed_victims > 0 ? 0 : count_where(evidence, exited_unexplained);
    bool has_twins = evidence->unnamed_failure != NULL && are_alike(evidence->unnamed_failure, first);
    size_t alike = finding->ranks.count + RS_MAX(hidden, has_twins ? (size_t)evidence->unnamed_failures : 0);
    size_t seen = count_where(evidence, is_in_log);
    if (finding->ranks_are_culprits && rs_are_most_ranks(alike, seen) && evidence->first_victim == NULL) {
        describe_as_common(finding, first);
    } else if (finding->ranks_are_culprits &&
               (evidence->first[RS_LOG_FOLDED] != NULL || (seen == 1 && first->rank == 0)) &&
               evidence->first_victim == NULL && evidence->first[RS_LOG_STOPPING] == NULL) {
        only_suspect(verdict,
                     rs_intern_format("%s failed with %s, and the log does not show what the other ranks did.",
                                      rs_subject(finding), exception_of(first)),
                     "Fetch the other ranks' output, to see whether they failed alike.");
    }
    rs_finding_quote(finding, evidence->first_victim);
    return true;
}

/* SIGABRT is the watchdog's way to end a victim, and SIGTERM a launcher's, unless nothing else had gone wrong. */
static bool was_killed(const struct rs_log_evidence *evidence, const struct rs_logged_rank *rank)
{
    const struct rs_log_line *exit = rank->exit;
    if (exit == NULL || exit->signal <= 0 || rank->stop != NULL || rank->victim != NULL ||
        !rs_log_line_counts(evidence, exit) || !is_before_timeouts(evidence, exit, exit)) {
        return false;
    }
    if (exit->signal == SIGABRT) {
        const struct rs_log_line *first_exit = evidence->first[RS_LOG_FIRST_EXIT];
        bool follows_another = rs_log_precedes(first_exit, exit) && first_exit->signal != SIGABRT;
        return !follows_another && evidence->first_timeout == NULL && evidence->first[RS_LOG_WATCHDOG_STUCK] == NULL &&
               evidence->first[RS_LOG_WRONG_SIZE] == NULL && evidence->first[RS_LOG_DUMP_SIGNAL] == NULL &&
               (evidence->first_victim == NULL || evidence->first_victim->rank != RS_UNKNOWN);
    }
    return !rs_signal_is_request(exit->signal) ||
           (exit->event == RS_LOG_FIRST_EXIT && evidence->first[RS_LOG_STOPPING] != NULL &&
            evidence->first[RS_LOG_CANCELLED] == NULL);
}

/* The kernel's line for a rank that it killed, or NULL. */
static const struct rs_log_line *find_oom_kill(const struct rs_log_evidence *evidence)
{
    RS_VEC_FOR (line, &evidence->job->log_lines) {
        if (line->event == RS_LOG_OOM_KILL && line->rank >= 0 && line->rank < evidence->size) {
            const struct rs_logged_rank *rank = &evidence->ranks[line->rank];
            if (rank->victim == NULL && rank->stop == NULL && (rank->exit == NULL || rank->exit->signal == SIGKILL)) {
                return line;
            }
        }
    }
    return NULL;
}

static bool was_stopped(const struct rs_log_evidence *evidence RS_UNUSED, const struct rs_logged_rank *rank)
{
    return rank->stop != NULL;
}

/* A filter on the output hides the watchdogs' lines, and leaves only their aborts. */
static void suspect_stopped_ranks(const struct rs_log_evidence *evidence, struct rs_log_verdict *verdict)
{
    verdict->suspects = rs_log_ranks_where(evidence, was_stopped);
    if (verdict->suspects.count > 0) {
        rs_finding_add_reason(&verdict->finding, "the victims of a hang abort too, and %s did not",
                              rs_show_rank_set(&verdict->suspects));
        verdict->finding.advice = "Fetch every rank's standard error, from its first error on.";
    }
}

bool rs_log_find_signal(const struct rs_log_evidence *evidence, struct rs_log_verdict *verdict)
{
    const struct rs_log_line *oom = find_oom_kill(evidence);
    const struct rs_log_line *first = NULL;
    RS_FOR_LOGGED_RANKS(rank, evidence)
    {
        bool is_first = was_killed(evidence, rank) &&
                        (first == NULL || ((first->signal == SIGABRT) != (rank->exit->signal == SIGABRT)
                                               ? first->signal == SIGABRT
                                               : rs_log_precedes(rank->exit, first)));
        first = is_first ? rank->exit : first;
    }
    first = oom != NULL && (first == NULL || first->signal != SIGKILL) ? oom : first;
    if (first == NULL) {
        return false;
    }
    struct rs_finding *finding = rs_log_begin_finding(verdict, RS_FINDING_DEAD_RANK, (rs_rank_set){0}, true);
    RS_FOR_LOGGED_RANKS(rank, evidence)
    {
        if (rank == &evidence->ranks[first->rank] ||
            (was_killed(evidence, rank) && rank->exit->signal == first->signal)) {
            RS_VEC_PUSH(&finding->ranks, rs_log_rank_number(evidence, rank));
        }
    }
    describe_exit(finding, first, (size_t)evidence->size);
    const struct rs_log_line *memory = oom != NULL ? oom : evidence->first[RS_LOG_HOST_OUT_OF_MEMORY];
    if (memory != NULL && (first == oom || first->signal == SIGKILL)) {
        finding->cause = (struct rs_cause){RS_CAUSE_OUT_OF_MEMORY, "the kernel killed it for the host's memory"};
        finding->advice = "Ask for more memory, or hold less on the host, as with fewer loader workers.";
        rs_finding_quote(finding, memory);
    } else if (first->signal == SIGABRT && evidence->first_error == NULL && finding->ranks_are_culprits) {
        only_suspect(verdict, rs_intern_format("%s aborted, as a victim of a hang does too.", rs_subject(finding)),
                     "Fetch the job's standard error, from its first error on.");
    } else if (first->signal == SIGABRT && evidence->first_error == NULL) {
        suspect_stopped_ranks(evidence, verdict);
    }
    rs_finding_quote(finding, evidence->unnamed_failure);
    rs_finding_quote(finding, evidence->first_victim);
    return true;
}

/* Before PyTorch 2.3 a traceback has no rank, and only the launcher's count of exits can tie it to one. */
bool rs_log_find_unnamed_exception(const struct rs_log_evidence *evidence, struct rs_log_verdict *verdict)
{
    const struct rs_log_line *failure = evidence->unnamed_failure;
    bool has_failed = rs_log_first_exit(evidence) != NULL || evidence->first_victim != NULL ||
                      (failure != NULL && (failure->event != RS_LOG_EXCEPTION || failure->traceback != 1));
    if (failure == NULL || !has_failed) {
        return false;
    }
    rs_rank_set ranks = rs_log_ranks_where(evidence, exited_unexplained);
    size_t count = (size_t)evidence->unnamed_failures;
    bool is_tied = ranks.count > 0 && count == ranks.count &&
                   (evidence->unnamed_victims == 0 || (count == 1 && failure == evidence->first_error));
    /* Beside timeouts, an exception that no exit is tied to may have been caught. */
    if (evidence->first_timeout != NULL &&
        (!is_tied || evidence->unnamed_victims > 0 ||
         !is_before_timeouts(evidence, failure, evidence->ranks[ranks.items[0]].exit))) {
        RS_VEC_FREE(&ranks);
        return false;
    }
    struct rs_finding *finding = rs_log_begin_finding(verdict, RS_FINDING_DEAD_RANK, ranks, true);
    describe_exception(finding, failure, (size_t)evidence->size);
    if (rs_are_most_ranks(count, (size_t)evidence->size) && evidence->first_victim == NULL) {
        describe_as_common(finding, failure);
    } else if (!is_tied || evidence->size == 1) {
        finding->cause.kind = failure->event == RS_LOG_GPU_ERROR ? RS_CAUSE_EXCEPTION : finding->cause.kind;
        only_suspect(
            verdict,
            rs_intern_format("A process failed with %s, and the log does not give its rank.", exception_of(failure)),
            "Fetch each rank's own output, or launch with torchrun --tee 3, which marks every line.");
    }
    rs_finding_quote(finding, evidence->first[RS_LOG_FIRST_EXIT]);
    return true;
}

static bool is_unaccounted_for(const struct rs_log_evidence *evidence RS_UNUSED, const struct rs_logged_rank *rank)
{
    return rank->victim == NULL && rank->counters == NULL && rank->stop == NULL && rank->exit == NULL;
}

/* Whether the log would have shown their errors, and they are one rank or all those of the host that was lost. */
static bool have_vanished(const struct rs_log_evidence *evidence, const rs_rank_set *ranks)
{
    const struct rs_log_line *loss = evidence->first[RS_LOG_LOST_PEER];
    bool have_lines = true;
    RS_VEC_FOR (rank, ranks) {
        have_lines &= evidence->ranks[*rank].any != NULL && evidence->ranks[*rank].any->file == loss->file;
    }
    if (ranks->count == 1) {
        return (have_lines && evidence->size > 2) || rs_log_has_neighbours_errors(evidence, ranks->items[0]);
    }
    bool are_lost_host = false;
    RS_VEC_FOR (line, &evidence->job->log_lines) {
        if (line->event == RS_LOG_LOST_PEER && line->other != NULL) {
            rs_rank_set lost = rs_log_ranks_on(evidence, line->other);
            are_lost_host = lost.count == ranks->count && lost.count > 0 &&
                            memcmp(lost.items, ranks->items, lost.count * sizeof *lost.items) == 0;
            RS_VEC_FREE(&lost);
            break;
        }
    }
    return have_lines && are_lost_host;
}

bool rs_log_find_vanished_rank(const struct rs_log_evidence *evidence, struct rs_log_verdict *verdict)
{
    const struct rs_log_line *loss = evidence->first[RS_LOG_LOST_PEER];
    rs_rank_set ranks = rs_log_ranks_where(evidence, is_unaccounted_for);
    if (loss == NULL || evidence->unnamed_victims > 0 || evidence->has_unnamed_stop ||
        evidence->first[RS_LOG_FOLDED] != NULL || evidence->first[RS_LOG_CUT] != NULL ||
        2 * ranks.count > (size_t)evidence->size || !have_vanished(evidence, &ranks)) {
        RS_VEC_FREE(&ranks);
        return false;
    }
    struct rs_finding *finding = rs_log_begin_finding(verdict, RS_FINDING_DEAD_RANK, ranks, true);
    finding->summary =
        rs_intern_format("%s printed no error, and the others lost their connections.", rs_subject(finding));
    finding->advice = "Fetch that host's dmesg, and look for an out-of-memory kill, an Xid error or a reboot.";
    rs_finding_quote(finding, loss);
    return true;
}

static bool describe_comm_error(const struct rs_log_evidence *evidence, struct rs_log_verdict *verdict)
{
    const struct rs_log_line *error = evidence->first[RS_LOG_COMM_ERROR];
    struct rs_finding *finding = rs_log_begin_finding(verdict, RS_FINDING_DEAD_RANK, (rs_rank_set){0}, false);
    RS_FOR_LOGGED_RANKS(rank, evidence)
    {
        if (rank->victim != NULL && rank->victim->event == RS_LOG_COMM_ERROR) {
            RS_VEC_PUSH(&finding->ranks, rs_log_rank_number(evidence, rank));
        }
    }
    finding->summary = "The job failed with an error in communication, which any member can bring about.";
    finding->advice = "Run it with NCCL_DEBUG=INFO, and ask again with the logs of every host.";
    if (2 * finding->ranks.count < (size_t)evidence->size) {
        only_suspect(verdict, finding->summary, finding->advice);
    }
    rs_finding_quote(finding, error);
    return true;
}

bool rs_log_find_unexplained_exit(const struct rs_log_evidence *evidence, struct rs_log_verdict *verdict)
{
    const struct rs_log_line *memory = evidence->first[RS_LOG_HOST_OUT_OF_MEMORY];
    const struct rs_log_line *exit = evidence->first[RS_LOG_FIRST_EXIT];
    rs_rank_set ranks =
        evidence->unnamed_victims == 0 ? rs_log_ranks_where(evidence, exited_unexplained) : (rs_rank_set){0};
    if (ranks.count > 0) {
        struct rs_finding *finding = rs_log_begin_finding(verdict, RS_FINDING_DEAD_RANK, ranks, true);
        exit = evidence->ranks[ranks.items[0]].exit;
        describe_exit(finding, exit, (size_t)evidence->size);
        if (finding->ranks_are_culprits && (exit->code <= USAGE_STATUS || evidence->size == 1) &&
            (evidence->first_victim == NULL || evidence->first_victim->rank == RS_UNKNOWN)) {
            only_suspect(verdict,
                         rs_intern_format("%s exited first, and the log lacks the error.", rs_subject(finding)),
                         "Fetch the output that came before the launcher's summary.");
        }
        return true;
    }
    if (evidence->first[RS_LOG_COMM_ERROR] != NULL && evidence->first[RS_LOG_LOST_PEER] == NULL) {
        return describe_comm_error(evidence, verdict);
    }
    exit = exit != NULL ? exit : evidence->first[RS_LOG_EXIT];
    bool is_own = exit != NULL && rs_log_line_counts(evidence, exit) &&
                  (evidence->first_victim == NULL || exit->signal == SIGKILL || exit->signal == SIGSEGV);
    if (memory == NULL && !is_own) {
        return false;
    }
    struct rs_finding *finding = rs_log_begin_finding(verdict, RS_FINDING_DEAD_RANK, ranks, false);
    finding->summary =
        memory != NULL
            ? "A process was killed for its host's memory, and the log does not give its rank."
            : rs_intern_format("A worker ended with %s, and the log does not give its rank.", show_exit(exit));
    finding->cause.kind = memory != NULL ? RS_CAUSE_OUT_OF_MEMORY : RS_CAUSE_UNKNOWN;
    finding->advice = memory != NULL ? "Fetch that host's dmesg, which names the process."
                                     : "Fetch the whole log, with the launcher's summary.";
    rs_finding_quote(finding, memory != NULL ? memory : exit);
    return true;
}
