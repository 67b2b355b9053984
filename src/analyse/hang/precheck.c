#include "analyse/hang/precheck.h"

#include "analyse/hang/presume.h"
#include "analyse/hang/thresholds.h"

static void add_rank(struct rs_precheck *precheck, const struct rs_rank *rank, int64_t hang_after_ns)
{
    int64_t heartbeat_ns = rs_last_heartbeat(rank);
    precheck->has_heartbeats |= heartbeat_ns != RS_NO_TIME;
    int64_t last_end_ns = RS_NO_TIME;
    int64_t oldest_ns = 0;
    RS_VEC_FOR (op, &rank->ops) {
        bool is_done = rs_op_passes_for_done(op);
        if (op->state == RS_STATE_DONE && !rs_end_is_doubtful(rank, op, hang_after_ns)) {
            last_end_ns = RS_MAX(last_end_ns, op->end_ns);
            precheck->longest_finished_ns = RS_MAX(precheck->longest_finished_ns, rs_op_duration(op));
            continue;
        }
        bool has_age = heartbeat_ns != RS_NO_TIME && rs_op_is_dated(op);
        int64_t age_ns = has_age ? heartbeat_ns - rs_op_time(op) : 0;
        bool is_overdue = rs_op_is_dumped(rank, op) || (has_age && age_ns >= hang_after_ns);
        precheck->may_be_stuck |= is_overdue;
        precheck->cannot_follow |= is_overdue && !is_done && !rs_op_is_joinable(rank, op);
        precheck->was_aborted |= op->state == RS_STATE_ABORTED;
        precheck->unfinished += !is_done;
        oldest_ns = RS_MAX(oldest_ns, is_done ? 0 : age_ns);
    }
    bool has_finished_since = oldest_ns > 0 && last_end_ns > heartbeat_ns - oldest_ns;
    precheck->oldest_ns = RS_MAX(precheck->oldest_ns, oldest_ns);
    precheck->wait_ns = RS_MAX(precheck->wait_ns, has_finished_since ? heartbeat_ns - last_end_ns : oldest_ns);
}

struct rs_precheck rs_precheck_job(const struct rs_job *job, int64_t hang_after_ns)
{
    struct rs_precheck precheck = {0};
    RS_VEC_FOR (rank, &job->ranks) {
        add_rank(&precheck, *rank, hang_after_ns);
        precheck.is_in_setup |= rs_blocking_setup(*rank) != NULL;
    }
    return precheck;
}

bool rs_precheck_has_odd_wait(const struct rs_precheck *precheck)
{
    return (precheck->was_aborted && precheck->wait_ns > 0) ||
           (precheck->wait_ns >= RS_ODD_WAIT_NS &&
            precheck->wait_ns / RS_ODD_WAIT_FACTOR > precheck->longest_finished_ns);
}
