#include "metrics/board.h"

#include "base/clock.h"
#include "base/intern.h"
#include "read/follow/history.h"
#include "write/prometheus.h"

/* A job that falls silent without exiting was killed or is in trouble, so it stays for long enough to alert. */
#define SILENT_JOB_STAYS_NS (900 * RS_SECOND)

struct rs_board_job {
    const char *id;
    struct rs_live_window window;
    struct rs_map tally_ids; /* by the address of a rank of the window */
};

static struct rs_board_job *job_named(struct rs_board *board, const char *id)
{
    RS_VEC_FOR (job, &board->jobs) {
        if ((*job)->id == id) {
            return *job;
        }
    }
    struct rs_board_job *job = *RS_VEC_PUSH(&board->jobs, rs_alloc(1, sizeof *job));
    *job = (struct rs_board_job){id, {.options.window_ns = board->options.window_ns, .run_began_ns = RS_NO_TIME}};
    return job;
}

static int64_t silent_job_stay(const struct rs_board *board)
{
    return RS_MAX(board->options.keep_ns, SILENT_JOB_STAYS_NS);
}

static int64_t last_sign_of(const struct rs_rank *rank)
{
    return RS_MAX(rs_rank_op_span(rank).last_ns, RS_MAX(rank->alive_ns, rank->exit_ns));
}

static struct rs_key key_of(const struct rs_rank *rank)
{
    return (struct rs_key){.low = (uintptr_t)rank};
}

void rs_board_take(void *context, struct rs_key key, struct rs_rank *news, bool lists_all_in_flight)
{
    struct rs_board *board = context;
    struct rs_board_job *job = job_named(board, news->who.job);
    uint64_t tally = rs_tallies_count(&board->tallies, news);
    bool is_old = last_sign_of(news) < rs_unix_ns() - silent_job_stay(board);
    rs_live_window_take(&job->window, key, news, lists_all_in_flight);
    const struct rs_live_process *process = rs_live_window_admit(&job->window, key, news);
    if (process == NULL) {
        return;
    }
    *rs_map_put(&job->tally_ids, key_of(process->rank), 0) = (int64_t)tally;
    /* A folder may hold any number of old jobs, and all are read before the first is forgotten. */
    if (is_old) {
        rs_history_trim(process->rank, (struct rs_history_limits){0});
    }
}

static bool has_finished(const struct rs_board *board, const struct rs_board_job *job, int64_t now_ns)
{
    int64_t last_ns = RS_NO_TIME;
    bool all_have_exited = true;
    RS_VEC_FOR (process, &job->window.processes) {
        last_ns = RS_MAX(last_ns, RS_MAX(last_sign_of(process->rank), process->began_ns));
        all_have_exited &= process->rank->exit_ns != RS_NO_TIME;
    }
    return last_ns < now_ns - (all_have_exited ? board->options.keep_ns : silent_job_stay(board));
}

static void free_job(struct rs_board_job *job)
{
    rs_live_window_free(&job->window);
    rs_map_free(&job->tally_ids);
    free(job);
}

static void forget_finished(struct rs_board *board, int64_t now_ns)
{
    size_t kept = 0;
    struct rs_map wanted = {0};
    RS_VEC_FOR (job, &board->jobs) {
        if (has_finished(board, *job, now_ns)) {
            free_job(*job);
            board->jobs_gone++;
            continue;
        }
        RS_VEC_FOR (process, &(*job)->window.processes) {
            rs_map_put(&wanted, (struct rs_key){.low = *rs_map_find(&(*job)->tally_ids, key_of(process->rank))}, 0);
        }
        board->jobs.items[kept++] = *job;
    }
    board->jobs.count = kept;
    rs_tallies_keep(&board->tallies, &wanted);
    rs_map_free(&wanted);
}

static struct rs_job_vitals vitals_of(struct rs_board *board, struct rs_board_job *job, int64_t now_ns)
{
    const struct rs_job *recent = rs_live_window_seal(&job->window);
    size_t strings = rs_intern_mark();
    struct rs_job_vitals vitals = rs_vitals_take(recent, &board->options.diagnose, board->options.window_ns, now_ns);
    rs_intern_forget(strings);
    vitals.job = job->id;
    RS_VEC_FOR (rank, &vitals.ranks) {
        rank->totals = rs_tallies_totals(&board->tallies, *rs_map_find(&job->tally_ids, key_of(rank->rank)));
    }
    return vitals;
}

void rs_board_publish(struct rs_board *board, struct rs_out *out)
{
    int64_t now_ns = rs_unix_ns();
    forget_finished(board, now_ns);
    RS_VEC(struct rs_job_vitals) all = {0};
    RS_VEC_FOR (job, &board->jobs) {
        RS_VEC_PUSH(&all, vitals_of(board, *job, now_ns));
    }
    rs_put_prometheus(out, all.items, all.count);
    RS_VEC_FOR (vitals, &all) {
        RS_VEC_FREE(&vitals->ranks);
    }
    RS_VEC_FREE(&all);
}

void rs_board_free(struct rs_board *board)
{
    RS_VEC_FOR (job, &board->jobs) {
        free_job(*job);
    }
    RS_VEC_FREE(&board->jobs);
    rs_tallies_free(&board->tallies);
}
