/*
 * What the PyTorch recorder calls, through ctypes; python/rankscope/_recorder/core.py has the other side. The two are
 * released together, so this is no public interface. A handle stands for something that lasts until it is given to
 * rankscope_end(). An unknown number is -1, an unknown text NULL, and a time is on the monotonic clock.
 */
#pragma once

#include "base/common.h"

#define RS_EXPORTED __attribute__((visibility("default")))

/* Starts recording if nothing has. Until then, and in a forked child, the others do nothing. */
RS_EXPORTED void rankscope_start(void);
/* Waits, for a bounded time, until all that has happened is written. */
RS_EXPORTED void rankscope_flush(void);
/* Only a process's first warning is shown. */
RS_EXPORTED void rankscope_warn(const char *message);
/* `end` is an enum rs_fact_end. */
RS_EXPORTED void rankscope_end(uint64_t handle, int end);

/* The process takes part in a job. */
RS_EXPORTED uint64_t rankscope_rank(int32_t rank, int32_t world_size);
/* A group that NCCL carries has no id, and only lends its name to NCCL's communicator. */
RS_EXPORTED uint64_t rankscope_group(const char *id, const char *name, int32_t rank, int32_t size);
/* The numbers that rankscope_op() takes for a kind and a data type. */
RS_EXPORTED int rankscope_kind(const char *name);
RS_EXPORTED int rankscope_dtype(const char *name);
/* In one argument, since ctypes takes longer to convert seven than the rest of the call does. */
struct rankscope_op {
    uint64_t group;
    int64_t kind;
    int64_t dtype;
    int64_t seq;
    int64_t peer;
    int64_t bytes;
    int64_t received_bytes;
};
RS_EXPORTED uint64_t rankscope_op(const struct rankscope_op *call);

/* Ends a step. */
RS_EXPORTED void rankscope_step(void);
/* `kind` is the word for an enum rs_activity_kind. */
RS_EXPORTED uint64_t rankscope_activity(const char *kind, const char *name, int64_t number, const char *members);
/* Fits Python's gc.callbacks, so that no Python code runs in which a signal's exception could be lost. */
RS_EXPORTED void rankscope_collecting(const wchar_t *phase, const void *statistics);
RS_EXPORTED void rankscope_failure(const char *exception, const char *message, const char *stack);
/* From a launcher. `exit_code` is a status, or minus a signal. */
RS_EXPORTED void rankscope_termination(int32_t pid, int32_t rank, int32_t exit_code, int32_t parent_signal,
                                       int64_t start_ns, int64_t stopped_ns);
