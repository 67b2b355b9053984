/* The ranks' last stacks, merged into groups of equal ones. */
#pragma once

#include "analyse/cause/doing.h"
#include "analyse/finding.h"

/* Symbol, and where the stack comes from. A rank's main thread is shown by the first of these that it has. */
#define RS_STACK_SOURCES(X)   \
    X(EXCEPTION, "exception") \
    X(SAMPLES, "samples")     \
    X(LOG, "log")             \
    X(CALL, "unfinished_call")

#define RS_DECLARE_STACK_SOURCE(symbol, name) RS_STACK_FROM_##symbol,
enum rs_stack_source {
    RS_STACK_SOURCES(RS_DECLARE_STACK_SOURCE)
};

struct rs_stack_group {
    const char *stack;
    enum rs_thread_role role;
    enum rs_stack_source source;
    enum rs_doing doing; /* of samples */
    bool has_gpu;
    rs_rank_set ranks;
    const char *host; /* if all its ranks have the same one */
};

struct rs_stack_groups {
    RS_VEC(struct rs_stack_group) list; /* main threads first, and of those the smallest group first */
    rs_rank_set without_stack;
};

/* `all_threads` adds the other threads and the child processes of each rank's last dump. */
struct rs_stack_groups rs_group_stacks(const struct rs_job *job, bool all_threads);
void rs_stack_groups_free(struct rs_stack_groups *groups);
const char *rs_stack_source_name(enum rs_stack_source source);
