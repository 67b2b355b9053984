/* Builds an operation's children from its members and parts. */
#pragma once

#include "plugin/collect/outcome.h"
#include "plugin/host/process.h"

/* A list that drops what it has no memory for. */
struct rs_child_list {
    struct rs_child *items;
    size_t count;
    size_t capacity;
};

void rs_children_add_peer(struct rs_child_list *list, const struct rs_task *task, const struct rs_outcome *outcome);
/* The recorded parts; and for an unfinished task, the channels that are still running at any level. */
void rs_children_add_parts(struct rs_child_list *list, const struct rs_backlog *backlog, const struct rs_task *task,
                           const struct rs_outcome *outcome);

static inline int64_t rs_time_to_unix(int64_t monotonic_ns)
{
    return monotonic_ns == RS_NO_TIME ? RS_NO_TIME : rs_to_unix(monotonic_ns);
}
