/*
 * Folds a kernel's channels into its slot. These are most of all callbacks, so each has a quick form for when nothing
 * is amiss, which calls nothing and is compiled into the entry point. One that declines has changed nothing.
 */
#pragma once

#include "plugin/table/tables.h"

/* A channel's token is its operation's, with these above the slot reference. */
#define RS_CHANNEL_SHIFT RS_SLOT_REFERENCE_BITS
#define RS_STALE_SHIFT (RS_CHANNEL_SHIFT + 8)

static inline void *rs_channel_token(const void *op, uint8_t channel, bool is_stale)
{
    uint64_t marks = (uint64_t)is_stale << RS_STALE_SHIFT | (uint64_t)channel << RS_CHANNEL_SHIFT;
    return (void *)(((uintptr_t)op ^ (uint64_t)(RS_TOKEN_OP ^ RS_TOKEN_CHANNEL) << RS_TOKEN_KIND_SHIFT) | marks);
}

static inline uint8_t rs_token_channel(const void *token)
{
    return (uint8_t)((uintptr_t)token >> RS_CHANNEL_SHIFT);
}

static inline bool rs_token_is_stale(const void *token)
{
    return rs_token_payload(token) >> RS_STALE_SHIFT != 0;
}

static inline struct rs_channel_history *rs_channel_history(const struct rs_nccl_call *call, uint8_t channel)
{
    return &rs_comm_at(RS_LOAD(call->comm))->channels[channel];
}

static inline void rs_kernel_claim(struct rs_op_slot *op)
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
        RS_STORE(kernel->stale_channels, 0);
        RS_STORE(kernel->flags, 0);
        RS_RELEASE(kernel->generation, generation);
        __builtin_prefetch(&op[1].call);
        __builtin_prefetch(&op[2].kernel, 1);
    }
}

static inline void rs_kernel_raise(struct rs_kernel *kernel, unsigned flags)
{
    RS_RELEASE(kernel->flags, RS_LOAD(kernel->flags) | flags);
}

/* For a stamp that has been found to be this operation's. */
static inline void rs_kernel_fold_start(struct rs_op_slot *op, struct rs_channel_history *history, uint8_t channel,
                                        uint64_t stamp)
{
    struct rs_kernel *kernel = &op->kernel;
    RS_STORE(history->highest_start, stamp);
    RS_STORE(history->launch, RS_LOAD(op->call.launch));
    RS_STORE(history->strikes, 0);
    if (stamp > RS_LOAD(kernel->latest_start)) {
        RS_STORE(kernel->latest_start, stamp);
    }
    if (stamp < RS_LOAD(kernel->first_start)) {
        RS_STORE(kernel->first_channel, channel);
        RS_RELEASE(kernel->first_start, stamp);
    }
}

static inline void rs_kernel_open_channel(struct rs_kernel *kernel, uint8_t channel)
{
    RS_STORE(kernel->open_channels, RS_LOAD(kernel->open_channels) | rs_channel_bit(channel));
    RS_STORE(kernel->started, RS_LOAD(kernel->started) + 1);
}

static inline bool rs_kernel_can_end_at(const struct rs_kernel *kernel, uint64_t stamp)
{
    return stamp != RS_NO_STAMP && stamp >= RS_LOAD(kernel->first_start);
}

static inline void rs_kernel_fold_end(struct rs_kernel *kernel, uint64_t stamp)
{
    if (stamp > RS_LOAD(kernel->last_end)) {
        RS_STORE(kernel->last_end, stamp);
    }
}

static RS_INLINE bool rs_quick_channel_start(void *parent, uint8_t channel, uint64_t stamp, void **handle)
{
    struct rs_op_slot *op = rs_op_of(parent, RS_TOKEN_OP);
    if (RS_UNLIKELY(op == NULL || channel >= RS_CHANNELS_WITH_A_BIT ||
                    (RS_LOAD(op->call.details) & (RS_DETAIL_KERNEL | RS_DETAIL_CHANNEL)) != RS_DETAIL_KERNEL)) {
        return false;
    }
    struct rs_channel_history *history = rs_channel_history(&op->call, channel);
    if (RS_UNLIKELY(stamp <= RS_LOAD(history->highest_start) || stamp == RS_NO_STAMP ||
                    RS_LOAD(history->is_distrusted))) {
        return false;
    }
    rs_kernel_claim(op);
    rs_kernel_fold_start(op, history, channel, stamp);
    rs_kernel_open_channel(&op->kernel, channel);
    *handle = rs_channel_token(parent, channel, false);
    return true;
}

/* Declines the last channel to stop, which has to read the clock. */
static RS_INLINE bool rs_quick_channel_stop(const void *handle, uint64_t stamp)
{
    struct rs_op_slot *op = rs_op_of(handle, RS_TOKEN_CHANNEL);
    uint64_t marks = rs_token_payload(handle) >> RS_CHANNEL_SHIFT;
    if (RS_UNLIKELY(op == NULL || marks >= RS_CHANNELS_WITH_A_BIT)) {
        return false;
    }
    struct rs_kernel *kernel = &op->kernel;
    uint64_t open = RS_LOAD(kernel->open_channels);
    uint16_t stopped = RS_LOAD(kernel->stopped) + 1;
    if (RS_UNLIKELY(!(open >> marks & 1) || stopped == RS_LOAD(kernel->started) ||
                    !rs_kernel_can_end_at(kernel, stamp))) {
        return false;
    }
    RS_STORE(kernel->open_channels, open ^ UINT64_C(1) << marks);
    rs_kernel_fold_end(kernel, stamp);
    RS_RELEASE(kernel->stopped, stopped);
    return true;
}

/* Whether a stop has nothing left to do, as when the stamp came before it. That holds for a stale handle too. */
static RS_INLINE bool rs_channel_has_closed(const void *handle)
{
    uint8_t channel = rs_token_channel(handle);
    return rs_token_is(handle, RS_TOKEN_CHANNEL) && channel < RS_CHANNELS_WITH_A_BIT &&
           !(RS_LOAD(rs_op_slot(rs_token_slot(handle))->kernel.open_channels) >> channel & 1);
}
