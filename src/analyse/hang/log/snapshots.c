/* What someone saw of a job while it ran: NCCL's RAS reports, and py-spy's stacks. */
#include "analyse/hang/log/rules.h"
#include "base/hash.h"
#include "base/intern.h"
#include "base/text.h"

#include <inttypes.h>

/* What one report says of a process. */
struct mention {
    const struct rs_log_line *line;
    const struct rs_log_line *heading; /* RAS_OPERATION if it is behind, RAS_INCOMPLETE or RAS_DEAD */
    uint64_t state;                    /* the same in a later report if nothing has moved */
};

typedef RS_VEC(struct mention) mentions;

struct reports {
    mentions latest;
    mentions before;
};

static bool goes_on(const struct rs_log_line *line, const struct rs_log_line *end)
{
    return line < end && line->line == line[-1].line + 1 &&
           (line->event == RS_LOG_RAS_COUNT || line->event == RS_LOG_RAS_LISTED);
}

/* Mentions the ranks that are furthest behind. If the report lists only those ahead, it mentions the heading. */
static void read_section(mentions *found, const struct rs_log_line *heading, const struct rs_log_line *end)
{
    uint64_t state = rs_log_hash(heading->event, (uintptr_t)heading->name);
    int64_t lowest = INT64_MAX;
    for (const struct rs_log_line *line = heading + 1; goes_on(line, end); line++) {
        if (line->event == RS_LOG_RAS_COUNT) {
            state = rs_hash_mix(state, line->seq);
            lowest = RS_MIN(lowest, line->seq);
        }
    }
    size_t before = found->count;
    bool is_lowest = heading->event != RS_LOG_RAS_OPERATION;
    for (const struct rs_log_line *line = heading + 1; goes_on(line, end); line++) {
        is_lowest = line->event == RS_LOG_RAS_COUNT ? line->seq == lowest : is_lowest;
        if (is_lowest && line->count == RS_UNKNOWN) {
            RS_VEC_PUSH(found,
                        (struct mention){line, heading, rs_hash_mix(rs_hash_mix(state, line->pid), line->comm_rank)});
        }
    }
    if (found->count == before && heading->event == RS_LOG_RAS_OPERATION && lowest != INT64_MAX) {
        RS_VEC_PUSH(found, (struct mention){heading, heading, state});
    }
}

static struct reports read_reports(const struct rs_job *job)
{
    struct reports reports = {0};
    RS_VEC_FOR (line, &job->log_lines) {
        if (line->event == RS_LOG_RAS_REPORT) {
            RS_VEC_FREE(&reports.before);
            reports = (struct reports){.before = reports.latest};
        } else if (line->event == RS_LOG_RAS_OPERATION || line->event == RS_LOG_RAS_INCOMPLETE ||
                   line->event == RS_LOG_RAS_DEAD) {
            read_section(&reports.latest, line, job->log_lines.items + job->log_lines.count);
        }
    }
    return reports;
}

/* How strong the evidence is. Unequal counts are a hang only if the report before had the same. */
enum strength {
    PASSING,
    BEHIND,
    UNREACHABLE,
    DEAD
};

static enum strength strength_of(const struct mention *mention, const struct rs_map *before)
{
    if (mention->heading->event == RS_LOG_RAS_DEAD) {
        return DEAD;
    }
    if (rs_map_find(before, (struct rs_key){.low = mention->state}) == NULL) {
        return PASSING;
    }
    return mention->heading->event == RS_LOG_RAS_INCOMPLETE ? UNREACHABLE : BEHIND;
}

static int64_t *count_of(struct rs_map *counts, const struct mention *mention)
{
    return rs_map_put(counts, (struct rs_key){(uintptr_t)mention->line->host, mention->line->pid}, 0);
}

/* A process that waits in a small communicator is behind in the large one too, so the one behind in most is taken. */
static mentions strongest(const struct reports *reports, enum strength *strength)
{
    struct rs_map before = {0};
    RS_VEC_FOR (mention, &reports->before) {
        rs_map_put(&before, (struct rs_key){.low = mention->state}, 0);
    }
    RS_VEC_FOR (mention, &reports->latest) {
        *strength = RS_MAX(*strength, strength_of(mention, &before));
    }
    struct rs_map counts = {0};
    int64_t most = 0;
    RS_VEC_FOR (mention, &reports->latest) {
        bool counts_here = mention->line != mention->heading && strength_of(mention, &before) == *strength;
        int64_t count = *count_of(&counts, mention) += counts_here;
        most = RS_MAX(most, count);
    }
    mentions found = {0};
    RS_VEC_FOR (mention, &reports->latest) {
        if (strength_of(mention, &before) == *strength &&
            (*strength != BEHIND || *count_of(&counts, mention) == most)) {
            RS_VEC_PUSH(&found, *mention);
        }
    }
    rs_map_free(&counts);
    rs_map_free(&before);
    return found;
}

static void describe_mentions(struct rs_log_verdict *verdict, const mentions *found, enum strength strength,
                              rs_rank_set ranks)
{
    const struct mention *first = &found->items[0];
    struct rs_finding *finding = rs_log_begin_finding(
        verdict, strength == BEHIND ? RS_FINDING_NEVER_ENQUEUED : RS_FINDING_DEAD_RANK, ranks, true);
    const char *host = first->line->host != NULL ? first->line->host : "an unknown host";
    const char *subject = ranks.count > 0 ? rs_subject(finding)
                          : first->line == first->heading
                              ? "Ranks that RAS does not list"
                              : rs_intern_format("Process %" PRId64 " on %s", first->line->pid, host);
    const char *operation = first->heading->name != NULL ? first->heading->name : "an operation";
    finding->summary = strength == BEHIND
                           ? rs_intern_format("%s never launched the %s that the others wait in.", subject, operation)
                           : rs_intern_format("%s no longer answered NCCL's RAS.", subject);
    if (strength != DEAD) {
        rs_finding_add_reason(finding, "the last two RAS reports say the same");
    }
    finding->advice = strength == BEHIND ? "Take that process's stack with 'py-spy dump'."
                                         : "Fetch the end of that process's log, and its host's dmesg.";
    rs_finding_quote(finding, first->heading);
    RS_VEC_FOR (mention, found) {
        rs_finding_quote(finding, mention->line);
    }
}

bool rs_log_find_in_ras(const struct rs_log_evidence *evidence, struct rs_log_verdict *verdict)
{
    struct reports reports = read_reports(evidence->job);
    enum strength strength = PASSING;
    mentions found = strongest(&reports, &strength);
    rs_rank_set ranks = {0};
    RS_VEC_FOR (mention, &found) {
        RS_VEC_APPEND(&ranks, &(int32_t){(int32_t)mention->line->rank}, rs_log_is_rank(mention->line->rank) ? 1 : 0);
    }
    rs_rank_set_sort(&ranks);
    bool is_found = found.count > 0 && (strength != PASSING || evidence->first_error == NULL);
    if (is_found && strength != PASSING) {
        describe_mentions(verdict, &found, strength, ranks);
    } else if (is_found) {
        verdict->suspects = ranks;
        verdict->unjudged = "RAS shows ranks behind or not answering, as it can in a job that is running";
        verdict->advice = "Run ncclras again in a minute, and ask with both reports.";
    } else {
        RS_VEC_FREE(&ranks);
    }
    RS_VEC_FREE(&found);
    RS_VEC_FREE(&reports.latest);
    RS_VEC_FREE(&reports.before);
    return is_found;
}

static bool has_any(const char *stack, const char *const *words)
{
    while (*words != NULL && strstr(stack, *words) == NULL) {
        words++;
    }
    return *words != NULL;
}

static bool is_in_communication(const char *stack)
{
    static const char *const words[] = {"distributed_c10d.py", "c10d_logger.py",    " in synchronize",
                                        "_run_backward",       " in _sync_module_", NULL};
    return has_any(stack, words);
}

static bool is_workers(const struct rs_log_line *line)
{
    static const char *const others[] = {" in _worker_loop",
                                         " in launch_agent",
                                         "deepspeed/launcher/",
                                         "compile_worker",
                                         "resource_tracker.py",
                                         "accelerate/commands/",
                                         NULL};
    return line->event == RS_LOG_STACK && line->stack != NULL && !has_any(line->stack, others);
}

/*
 * A rank that waits for a collective on the GPU blocks wherever it next needs a result. So if none is plainly in
 * communication, a stack that most share stands for waiting, unless it is one of the host's own waits. NULL if none
 * does.
 */
static const char *find_waiting_stack(const struct rs_job *job)
{
    static const char *const host_waits[] = {"utils/data/", "threading.py", "serialization.py", "file_baton.py", NULL};
    struct rs_map counts = {0};
    const char *usual = NULL;
    int64_t most = 1;
    int64_t workers = 0;
    bool is_plain = false;
    RS_VEC_FOR (line, &job->log_lines) {
        if (is_workers(line)) {
            int64_t count = ++*rs_map_put(&counts, (struct rs_key){.low = (uintptr_t)line->stack}, 0);
            usual = count > most ? line->stack : usual;
            most = RS_MAX(most, count);
            is_plain |= is_in_communication(line->stack);
            workers++;
        }
    }
    rs_map_free(&counts);
    return usual != NULL && !is_plain && 2 * most > workers && !has_any(usual, host_waits) ? usual : NULL;
}

bool rs_log_find_in_stacks(const struct rs_log_evidence *evidence, struct rs_log_verdict *verdict)
{
    const char *waiting_stack = find_waiting_stack(evidence->job);
    const struct rs_log_line *waiter = NULL;
    const struct rs_log_line *other = NULL;
    rs_rank_set ranks = {0};
    size_t waiters = 0;
    size_t others = 0;
    RS_VEC_FOR (line, &evidence->job->log_lines) {
        if (is_workers(line) && (line->stack == waiting_stack || is_in_communication(line->stack))) {
            waiter = waiters++ == 0 ? line : waiter;
        } else if (is_workers(line)) {
            other = others++ == 0 ? line : other;
            bool is_rank =
                line->rank >= 0 && line->rank < evidence->size && evidence->ranks[line->rank].timeout == NULL;
            RS_VEC_APPEND(&ranks, &(int32_t){(int32_t)line->rank}, is_rank ? 1 : 0);
        }
    }
    rs_rank_set_sort(&ranks);
    if (other == NULL || others > waiters || (ranks.count < others && evidence->first_timeout != NULL)) {
        RS_VEC_FREE(&ranks);
        return false;
    }
    struct rs_finding *finding = rs_log_begin_finding(verdict, RS_FINDING_NEVER_ENQUEUED, ranks, true);
    const char *subject = ranks.count > 0            ? rs_subject(finding)
                          : other->pid != RS_UNKNOWN ? rs_intern_format("Process %" PRId64, other->pid)
                                                     : "A process";
    finding->summary =
        rs_intern_format(waiting_stack != NULL ? "%s stood apart, while %zu other%s stood at one place."
                                               : "%s stood outside communication, while %zu other%s waited in it.",
                         subject, waiters, rs_plural((int64_t)waiters));
    rs_finding_add_reason(finding, "stacks do not say how long they have stood, so they are taken as a hang");
    finding->stack = other->stack;
    finding->advice = "Start from that stack. Take another, to see that it has not moved.";
    rs_finding_quote(finding, other);
    rs_finding_quote(finding, waiter);
    return true;
}
