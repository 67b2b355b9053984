#include "analyse/hang/log/evidence.h"

#include "analyse/hang/thresholds.h"

#define MAX_QUOTES 8

static void keep_first(const struct rs_log_line **first, const struct rs_log_line *line)
{
    *first = *first == NULL || rs_log_precedes(line, *first) ? line : *first;
}

bool rs_log_line_counts(const struct rs_log_evidence *evidence, const struct rs_log_line *line)
{
    return line->outlived != 1 && !rs_log_precedes(evidence->first[RS_LOG_CANCELLED], line);
}

static struct rs_logged_rank *rank_of(const struct rs_log_evidence *evidence, const struct rs_log_line *line)
{
    return line->rank >= 0 && line->rank < evidence->size ? &evidence->ranks[line->rank] : NULL;
}

static void read_facts(struct rs_log_evidence *evidence, const struct rs_log_line *line)
{
    struct rs_logged_rank *rank = rank_of(evidence, line);
    if (!rs_log_is_error(line->event) && line->outlived != 1) {
        keep_first(&evidence->first[line->event], line);
    }
    if (line->event == RS_LOG_COUNTERS && evidence->stuck_default_seq == RS_UNKNOWN && line->comm != NULL &&
        strcmp(line->comm, RS_LOG_DEFAULT_GROUP) == 0) {
        evidence->stuck_default_seq = line->seq;
    }
    evidence->has_unnamed_stop |= rank == NULL && line->event == RS_LOG_STOPPING;
    if (rank == NULL || rs_log_role_of(line->event) == RS_LOG_ROLE_KERNEL) {
        return;
    }
    rank->any = rank->any != NULL || line->event == RS_LOG_ABSENT ? rank->any : line;
    rank->host = rank->host != NULL ? rank->host : line->host;
    const struct rs_log_line **slots[RS_LOG_EVENT_COUNT] = {
        [RS_LOG_STOPPING] = &rank->stop,           [RS_LOG_FIRST_EXIT] = &rank->exit,   [RS_LOG_EXIT] = &rank->exit,
        [RS_LOG_DESTROYED] = &rank->destroyed,     [RS_LOG_ABSENT] = &rank->absent,     [RS_LOG_STACK] = &rank->stack,
        [RS_LOG_DUMP_SIGNAL] = &rank->dump_signal, [RS_LOG_COUNTERS] = &rank->counters,
    };
    if (slots[line->event] != NULL && *slots[line->event] == NULL) {
        *slots[line->event] = line;
    }
    rank->last_timeout = line->event == RS_LOG_TIMEOUT ? line : rank->last_timeout;
}

static bool have_all_ended_unreported(const struct rs_log_evidence *evidence)
{
    bool have_all = evidence->size > 1 && rs_log_first_exit(evidence) == NULL;
    RS_FOR_LOGGED_RANKS(rank, evidence)
    {
        have_all &= rank->destroyed != NULL && rank->last_timeout == NULL;
    }
    return have_all;
}

/* A program may print an exception and go on, with its steps in another file. Its rank later waits, or ends well. */
static bool seems_caught(const struct rs_log_evidence *evidence, const struct rs_log_line *line, bool have_all_ended)
{
    const struct rs_logged_rank *rank = rank_of(evidence, line);
    return rank != NULL && line->event == RS_LOG_EXCEPTION && line->traceback == 1 &&
           line->code != RS_LOG_UNCAUGHT_STATUS && (have_all_ended || rs_log_precedes(line, rank->last_timeout));
}

/* Python holds back its output, so steps may be printed after the exception that ended a process. */
static bool ended_its_process(const struct rs_log_evidence *evidence, const struct rs_log_line *line)
{
    const struct rs_logged_rank *rank = rank_of(evidence, line);
    return rank != NULL && line->traceback == 1 && rank->exit != NULL && rank->exit->code > 0 && rank->stop == NULL &&
           rank->victim == NULL && rank->failure == NULL;
}

static void read_victim(struct rs_log_evidence *evidence, const struct rs_log_line *line)
{
    struct rs_logged_rank *rank = rank_of(evidence, line);
    bool is_timeout = line->event == RS_LOG_TIMEOUT || line->event == RS_LOG_SETUP_TIMEOUT;
    keep_first(&evidence->first_victim, line);
    if (is_timeout) {
        keep_first(&evidence->first_timeout, line);
    }
    evidence->unnamed_victims += rank == NULL && line->traceback == 1;
    /* Every rank's watchdog complains of a lost store, whether or not the rank waits. */
    bool is_idle_warning = line->event == RS_LOG_LOST_STORE && line->traceback != 1;
    if (rank != NULL && !is_idle_warning) {
        keep_first(&rank->victim, line);
    }
    if (rank != NULL && is_timeout) {
        keep_first(&rank->timeout, line);
    }
}

/* A GPU's fault explains the most, and a traceback says more than a watchdog's line. */
static int weight_of(const struct rs_log_line *failure)
{
    return failure == NULL ? -1 : 2 * (failure->event == RS_LOG_GPU_ERROR) + (failure->traceback == 1);
}

static void read_failure(struct rs_log_evidence *evidence, const struct rs_log_line *line)
{
    struct rs_logged_rank *rank = rank_of(evidence, line);
    if (rank == NULL) {
        const struct rs_log_line *first = evidence->unnamed_failure;
        evidence->unnamed_failure = weight_of(line) > weight_of(first) ? line : first;
        evidence->unnamed_failures += line->traceback == 1;
    } else if (!rs_log_precedes(rank->stop, line) && weight_of(line) > weight_of(rank->failure)) {
        rank->failure = line;
    }
}

static void read_error(struct rs_log_evidence *evidence, const struct rs_log_line *line)
{
    keep_first(&evidence->first[line->event], line);
    keep_first(&evidence->first_error, line);
    if (rs_log_role_of(line->event) == RS_LOG_ROLE_VICTIM) {
        read_victim(evidence, line);
    } else {
        read_failure(evidence, line);
    }
}

static void read_errors(struct rs_log_evidence *evidence)
{
    bool have_all_ended = have_all_ended_unreported(evidence);
    RS_VEC_FOR (line, &evidence->job->log_lines) {
        if (!rs_log_is_error(line->event) || !rs_log_line_counts(evidence, line)) {
            continue;
        }
        if (seems_caught(evidence, line, have_all_ended)) {
            evidence->caught = line;
        } else {
            read_error(evidence, line);
        }
    }
    RS_VEC_FOR (line, &evidence->job->log_lines) {
        if (rs_log_is_error(line->event) && line->outlived == 1 && ended_its_process(evidence, line)) {
            read_error(evidence, line);
        }
    }
}

static const struct rs_log_line *next_dated(const struct rs_job *job, const struct rs_log_line *first)
{
    const struct rs_log_line *line = first;
    for (; line != NULL && line <= RS_VEC_LAST(&job->log_lines) && line->file == first->file; line++) {
        if (line->clock_s != RS_UNKNOWN) {
            return line;
        }
    }
    return NULL;
}

static int32_t size_of(const struct rs_job *job)
{
    int64_t size = job->world_size;
    RS_VEC_FOR (line, &job->log_lines) {
        int64_t highest = line->event == RS_LOG_RUNNING ? line->count - 1 : line->rank;
        size = rs_log_is_rank(highest) ? RS_MAX(size, highest + 1) : size;
    }
    return (int32_t)size;
}

void rs_log_evidence_read(struct rs_log_evidence *evidence, const struct rs_job *job)
{
    *evidence = (struct rs_log_evidence){.job = job, .size = size_of(job), .stuck_default_seq = RS_UNKNOWN};
    evidence->ranks = rs_alloc(evidence->size, sizeof *evidence->ranks);
    RS_VEC_FOR (line, &job->log_lines) {
        read_facts(evidence, line);
    }
    RS_VEC_FOR (rank, &job->ranks) {
        int32_t number = (*rank)->who.rank;
        if (number >= 0 && number < evidence->size && (*rank)->who.host != NULL) {
            evidence->ranks[number].host = (*rank)->who.host;
        }
    }
    read_errors(evidence);
    evidence->timeout_clock = next_dated(job, evidence->first_timeout);
}

void rs_log_evidence_free(struct rs_log_evidence *evidence)
{
    free(evidence->ranks);
}

rs_rank_set rs_log_ranks_where(const struct rs_log_evidence *evidence,
                               bool (*test)(const struct rs_log_evidence *evidence, const struct rs_logged_rank *rank))
{
    rs_rank_set ranks = {0};
    RS_FOR_LOGGED_RANKS(rank, evidence)
    {
        if (test(evidence, rank)) {
            RS_VEC_PUSH(&ranks, rs_log_rank_number(evidence, rank));
        }
    }
    return ranks;
}

/* A trace may give the host with its domain. */
static bool is_same_host(const char *a, const char *b)
{
    size_t length = strlen(b);
    return strncmp(a, b, length) == 0 && (a[length] == '\0' || a[length] == '.');
}

rs_rank_set rs_log_ranks_on(const struct rs_log_evidence *evidence, const char *host)
{
    rs_rank_set ranks = {0};
    RS_FOR_LOGGED_RANKS(rank, evidence)
    {
        if (host != NULL && rank->host != NULL && is_same_host(rank->host, host)) {
            RS_VEC_PUSH(&ranks, rs_log_rank_number(evidence, rank));
        }
    }
    return ranks;
}

/* torchrun names every worker that failed or that it stopped, so one with a lower local rank that it skips exited. */
static bool was_skipped_by_launcher(const struct rs_log_evidence *evidence, const struct rs_logged_rank *rank)
{
    const int most_local_ranks = 16;
    const struct rs_logged_rank *end = evidence->ranks + evidence->size;
    for (int distance = 1; distance < most_local_ranks && distance < end - rank; distance++) {
        const struct rs_log_line *line = rank[distance].exit != NULL ? rank[distance].exit : rank[distance].stop;
        if (line != NULL) {
            return line->local_rank >= distance && evidence->first[RS_LOG_FIRST_EXIT] != NULL &&
                   evidence->first[RS_LOG_EXIT] != NULL && !evidence->has_unnamed_stop;
        }
    }
    return false;
}

bool rs_log_rank_finished(const struct rs_log_evidence *evidence, const struct rs_logged_rank *rank)
{
    if (rank->failure != NULL || rank->victim != NULL || rank->exit != NULL || rank->stop != NULL) {
        return false;
    }
    return rank->destroyed != NULL ? !rs_log_precedes(evidence->first_error, rank->destroyed)
                                   : was_skipped_by_launcher(evidence, rank);
}

const struct rs_log_line *rs_log_first_exit(const struct rs_log_evidence *evidence)
{
    static const enum rs_log_event events[] = {RS_LOG_FIRST_EXIT, RS_LOG_TASKS_EXIT, RS_LOG_EXIT,
                                               RS_LOG_LAUNCHER_ERROR};
    for (size_t i = 0; i < RS_COUNT_OF(events); i++) {
        if (evidence->first[events[i]] != NULL) {
            return evidence->first[events[i]];
        }
    }
    return NULL;
}

bool rs_log_has_neighbours_errors(const struct rs_log_evidence *evidence, int32_t rank)
{
    if (evidence->size <= RS_MIN_RANKS_AROUND_A_HOLE) {
        return false;
    }
    int32_t first = rank == 0 ? 1 : rank == evidence->size - 1 ? rank - 2 : rank - 1;
    const struct rs_log_line *a = evidence->ranks[first].victim;
    const struct rs_log_line *b = evidence->ranks[first + 1 == rank ? rank + 1 : first + 1].victim;
    return a != NULL && b != NULL && a->file == b->file;
}

struct rs_finding *rs_log_begin_finding(struct rs_log_verdict *verdict, enum rs_finding_kind kind, rs_rank_set ranks,
                                        bool are_culprits)
{
    verdict->finding = (struct rs_finding){.kind = kind,
                                           .ranks = ranks,
                                           .ranks_are_culprits = are_culprits && ranks.count > 0,
                                           .clears_hosts = true,
                                           .lost_ns = RS_UNKNOWN,
                                           .onset_ns = RS_NO_TIME};
    return &verdict->finding;
}

void rs_finding_quote(struct rs_finding *finding, const struct rs_log_line *line)
{
    if (line == NULL || line->file == NULL || finding->quotes.count == MAX_QUOTES) {
        return;
    }
    RS_VEC_FOR (quote, &finding->quotes) {
        if (quote->file == line->file && quote->line == line->line) {
            return;
        }
    }
    RS_VEC_PUSH(&finding->quotes, (struct rs_quote){line->file, line->line, line->rank, line->text});
}
