#include "plugin/record/kernel.h"

#include "plugin/control/fallbacks.h"
#include "plugin/providers/function_probes.h"
#include "plugin/providers/task_events.h"
#include "plugin/record/channel.h"

/* NCCL keeps this many stamps for each channel. A poller that falls further behind reads a later operation's. */
#define STAMP_RING_SLOTS 64
/* So many low stamps in a row, with no repeat among them, mean that the high one was the wrong one. */
#define STRIKES_TO_START_OVER 4

enum freshness {
    FRESH,
    STALE,
    AFTER_OVERRUN,
    STALE_OR_AFTER_OVERRUN,
};

static bool ring_may_have_overrun(const struct rs_nccl_call *call)
{
    return RS_LOAD(rs_tables.ops.next_ticket) - RS_LOAD(call->head.published) >= STAMP_RING_SLOTS - 1;
}

/* A start that is no later than one from an earlier launch. One of the two is another operation's. */
static enum freshness classify_low_start(struct rs_channel_history *history, const struct rs_nccl_call *call,
                                         bool repeats)
{
    struct rs_plugin_comm *comm = rs_comm_at(RS_LOAD(call->comm));
    bool is_same_launch = RS_LOAD(history->launch) == RS_LOAD(call->launch);
    /* A poller that has fallen behind may still be reporting launches from before the lag began. */
    bool may_lag =
        RS_ACQUIRE(comm->may_lag) && !rs_launch_is_after(RS_LOAD(comm->first_lagging_launch), RS_LOAD(call->launch));
    bool may_have_overrun = !repeats && ring_may_have_overrun(call);
    if (may_have_overrun && !may_lag) {
        return AFTER_OVERRUN;
    }
    if (is_same_launch) {
        return FRESH;
    }
    int strikes = RS_LOAD(history->strikes) + 1;
    bool has_repeated = repeats || RS_LOAD(history->has_repeated);
    RS_STORE(history->strikes, (uint8_t)strikes);
    RS_STORE(history->has_repeated, has_repeated);
    /* Before version 5 a graph shows only by this. A channel that lags never catches up. */
    if (may_lag || (has_repeated && strikes > 1)) {
        rs_note_lag(comm, RS_LOAD(call->launch), may_lag ? 0 : RS_ANY_CHANNELS);
        RS_STORE(history->is_distrusted, true);
        return may_have_overrun ? STALE_OR_AFTER_OVERRUN : STALE;
    }
    return strikes < STRIKES_TO_START_OVER ? STALE : FRESH;
}

static enum freshness classify_start(struct rs_channel_history *history, const struct rs_nccl_call *call,
                                     uint64_t stamp)
{
    if (RS_LOAD(history->is_distrusted) || stamp == RS_NO_STAMP) {
        return STALE;
    }
    uint64_t highest = RS_LOAD(history->highest_start);
    return stamp <= highest && highest != RS_NO_STAMP ? classify_low_start(history, call, stamp == highest) : FRESH;
}

static void *begin_channel_part(void *parent, uint8_t channel, uint64_t stamp, bool is_stale)
{
    struct rs_new_part part = {RS_CHILD_CHANNEL,    parent,
                               .start = stamp,      .bytes = RS_UNKNOWN,
                               .index = RS_UNKNOWN, .peer_wait = RS_UNKNOWN,
                               .peer = RS_UNKNOWN,  .channel = channel,
                               .is_stale = is_stale};
    return rs_part_begin(RS_TOKEN_KERNEL_PART, &part);
}

void *rs_on_channel_start(void *parent, uint8_t channel, uint64_t stamp)
{
    struct rs_op_slot *op = rs_op_of(parent, RS_TOKEN_OP);
    if (RS_UNLIKELY(op == NULL || !(RS_LOAD(op->call.details) & RS_DETAIL_KERNEL))) {
        return NULL;
    }
    rs_kernel_claim(op);
    struct rs_channel_history *history = rs_channel_history(&op->call, channel);
    enum freshness freshness = classify_start(history, &op->call, stamp);
    bool is_stale = freshness == STALE || freshness == STALE_OR_AFTER_OVERRUN;
    if (is_stale) {
        RS_STORE(op->kernel.stale_channels, RS_LOAD(op->kernel.stale_channels) | rs_channel_bit(channel));
    } else {
        rs_kernel_fold_start(op, history, channel, stamp);
    }
    if (freshness == AFTER_OVERRUN || freshness == STALE_OR_AFTER_OVERRUN) {
        rs_kernel_raise(&op->kernel, RS_KERNEL_WENT_BACK);
    }
    rs_kernel_open_channel(&op->kernel, channel);
    bool wants_part = RS_LOAD(op->call.details) & RS_DETAIL_CHANNEL;
    void *part = wants_part ? begin_channel_part(parent, channel, stamp, is_stale) : NULL;
    return part != NULL ? part : rs_channel_token(parent, channel, is_stale);
}

static void close_last_channel(struct rs_op_slot *op, uint16_t stopped)
{
    RS_PROBE_FUNCTION();
    RS_STORE(op->kernel.noticed_ns, rs_monotonic_ns());
    if (rs_task_was_told(&op->call)) {
        rs_task_tell_balanced((uint32_t)(op - rs_op_slot(0)), stopped);
    }
    RS_RELEASE(op->kernel.stopped, stopped);
}

/* NCCL sends the stamp and then the stop. Whichever comes first closes the channel, so either may go missing. */
static inline void close_channel(struct rs_op_slot *op, uint8_t channel, bool is_stale, uint64_t stamp)
{
    struct rs_kernel *kernel = &op->kernel;
    uint64_t open = RS_LOAD(kernel->open_channels);
    bool is_open = channel < RS_CHANNELS_WITH_A_BIT ? (open & rs_channel_bit(channel)) != 0 : stamp != RS_NO_STAMP;
    if (!is_open) {
        return;
    }
    RS_STORE(kernel->open_channels, open & ~rs_channel_bit(channel));
    if (!is_stale && rs_kernel_can_end_at(kernel, stamp)) {
        rs_kernel_fold_end(kernel, stamp);
    } else {
        rs_kernel_raise(kernel, RS_KERNEL_SUSPECT);
    }
    uint16_t stopped = RS_LOAD(kernel->stopped) + 1;
    if (stopped == RS_LOAD(kernel->started)) {
        close_last_channel(op, stopped);
    } else {
        RS_RELEASE(kernel->stopped, stopped);
    }
}

void rs_on_channel_stop(void *handle, uint64_t stamp)
{
    struct rs_op_slot *op = rs_op_of(handle, RS_TOKEN_CHANNEL);
    if (RS_LIKELY(op != NULL)) {
        close_channel(op, rs_token_channel(handle), rs_token_is_stale(handle), stamp);
    }
}

void *rs_on_kernel_phase(void *parent, uint8_t phase, uint64_t stamp)
{
    const struct rs_part_slot *channel = rs_part_of(parent, RS_TOKEN_KERNEL_PART);
    if (channel == NULL) {
        return NULL;
    }
    struct rs_new_part part = {RS_CHILD_PHASE,
                               rs_part_op(channel),
                               .start = stamp,
                               .bytes = RS_UNKNOWN,
                               .index = phase,
                               .peer_wait = RS_UNKNOWN,
                               .peer = RS_UNKNOWN,
                               .channel = RS_LOAD(channel->channel),
                               .is_stale = RS_LOAD(channel->is_stale)};
    return rs_part_begin(RS_TOKEN_KERNEL_PART, &part);
}

void *rs_on_kernel_step(void *parent, const struct rs_transfer_event *event, uint32_t bytes, uint64_t waiting,
                        uint64_t ready)
{
    if (!rs_op_wants(parent, RS_DETAIL_STEP)) {
        return NULL;
    }
    uint64_t start = waiting != 0 && waiting < ready ? waiting : ready;
    struct rs_new_part part = {RS_CHILD_KERNEL_STEP,
                               parent,
                               .start = start,
                               .bytes = bytes,
                               .index = event->index,
                               .peer_wait = (int64_t)(ready - start),
                               .peer = event->peer,
                               .channel = event->channel,
                               .direction = event->is_send ? RS_DIRECTION_SEND : RS_DIRECTION_RECV};
    return rs_part_begin(RS_TOKEN_KERNEL_PART, &part);
}

void rs_on_kernel_part_stop(void *handle, uint64_t stamp)
{
    struct rs_part_slot *part = rs_part_of(handle, RS_TOKEN_KERNEL_PART);
    if (part == NULL) {
        return;
    }
    if (stamp != RS_NO_STAMP) {
        RS_STORE(part->end, stamp);
    }
    struct rs_op_slot *op = rs_op_of(rs_part_op(part), RS_TOKEN_OP);
    if (op != NULL && RS_LOAD(part->kind) == RS_CHILD_CHANNEL) {
        close_channel(op, RS_LOAD(part->channel), RS_LOAD(part->is_stale), stamp);
    }
}
