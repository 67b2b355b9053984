#include "analyse/hang/ending.h"

#include "base/intern.h"
#include "base/units.h"
#include "model/failure.h"

#include <inttypes.h>
#include <signal.h>

#define MAX_MESSAGE_SHOWN 200

#define NAME_SIGNAL(name) [name] = #name
static const char *const signal_names[] = {
    NAME_SIGNAL(SIGHUP),  NAME_SIGNAL(SIGINT),  NAME_SIGNAL(SIGQUIT), NAME_SIGNAL(SIGILL),
    NAME_SIGNAL(SIGTRAP), NAME_SIGNAL(SIGABRT), NAME_SIGNAL(SIGBUS),  NAME_SIGNAL(SIGFPE),
    NAME_SIGNAL(SIGKILL), NAME_SIGNAL(SIGUSR1), NAME_SIGNAL(SIGSEGV), NAME_SIGNAL(SIGUSR2),
    NAME_SIGNAL(SIGPIPE), NAME_SIGNAL(SIGALRM), NAME_SIGNAL(SIGTERM), NAME_SIGNAL(SIGXCPU),
};

/* Whether an operation or a set-up of the rank ended in an error. */
static bool was_interrupted(const struct rs_rank *rank)
{
    RS_VEC_FOR (op, &rank->ops) {
        if (op->state == RS_STATE_ABORTED) {
            return true;
        }
    }
    RS_VEC_FOR (activity, &rank->activities) {
        if (activity->kind == RS_ACTIVITY_FAILED_SETUP) {
            return true;
        }
    }
    return false;
}

static enum rs_ending_kind kind_of_failure(const struct rs_failure *failure, const struct rs_rank *rank)
{
    static const enum rs_ending_kind kinds[] = {
        [RS_SAYS_INTERRUPT] = RS_ENDING_STOPPED,    [RS_SAYS_MEMORY] = RS_ENDING_OWN,
        [RS_SAYS_DEVICE] = RS_ENDING_OWN,           [RS_SAYS_TIMEOUT] = RS_ENDING_TIMED_OUT,
        [RS_SAYS_CONNECTION] = RS_ENDING_LOST_PEER, [RS_SAYS_COMMUNICATION] = RS_ENDING_UNCLEAR,
        [RS_FAILURE_TOPICS] = RS_ENDING_OWN,
    };
    return kinds[rs_failure_main_topic(failure, was_interrupted(rank))];
}

bool rs_signal_is_request(int64_t signal)
{
    return signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
}

static bool has_ended_badly(const struct rs_termination *termination)
{
    return termination != NULL && (termination->signal > 0 || termination->status > 0);
}

/*
 * A scheduler signals every process, and a worker can die of that before its launcher notices. It also signals the
 * other hosts when one has failed, so a cancellation does not excuse a worker that died of something else.
 */
static enum rs_ending_kind kind_of_termination(const struct rs_termination *termination, bool was_cancelled)
{
    int64_t signal = termination->signal;
    if (!has_ended_badly(termination)) {
        return RS_ENDING_ORDERLY;
    }
    if (termination->parent_signal > 0 || (was_cancelled && rs_signal_is_request(signal))) {
        return RS_ENDING_STOPPED;
    }
    if (termination->stopped_ns != RS_NO_TIME) {
        /* It may have crashed on its way out, or have crashed first and been slow to dump its core. */
        return signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT ? RS_ENDING_UNCLEAR : RS_ENDING_STOPPED;
    }
    return signal == SIGABRT || signal <= 0 ? RS_ENDING_UNCLEAR : RS_ENDING_OWN;
}

static struct rs_ending read_termination(const struct rs_termination *termination, bool was_cancelled)
{
    return (struct rs_ending){kind_of_termination(termination, was_cancelled), termination->end_ns, NULL, termination};
}

/* A failure that came after the process was told to stop is the work of its signal handler. */
static struct rs_ending read_ending(const struct rs_rank *rank, const struct rs_termination *termination,
                                    bool was_cancelled)
{
    if (rank->failures.count > 0) {
        const struct rs_failure *failure = &rank->failures.items[0];
        int64_t stopped_ns = termination != NULL ? termination->stopped_ns : RS_NO_TIME;
        bool was_signalled = termination != NULL ? termination->parent_signal > 0 : was_cancelled;
        bool was_stopped =
            (stopped_ns != RS_NO_TIME && failure->ns >= stopped_ns) || (was_signalled && failure->exception == NULL);
        return (struct rs_ending){was_stopped ? RS_ENDING_STOPPED : kind_of_failure(failure, rank), failure->ns,
                                  failure, termination};
    }
    if (termination != NULL) {
        struct rs_ending ending = read_termination(termination, was_cancelled);
        bool had_finished =
            ending.kind == RS_ENDING_STOPPED && rank->exit_ns != RS_NO_TIME && rank->exit_ns < termination->stopped_ns;
        return had_finished ? (struct rs_ending){RS_ENDING_ORDERLY, rank->exit_ns} : ending;
    }
    return (struct rs_ending){rank->exit_ns != RS_NO_TIME ? RS_ENDING_ORDERLY : RS_ENDING_UNKNOWN, rank->exit_ns};
}

static struct rs_key process_key(const char *host, int64_t pid)
{
    return (struct rs_key){(uintptr_t)host, (uint64_t)pid};
}

static void read_job(struct rs_endings *endings, const struct rs_job *job)
{
    RS_VEC_FOR (termination, &job->terminations) {
        endings->was_cancelled |= termination->parent_signal > 0;
        endings->has_failed |= has_ended_badly(termination);
        if (termination->role == RS_PROCESS_COMMAND && !has_ended_badly(endings->command)) {
            endings->command = termination;
        }
    }
    RS_VEC_FOR (rank, &job->ranks) {
        RS_VEC_FOR (failure, &(*rank)->failures) {
            endings->was_cancelled |= rs_failure_says(failure, RS_SAYS_INTERRUPT);
            endings->has_failed = true;
        }
    }
}

void rs_endings_read(struct rs_endings *endings, const struct rs_job *job)
{
    *endings = (struct rs_endings){.ranks = rs_alloc(job->ranks.count, sizeof *endings->ranks)};
    read_job(endings, job);
    struct rs_map terminations = {0};
    RS_VEC_FOR (termination, &job->terminations) {
        rs_map_put(&terminations, process_key(termination->host, termination->pid),
                   termination - job->terminations.items);
        bool is_rank = termination->rank != RS_UNKNOWN && termination->rank < RS_MAX_RANKS;
        if (is_rank && rs_job_slot(job, (int32_t)termination->rank) == RS_UNKNOWN &&
            !rs_job_left_out(job, (int32_t)termination->rank)) {
            RS_VEC_PUSH(&endings->unrecorded, read_termination(termination, endings->was_cancelled));
        }
    }
    for (size_t slot = 0; slot < job->ranks.count; slot++) {
        const struct rs_rank *rank = job->ranks.items[slot];
        const int64_t *index = rs_map_find(&terminations, process_key(rank->who.host, rank->who.pid));
        bool is_known = index != NULL && rank->who.pid != RS_UNKNOWN;
        endings->ranks[slot] =
            read_ending(rank, is_known ? &job->terminations.items[*index] : NULL, endings->was_cancelled);
    }
    rs_map_free(&terminations);
}

void rs_endings_free(struct rs_endings *endings)
{
    free(endings->ranks);
    RS_VEC_FREE(&endings->unrecorded);
}

const char *rs_show_ending(const struct rs_ending *ending)
{
    const struct rs_failure *failure = ending->failure;
    if (failure != NULL && failure->exception != NULL) {
        return failure->exception;
    }
    if (failure != NULL) {
        return failure->status > 0 ? rs_intern_format("exit status %" PRId64, failure->status) : "an error";
    }
    if (!has_ended_badly(ending->termination)) {
        return NULL;
    }
    int64_t signal = ending->termination->signal;
    if (signal <= 0) {
        return rs_intern_format("exit status %" PRId64, ending->termination->status);
    }
    bool is_named = signal < (int64_t)RS_COUNT_OF(signal_names) && signal_names[signal] != NULL;
    return is_named ? signal_names[signal] : rs_intern_format("signal %" PRId64, signal);
}

bool rs_endings_are_alike(const struct rs_ending *a, const struct rs_ending *b)
{
    const char *left = rs_show_ending(a);
    const char *right = rs_show_ending(b);
    return left != NULL && right != NULL && strcmp(left, right) == 0 &&
           rs_ending_is_comm_error(a) == rs_ending_is_comm_error(b);
}

struct rs_cause rs_ending_cause(const struct rs_ending *ending)
{
    const struct rs_failure *failure = ending->failure;
    const char *name = rs_show_ending(ending);
    if (failure != NULL && failure->exception != NULL) {
        const char *message = failure->message != NULL ? failure->message : "";
        int length = (int)RS_MIN(strcspn(message, "\n"), MAX_MESSAGE_SHOWN);
        return (struct rs_cause){rs_failure_says(failure, RS_SAYS_MEMORY) ? RS_CAUSE_OUT_OF_MEMORY : RS_CAUSE_EXCEPTION,
                                 length > 0 ? rs_intern_format("%s: %.*s", name, length, message) : name,
                                 failure->stack};
    }
    if (failure == NULL && name != NULL && ending->termination->signal > 0) {
        return (struct rs_cause){RS_CAUSE_SIGNAL, rs_intern_format("killed by %s", name)};
    }
    return (struct rs_cause){RS_CAUSE_UNKNOWN, name, failure != NULL ? failure->stack : NULL};
}

static const char *advice_for(const struct rs_ending *ending, enum rs_cause_kind cause)
{
    if (cause == RS_CAUSE_OUT_OF_MEMORY) {
        return "Use a smaller batch or model, or look for memory that is held from step to step.";
    }
    if (cause == RS_CAUSE_EXCEPTION) {
        return "Start from that exception; any other errors in the logs follow from it.";
    }
    if (cause == RS_CAUSE_SIGNAL && ending->termination->signal == SIGKILL) {
        return "Look in that host's kernel log for an out-of-memory kill, and else for who sent the signal.";
    }
    return "Read the end of that rank's log.";
}

void rs_describe_ending(struct rs_finding *finding, const struct rs_ending *ending, size_t of_ranks)
{
    const char *name = rs_show_ending(ending);
    finding->cause = rs_ending_cause(ending);
    finding->ranks_are_culprits = !rs_are_most_ranks(finding->ranks.count, of_ranks);
    finding->summary = rs_intern_format("%s died first, with %s.", rs_subject(finding), name);
    finding->advice = advice_for(ending, finding->cause.kind);
    if (!finding->ranks_are_culprits) {
        finding->summary = rs_intern_format("%s of %s ranks failed together, with %s; no particular rank is at fault.",
                                            rs_show_count((int64_t)finding->ranks.count).text,
                                            rs_show_count((int64_t)of_ranks).text, name);
    }
    rs_finding_add_text(finding, "ending", name);
}
