#include "analyse/hang/skip.h"

#include "analyse/hang/history.h"
#include "base/intern.h"

const struct rs_op *rs_skipped_by(const struct rs_waits *waits, const struct rs_blocked_op *blocked, int32_t slot)
{
    const struct rs_rank_state *state = &waits->snapshot.states[slot];
    const struct rs_op *skipped = rs_find_skipped_call(state);
    if (skipped == NULL || rs_op_comm(state->rank, skipped) != blocked->queue->comm) {
        return NULL;
    }
    bool is_transfer = rs_kind_has_peer(skipped->kind) || skipped->kind == RS_OP_SENDRECV;
    if (rs_blocked_op_is_transfer(blocked) || blocked->is_mismatched) {
        return is_transfer == rs_blocked_op_is_transfer(blocked) ? skipped : NULL;
    }
    return skipped->kind == blocked->call->op->kind ? skipped : NULL;
}

void rs_describe_skip(struct rs_candidate *candidate, const struct rs_waits *waits, int32_t slot,
                      const struct rs_op *skipped)
{
    struct rs_finding *finding = &candidate->finding;
    const struct rs_rank *rank = waits->snapshot.states[slot].rank;
    const char *call = rs_show_call(waits, rs_op_comm(rank, skipped), skipped->kind, RS_UNKNOWN);
    if (finding->summary != NULL) {
        rs_finding_add_reason(finding, "%s", finding->summary);
    }
    finding->summary = rs_intern_format("%s skipped a call of %s.", rs_subject(finding), call);
    rs_finding_add_reason(finding, "rank %d repeated its earlier calls but for that one, which last time was %s",
                          rank->who.rank, rs_show_op(waits, slot, skipped));
    rs_finding_add_text(finding, "skipped", rs_op_kind_name(skipped->kind));
    finding->action = RS_NEXT_FIX_PROGRAM;
    finding->advice = "Look for a branch round that call which depends on the rank or on its data.";
    const char *stack = rs_op_detail(rank, skipped).stack;
    finding->stack = stack != NULL ? stack : finding->stack;
}
