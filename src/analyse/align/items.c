#include "analyse/align/items.h"

#include "analyse/match.h"
#include "analyse/robust.h"

static bool runs_as_sendrecv(uint8_t kind)
{
    return kind == RS_OP_SENDRECV || kind == RS_OP_ALL_TO_ALL || kind == RS_OP_GATHER || kind == RS_OP_SCATTER;
}

struct rs_item rs_item_of(struct rs_op *op, struct rs_child *child)
{
    bool placed = rs_op_is_placed(op) && op->start_ns >= RS_EARLIEST_NS;
    struct rs_item item = {
        .start_ns = op->start_ns,
        .end_ns = placed ? op->end_ns : RS_NO_TIME,
        .bytes = child != NULL ? child->bytes : op->bytes,
        .seq = child != NULL ? child->index : op->seq,
        .op = op,
        .child = child,
        .kind = child != NULL || rs_kind_has_peer(op->kind) ? RS_OP_SEND : op->kind,
    };
    item.bytes = runs_as_sendrecv(item.kind) ? RS_UNKNOWN : item.bytes;
    /* Kernels on two streams end in one order everywhere, whereas gloo's calls are made in one order. */
    bool by_call = op->timing == RS_TIMING_HOST && op->enqueue_ns != RS_NO_TIME;
    item.order = by_call ? op->enqueue_ns : placed && op->timing != RS_TIMING_HOST ? op->end_ns : rs_op_time(op);
    item.order = op->state == RS_STATE_DONE ? item.order : INT64_MAX;
    return item;
}

bool rs_kind_is_vague(uint8_t kind)
{
    return kind == RS_OP_UNKNOWN || kind == RS_OP_SENDRECV;
}

static bool kind_may_be(uint8_t vague, uint8_t kind)
{
    return vague == RS_OP_UNKNOWN || (vague == RS_OP_SENDRECV && runs_as_sendrecv(kind));
}

static bool equal_or_unknown(int64_t a, int64_t b)
{
    return a == b || a == RS_UNKNOWN || b == RS_UNKNOWN;
}

bool rs_items_agree(const struct rs_item *a, const struct rs_item *b)
{
    return (a->kind == b->kind || kind_may_be(a->kind, b->kind) || kind_may_be(b->kind, a->kind)) &&
           equal_or_unknown(a->bytes, b->bytes) && equal_or_unknown(a->seq, b->seq);
}

bool rs_item_is_anchor(const struct rs_item *item)
{
    return item->end_ns != RS_NO_TIME && (rs_kind_synchronises(item->kind) || rs_kind_is_vague(item->kind));
}

bool rs_op_is_p2p(const struct rs_rank *rank, const struct rs_op *op)
{
    struct rs_detail detail = op->kind == RS_OP_SENDRECV ? rs_op_detail(rank, op) : (struct rs_detail){0};
    for (size_t i = 0; i < detail.child_count; i++) {
        if (detail.children[i].kind == RS_CHILD_PEER) {
            return true;
        }
    }
    return rs_kind_has_peer(op->kind);
}

static int by_order(const void *a, const void *b)
{
    const struct rs_item *left = a;
    const struct rs_item *right = b;
    return left->order != right->order ? RS_COMPARE(left->order, right->order) : RS_COMPARE(left->place, right->place);
}

void rs_list_sort(struct rs_list *list)
{
    bool sorted = true;
    for (size_t i = 0; i < list->items.count; i++) {
        list->items.items[i].place = (uint32_t)i;
        sorted &= i == 0 || list->items.items[i - 1].order <= list->items.items[i].order;
    }
    if (!sorted) {
        RS_VEC_SORT(&list->items, by_order);
    }
    rs_list_find_anchors(list);
}

static int64_t find_pace(const rs_items *anchors)
{
    if (anchors->count < 2) {
        return anchors->count == 1 ? anchors->items[0].end_ns - anchors->items[0].start_ns : 0;
    }
    double *steps = rs_alloc(anchors->count - 1, sizeof *steps);
    for (size_t i = 1; i < anchors->count; i++) {
        steps[i - 1] = anchors->items[i].order - anchors->items[i - 1].order;
    }
    int64_t pace_ns = (int64_t)rs_median(steps, anchors->count - 1);
    free(steps);
    return pace_ns;
}

void rs_list_find_anchors(struct rs_list *list)
{
    bool any_anchor = false;
    RS_VEC_FOR (item, &list->items) {
        item->place = (uint32_t)(item - list->items.items);
        any_anchor |= rs_item_is_anchor(item);
    }
    int64_t latest_ns = RS_NO_TIME;
    list->anchors.count = 0;
    RS_VEC_FOR (item, &list->items) {
        if (any_anchor ? rs_item_is_anchor(item) : item->end_ns != RS_NO_TIME) {
            latest_ns = RS_MAX(latest_ns, item->end_ns);
            RS_VEC_PUSH(&list->anchors, *item)->order = latest_ns;
        }
    }
    int64_t pace_ns = find_pace(&list->anchors);
    list->pace_ns = RS_MAX(pace_ns, RS_US);
}

size_t rs_list_seek(const struct rs_list *list, int64_t ns)
{
    size_t low = 0;
    size_t high = list->anchors.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (list->anchors.items[middle].order < ns) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

void rs_list_free(struct rs_list *list)
{
    RS_VEC_FREE(&list->items);
    RS_VEC_FREE(&list->anchors);
}
