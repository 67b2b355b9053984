#include "plugin/collect/children.h"

#include "plugin/collect/stamps.h"

#include <stdlib.h>

#define FIRST_CAPACITY 64

static int64_t if_within(int64_t value, int64_t most)
{
    return value >= 0 && value <= most ? value : RS_UNKNOWN;
}

/* A reader refuses a whole block for one number beyond the limits, and these come from NCCL unchecked. */
static struct rs_child within_limits(struct rs_child child)
{
    child.bytes = if_within(child.bytes, RS_MAX_BYTES);
    child.index = if_within(child.index, INT64_MAX);
    child.peer = rs_sane_rank(child.peer);
    child.gpu_wait_ns = if_within(child.gpu_wait_ns, RS_MAX_TIME);
    child.peer_wait_ns = if_within(child.peer_wait_ns, RS_MAX_TIME);
    child.wire_ns = if_within(child.wire_ns, RS_MAX_TIME);
    return child;
}

static void add(struct rs_child_list *list, const struct rs_child *child)
{
    if (list->count == list->capacity) {
        size_t capacity = RS_MAX(FIRST_CAPACITY, list->capacity * 2);
        struct rs_child *items = realloc(list->items, capacity * sizeof *items);
        if (items == NULL) {
            return;
        }
        list->items = items;
        list->capacity = capacity;
    }
    list->items[list->count++] = within_limits(*child);
}

void rs_children_add_peer(struct rs_child_list *list, const struct rs_task *task, const struct rs_outcome *outcome)
{
    struct rs_child child = rs_blank_child(RS_CHILD_PEER);
    child.direction = task->call->kind == RS_OP_RECV ? RS_DIRECTION_RECV : RS_DIRECTION_SEND;
    child.peer = rs_sane_rank(task->call->peer);
    child.index = task->call->seq;
    child.bytes = rs_call_bytes(task->call);
    /* Events show a whole launch, which says nothing of one link among many. */
    bool is_whole_exchange = outcome->timing == RS_TIMING_CUDA_EVENT && outcome->state == RS_STATE_DONE &&
                             rs_entries[task->slot].group_kind == RS_OP_ALL_TO_ALL;
    if (!is_whole_exchange) {
        child.start_ns = rs_time_to_unix(outcome->start_ns);
        child.end_ns = rs_time_to_unix(outcome->end_ns);
    }
    add(list, &child);
}

static void time_on_gpu(struct rs_child *child, const struct rs_backlog *backlog, const struct rs_part_slot *part,
                        const struct rs_outcome *outcome)
{
    uint64_t start = RS_LOAD(part->start);
    uint64_t end = RS_LOAD(part->end);
    int64_t start_ns = rs_stamp_to_host(backlog, start);
    /* A channel that starts before its operation is one that was found stale. */
    bool is_stale = RS_LOAD(part->is_stale) || outcome->start_ns == RS_NO_TIME || end < start ||
                    (child->kind == RS_CHILD_CHANNEL && start_ns < outcome->start_ns);
    int64_t waited_ticks = RS_LOAD(part->waited[RS_WAIT_PEER - 1]);
    if (is_stale) {
        return;
    }
    child->start_ns = rs_to_unix(start_ns);
    child->end_ns = end == RS_NO_STAMP ? RS_NO_TIME : rs_to_unix(rs_stamp_to_host(backlog, end));
    if (waited_ticks >= 0) {
        child->peer_wait_ns = rs_gpu_clock_span(&backlog->rank->clock, waited_ticks);
        child->wire_ns =
            end == RS_NO_STAMP ? RS_UNKNOWN : RS_MAX(child->end_ns - child->start_ns - child->peer_wait_ns, 0);
    }
}

static void time_on_host(struct rs_child *child, const struct rs_part_slot *part, const struct rs_outcome *outcome)
{
    uint64_t end = RS_ACQUIRE(part->end);
    child->start_ns = rs_to_unix((int64_t)RS_LOAD(part->start));
    child->end_ns = end == RS_NO_STAMP ? RS_NO_TIME : rs_to_unix((int64_t)end);
    child->gpu_wait_ns = RS_LOAD(part->waited[RS_WAIT_GPU - 1]);
    child->peer_wait_ns = RS_LOAD(part->waited[RS_WAIT_PEER - 1]);
    child->wire_ns = RS_LOAD(part->waited[RS_WAIT_WIRE - 1]);
    /* Some releases never stop a receive's last steps, which then wait for nothing. */
    child->waits_on = outcome->state == RS_STATE_DONE ? RS_WAIT_NONE : RS_LOAD(part->waits_on);
}

static void add_part(struct rs_child_list *list, const struct rs_backlog *backlog, const struct rs_task *task,
                     const struct rs_part_slot *part, const struct rs_outcome *outcome)
{
    struct rs_child child = rs_blank_child(RS_LOAD(part->kind));
    child.direction = RS_LOAD(part->direction);
    child.peer = RS_LOAD(part->peer);
    child.channel = RS_LOAD(part->channel);
    child.index = RS_LOAD(part->index);
    child.bytes = RS_MIN(RS_LOAD(part->bytes), RS_MAX_BYTES);
    if (child.kind == RS_CHILD_PROXY || child.kind == RS_CHILD_STEP || child.kind == RS_CHILD_NET_EVENT) {
        time_on_host(&child, part, outcome);
    } else if (!rs_launch_is_unsure(backlog, task->launch)) {
        time_on_gpu(&child, backlog, part, outcome);
    }
    add(list, &child);
}

static void reverse(struct rs_child *children, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        struct rs_child swapped = children[i];
        children[i] = children[count - 1 - i];
        children[count - 1 - i] = swapped;
    }
}

static void add_open_channels(struct rs_child_list *list, const struct rs_task *task, int64_t start_ns)
{
    struct rs_child child = rs_blank_child(RS_CHILD_CHANNEL);
    child.start_ns = rs_to_unix(start_ns);
    for (uint64_t open = RS_LOAD(rs_op_slot(task->slot)->kernel.open_channels); open != 0; open &= open - 1) {
        child.channel = __builtin_ctzll(open);
        add(list, &child);
    }
}

void rs_children_add_parts(struct rs_child_list *list, const struct rs_backlog *backlog, const struct rs_task *task,
                           const struct rs_outcome *outcome)
{
    size_t first = list->count;
    RS_FOR_PARTS (index, task->slot) {
        /* Proxy operations that only stand in for stamps are not thereby asked for. */
        if (RS_LOAD(rs_part_slot(index)->kind) != RS_CHILD_PROXY || (task->details & RS_DETAIL_PROXY)) {
            add_part(list, backlog, task, rs_part_slot(index), outcome);
        }
    }
    if (list->count > first) {
        reverse(&list->items[first], list->count - first);
    }
    if (outcome->state == RS_STATE_STARTED && task->started > 0 && !(task->details & RS_DETAIL_CHANNEL)) {
        add_open_channels(list, task, outcome->start_ns);
    }
}
