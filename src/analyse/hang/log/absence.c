/*
 * A rank that times out was waiting, so the cause of a hang is among those that did not. Silence counts only where the
 * log would have shown the rank's timeout.
 */
#include "analyse/hang/ending.h"
#include "analyse/hang/log/rules.h"
#include "analyse/hang/thresholds.h"
#include "base/intern.h"
#include "base/units.h"

#include <inttypes.h>
#include <signal.h>

static const char *show_wait(const struct rs_log_line *timeout)
{
    if (timeout->event == RS_LOG_SETUP_TIMEOUT) {
        return "set-up";
    }
    return timeout->seq != RS_UNKNOWN && timeout->name != NULL
               ? rs_intern_format("%s #%" PRId64, timeout->name, timeout->seq)
               : "communication";
}

/* A rank that aborts has usually timed out too, and one that exits may have printed its error with no prefix. */
static bool was_waiting(const struct rs_log_evidence *evidence, const struct rs_logged_rank *rank)
{
    const struct rs_log_line *dump = rank->dump_signal;
    const struct rs_log_line *exit = rank->exit;
    return rank->victim != NULL || rank->counters != NULL || (dump != NULL && dump->count > dump->code) ||
           (exit != NULL && dump == NULL && rank->failure == NULL &&
            (exit->signal == SIGABRT || (exit->signal <= 0 && evidence->unnamed_victims > 0)));
}

static bool is_silent(const struct rs_log_evidence *evidence, const struct rs_logged_rank *rank)
{
    return !was_waiting(evidence, rank);
}

static bool is_named_absent(const struct rs_log_evidence *evidence RS_UNUSED, const struct rs_logged_rank *rank)
{
    return rank->absent != NULL && rank->timeout == NULL;
}

static struct rs_finding *begin_hang(const struct rs_log_evidence *evidence, struct rs_log_verdict *verdict,
                                     rs_rank_set culprits)
{
    const struct rs_log_line *timeout = evidence->first_timeout;
    bool is_setup = timeout != NULL && timeout->event == RS_LOG_SETUP_TIMEOUT;
    enum rs_finding_kind kind = culprits.count > 0 ? RS_FINDING_NEVER_ENQUEUED : RS_FINDING_STALLED_TRANSFER;
    struct rs_finding *finding =
        rs_log_begin_finding(verdict, is_setup ? RS_FINDING_NEVER_JOINED : kind, culprits, true);
    RS_FOR_LOGGED_RANKS(rank, evidence)
    {
        finding->stuck_ranks += was_waiting(evidence, rank);
    }
    int64_t wait_s = timeout != NULL ? RS_MIN(rs_log_wait_s(timeout), RS_LOG_YEAR_S) : 0;
    finding->lost_ns = wait_s > 0 ? wait_s * RS_SECOND : RS_UNKNOWN;
    if (culprits.count > 0) {
        const struct rs_logged_rank *rank = &evidence->ranks[culprits.items[0]];
        finding->summary = rs_intern_format("%s never came, while the others waited in %s.", rs_subject(finding),
                                            timeout != NULL ? show_wait(timeout) : "communication");
        finding->stack = rank->stack != NULL ? rank->stack->stack : NULL;
        finding->advice = "A log does not show what held it. Next time take its stack with 'py-spy dump', or launch "
                          "with 'rankscope run'.";
    }
    return finding;
}

bool rs_log_find_named_absence(const struct rs_log_evidence *evidence, struct rs_log_verdict *verdict)
{
    rs_rank_set absent = rs_log_ranks_where(evidence, is_named_absent);
    if (absent.count == 0 || rs_are_most_ranks(absent.count, (size_t)evidence->size)) {
        RS_VEC_FREE(&absent);
        return false;
    }
    struct rs_finding *finding = begin_hang(evidence, verdict, absent);
    rs_finding_quote(finding, evidence->ranks[absent.items[0]].absent);
    rs_finding_quote(finding, evidence->first_timeout);
    return true;
}

/* It answered the dump signal with nothing unfinished, short of the default group's operation that others wait in. */
static bool is_idle(const struct rs_log_evidence *evidence, const struct rs_logged_rank *rank)
{
    const struct rs_log_line *dump = rank->dump_signal;
    return dump != NULL && rank->timeout == NULL && rank->counters == NULL && dump->count == dump->code &&
           dump->code < evidence->stuck_default_seq;
}

/* The line that shows the rank still running after the first timeout, or NULL. */
static const struct rs_log_line *sign_of_life(const struct rs_logged_rank *rank)
{
    return rank->stop != NULL ? rank->stop : rank->exit != NULL ? rank->exit : rank->dump_signal;
}

/* A rank that was not waiting in the default group may have begun to wait elsewhere, and not yet timed out. */
static bool was_long_silent(const struct rs_log_evidence *evidence, const struct rs_logged_rank *rank)
{
    const struct rs_log_line *timeout = evidence->first_timeout;
    return rank->stop != NULL && rank->stop->clock_s != RS_UNKNOWN && timeout->clock_s != RS_UNKNOWN &&
           rs_log_seconds_between(timeout->clock_s, rank->stop->clock_s) >= RS_LONG_SILENCE_S;
}

/* The silent ranks, without those of hosts that the log does not cover. */
static rs_rank_set silent_in_log(const struct rs_log_evidence *evidence)
{
    rs_rank_set ranks = {0};
    size_t unseen = 0;
    for (int32_t number = 0; number <= evidence->size; number++) {
        const struct rs_logged_rank *rank = &evidence->ranks[number];
        bool is_seen = number == evidence->size || rank->any != NULL;
        ranks.count -= is_seen && unseen >= RS_MIN_RANKS_OF_A_HOST ? unseen : 0;
        unseen = is_seen ? 0 : unseen + 1;
        if (number < evidence->size && is_silent(evidence, rank)) {
            RS_VEC_PUSH(&ranks, number);
        }
    }
    return ranks;
}

static bool is_shown_silent(const struct rs_log_evidence *evidence, int32_t number, size_t waiting)
{
    const struct rs_logged_rank *rank = &evidence->ranks[number];
    if (waiting + 1 < (size_t)evidence->size) {
        return sign_of_life(rank) != NULL && waiting >= RS_MIN_WAITERS_OF_A_PART;
    }
    return (sign_of_life(rank) != NULL && waiting > 0) || (rank->any != NULL && waiting > 1) ||
           rs_log_has_neighbours_errors(evidence, number);
}

static bool is_silent_and_alive(const struct rs_log_evidence *evidence, const struct rs_logged_rank *rank)
{
    return is_silent(evidence, rank) && sign_of_life(rank) != NULL;
}

/* A phrase, or NULL. */
static const char *why_silence_is_no_proof(const struct rs_log_evidence *evidence)
{
    size_t unheard = 0;
    RS_FOR_LOGGED_RANKS(rank, evidence)
    {
        unheard += was_waiting(evidence, rank) && rank->victim == NULL && rank->dump_signal == NULL;
    }
    if (evidence->first[RS_LOG_FOLDED] != NULL) {
        return "Ray folds the lines of several ranks into one";
    }
    if (evidence->first[RS_LOG_CUT] != NULL) {
        return "the log is not whole";
    }
    return (size_t)evidence->unnamed_victims > unheard ? "some errors have no rank" : NULL;
}

/* Of the ranks that reported no wait, those that are shown not to have waited. */
static rs_rank_set find_culprits(const struct rs_log_evidence *evidence, const rs_rank_set *silent)
{
    size_t waiting = (size_t)evidence->size - silent->count;
    rs_rank_set ranks = rs_log_ranks_where(evidence, is_idle);
    if (ranks.count > 0 || why_silence_is_no_proof(evidence) != NULL) {
        ranks.count = ranks.count <= waiting && 2 * ranks.count <= (size_t)evidence->size ? ranks.count : 0;
        return ranks;
    }
    ranks = silent_in_log(evidence);
    if (ranks.count == 1) {
        ranks.count = is_shown_silent(evidence, ranks.items[0], waiting);
        return ranks;
    }
    RS_VEC_FREE(&ranks);
    ranks = rs_log_ranks_where(evidence, is_silent_and_alive);
    bool is_proven = 2 * ranks.count < waiting;
    RS_VEC_FOR (rank, &ranks) {
        is_proven &= was_long_silent(evidence, &evidence->ranks[*rank]);
    }
    ranks.count = is_proven ? ranks.count : 0;
    return ranks;
}

static void describe_culprits(const struct rs_log_evidence *evidence, struct rs_finding *finding)
{
    const struct rs_logged_rank *rank = &evidence->ranks[finding->ranks.items[0]];
    const char *culprits = rs_show_rank_set(&finding->ranks);
    if (is_idle(evidence, rank)) {
        rs_finding_add_reason(finding, "%s answered the dump signal with nothing unfinished", culprits);
        rs_finding_quote(finding, rank->dump_signal);
    } else {
        rs_finding_add_reason(finding, "%s of %s ranks reported a wait, and %s reported none%s",
                              rs_show_count(finding->stuck_ranks).text, rs_show_count(evidence->size).text, culprits,
                              rank->stop != NULL ? " though still running" : "");
    }
    rs_finding_quote(finding, evidence->first_timeout);
    rs_finding_quote(finding, sign_of_life(rank));
    rs_finding_quote(finding, rank->failure != NULL ? rank->failure : evidence->unnamed_failure);
}

static void describe_doubt(const struct rs_log_evidence *evidence, struct rs_log_verdict *verdict,
                           const rs_rank_set *silent)
{
    struct rs_finding *finding = &verdict->finding;
    const char *wait = show_wait(evidence->first_timeout);
    const char *doubt = why_silence_is_no_proof(evidence);
    finding->summary = rs_intern_format("The job hung in %s, and the log does not show which rank held it up.", wait);
    finding->advice = "Fetch the Flight Recorder's dumps, and the logs of every rank.";
    if (evidence->first[RS_LOG_FOLDED] != NULL) {
        finding->advice = "Fetch the workers' own logs from Ray's session folder, or set RAY_DEDUP_LOGS=0.";
    }
    if (doubt != NULL) {
        rs_finding_add_reason(finding, "%s, so a rank's silence proves nothing", doubt);
    } else if (silent->count == 0 && evidence->size > 1) {
        finding->summary = rs_intern_format("Every rank in the log was waiting, the first in %s.", wait);
        rs_finding_add_reason(finding, "the cause is a GPU, the network, an earlier call that differed, or a rank that "
                                       "is not in the log");
        finding->advice = "Fetch dmesg from each host, the Flight Recorder's dumps, and the logs of any other ranks.";
    } else if (silent->count > 0) {
        rs_finding_add_reason(finding, "%s reported no wait, but may have been stopped first or be in another log",
                              rs_show_rank_set(silent));
        RS_VEC_APPEND(&verdict->suspects, silent->items,
                      2 * silent->count <= (size_t)evidence->size + 1 ? silent->count : 0);
    }
    if (evidence->caught != NULL) {
        rs_finding_add_reason(finding, "rank %" PRId64 " printed an exception and went on, perhaps past a call",
                              evidence->caught->rank);
        rs_rank_set_add(&verdict->suspects, (int32_t)evidence->caught->rank);
    }
    rs_finding_quote(finding, evidence->first_timeout);
    rs_finding_quote(finding, evidence->caught);
    rs_finding_quote(finding, evidence->first[RS_LOG_FOLDED]);
    rs_finding_quote(finding, evidence->unnamed_failure);
}

bool rs_log_find_silent_rank(const struct rs_log_evidence *evidence, struct rs_log_verdict *verdict)
{
    if (evidence->first_timeout == NULL) {
        const struct rs_log_line *sign = evidence->first[RS_LOG_WATCHDOG_STUCK];
        sign = sign != NULL ? sign : evidence->first[RS_LOG_COUNTERS];
        sign = sign != NULL ? sign : evidence->first[RS_LOG_DUMP_SIGNAL];
        bool has_cause = evidence->first[RS_LOG_LOST_PEER] != NULL || evidence->first[RS_LOG_COMM_ERROR] != NULL;
        if (sign == NULL || (has_cause && sign->event == RS_LOG_COUNTERS)) {
            return false;
        }
        struct rs_finding *finding = begin_hang(evidence, verdict, (rs_rank_set){0});
        finding->summary = "PyTorch's watchdog found the job stuck, and the log does not show who waited.";
        finding->advice = "Fetch the Flight Recorder's dumps, and the logs of every rank.";
        rs_finding_quote(finding, sign);
        return true;
    }
    rs_rank_set silent = rs_log_ranks_where(evidence, is_silent);
    struct rs_finding *finding = begin_hang(evidence, verdict, find_culprits(evidence, &silent));
    if (finding->ranks.count > 0) {
        describe_culprits(evidence, finding);
    } else {
        describe_doubt(evidence, verdict, &silent);
    }
    RS_VEC_FREE(&silent);
    return true;
}
