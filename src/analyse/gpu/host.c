#include "analyse/gpu/host.h"

#include "base/text.h"

static enum rs_gpu_part part_of(const struct rs_activity *activity)
{
    if (activity->kind == RS_ACTIVITY_DATA_LOADING || activity->kind == RS_ACTIVITY_GARBAGE_COLLECTION) {
        return activity->kind == RS_ACTIVITY_DATA_LOADING ? RS_GPU_IDLE_LOADING : RS_GPU_IDLE_COLLECTING;
    }
    bool is_optimizer = activity->name != NULL && rs_starts_with(activity->name, "Optimizer.");
    return is_optimizer ? RS_GPU_IDLE_OPTIMIZER : RS_GPU_IDLE_ANNOTATED;
}

static int outer_first(const void *a, const void *b)
{
    const struct rs_host_stretch *left = a;
    const struct rs_host_stretch *right = b;
    return left->from_ns != right->from_ns ? RS_COMPARE(left->from_ns, right->from_ns)
                                           : RS_COMPARE(right->to_ns, left->to_ns);
}

/* Gives the time up to `to_ns` to the open activities, innermost first, and closes those that end by then. */
static void advance(rs_host_stretches *flat, rs_host_stretches *open, int64_t to_ns)
{
    for (; open->count > 0; open->count--) {
        struct rs_host_stretch piece = *RS_VEC_LAST(open);
        piece.from_ns = flat->count > 0 ? RS_MAX(piece.from_ns, RS_VEC_LAST(flat)->to_ns) : piece.from_ns;
        piece.to_ns = RS_MIN(piece.to_ns, to_ns);
        if (piece.from_ns < piece.to_ns) {
            RS_VEC_PUSH(flat, piece);
        }
        if (RS_VEC_LAST(open)->to_ns > to_ns) {
            return;
        }
    }
}

rs_host_stretches rs_host_flatten(const struct rs_rank *rank)
{
    rs_host_stretches nested = {0};
    rs_host_stretches open = {0};
    rs_host_stretches flat = {0};
    RS_VEC_FOR (activity, &rank->activities) {
        if (activity->start_ns != RS_NO_TIME && activity->end_ns > activity->start_ns) {
            RS_VEC_PUSH(&nested, (struct rs_host_stretch){activity->start_ns, activity->end_ns, activity->name,
                                                          part_of(activity)});
        }
    }
    RS_VEC_SORT(&nested, outer_first);
    RS_VEC_FOR (next, &nested) {
        advance(&flat, &open, next->from_ns);
        /* An annotation inside the loader is still data loading. */
        if (open.count > 0 && next->part == RS_GPU_IDLE_ANNOTATED && next->to_ns <= RS_VEC_LAST(&open)->to_ns) {
            next->part = RS_VEC_LAST(&open)->part;
        }
        RS_VEC_PUSH(&open, *next);
    }
    advance(&flat, &open, INT64_MAX);
    RS_VEC_FREE(&nested);
    RS_VEC_FREE(&open);
    return flat;
}

size_t rs_host_seek(const rs_host_stretches *stretches, int64_t ns)
{
    size_t low = 0;
    size_t high = stretches->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (stretches->items[middle].to_ns <= ns) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

const char *rs_host_name_at(const rs_host_stretches *stretches, int64_t ns)
{
    size_t place = rs_host_seek(stretches, ns);
    return place < stretches->count && stretches->items[place].from_ns <= ns ? stretches->items[place].name : NULL;
}
