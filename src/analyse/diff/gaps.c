#include "analyse/diff/holes.h"

static int by_beginning(const void *a, const void *b)
{
    return RS_COMPARE(((const struct rs_hole *)a)->span.first_ns, ((const struct rs_hole *)b)->span.first_ns);
}

static void merge_overlaps(rs_holes *holes)
{
    size_t kept = 0;
    int64_t total_ns = 0;
    for (size_t i = 0; i < holes->count;) {
        struct rs_span span = holes->items[i].span;
        for (; i < holes->count && holes->items[i].span.first_ns <= span.last_ns; i++) {
            rs_span_join(&span, holes->items[i].span);
        }
        holes->items[kept++] = (struct rs_hole){span, total_ns};
        total_ns += span.last_ns - span.first_ns;
    }
    holes->count = kept;
}

rs_holes rs_holes_find(const struct rs_job *job)
{
    rs_holes holes = {0};
    RS_VEC_FOR (rank, &job->ranks) {
        RS_VEC_FOR (gap, &(*rank)->gaps) {
            if (gap->count != 0 && gap->from_ns != RS_NO_TIME && gap->from_ns <= gap->to_ns) {
                RS_VEC_PUSH(&holes, (struct rs_hole){{gap->from_ns, gap->to_ns}});
            }
        }
    }
    RS_VEC_SORT(&holes, by_beginning);
    merge_overlaps(&holes);
    return holes;
}

/* The last that has begun by then, or NULL. */
static const struct rs_hole *latest_hole(const rs_holes *holes, int64_t ns)
{
    size_t low = 0;
    size_t high = holes->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (holes->items[middle].span.first_ns <= ns) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low > 0 ? &holes->items[low - 1] : NULL;
}

bool rs_holes_cover(const rs_holes *holes, int64_t ns)
{
    const struct rs_hole *hole = latest_hole(holes, ns);
    return hole != NULL && ns <= hole->span.last_ns;
}

static int64_t length_before(const rs_holes *holes, int64_t ns)
{
    const struct rs_hole *hole = latest_hole(holes, ns);
    return hole != NULL ? hole->earlier_ns + (RS_MIN(ns, hole->span.last_ns) - hole->span.first_ns) : 0;
}

int64_t rs_holes_between(const rs_holes *holes, int64_t from_ns, int64_t to_ns)
{
    return from_ns < to_ns ? length_before(holes, to_ns) - length_before(holes, from_ns) : 0;
}
