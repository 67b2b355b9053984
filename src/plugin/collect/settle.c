#include "plugin/collect/settle.h"

#include "plugin/collect/connecting.h"
#include "plugin/collect/op_events.h"
#include "plugin/collect/survey.h"
#include "plugin/collect/teardown.h"
#include "plugin/control/fallbacks.h"
#include "plugin/host/broadcasts.h"
#include "plugin/host/log.h"
#include "plugin/providers/function_probes.h"
#include "plugin/providers/task_events.h"

/* An operation this young is not listed as in flight: it will have finished by the next round, or be listed then. */
#define YOUNG_NS (30 * RS_MS)
/* A healthy job enqueues hundreds ahead. While it is moving, the first few are evidence enough. */
#define LISTED_WHILE_MOVING 4
/* The live stream hears of an operation before it finishes only if it has been waiting this long. */
#define WORTH_ANNOUNCING_NS RS_SECOND

struct round {
    struct rs_backlog *backlog;
    const struct rs_round_moment *moment;
    struct rs_output *output;
    struct rs_completion completion;
    struct rs_teardown teardown;
    uint32_t api_only_counts[RS_COUNTED_KINDS]; /* run ahead of the backlog's, for what is not final yet */
    int waiting_listed;
};

static struct rs_child_list children;

static struct rs_op_record record_of(const struct round *round, const struct rs_draft *draft, struct rs_detail *detail)
{
    *detail = (struct rs_detail){children.items, children.count, draft->user_tag};
    bool has_detail = detail->child_count > 0 || detail->user_tag != 0;
    return (struct rs_op_record){&round->backlog->rank->stream.who, &round->backlog->described.membership, &draft->op,
                                 has_detail ? detail : NULL};
}

/*
 * A broadcast that is seen only at the API can part the host's count of kernels from the GPU's, after which stamps are
 * other operations' or never come. On NCCL 2.31 each does, and before that a group of them from several roots.
 * This is for where the switch against that did not take, as under RCCL.
 */
static RS_OUT_OF_LINE void note_api_only(struct rs_backlog *backlog, const struct rs_nccl_call *call)
{
    backlog->api_only_counts[rs_counted_kind(call->kind)]++;
    if (call->kind != RS_OP_BROADCAST || backlog->comm->abi < RS_ABI_COPY_ENGINES) {
        return;
    }
    bool has_several_roots = call->api_group != 0 && call->api_group == backlog->broadcast_api_group &&
                             call->peer != backlog->broadcast_root;
    if (!backlog->ignores_stamps && (has_several_roots || backlog->comm->abi >= RS_ABI_KERNEL_PHASES)) {
        backlog->ignores_stamps = true;
        rs_note_lag(backlog->comm, backlog->horizon.launch + 1, RS_ANY_CHANNELS);
        rs_survey_channels(backlog);
        RS_WARN_ONCE("a broadcast has spoilt NCCL's GPU times; start the job with " RS_BROADCAST_SWITCH "=0");
    }
    backlog->broadcast_api_group = call->api_group;
    backlog->broadcast_root = call->peer;
}

/* False if the call has just become a task after all. */
static bool close_call(uint32_t unit)
{
    uint8_t expected = RS_STAGE_CALLED;
    return atomic_compare_exchange_strong(&rs_op_slot(unit)->call.stage, &expected, RS_STAGE_RETIRED);
}

static RS_INLINE void tell_providers(uint32_t unit, const struct rs_draft *draft)
{
    RS_FOR_MEMBERS (member, unit) {
        if (rs_providers_want(RS_TASK_EVENTS) || rs_task_was_told(&rs_op_slot(member)->call)) {
            rs_task_tell_rest(member, draft->op.seq);
        }
    }
    if (rs_providers_want(RS_OP_EVENTS) && draft->is_recorded && !draft->is_empty) {
        rs_op_tell_end(unit, &draft->op);
    }
}

static void record(struct round *round, uint32_t unit, const struct rs_draft *draft)
{
    struct rs_backlog *backlog = round->backlog;
    struct rs_stream *stream = &backlog->rank->stream;
    backlog->horizon = round->completion.horizon;
    if (draft->stage == RS_STAGE_CALLED) {
        note_api_only(backlog, &rs_op_slot(unit)->call);
    }
    backlog->rank->latest_finished_enqueue_ns =
        RS_MAX(backlog->rank->latest_finished_enqueue_ns, rs_op_slot(unit)->call.enqueue_ns);
    if (draft->is_empty) {
        return;
    }
    if (!draft->is_recorded) {
        rs_stream_lose(stream, RS_GAP_OFF, draft->op.enqueue_ns, draft->op.enqueue_ns, 1);
        return;
    }
    struct rs_detail detail;
    struct rs_op_record whole = record_of(round, draft, &detail);
    rs_output_add(round->output, stream, &whole);
}

/* `announced` keeps which listener was last told, and of which state. */
static void announce(struct round *round, const struct rs_op_record *record, int64_t waited_ns, uint8_t *announced)
{
    struct rs_live *live = &round->output->live;
    uint8_t news = (uint8_t)(live->epoch * RS_STATES + record->op->state);
    if (waited_ns >= WORTH_ANNOUNCING_NS && *announced != news) {
        *announced = news;
        rs_live_announce(live, &round->backlog->rank->stream, record);
    }
}

static RS_OUT_OF_LINE void list_in_flight(struct round *round, uint32_t unit, const struct rs_draft *draft)
{
    struct rs_backlog *backlog = round->backlog;
    int64_t now_ns = round->moment->now_ns;
    int64_t enqueue_ns = rs_op_slot(unit)->call.enqueue_ns;
    bool is_moving = now_ns - backlog->progress_ns < YOUNG_NS;
    bool is_one_of_many =
        is_moving && draft->op.state == RS_STATE_ENQUEUED && round->waiting_listed++ >= LISTED_WHILE_MOVING;
    if (!draft->is_recorded || draft->is_empty || now_ns - enqueue_ns < YOUNG_NS || is_one_of_many) {
        return;
    }
    if (rs_providers_want(RS_OP_EVENTS)) {
        rs_op_tell_begin(unit, &draft->op);
    }
    struct rs_detail detail;
    struct rs_op_record whole = record_of(round, draft, &detail);
    rs_stream_add_in_flight(&backlog->rank->stream, &whole);
    if (draft->op.state == RS_STATE_DONE) {
        return;
    }
    int64_t since_ns = RS_MAX(enqueue_ns, draft->outcome.start_ns);
    since_ns = draft->outcome.is_overtaken ? since_ns : RS_MAX(since_ns, backlog->progress_ns);
    rs_watchdog_see(&backlog->rank->watchdog, &whole, since_ns, now_ns, draft->outcome.is_overtaken);
    announce(round, &whole, now_ns - since_ns, &rs_entries[unit].announced);
}

/* True if the unit is finished with. */
static bool settle_unit(struct round *round, uint32_t unit)
{
    struct rs_draft draft;
    draft.children = &children;
    if (!rs_unit_draft(&round->completion, unit, round->api_only_counts, &draft)) {
        return false;
    }
    rs_teardown_review(&round->teardown, &draft, rs_op_slot(unit)->call.enqueue_ns);
    rs_draft_apply(&draft);
    if (!draft.outcome.is_final) {
        list_in_flight(round, unit, &draft);
        return false;
    }
    if (draft.stage == RS_STAGE_CALLED && !close_call(unit)) {
        round->api_only_counts[rs_counted_kind(draft.op.kind)] -= draft.op.state == RS_STATE_DONE;
        return settle_unit(round, unit);
    }
    record(round, unit, &draft);
    tell_providers(unit, &draft);
    return true;
}

static RS_OUT_OF_LINE void settle_connecting(struct round *round)
{
    struct rs_backlog *backlog = round->backlog;
    struct rs_stream *stream = &backlog->rank->stream;
    int64_t now_ns = round->moment->now_ns;
    int64_t called_ns = 0;
    struct rs_op op;
    if (!rs_connecting_op(backlog, &op, &called_ns) || now_ns - called_ns < YOUNG_NS) {
        backlog->connecting_announced = 0;
        return;
    }
    struct rs_op_record record = {&stream->who, &backlog->described.membership, &op};
    if (round->moment->is_last) {
        if (rs_api_group_is_open(RS_LOAD(backlog->comm->p2p_api_group)) ||
            rs_is_past_watchdog(round->moment, called_ns)) {
            rs_output_add(round->output, stream, &record);
        }
        return;
    }
    rs_stream_add_in_flight(stream, &record);
    rs_watchdog_see(&backlog->rank->watchdog, &record, called_ns, now_ns, false);
    announce(round, &record, now_ns - called_ns, &backlog->connecting_announced);
}

void rs_settle(struct rs_backlog *backlog, const struct rs_round_moment *moment, struct rs_output *output)
{
    RS_PROBE_FUNCTION();
    struct round round = {
        backlog, moment, output, rs_completion_begin(backlog, moment), {backlog, moment, backlog->is_closing}};
    memcpy(round.api_only_counts, backlog->api_only_counts, sizeof round.api_only_counts);
    uint32_t previous = RS_NO_SLOT;
    for (uint32_t unit = backlog->first_unit; unit != RS_NO_SLOT; unit = rs_entries[unit].next_unit) {
        if (settle_unit(&round, unit)) {
            rs_backlog_retire(backlog, previous, unit);
        } else {
            previous = unit;
        }
    }
    settle_connecting(&round);
    backlog->abandoned = round.completion.abandoned;
}
