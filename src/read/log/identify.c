#include "read/log/identify.h"

#include "base/hash.h"
#include "base/intern.h"
#include "base/map.h"
#include "model/selection.h"
#include "read/log/pattern.h"
#include "read/log/workers.h"
#include "read/pytorch.h"

#define AMBIGUOUS (-2)
#define MAX_LISTED_RANKS 16384
/* In a job of unknown size, a higher label is more likely the number of a line. */
#define MAX_UNCONFIRMED_TASKS 1024
/* Fewer may be lines of two writers that ran together. */
#define MIN_PLACES_ABOVE 3

/* What two lines can share that makes them one process's. */
enum tie {
    HOST_AND_PID,
    PID,
    TASK,
    HOST_AND_LOCAL_RANK,
    LOCAL_RANK,
    TIES
};

static bool has_event(const rs_log_lines *lines, enum rs_log_event event)
{
    RS_VEC_FOR (line, lines) {
        if (line->event == event) {
            return true;
        }
    }
    return false;
}

static const char *short_host(const char *host)
{
    bool is_name = host != NULL && !rs_is_digit(host[0]) && host[0] != '.';
    return is_name ? rs_intern_bytes(host, strcspn(host, ".")) : host;
}

static bool names_a_peer_host(uint8_t event)
{
    return event == RS_LOG_LOST_PEER || event == RS_LOG_LOST_STORE || event == RS_LOG_RETRIES_EXHAUSTED ||
           event == RS_LOG_NODE_FAILURE;
}

static const char *name_of_host(const struct rs_map *addresses, const char *host)
{
    const int64_t *name = host != NULL ? rs_map_find(addresses, (struct rs_key){.low = (uintptr_t)host}) : NULL;
    return name != NULL && *name != 0 ? (const char *)(uintptr_t)*name : short_host(host);
}

/* Each host gets one name: NCCL's, which has no domain. */
static void name_hosts(rs_log_lines *lines)
{
    struct rs_map addresses = {0};
    RS_VEC_FOR (line, lines) {
        if (line->event == RS_LOG_ADDRESS) {
            int64_t host = (intptr_t)short_host(line->host);
            int64_t *known = rs_map_put(&addresses, (struct rs_key){.low = (uintptr_t)line->other}, host);
            *known = *known == host ? host : 0;
        }
    }
    RS_VEC_FOR (line, lines) {
        line->host = name_of_host(&addresses, line->host);
        line->other = names_a_peer_host(line->event) ? name_of_host(&addresses, line->other) : line->other;
    }
    rs_map_free(&addresses);
}

/* A file, or one task's lines in it. */
static uint64_t stream_of(const struct rs_log_line *line)
{
    return rs_log_hash((uintptr_t)line->file, line->task);
}

/* False if the line lacks what the tie needs. A launcher's label and prefix are not those of the worker it names. */
static bool key_of(const struct rs_log_line *line, enum tie tie, struct rs_key *key)
{
    bool is_own = rs_log_role_of(line->event) != RS_LOG_ROLE_LAUNCHER;
    bool has_local_rank = line->local_rank != RS_UNKNOWN && (is_own || line->rank != RS_UNKNOWN);
    uint64_t writer = rs_hash_mix(stream_of(line), tie);
    switch (tie) {
    case HOST_AND_PID:
        *key = (struct rs_key){(uintptr_t)line->host, line->pid};
        return line->host != NULL && line->pid != RS_UNKNOWN;
    case PID:
        *key = (struct rs_key){tie, line->pid};
        return line->pid != RS_UNKNOWN;
    case TASK:
        *key = (struct rs_key){writer, 0};
        return line->task != RS_UNKNOWN && line->event != RS_LOG_TASKS_EXIT;
    case HOST_AND_LOCAL_RANK:
        *key = (struct rs_key){rs_log_hash((uintptr_t)line->host, tie), line->local_rank};
        return has_local_rank && line->host != NULL;
    default:
        *key = (struct rs_key){writer, line->local_rank};
        return has_local_rank;
    }
}

static void claim(struct rs_map *map, struct rs_key key, int64_t value)
{
    int64_t *known = rs_map_put(map, key, value);
    *known = *known == value ? value : AMBIGUOUS;
}

/* The streams that have the lines of several hosts, as NCCL's names for them or their first ranks show. */
static struct rs_map find_shared_streams(const rs_log_lines *lines)
{
    struct rs_map firsts = {0};
    struct rs_map shared = {0};
    RS_VEC_FOR (line, lines) {
        bool names_host = line->event == RS_LOG_JOINED || line->event == RS_LOG_ADDRESS;
        if (names_host || (line->rank != RS_UNKNOWN && line->local_rank != RS_UNKNOWN)) {
            int64_t host = names_host ? (intptr_t)line->host : line->rank - line->local_rank;
            if (*rs_map_put(&firsts, (struct rs_key){stream_of(line), names_host}, host) != host) {
                rs_map_put(&shared, (struct rs_key){.low = stream_of(line)}, 1);
            }
        }
    }
    rs_map_free(&firsts);
    return shared;
}

/* A pid is unique only on its host, so NCCL's lines and the kernel's, which give theirs, do not go by it alone. */
static bool may_follow(const struct rs_log_line *line, enum tie tie, bool has_launcher,
                       const struct rs_map *shared_streams)
{
    if (tie == LOCAL_RANK) {
        return rs_map_find(shared_streams, (struct rs_key){.low = stream_of(line)}) == NULL;
    }
    if (tie == PID) {
        return line->host == NULL || (line->device == RS_UNKNOWN && rs_log_role_of(line->event) != RS_LOG_ROLE_KERNEL);
    }
    return tie != TASK || !has_launcher;
}

static void spread_ranks(rs_log_lines *lines, bool has_launcher)
{
    struct rs_map ranks = {0};
    struct rs_map shared_streams = find_shared_streams(lines);
    struct rs_key key;
    RS_VEC_FOR (line, lines) {
        for (enum tie tie = 0; tie < TIES && line->rank != RS_UNKNOWN; tie++) {
            if (key_of(line, tie, &key)) {
                claim(&ranks, key, line->rank);
            }
        }
    }
    RS_VEC_FOR (line, lines) {
        for (enum tie tie = 0; tie < TIES && line->rank == RS_UNKNOWN; tie++) {
            bool is_tied = may_follow(line, tie, has_launcher, &shared_streams) && key_of(line, tie, &key);
            const int64_t *rank = is_tied ? rs_map_find(&ranks, key) : NULL;
            line->rank = rank != NULL && *rank != AMBIGUOUS ? *rank : RS_UNKNOWN;
        }
    }
    rs_map_free(&ranks);
    rs_map_free(&shared_streams);
}

/* The largest communicator spans the job, unless two processes hold one place in it or a known rank says otherwise. */
static void number_by_communicator(rs_log_lines *lines)
{
    int64_t size = 0;
    RS_VEC_FOR (line, lines) {
        size = line->event == RS_LOG_JOINED ? RS_MAX(size, line->count) : size;
    }
    struct rs_map holders = {0};
    bool spans_job = true;
    RS_VEC_FOR (line, lines) {
        spans_job &= line->rank < size;
        if (line->event == RS_LOG_JOINED && line->count == size) {
            int64_t process = (int64_t)rs_log_hash((uintptr_t)line->host, line->pid);
            spans_job &= *rs_map_put(&holders, (struct rs_key){.low = line->comm_rank}, process) == process;
            spans_job &= line->rank == RS_UNKNOWN || line->rank == line->comm_rank;
        }
    }
    rs_map_free(&holders);
    RS_VEC_FOR (line, lines) {
        if (spans_job && line->event == RS_LOG_JOINED && line->count == size && line->comm_rank < size) {
            line->rank = line->comm_rank;
        }
    }
}

/* A RAS report numbers ranks within each communicator, and lists the largest first. */
static void number_ras_ranks(rs_log_lines *lines, int64_t size)
{
    struct rs_map listed = {0};
    bool largest_spans_job = false;
    bool is_counting = false;
    RS_VEC_FOR (line, lines) {
        largest_spans_job = line->event == RS_LOG_RAS_REPORT ? line->count == size : largest_spans_job;
        is_counting = line->event == RS_LOG_RAS_OPERATION || (is_counting && line->event != RS_LOG_RAS_INCOMPLETE);
        if (line->event == RS_LOG_RAS_LISTED && !is_counting && largest_spans_job && line->comm_rank != RS_UNKNOWN &&
            line->rank == RS_UNKNOWN) {
            line->rank = *rs_map_put(&listed, (struct rs_key){(uintptr_t)line->host, line->pid}, line->comm_rank);
        }
        int64_t members = 0;
        struct rs_log_line *after = line + 1;
        for (;
             line->event == RS_LOG_RAS_OPERATION && after <= RS_VEC_LAST(lines) && after->line == after[-1].line + 1 &&
             (after->event == RS_LOG_RAS_COUNT || after->event == RS_LOG_RAS_LISTED);
             after++) {
            members += after->event == RS_LOG_RAS_COUNT ? RS_MIN(RS_MAX(after->count, 1), RS_MAX_RANKS) : 0;
        }
        for (struct rs_log_line *member = line + 1; members == size && member < after; member++) {
            member->rank = member->rank != RS_UNKNOWN ? member->rank : member->comm_rank;
        }
    }
    rs_map_free(&listed);
}

/* An all-gather's output is its input times the size of its group. */
static int64_t size_told_by(const struct rs_log_line *line)
{
    if (line->event == RS_LOG_TIMEOUT && line->name != NULL && line->count > 0 && line->total > 0) {
        uint8_t kind = rs_torch_parse_name(line->name).kind;
        int64_t whole = RS_MAX(line->count, line->total);
        int64_t share = RS_MIN(line->count, line->total);
        return (kind == RS_OP_ALL_GATHER || kind == RS_OP_REDUCE_SCATTER) && whole % share == 0 ? whole / share : 0;
    }
    if (line->event == RS_LOG_RUNNING) {
        return RS_MAX(line->count, line->total + 1);
    }
    bool counts_ranks = line->event == RS_LOG_RAS_JOB || line->event == RS_LOG_RAS_REPORT ||
                        line->event == RS_LOG_SETUP_TIMEOUT || line->event == RS_LOG_JOINED;
    return counts_ranks ? line->count : 0;
}

static bool is_from_a_group(const struct rs_log_line *line)
{
    return line->comm_rank != RS_UNKNOWN &&
           (line->event == RS_LOG_TIMEOUT || line->event == RS_LOG_FINGERPRINT || line->event == RS_LOG_COUNTERS ||
            line->event == RS_LOG_DUMP_SIGNAL || line->event == RS_LOG_WATCHDOG_STUCK ||
            (line->event != RS_LOG_JOINED && rs_log_is_error(line->event)));
}

/* Whether some one operation timed out at every place, as it does if they are places in one group. */
static bool wait_together(const rs_log_lines *lines)
{
    struct rs_map seen = {0};
    struct rs_map waiters = {0};
    int64_t places = 0;
    int64_t most = 0;
    RS_VEC_FOR (line, lines) {
        if (line->event != RS_LOG_TIMEOUT || line->seq == RS_UNKNOWN || line->comm_rank == RS_UNKNOWN) {
            continue;
        }
        places += ++*rs_map_put(&seen, (struct rs_key){line->comm_rank, RS_UNKNOWN}, 0) == 1;
        if (++*rs_map_put(&seen, (struct rs_key){line->comm_rank, line->seq}, 0) == 1) {
            int64_t count = ++*rs_map_put(&waiters, (struct rs_key){.low = line->seq}, 0);
            most = RS_MAX(most, count);
        }
    }
    rs_map_free(&seen);
    rs_map_free(&waiters);
    return most == places;
}

/* Whether two processes timed out at one place in a group, as their calls or the lengths of their waits show. */
static bool share_a_place(const rs_log_lines *lines)
{
    struct rs_map calls = {0};
    struct rs_map waits = {0};
    bool is_shared = false;
    RS_VEC_FOR (line, lines) {
        if (line->event == RS_LOG_TIMEOUT && line->seq != RS_UNKNOWN && line->comm_rank != RS_UNKNOWN) {
            struct rs_key place = {line->comm_rank, line->seq};
            int64_t call = (int64_t)rs_log_hash((uintptr_t)line->name, line->count);
            is_shared |= *rs_map_put(&calls, place, call) != call;
            is_shared |= line->code != RS_UNKNOWN && *rs_map_put(&waits, place, line->code) != line->code;
        }
    }
    rs_map_free(&calls);
    rs_map_free(&waits);
    return is_shared;
}

/* Whether the groups that report errors number their members as the job does. PyTorch 2.1 gives no other rank. */
static bool groups_span_job(const rs_log_lines *lines, int64_t size)
{
    int64_t highest = RS_UNKNOWN;
    bool is_confirmed = false;
    bool agrees = !share_a_place(lines);
    RS_VEC_FOR (line, lines) {
        size = RS_MAX(size, line->rank + 1);
        if (is_from_a_group(line)) {
            highest = RS_MAX(highest, line->comm_rank);
            agrees &= line->rank == RS_UNKNOWN || line->rank == line->comm_rank;
            is_confirmed |= line->rank > 0;
        }
    }
    /* A group of less than the job has at most half of its ranks, and a job of two has no other. */
    bool is_large = highest == RS_UNKNOWN || 2 * (highest + 1) > size || size <= 2;
    return agrees && (is_confirmed || (is_large && wait_together(lines)));
}

/* srun's and MPICH's labels are ranks unless each task is a launcher, or some line shows otherwise. */
static bool tasks_are_ranks(const rs_log_lines *lines, int64_t size)
{
    int64_t highest_task = RS_UNKNOWN;
    bool is_confirmed = false;
    RS_VEC_FOR (line, lines) {
        if (line->task != RS_UNKNOWN && line->rank != RS_UNKNOWN && line->task != line->rank) {
            return false;
        }
        is_confirmed |= line->task > 0 && line->task == line->rank;
        highest_task = RS_MAX(highest_task, line->task);
    }
    return is_confirmed || highest_task == RS_UNKNOWN || highest_task < RS_MAX(size, MAX_UNCONFIRMED_TASKS);
}

/* "1, 3" or "0-3,7". */
static void add_listed(rs_log_lines *added, struct rs_log_line line, enum rs_log_event event)
{
    struct rs_out list = {0};
    for (const char *at = line.other; *at != '\0'; at++) {
        rs_put_bytes(&list, at, *at != ' ');
    }
    struct rs_selection ranks = {0};
    struct rs_error ignored;
    size_t count = rs_selection_parse_ranks(&ranks, rs_out_text(&list), &ignored) ? ranks.range_count : 0;
    rs_out_free(&list);
    line.event = event;
    line.other = line.stack = NULL;
    line.traceback = RS_UNKNOWN;
    line.host = event == RS_LOG_EXIT ? line.host : NULL;
    line.pid = line.task = line.local_rank = line.device = line.comm_rank = RS_UNKNOWN;
    for (size_t i = 0; i < count; i++) {
        for (line.rank = ranks.ranges[i].first; line.rank <= ranks.ranges[i].last && added->count < MAX_LISTED_RANKS;
             line.rank++) {
            RS_VEC_PUSH(added, line);
        }
    }
}

static void add_listed_ranks(rs_log_lines *lines, bool has_ranked_tasks, bool has_whole_groups)
{
    rs_log_lines added = {0};
    struct rs_map seen = {0};
    RS_VEC_FOR (line, lines) {
        bool lists_absent = line->event == RS_LOG_ABSENT || line->event == RS_LOG_SETUP_TIMEOUT;
        bool is_new =
            line->other != NULL && ++*rs_map_put(&seen, (struct rs_key){line->event, (uintptr_t)line->other}, 0) == 1;
        if (is_new && lists_absent && has_whole_groups && line->outlived != 1) {
            add_listed(&added, *line, RS_LOG_ABSENT);
        } else if (is_new && line->event == RS_LOG_TASKS_EXIT && has_ranked_tasks) {
            add_listed(&added, *line, RS_LOG_EXIT);
        }
        line->rank = line->event == RS_LOG_ABSENT ? RS_UNKNOWN : line->rank;
    }
    RS_VEC_APPEND(lines, added.items, added.count);
    RS_VEC_FREE(&added);
    rs_map_free(&seen);
}

/* A task that runs several ranks has a host to itself. */
static bool has_a_task_for_each_rank(const rs_log_lines *lines)
{
    struct rs_map hosts = {0};
    bool has_several = false;
    RS_VEC_FOR (line, lines) {
        has_several |= line->task > 0 && line->task == line->rank;
        if (line->event == RS_LOG_TASKS_EXIT && line->other != NULL) {
            has_several |= strpbrk(line->other, "-,") != NULL ||
                           ++*rs_map_put(&hosts, (struct rs_key){.low = (uintptr_t)line->host}, 0) > 1;
        }
    }
    rs_map_free(&hosts);
    return has_several;
}

/* Whether torchrun's role is "rank": most errors have two such prefixes, or places in groups lie above their ranks. */
static bool has_role_named_rank(const rs_log_lines *lines)
{
    int64_t lead = 0; /* of errors with two prefixes over those with one */
    int64_t places_above = 0;
    RS_VEC_FOR (line, lines) {
        if (rs_log_is_error(line->event) && line->rank != RS_UNKNOWN && line->pid == RS_UNKNOWN) {
            lead += line->local_rank != RS_UNKNOWN ? 1 : -1;
        }
        places_above += (line->event == RS_LOG_TIMEOUT || line->event == RS_LOG_JOINED) && line->rank != RS_UNKNOWN &&
                        line->local_rank == RS_UNKNOWN && line->comm_rank > line->rank;
    }
    return lead > 0 || places_above >= MIN_PLACES_ABOVE;
}

/* That role's prefix comes before PyTorch's, so a line that has only one has torchrun's. */
static void read_role_as_local(rs_log_lines *lines)
{
    RS_VEC_FOR (line, lines) {
        bool is_own = rs_log_role_of(line->event) != RS_LOG_ROLE_LAUNCHER && line->event != RS_LOG_STACK;
        if (is_own && line->local_rank == RS_UNKNOWN) {
            line->local_rank = line->rank;
            line->rank = RS_UNKNOWN;
        }
    }
}

void rs_log_identify(rs_log_lines *lines)
{
    int64_t size = 0;
    RS_VEC_FOR (line, lines) {
        size = RS_MAX(size, rs_log_is_rank(size_told_by(line) - 1) ? size_told_by(line) : 0);
    }
    bool has_launcher =
        has_event(lines, RS_LOG_FIRST_EXIT) || has_event(lines, RS_LOG_STOPPING) || has_event(lines, RS_LOG_LAUNCHED);
    name_hosts(lines);
    if (has_role_named_rank(lines)) {
        read_role_as_local(lines);
    }
    rs_log_identify_workers(lines);
    spread_ranks(lines, true);
    number_by_communicator(lines);
    spread_ranks(lines, true);
    number_ras_ranks(lines, size);
    bool has_ranked_tasks = !has_launcher && tasks_are_ranks(lines, size);
    RS_VEC_FOR (line, lines) {
        line->rank = line->rank == RS_UNKNOWN && has_ranked_tasks ? line->task : line->rank;
    }
    bool has_whole_groups = groups_span_job(lines, size);
    RS_VEC_FOR (line, lines) {
        if (line->rank == RS_UNKNOWN && has_whole_groups && is_from_a_group(line)) {
            line->rank = line->comm_rank;
        } else if (line->rank == RS_UNKNOWN && line->event == RS_LOG_STACK) {
            line->rank = rs_torch_rank_in_name(line->file);
        }
    }
    spread_ranks(lines, has_launcher);
    add_listed_ranks(lines, has_ranked_tasks && has_a_task_for_each_rank(lines), has_whole_groups);
    RS_VEC_FOR (line, lines) {
        line->rank = rs_log_is_rank(line->rank) ? line->rank : RS_UNKNOWN;
    }
    if (size > 0) {
        struct rs_log_line *told = RS_VEC_PUSH(lines, RS_BLANK(log_line));
        told->count = size;
    }
}
