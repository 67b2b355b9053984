#include "read/log/workers.h"

#include "base/order.h"

/* A launcher starts its workers one after another, so their pids rise with their local ranks, and lie close. */
#define MAX_PID_DISTANCE 4096
#define MAX_CONSECUTIVE_PIDS 16
#define MAX_LAUNCHERS 4096

struct launcher {
    struct rs_log_line *first_exit;
    RS_VEC(struct rs_log_line *) lines; /* all that name a worker's pid, that one included */
};

typedef RS_VEC(struct launcher) launchers;

static bool differ(int64_t a, int64_t b)
{
    return a != RS_UNKNOWN && b != RS_UNKNOWN && a != b;
}

/* A launcher stops its workers, names the first failure, and then prints its summary. */
static struct launcher *launcher_of(const launchers *all, const struct rs_log_line *line)
{
    struct launcher *best = NULL;
    int64_t best_distance = INT64_MAX;
    RS_VEC_FOR (launcher, all) {
        const struct rs_log_line *first = launcher->first_exit;
        int64_t pids = llabs(first->pid - line->pid);
        bool is_in_order = line->event == RS_LOG_STOPPING ? line->line <= first->line : line->line >= first->line;
        /* A summary gives a host's own name, which may not be that in the prefix. */
        bool is_elsewhere = line->event == RS_LOG_STOPPING && line->host != first->host;
        if (is_elsewhere || first->file != line->file || first->pid == RS_UNKNOWN || pids > MAX_PID_DISTANCE ||
            !is_in_order || differ(first->task, line->task) || differ(first->parent, line->parent)) {
            continue;
        }
        /* Containers give every host the same pids, and then the nearest line decides. */
        int64_t distance =
            (pids < MAX_CONSECUTIVE_PIDS ? 0 : pids) << 32 | RS_MIN(llabs(first->line - line->line), INT32_MAX);
        best = distance < best_distance ? launcher : best;
        best_distance = RS_MIN(distance, best_distance);
    }
    return best;
}

static int by_pid(const void *left, const void *right)
{
    const struct rs_log_line *a = *(struct rs_log_line *const *)left;
    const struct rs_log_line *b = *(struct rs_log_line *const *)right;
    const int orders[] = {RS_COMPARE(a->pid, b->pid), RS_COMPARE(a, b)};
    return RS_FIRST_ORDER(orders);
}

/* By its place among the pids, or by its distance from the first failure's. */
static int64_t guess_local_rank(const struct launcher *launcher, size_t index, bool by_place)
{
    const struct rs_log_line *line = launcher->lines.items[index];
    if (!by_place) {
        int64_t distance = line->pid - launcher->first_exit->pid;
        int64_t local_rank = launcher->first_exit->local_rank + distance;
        return local_rank >= 0 && llabs(distance) < MAX_CONSECUTIVE_PIDS ? local_rank : RS_UNKNOWN;
    }
    int64_t place = 0;
    for (size_t i = 1; i <= index; i++) {
        place += launcher->lines.items[i]->pid != launcher->lines.items[i - 1]->pid;
    }
    return place;
}

static bool guess_fits(const struct launcher *launcher, bool by_place)
{
    for (size_t i = 0; i < launcher->lines.count; i++) {
        int64_t guess = guess_local_rank(launcher, i, by_place);
        if (guess == RS_UNKNOWN || differ(guess, launcher->lines.items[i]->local_rank)) {
            return false;
        }
    }
    return true;
}

static void number_locally(struct launcher *launcher, bool has_summary)
{
    RS_VEC_SORT(&launcher->lines, by_pid);
    /* Without a summary some workers may be missing, which only consecutive pids get past. */
    bool by_place = guess_fits(launcher, true) && (has_summary || !guess_fits(launcher, false));
    bool fits = by_place || guess_fits(launcher, false);
    for (size_t i = 0; i < launcher->lines.count; i++) {
        struct rs_log_line *line = launcher->lines.items[i];
        line->local_rank = fits ? guess_local_rank(launcher, i, by_place) : line->local_rank;
    }
}

/* `highest_rank` is the job's, if this is its only launcher; otherwise RS_MAX_RANKS. */
static void number_globally(struct launcher *launcher, int64_t highest_rank)
{
    const struct rs_log_line *entry = NULL;
    RS_VEC_FOR (line, &launcher->lines) {
        entry = (*line)->rank != RS_UNKNOWN && (*line)->local_rank != RS_UNKNOWN ? *line : entry;
    }
    number_locally(launcher, entry != NULL);
    int64_t highest_local_rank = 0;
    RS_VEC_FOR (line, &launcher->lines) {
        highest_local_rank = RS_MAX(highest_local_rank, (*line)->local_rank);
    }
    int64_t base = entry != NULL                        ? entry->rank - entry->local_rank
                   : highest_rank <= highest_local_rank ? 0
                                                        : RS_UNKNOWN;
    RS_VEC_FOR (place, &launcher->lines) {
        struct rs_log_line *line = *place;
        if (line->rank == RS_UNKNOWN && line->local_rank != RS_UNKNOWN && base >= 0) {
            line->rank = base + line->local_rank;
        }
        line->host = entry != NULL ? entry->host : line->host;
    }
}

void rs_log_identify_workers(rs_log_lines *lines)
{
    const size_t most_lines = 256;
    launchers all = {0};
    int64_t highest_rank = 0;
    RS_VEC_FOR (line, lines) {
        bool gives_size = line->event == RS_LOG_JOINED || line->event == RS_LOG_RUNNING;
        highest_rank = RS_MAX(highest_rank, gives_size ? line->count - 1 : line->rank);
        if (line->event == RS_LOG_FIRST_EXIT && line->local_rank != RS_UNKNOWN && all.count < MAX_LAUNCHERS) {
            struct launcher *launcher = RS_VEC_PUSH(&all, (struct launcher){line});
            RS_VEC_PUSH(&launcher->lines, line);
        }
    }
    RS_VEC_FOR (line, lines) {
        bool names_worker = (line->event == RS_LOG_STOPPING || line->event == RS_LOG_EXIT) && line->pid != RS_UNKNOWN;
        struct launcher *launcher = names_worker ? launcher_of(&all, line) : NULL;
        if (launcher != NULL && launcher->lines.count < most_lines) {
            RS_VEC_PUSH(&launcher->lines, line);
        }
    }
    RS_VEC_FOR (launcher, &all) {
        number_globally(launcher, all.count == 1 ? highest_rank : RS_MAX_RANKS);
        RS_VEC_FREE(&launcher->lines);
    }
    RS_VEC_FREE(&all);
}
