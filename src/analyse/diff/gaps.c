#include "analyse/diff/gaps.h"

static int by_beginning(const void *a, const void *b)
{
    return RS_COMPARE(((const struct rs_merged_gap *)a)->span.first_ns,
                      ((const struct rs_merged_gap *)b)->span.first_ns);
}

static void merge_overlaps(rs_merged_gaps *gaps)
{
    size_t kept = 0;
    int64_t total_ns = 0;
    for (size_t i = 0; i < gaps->count;) {
        struct rs_span span = gaps->items[i].span;
        for (; i < gaps->count && gaps->items[i].span.first_ns <= span.last_ns; i++) {
            rs_span_join(&span, gaps->items[i].span);
        }
        gaps->items[kept++] = (struct rs_merged_gap){span, total_ns};
        total_ns += span.last_ns - span.first_ns;
    }
    gaps->count = kept;
}

rs_merged_gaps rs_merged_gaps_find(const struct rs_job *job)
{
    rs_merged_gaps gaps = {0};
    RS_VEC_FOR (rank, &job->ranks) {
        RS_VEC_FOR (gap, &(*rank)->gaps) {
            if (gap->count != 0 && gap->from_ns != RS_NO_TIME && gap->from_ns <= gap->to_ns) {
                RS_VEC_PUSH(&gaps, (struct rs_merged_gap){{gap->from_ns, gap->to_ns}});
            }
        }
    }
    RS_VEC_SORT(&gaps, by_beginning);
    merge_overlaps(&gaps);
    return gaps;
}

/* The last that has begun by then, or NULL. */
static const struct rs_merged_gap *latest_gap(const rs_merged_gaps *gaps, int64_t ns)
{
    size_t low = 0;
    size_t high = gaps->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (gaps->items[middle].span.first_ns <= ns) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low > 0 ? &gaps->items[low - 1] : NULL;
}

bool rs_merged_gaps_cover(const rs_merged_gaps *gaps, int64_t ns)
{
    const struct rs_merged_gap *gap = latest_gap(gaps, ns);
    return gap != NULL && ns <= gap->span.last_ns;
}

static int64_t length_before(const rs_merged_gaps *gaps, int64_t ns)
{
    const struct rs_merged_gap *gap = latest_gap(gaps, ns);
    return gap != NULL ? gap->earlier_ns + (RS_MIN(ns, gap->span.last_ns) - gap->span.first_ns) : 0;
}

int64_t rs_merged_gaps_between(const rs_merged_gaps *gaps, int64_t from_ns, int64_t to_ns)
{
    return from_ns < to_ns ? length_before(gaps, to_ns) - length_before(gaps, from_ns) : 0;
}
