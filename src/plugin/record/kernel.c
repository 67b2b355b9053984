#include "plugin/record/kernel.h"

#include "plugin/providers/function_probes.h"
#include "plugin/providers/task_events.h"

#define CHANNEL_SHIFT RS_SLOT_REFERENCE_BITS
#define STALE_SHIFT (CHANNEL_SHIFT + 8)
#define CHANNELS_WITH_A_BIT 64
/* NCCL keeps this many stamps for each channel. A poller that falls further behind reads a later operation's. */
#define STAMP_RING_SLOTS 64
/* So many low stamps in a row, with no repeat among them, mean that the high one was the wrong one. */
#define STRIKES_TO_START_OVER 4

enum judgement {
    FRESH,
    STALE,
    AFTER_OVERRUN
};

static bool ring_may_have_overrun(const struct rs_call *call)
{
    return RS_LOAD(rs_tables.ops.next_ticket) - RS_LOAD(call->head.published) >= STAMP_RING_SLOTS - 1;
}

/* A start that is no later than one from an earlier launch. One of the two is another operation's. */
__attribute__((noinline)) static enum judgement judge_low_start(struct rs_plugin_comm *comm,
                                                                struct rs_channel_history *history,
                                                                const struct rs_call *call, bool repeats)
{
    bool is_same_launch = RS_LOAD(history->launch) == RS_LOAD(call->launch);
    bool may_lag = RS_LOAD(comm->may_lag);
    if (!repeats && !may_lag && ring_may_have_overrun(call)) {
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
        RS_STORE(comm->may_lag, true);
        RS_STORE(history->is_distrusted, true);
        return STALE;
    }
    return strikes < STRIKES_TO_START_OVER ? STALE : FRESH;
}

static inline enum judgement judge_start(const struct rs_call *call, uint8_t channel, uint64_t stamp)
{
    struct rs_plugin_comm *comm = rs_comm_at(RS_LOAD(call->comm));
    struct rs_channel_history *history = &comm->channels[channel];
    if (RS_UNLIKELY(RS_LOAD(history->is_distrusted) || stamp == RS_NO_STAMP)) {
        return STALE;
    }
    enum judgement judgement = FRESH;
    uint64_t highest = RS_LOAD(history->highest_start);
    if (RS_UNLIKELY(stamp <= highest && highest != RS_NO_STAMP)) {
        judgement = judge_low_start(comm, history, call, stamp == highest);
    }
    if (RS_LIKELY(judgement != STALE)) {
        RS_STORE(history->highest_start, stamp);
        RS_STORE(history->launch, RS_LOAD(call->launch));
        RS_STORE(history->strikes, 0);
    }
    return judgement;
}

static inline void claim_kernel(struct rs_op_slot *op)
{
    struct rs_kernel *kernel = &op->kernel;
    uint32_t generation = RS_LOAD(op->call.head.generation);
    if (RS_LOAD(kernel->generation) != generation) {
        RS_STORE(kernel->started, 0);
        RS_STORE(kernel->stopped, 0);
        RS_STORE(kernel->first_start, RS_NO_STAMP);
        RS_STORE(kernel->latest_start, 0);
        RS_STORE(kernel->last_end, 0);
        RS_STORE(kernel->noticed_ns, 0);
        RS_STORE(kernel->open_channels, 0);
        RS_STORE(kernel->flags, 0);
        RS_RELEASE(kernel->generation, generation);
        __builtin_prefetch(&op[1].kernel, 1);
    }
}

static inline void fold_start(struct rs_kernel *kernel, uint8_t channel, uint64_t stamp, unsigned flags)
{
    if (stamp < RS_LOAD(kernel->first_start)) {
        RS_STORE(kernel->first_start, stamp);
        RS_STORE(kernel->first_channel, channel);
    }
    if (stamp > RS_LOAD(kernel->latest_start)) {
        RS_STORE(kernel->latest_start, stamp);
    }
    RS_RELEASE(kernel->flags, RS_LOAD(kernel->flags) | RS_KERNEL_HAS_START | flags);
}

static inline uint64_t bit_of(uint8_t channel)
{
    return channel < CHANNELS_WITH_A_BIT ? UINT64_C(1) << channel : 0;
}

__attribute__((noinline)) static void *begin_channel_part(void *parent, uint8_t channel, uint64_t stamp, bool is_stale)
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
    struct rs_kernel *kernel = &op->kernel;
    claim_kernel(op);
    enum judgement judgement = judge_start(&op->call, channel, stamp);
    if (RS_LIKELY(judgement != STALE)) {
        fold_start(kernel, channel, stamp, judgement == AFTER_OVERRUN ? RS_KERNEL_WENT_BACK : 0);
    }
    RS_STORE(kernel->open_channels, RS_LOAD(kernel->open_channels) | bit_of(channel));
    RS_STORE(kernel->started, RS_LOAD(kernel->started) + 1);
    if (RS_UNLIKELY(RS_LOAD(op->call.details) & RS_DETAIL_CHANNEL)) {
        void *part = begin_channel_part(parent, channel, stamp, judgement == STALE);
        if (part != NULL) {
            return part;
        }
    }
    uint64_t marks = (uint64_t)(judgement == STALE) << STALE_SHIFT | (uint64_t)channel << CHANNEL_SHIFT;
    return rs_token(RS_TOKEN_CHANNEL, marks | rs_token_payload(parent));
}

static inline void fold_end(struct rs_kernel *kernel, uint64_t stamp)
{
    unsigned flag = RS_KERNEL_HAS_END;
    if (RS_UNLIKELY(stamp == RS_NO_STAMP || stamp < RS_LOAD(kernel->first_start))) {
        flag = RS_KERNEL_SUSPECT;
    } else if (stamp > RS_LOAD(kernel->last_end)) {
        RS_STORE(kernel->last_end, stamp);
    }
    RS_RELEASE(kernel->flags, RS_LOAD(kernel->flags) | flag);
}

/* Apart, so that the other channels' stops call nothing and need no stack frame. */
__attribute__((noinline)) static void close_last_channel(struct rs_op_slot *op, uint16_t stopped)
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
    bool is_open = channel < CHANNELS_WITH_A_BIT ? (open & bit_of(channel)) != 0 : stamp != RS_NO_STAMP;
    if (!is_open) {
        return;
    }
    RS_STORE(kernel->open_channels, open & ~bit_of(channel));
    if (RS_LIKELY(!is_stale)) {
        fold_end(kernel, stamp);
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
        uint64_t payload = rs_token_payload(handle);
        close_channel(op, (uint8_t)(payload >> CHANNEL_SHIFT), payload >> STALE_SHIFT != 0, stamp);
    }
}

void *rs_on_kernel_phase(void *parent, uint8_t phase, uint64_t stamp)
{
    const struct rs_part *channel = rs_part_of(parent, RS_TOKEN_KERNEL_PART);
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
    struct rs_part *part = rs_part_of(handle, RS_TOKEN_KERNEL_PART);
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
