#include "write/timeline/arrows.h"

#include "base/order.h"

static int compare_ends(struct rs_part a, struct rs_part b, uint64_t a_id, uint64_t b_id)
{
    const int orders[] = {RS_COMPARE(a.slot, b.slot), RS_COMPARE(a.op, b.op), RS_COMPARE(a_id, b_id)};
    return RS_FIRST_ORDER(orders);
}

static int by_source(const void *left, const void *right)
{
    const struct rs_arrow *a = left;
    const struct rs_arrow *b = right;
    return compare_ends(a->from, b->from, a->id, b->id);
}

static int by_target(const void *left, const void *right)
{
    const struct rs_arrow *a = left;
    const struct rs_arrow *b = right;
    return compare_ends(a->to, b->to, a->id, b->id);
}

static int64_t duration_of(const struct rs_match *match, struct rs_part part)
{
    const struct rs_rank *rank = match->job->ranks.items[part.slot];
    const struct rs_op *op = &rank->ops.items[part.op];
    return part.child == RS_NO_CHILD ? rs_op_duration(op) : rs_child_duration(op, &rank->children.items[part.child]);
}

static void add_arrows(struct rs_arrows *arrows, const struct rs_match *match, const struct rs_instance *instance)
{
    const struct rs_part *parts = rs_match_parts(match, instance);
    const struct rs_part *last = parts;
    while (last->slot != instance->shortest_slot) {
        last++;
    }
    for (const struct rs_part *part = parts; part < parts + instance->joined; part++) {
        if (duration_of(match, *part) - instance->shortest_ns >= RS_LEAST_DRAWN_WAIT) {
            struct rs_arrow arrow = {++arrows->last_id, *last, *part};
            RS_VEC_PUSH(&arrows->by_source, arrow);
            RS_VEC_PUSH(&arrows->by_target, arrow);
        }
    }
}

void rs_arrows_find(struct rs_arrows *arrows, struct rs_match *match)
{
    arrows->by_source.count = 0;
    arrows->by_target.count = 0;
    rs_match_list_parts(match);
    RS_VEC_FOR (instance, &match->instances) {
        if (rs_instance_last(match, instance) != RS_UNKNOWN) {
            add_arrows(arrows, match, instance);
        }
    }
    RS_VEC_SORT(&arrows->by_source, by_source);
    RS_VEC_SORT(&arrows->by_target, by_target);
}

void rs_arrows_free(struct rs_arrows *arrows)
{
    RS_VEC_FREE(&arrows->by_source);
    RS_VEC_FREE(&arrows->by_target);
}
