/* What a sampled thread was doing, by the libraries in its stack and by where the kernel had it. */
#pragma once

#include "analyse/cause.h"
#include "model/rank.h"

/* Symbol, the cause that it stands for, and words that follow "is" or "spends time". */
#define RS_DOINGS(X)                                        \
    X(UNKNOWN, UNKNOWN, "outside Python")                   \
    X(COMMUNICATION, UNKNOWN, "waiting for other ranks")    \
    X(NATIVE, UNKNOWN, "in native code")                    \
    X(LOADING, DATA_LOADING, "loading data")                \
    X(CHECKPOINT, CHECKPOINT, "saving a checkpoint")        \
    X(COLLECTING, GARBAGE_COLLECTION, "collecting garbage") \
    X(LOCK, LOCK, "waiting for a lock or another thread")   \
    X(IO, IO, "waiting for a file, a pipe or a socket")     \
    X(USER_CODE, USER_CODE, "in its own code")

#define RS_DECLARE_DOING(symbol, cause, words) RS_DOING_##symbol,
enum rs_doing {
    RS_DOINGS(RS_DECLARE_DOING) RS_DOING_COUNT
};

/* What a stack says by itself. */
struct rs_stack_signs {
    enum rs_doing purpose; /* LOADING or CHECKPOINT, by any frame; or UNKNOWN */
    enum rs_doing inner;   /* by the frames from the user's innermost one inwards; or UNKNOWN */
    bool ends_in_library;
    bool starts_thread;
    bool awaits_input; /* it waits as an idle server does: on a queue, a socket, a broadcast or a terminal */
};

struct rs_stack_signs rs_stack_signs(const char *stack);
enum rs_doing rs_doing_of(const struct rs_sample *sample, const struct rs_stack_signs *signs, bool has_gpu);
/* Whether the thread waits on a futex while another holds the GIL. */
bool rs_may_await_gil(const struct rs_sample *sample);
/* Whether the thread sleeps on something that no timer ends. */
bool rs_is_blocked(const struct rs_sample *sample);
/* What an annotation's name says: LOADING, CHECKPOINT, COLLECTING, NATIVE for PyTorch's own, or USER_CODE. */
enum rs_doing rs_doing_named(const char *name);
/* Whether its record shows one. */
bool rs_rank_has_gpu(const struct rs_rank *rank);

enum rs_cause_kind rs_doing_cause(enum rs_doing doing);
const char *rs_doing_words(enum rs_doing doing, bool has_gpu);
