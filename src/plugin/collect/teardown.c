#include "plugin/collect/teardown.h"

/* An operation that takes this long may have been stuck. */
#define STALL_NS (500 * RS_MS)
/* From the end of an aborted kernel to `finalize`: at the most, and as a rule. */
#define LONGEST_ABORT_NS (5 * RS_SECOND)
#define USUAL_ABORT_NS (750 * RS_MS)

/* From NCCL 2.31, and in RCCL, an orderly destroy throws away the kernel events that it has not yet delivered. */
static bool destroy_discards_events(const struct rs_backlog *backlog)
{
    return backlog->comm->abi >= RS_ABI_KERNEL_PHASES || rs_this_process.library.is_rccl;
}

static bool is_in_doubt(const struct rs_teardown *teardown, const struct rs_outcome *outcome, int64_t enqueue_ns)
{
    /* An end that only the network showed may have no start, and is then suspect already. */
    if (outcome->start_ns == RS_NO_TIME || outcome->end_ns == RS_NO_TIME || teardown->moment->is_hurried) {
        return false;
    }
    int64_t since_ns = teardown->saw_stall ? enqueue_ns : outcome->start_ns;
    return outcome->end_ns - since_ns >= STALL_NS &&
           teardown->backlog->latest_enqueue_ns <= RS_MAX(outcome->end_ns, enqueue_ns) &&
           teardown->moment->now_ns - outcome->end_ns < LONGEST_ABORT_NS;
}

static void unfinish(struct rs_teardown *teardown, struct rs_outcome *outcome)
{
    bool was_queued = teardown->saw_abort && outcome->end_ns - outcome->start_ns < STALL_NS;
    outcome->state = was_queued ? RS_STATE_ENQUEUED : RS_STATE_ABORTED;
    outcome->start_ns = was_queued ? RS_NO_TIME : outcome->start_ns;
    outcome->end_ns = RS_NO_TIME;
    outcome->is_suspect = false;
    teardown->saw_abort = true;
}

/* A last barrier can honestly wait long and be followed by a destroy, so short of better proof it is only suspect. */
static void settle_doubt(struct rs_teardown *teardown, struct rs_draft *draft, int64_t enqueue_ns)
{
    struct rs_outcome *outcome = &draft->outcome;
    int64_t hang_after_ns = rs_this_process.settings.hang_after_ns;
    bool was_declared_stuck = hang_after_ns > 0 && outcome->end_ns - outcome->start_ns >= hang_after_ns &&
                              teardown->moment->now_ns - outcome->end_ns < USUAL_ABORT_NS;
    /* A destroy would have waited for those behind it. */
    bool left_others =
        teardown->backlog->latest_unfinished_ns > enqueue_ns && !destroy_discards_events(teardown->backlog);
    if (!teardown->saw_abort && !outcome->is_overtaken && !was_declared_stuck && !left_others) {
        outcome->is_suspect = true;
        return;
    }
    for (size_t i = 0; i < draft->children->count; i++) {
        struct rs_child *child = &draft->children->items[i];
        if (child->end_ns > rs_to_unix(outcome->start_ns) + STALL_NS) {
            child->end_ns = RS_NO_TIME;
        }
    }
    unfinish(teardown, outcome);
}

static bool events_were_discarded(const struct rs_teardown *teardown, int64_t enqueue_ns)
{
    const struct rs_backlog *backlog = teardown->backlog;
    bool was_moving =
        teardown->moment->now_ns - RS_MAX(backlog->progress_ns, enqueue_ns) < STALL_NS && !teardown->saw_stall;
    return destroy_discards_events(backlog) && was_moving && backlog->rank->open_comms > 1;
}

void rs_teardown_review(struct rs_teardown *teardown, struct rs_draft *draft, int64_t enqueue_ns)
{
    struct rs_outcome *outcome = &draft->outcome;
    if (RS_UNLIKELY(is_in_doubt(teardown, outcome, enqueue_ns))) {
        if (teardown->is_under_way) {
            settle_doubt(teardown, draft, enqueue_ns);
        }
        outcome->is_final = teardown->moment->is_last;
        teardown->saw_stall = true;
    } else if (outcome->state != RS_STATE_DONE) {
        if (teardown->is_under_way && events_were_discarded(teardown, enqueue_ns)) {
            *outcome = (struct rs_outcome){RS_NO_TIME, RS_NO_TIME, RS_STATE_DONE, RS_TIMING_NONE, .is_final = true};
            return;
        }
        if (teardown->is_under_way && outcome->state == RS_STATE_STARTED) {
            outcome->state = RS_STATE_ABORTED;
            teardown->saw_abort = true;
        }
        teardown->saw_stall = true;
    }
}
