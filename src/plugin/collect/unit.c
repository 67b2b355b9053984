#include "plugin/collect/unit.h"

#include "plugin/collect/group.h"
#include "plugin/collect/lagging.h"

/* Operations that NCCL does not number count from here, clear of those of the same kind that it does. */
#define API_ONLY_SEQ_BASE (INT64_C(1) << 32)
#define COPY_ENGINE_SEQ_BASE (INT64_C(2) << 32)

static int64_t number_unnumbered(const struct rs_backlog *backlog, const struct rs_draft *draft,
                                 uint32_t *api_only_counts)
{
    unsigned kind = rs_counted_kind(draft->op.kind);
    /* Still inside its call, as when connecting to a rank that never comes, it is due to get NCCL's next number. */
    if (draft->outcome.state != RS_STATE_DONE) {
        return backlog->next_seq[kind];
    }
    /* The releases that leave broadcasts unnumbered number none of them. */
    bool has_kind_to_itself = draft->op.kind == RS_OP_BROADCAST && backlog->next_seq[kind] == 0;
    return (has_kind_to_itself ? 0 : API_ONLY_SEQ_BASE) + api_only_counts[kind]++;
}

/* Once and for all, since they may finish in another order than they began. */
static int64_t number_copy(struct rs_backlog *backlog, const struct rs_task *task)
{
    struct rs_entry *entry = &rs_entries[task->slot];
    if (!entry->is_closed) {
        entry->is_closed = true;
        entry->group_seq = backlog->copy_counts[rs_counted_kind(task->call->kind)]++;
    }
    return COPY_ENGINE_SEQ_BASE + entry->group_seq;
}

static void draft_collective(struct rs_completion *completion, const struct rs_task *task, uint32_t *api_only_counts,
                             struct rs_draft *draft)
{
    struct rs_backlog *backlog = completion->backlog;
    const struct rs_nccl_call *call = task->call;
    struct rs_op *op = &draft->op;
    rs_resolve(completion, task, &draft->outcome);
    op->kind = task->stage == RS_STAGE_TASK ? call->task_kind : call->kind;
    op->dtype = call->dtype;
    op->root = rs_kind_has_root(op->kind) ? rs_sane_rank(call->peer) : RS_UNKNOWN;
    op->bytes = rs_call_size(backlog->comm, call);
    if (backlog->comm->size == RS_UNKNOWN && op->bytes != RS_UNKNOWN && rs_kind_counts_per_rank(call->kind)) {
        op->flags |= RS_FLAG_BYTES_PER_RANK;
    }
    if (task->stage == RS_STAGE_COPY_ENGINE) {
        op->seq = number_copy(backlog, task);
        op->algo = RS_ALGO_COPY_ENGINE;
        return;
    }
    if (task->stage != RS_STAGE_TASK) {
        op->seq = number_unnumbered(backlog, draft, api_only_counts);
        return;
    }
    op->algo = call->algo;
    op->proto = call->proto;
    op->channels = backlog->comm->abi >= RS_ABI_GPU_STAMPS && RS_LOAD(call->channels) > 0 ? RS_LOAD(call->channels)
                                                                                          : task->started;
    /* A task reported at capture has a number that the next one will use again. */
    if (!(task->call_flags & RS_CALL_CAPTURE) && call->seq >= 0 && call->seq < INT64_MAX) {
        op->seq = call->seq;
        backlog->next_seq[rs_counted_kind(op->kind)] = call->seq + 1;
    }
    if (rs_entries[task->slot].newest_part != RS_NO_SLOT || draft->outcome.state == RS_STATE_STARTED) {
        rs_children_add_parts(draft->children, backlog, task, &draft->outcome);
    }
}

/* What the members of a group leave in doubt. */
struct doubts {
    bool has_suspect;
    bool lacks_an_end;
    bool is_seen_to_wait;
    bool may_have_started;
    int64_t stamped_end_ns;
};

static void combine(struct rs_outcome *whole, struct doubts *doubts, const struct rs_outcome *member)
{
    if (member->start_ns != RS_NO_TIME) {
        whole->start_ns = whole->start_ns == RS_NO_TIME ? member->start_ns : RS_MIN(whole->start_ns, member->start_ns);
    }
    whole->end_ns = RS_MAX(whole->end_ns, member->end_ns);
    whole->timing = RS_MAX(whole->timing, member->timing);
    whole->state = RS_MAX(whole->state, member->state);
    whole->is_final &= member->is_final;
    whole->is_overtaken |= member->is_overtaken;
    bool waits = member->state != RS_STATE_DONE && !member->is_suspect;
    doubts->has_suspect |= member->is_suspect;
    doubts->lacks_an_end |= member->end_ns == RS_NO_TIME;
    if (member->timing == RS_TIMING_GPU) {
        doubts->stamped_end_ns = RS_MAX(doubts->stamped_end_ns, member->end_ns);
    }
    doubts->is_seen_to_wait |= waits;
    doubts->may_have_started |= waits && member->timing == RS_TIMING_NONE;
}

static void conclude(struct rs_outcome *whole, const struct doubts *doubts)
{
    bool has_start = whole->start_ns != RS_NO_TIME;
    if (whole->state == RS_STATE_DONE) {
        bool is_partly_timed = whole->timing != RS_TIMING_NONE && (doubts->lacks_an_end || !has_start);
        whole->is_suspect =
            doubts->has_suspect || is_partly_timed || rs_group_may_be_noticed_late(whole, doubts->stamped_end_ns);
        return;
    }
    whole->end_ns = RS_NO_TIME;
    whole->state = has_start ? RS_STATE_STARTED : RS_STATE_ENQUEUED;
    whole->timing = !has_start && doubts->may_have_started ? RS_TIMING_NONE : whole->timing;
    whole->is_suspect = !doubts->is_seen_to_wait;
}

static RS_OUT_OF_LINE void draft_group(struct rs_completion *completion, uint32_t unit, struct rs_draft *draft)
{
    struct rs_outcome *whole = &draft->outcome;
    struct doubts doubts = {.stamped_end_ns = RS_NO_TIME};
    rs_set_untimed(whole, true);
    rs_group_describe(completion->backlog, unit, &draft->op);
    draft->is_empty = draft->op.kind == RS_OP_UNKNOWN;
    RS_FOR_MEMBERS (member, unit) {
        struct rs_task task = rs_task_read(member);
        if (rs_call_is_self_copy(completion->backlog->comm, task.call)) {
            continue;
        }
        struct rs_outcome outcome;
        rs_resolve(completion, &task, &outcome);
        combine(whole, &doubts, &outcome);
        if (!rs_kind_has_peer(draft->op.kind)) {
            rs_children_add_peer(draft->children, &task, &outcome);
        }
        rs_children_add_parts(draft->children, completion->backlog, &task, &outcome);
    }
    conclude(whole, &doubts);
}

bool rs_unit_draft(struct rs_completion *completion, uint32_t unit, uint32_t api_only_counts[RS_COUNTED_KINDS],
                   struct rs_draft *draft)
{
    struct rs_task task = rs_task_read(unit);
    if (task.stage == RS_STAGE_HELD) {
        return false;
    }
    draft->op = RS_BLANK_OP;
    draft->op.comm = completion->backlog->described.number;
    draft->op.enqueue_ns = rs_to_unix(task.call->enqueue_ns);
    draft->op.flags = task.call_flags & (RS_CALL_REPLAY | RS_CALL_CAPTURE) ? RS_FLAG_GRAPH : 0;
    draft->children->count = 0;
    draft->user_tag = task.call->user_tag;
    draft->stage = task.stage;
    draft->is_recorded = task.details != 0;
    draft->is_empty = false;
    if (!(task.call_flags & RS_CALL_P2P)) {
        draft_collective(completion, &task, api_only_counts, draft);
        return true;
    }
    if (!rs_group_close(completion->backlog, unit, completion->moment)) {
        return false;
    }
    draft_group(completion, unit, draft);
    return true;
}

void rs_draft_apply(struct rs_draft *draft)
{
    draft->op.start_ns = rs_time_to_unix(draft->outcome.start_ns);
    draft->op.end_ns = rs_time_to_unix(draft->outcome.end_ns);
    draft->op.state = draft->outcome.state;
    draft->op.timing = draft->outcome.timing;
    draft->op.flags |= draft->outcome.is_suspect ? RS_FLAG_SUSPECT : 0;
}
