#include "analyse/align/fit.h"

#include "analyse/robust.h"

#include <math.h>

/* The anchors on either side of the nearest end that may be its partner. */
#define BAND 3
#define NO_LINK UINT32_MAX
#define REFINEMENTS 4
/* Takes any shift out of the range that is searched. Longer leads count as this, so that sums cannot overflow. */
#define HOPELESS_LEAD_NS (3 * RS_MAX_SHIFT_NS)

struct tolerances {
    int64_t error_ns; /* between the ends of a pair that barely overlaps */
    int64_t apart_ns; /* between a pair that does not overlap at all */
    int64_t firm_ns;  /* an overlap that is good however long the two are */
};

/* The best chain of pairs so far, by its last link. */
struct chain {
    double score;
    uint32_t link;
};

struct link {
    struct rs_pair pair;
    uint32_t previous;
};

struct pairing {
    const struct rs_list *first;
    const struct rs_list *second;
    struct rs_shift shift;
    struct tolerances limits;
    RS_VEC(struct link) links;
};

double rs_closeness(int64_t error_ns, int64_t pace_ns)
{
    return logf(1 + (float)pace_ns / (fabsf((float)error_ns) + RS_US));
}

static int64_t shifted(const struct rs_shift *shift, int64_t ns)
{
    return ns + shift->ns + (int64_t)(shift->drift * (double)(ns - shift->origin_ns));
}

static int64_t shorter(const struct rs_item *a, const struct rs_item *b)
{
    return RS_MIN(a->end_ns - a->start_ns, b->end_ns - b->start_ns);
}

/* Neighbours on one stream touch, so a pair whose ends are unusually far apart must overlap well. */
static double weigh(const struct pairing *pairing, const struct rs_item *a, const struct rs_item *b, int64_t end_ns)
{
    int64_t start_ns = end_ns - (b->end_ns - b->start_ns);
    int64_t overlap_ns = RS_MIN(a->end_ns, end_ns) - RS_MAX(a->start_ns, start_ns);
    int64_t error_ns = llabs(a->end_ns - end_ns);
    bool close = overlap_ns >= -pairing->limits.apart_ns && error_ns <= pairing->limits.error_ns;
    if ((close || overlap_ns > RS_MIN(shorter(a, b) / RS_NEAR_DIVISOR, pairing->limits.firm_ns)) &&
        rs_items_agree(a, b)) {
        return rs_closeness(error_ns, pairing->second->pace_ns);
    }
    return 0;
}

/* A longest common subsequence within a band. best[i] is the best chain that uses only the anchors before `from` + i.
 */
static struct chain find_best_chain(struct pairing *pairing)
{
    const rs_items *anchors = &pairing->first->anchors;
    RS_VEC(struct chain) best = {0};
    size_t near = rs_list_seek(pairing->first, shifted(&pairing->shift, pairing->second->anchors.items[0].order));
    size_t from = near - RS_MIN(near, BAND);
    RS_VEC_PUSH(&best, (struct chain){.link = NO_LINK});
    RS_VEC_FOR (b, &pairing->second->anchors) {
        int64_t latest_ns = shifted(&pairing->shift, b->order);
        while (near < anchors->count && anchors->items[near].order < latest_ns) {
            near++;
        }
        size_t low = near - RS_MIN(near, BAND);
        size_t high = RS_MIN(near + BAND, anchors->count);
        while (best.count <= high - from) {
            RS_VEC_PUSH(&best, *RS_VEC_LAST(&best));
        }
        struct chain before = best.items[low - from];
        for (size_t i = low; i < high; i++) {
            struct chain *here = &best.items[i - from + 1];
            struct chain without = *here;
            double weight = weigh(pairing, &anchors->items[i], b, latest_ns - (b->order - b->end_ns));
            *here = here[-1].score > here->score ? here[-1] : *here;
            if (weight > 0 && before.score + weight > here->score) {
                *here = (struct chain){before.score + weight, (uint32_t)pairing->links.count};
                RS_VEC_PUSH(&pairing->links, (struct link){{anchors->items[i].place, b->place}, before.link});
            }
            before = without;
        }
    }
    struct chain found = *RS_VEC_LAST(&best);
    RS_VEC_FREE(&best);
    return found;
}

static size_t count_between(const struct rs_list *list, const struct rs_list *other, int64_t shift_ns)
{
    return rs_list_seek(list, RS_VEC_LAST(&other->anchors)->order + shift_ns + 1) -
           rs_list_seek(list, other->anchors.items[0].start_ns + shift_ns);
}

enum measure {
    LEAD,
    ERROR,
    TRANSFER
};

static int64_t median_of(const struct pairing *pairing, const struct rs_pair *pairs, size_t count, enum measure measure)
{
    double *values = rs_realloc(NULL, count, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        const struct rs_item *a = &pairing->first->items.items[pairs[i].first];
        const struct rs_item *b = &pairing->second->items.items[pairs[i].second];
        int64_t lead_ns = a->end_ns - shifted(&pairing->shift, b->end_ns);
        lead_ns = RS_MAX(-HOPELESS_LEAD_NS, RS_MIN(lead_ns, HOPELESS_LEAD_NS));
        values[i] = measure == LEAD ? lead_ns : measure == ERROR ? llabs(lead_ns) : shorter(a, b);
    }
    int64_t median = (int64_t)rs_median(values, count);
    free(values);
    return median;
}

static struct rs_fit pair_up(struct pairing *pairing)
{
    struct rs_fit fit = {.shift = pairing->shift};
    if (pairing->first->anchors.count == 0 || pairing->second->anchors.count == 0 ||
        llabs(fit.shift.ns) > RS_MAX_SHIFT_NS) {
        return fit;
    }
    struct chain chain = find_best_chain(pairing);
    for (uint32_t link = chain.link; link != NO_LINK; link = pairing->links.items[link].previous) {
        fit.pairs.capacity++;
    }
    fit.pairs.count = fit.pairs.capacity;
    fit.pairs.items = rs_alloc(fit.pairs.count, sizeof *fit.pairs.items);
    for (size_t i = fit.pairs.count; i-- > 0; chain.link = pairing->links.items[chain.link].previous) {
        fit.pairs.items[i] = pairing->links.items[chain.link].pair;
    }
    RS_VEC_FREE(&pairing->links);
    size_t of_first = count_between(pairing->first, pairing->second, fit.shift.ns);
    size_t of_second = count_between(pairing->second, pairing->first, -fit.shift.ns);
    fit.possible = RS_MIN(of_first, of_second);
    fit.score = chain.score;
    if (fit.pairs.count > 0) {
        fit.error_ns = median_of(pairing, fit.pairs.items, fit.pairs.count, ERROR);
        fit.transfer_ns = median_of(pairing, fit.pairs.items, fit.pairs.count, TRANSFER);
    }
    return fit;
}

struct rs_fit rs_fit_overlapping(const struct rs_list *first, const struct rs_list *second, int64_t shift_ns)
{
    const struct tolerances limits = {2 * RS_STAMP_ERROR_NS, RS_STAMP_ERROR_NS, RS_STAMP_ERROR_NS};
    return pair_up(&(struct pairing){first, second, {shift_ns}, limits});
}

static int64_t middle_end(const struct pairing *pairing, const struct rs_pair *pairs, size_t count)
{
    return pairing->second->items.items[pairs[count / 2].second].end_ns;
}

/* The drift comes from the first and the last third of the pairs. */
static void improve_shift(struct pairing *pairing, const rs_pairs *pairs)
{
    size_t third = pairs->count / 3;
    const struct rs_pair *late = pairs->items + pairs->count - third;
    int64_t span_ns = third > 0 ? middle_end(pairing, late, third) - middle_end(pairing, pairs->items, third) : 0;
    if (pairs->count >= RS_MIN_PAIRS_FOR_DRIFT && span_ns > 0) {
        int64_t gained_ns = median_of(pairing, late, third, LEAD) - median_of(pairing, pairs->items, third, LEAD);
        double drift = pairing->shift.drift + (double)gained_ns / (double)span_ns;
        int64_t origin_ns = middle_end(pairing, pairs->items, pairs->count);
        pairing->shift = (struct rs_shift){shifted(&pairing->shift, origin_ns) - origin_ns,
                                           fmax(-RS_MAX_CLOCK_DRIFT, fmin(drift, RS_MAX_CLOCK_DRIFT)), origin_ns};
    }
    pairing->shift.ns += median_of(pairing, pairs->items, pairs->count, LEAD);
}

struct rs_fit rs_fit_from(const struct rs_list *first, const struct rs_list *second, int64_t shift_ns)
{
    int64_t near_ns = second->pace_ns / RS_NEAR_DIVISOR;
    struct pairing pairing = {first, second, {shift_ns}, {near_ns, near_ns, INT64_MAX}};
    struct rs_fit fit = pair_up(&pairing);
    for (int i = 0; i < REFINEMENTS && fit.pairs.count > 0; i++) {
        improve_shift(&pairing, &fit.pairs);
        int64_t error_ns = median_of(&pairing, fit.pairs.items, fit.pairs.count, ERROR);
        error_ns = RS_MIN(error_ns, RS_MAX_SHIFT_NS) * RS_MAX_ERROR_FACTOR + RS_US;
        pairing.limits = (struct tolerances){error_ns, RS_MIN(error_ns, near_ns), INT64_MAX};
        struct rs_fit better = pair_up(&pairing);
        bool settled = better.pairs.count <= fit.pairs.count;
        rs_fit_free(&fit);
        fit = better;
        if (settled) {
            break;
        }
    }
    return fit;
}

void rs_fit_free(struct rs_fit *fit)
{
    RS_VEC_FREE(&fit->pairs);
}
