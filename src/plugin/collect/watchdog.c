#include "plugin/collect/watchdog.h"

#include "base/units.h"
#include "plugin/host/log.h"
#include "plugin/host/process.h"
#include "plugin/providers/function_probes.h"

#include <inttypes.h>
#include <stdio.h>

static const char *describe_state(const struct rs_op *op)
{
    if (op->flags & RS_FLAG_SUSPECT) {
        return "whose end cannot be seen, so the rank may only be idle";
    }
    if (op->state != RS_STATE_ENQUEUED) {
        return "started and not finished";
    }
    return op->timing == RS_TIMING_NONE ? "called and not finished" : "enqueued and not started";
}

static void describe(const struct rs_op_record *record, char *text, size_t size)
{
    const struct rs_op *op = record->op;
    const char *comm = record->comm->name != NULL ? record->comm->name : record->comm->id;
    char seq[sizeof " seq 9223372036854775807"] = "";
    if (op->seq >= 0) {
        snprintf(seq, sizeof seq, " seq %" PRId64, op->seq);
    }
    snprintf(text, size, "%s%s (%s) on communicator %s, %s", rs_op_kind_name(op->kind), seq,
             op->bytes >= 0 ? rs_show_bytes(op->bytes).text : "size unknown", comm, describe_state(op));
}

void rs_watchdog_see(struct rs_watchdog *watchdog, const struct rs_op_record *record, int64_t since_ns, int64_t now_ns,
                     bool is_overtaken)
{
    int64_t limit_ns = rs_this_process.settings.hang_after_ns;
    if (limit_ns == 0 || now_ns - since_ns < limit_ns) {
        return;
    }
    if (is_overtaken && !watchdog->has_reported_abandoned) {
        char text[RS_STUCK_TEXT_BYTES];
        describe(record, text, sizeof text);
        rs_log("rank %d on %s seems stuck for %s in %s; later operations have finished, so NCCL may only have lost its "
               "end",
               record->who->rank, rs_this_process.host, rs_show_duration(now_ns - since_ns).text, text);
        watchdog->has_reported_abandoned = true;
    }
    /* One that is seen to wait comes before one that may have finished. */
    bool is_unseen = record->op->flags & RS_FLAG_SUSPECT;
    bool is_better = is_unseen == watchdog->candidate_is_unseen ? since_ns < watchdog->candidate_since_ns : !is_unseen;
    if (!is_overtaken && (!watchdog->has_candidate || is_better)) {
        watchdog->candidate_is_unseen = is_unseen;
        describe(record, watchdog->candidate, sizeof watchdog->candidate);
        watchdog->candidate_since_ns = since_ns;
        watchdog->has_candidate = true;
    }
}

void rs_watchdog_report(struct rs_watchdog *watchdog, const struct rs_identity *who, int64_t now_ns, bool was_torn_down)
{
    RS_PROBE_FUNCTION();
    if (watchdog->has_candidate && !watchdog->is_stuck) {
        watchdog->stuck_since_ns = watchdog->candidate_since_ns;
        rs_log("rank %d on %s %s stuck for %s in %s; for the cause, run: rankscope why %s", who->rank,
               rs_this_process.host, watchdog->candidate_is_unseen ? "may be" : "is",
               rs_show_duration(now_ns - watchdog->stuck_since_ns).text, watchdog->candidate, rs_this_process.folder);
    } else if (!watchdog->has_candidate && watchdog->is_stuck && !was_torn_down) {
        rs_log("rank %d on %s has recovered after %s", who->rank, rs_this_process.host,
               rs_show_duration(now_ns - watchdog->stuck_since_ns).text);
    }
    watchdog->is_stuck = watchdog->has_candidate;
    watchdog->has_candidate = false;
}
