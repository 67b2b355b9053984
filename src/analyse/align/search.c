#include "analyse/align/search.h"

#include "analyse/robust.h"

/* Shifts are proposed by laying a few runs of the second list against each place of the first. */
#define RUNS 5
#define RUN_LENGTH 12
#define PROPOSALS_PER_RUN 3
#define MAX_PLACES 8192
#define MAX_FITS (RUNS * PROPOSALS_PER_RUN + 1)

struct scored_shift {
    double score;
    int64_t shift_ns;
};

struct shift_search {
    const struct rs_list *first;
    const struct rs_list *second;
    struct rs_fit fits[MAX_FITS];
    size_t count;
};

/* The closeness of a run of the second list's anchors to the nearest of the first's, from `place` on. */
static double score_run(const struct shift_search *search, size_t run, size_t place, int64_t shift_ns)
{
    const rs_items *first = &search->first->anchors;
    const rs_items *second = &search->second->anchors;
    size_t last = RS_MIN(first->count - 1, place + 4 * RUN_LENGTH);
    double score = 0;
    for (size_t i = run + 1; i < RS_MIN(run + RUN_LENGTH, second->count); i++) {
        int64_t end_ns = second->items[i].end_ns + shift_ns;
        while (place < last &&
               llabs(first->items[place + 1].end_ns - end_ns) <= llabs(first->items[place].end_ns - end_ns)) {
            place++;
        }
        if (rs_items_agree(&first->items[place], &second->items[i])) {
            score += rs_closeness(first->items[place].end_ns - end_ns, search->second->pace_ns);
        }
    }
    return score;
}

static bool same_solution(const struct shift_search *search, const struct rs_fit *fit, int64_t shift_ns)
{
    return llabs(fit->shift.ns - shift_ns) / 2 <= RS_MAX(search->second->pace_ns / RS_SHARP_DIVISOR, fit->error_ns);
}

static void try_shift(struct shift_search *search, int64_t shift_ns)
{
    for (size_t i = 0; i < search->count; i++) {
        if (search->fits[i].pairs.count > 0 && llabs(search->fits[i].shift.ns - shift_ns) <= search->fits[i].error_ns) {
            return;
        }
    }
    search->fits[search->count++] = rs_fit_from(search->first, search->second, shift_ns);
}

static void try_run(struct shift_search *search, size_t run, int64_t expected_ns)
{
    const struct rs_item *anchor = &search->second->anchors.items[run];
    struct scored_shift best[PROPOSALS_PER_RUN] = {0};
    size_t middle = rs_list_seek(search->first, anchor->end_ns + expected_ns);
    size_t end = RS_MIN(middle + MAX_PLACES / 2, search->first->anchors.count);
    for (size_t place = middle - RS_MIN(middle, MAX_PLACES / 2); place < end; place++) {
        struct scored_shift proposal = {.shift_ns = search->first->anchors.items[place].end_ns - anchor->end_ns};
        if (llabs(proposal.shift_ns) > RS_MAX_SHIFT_NS ||
            !rs_items_agree(&search->first->anchors.items[place], anchor)) {
            continue;
        }
        proposal.score = score_run(search, run, place, proposal.shift_ns);
        for (size_t i = 0; i < PROPOSALS_PER_RUN; i++) {
            if (proposal.score > best[i].score) {
                struct scored_shift displaced = best[i];
                best[i] = proposal;
                proposal = displaced;
            }
        }
    }
    for (size_t i = 0; i < PROPOSALS_PER_RUN && best[i].score > 0; i++) {
        try_shift(search, best[i].shift_ns);
    }
}

/* Ranks that profile the same steps hold the same operations, place for place. */
static void try_same_places(struct shift_search *search)
{
    size_t count = search->first->anchors.count;
    double *leads = rs_alloc(count, sizeof *leads);
    for (size_t i = 0; i < count; i++) {
        leads[i] = search->first->anchors.items[i].end_ns - search->second->anchors.items[i].end_ns;
    }
    try_shift(search, (int64_t)rs_median(leads, count));
    free(leads);
}

static double mean_closeness(const struct rs_fit *fit)
{
    return fit->score / (double)RS_MAX(fit->pairs.count, 1);
}

static bool tighter(const struct rs_fit *fit, const struct rs_fit *other)
{
    return fit->pairs.count >= RS_MIN_PAIRS && 2 * fit->pairs.count >= other->pairs.count &&
           mean_closeness(fit) - mean_closeness(other) > RS_CLEAR_GAIN_EACH && 2 * fit->error_ns < other->error_ns;
}

/* One pair of each fit is close only because the shift was chosen to make it so. */
static bool clearly_tighter(const struct rs_fit *fit, const struct rs_fit *other)
{
    double gain = (mean_closeness(fit) - mean_closeness(other)) * ((double)fit->pairs.count - 1);
    return tighter(fit, other) && gain > RS_CLEAR_GAIN;
}

static bool is_whole(const struct shift_search *search, const struct rs_fit *fit)
{
    return fit->pairs.count == search->first->anchors.count && fit->pairs.count == search->second->anchors.count;
}

static bool is_credible(const struct rs_fit *fit)
{
    return fit->pairs.count >= RS_MIN_PAIRS && rs_fit_share(fit) >= RS_MIN_PAIRED_SHARE;
}

/* Whether `fit` stands against a rival that lines the lists up differently. */
static bool beats(const struct shift_search *search, const struct rs_fit *fit, const struct rs_fit *rival)
{
    if (!is_credible(rival) || same_solution(search, fit, rival->shift.ns)) {
        return true;
    }
    bool as_long = 4 * rival->pairs.count >= 3 * fit->pairs.count;
    if (clearly_tighter(rival, fit) || (as_long && mean_closeness(rival) - mean_closeness(fit) > RS_CLEAR_GAIN_EACH)) {
        return false;
    }
    /* A rival that is as tight and as dense, and only covers less, is another step of the same loop. */
    bool sparser = rs_fit_share(rival) < rs_fit_share(fit) * 3 / 4;
    bool ahead = tighter(fit, rival) && fit->pairs.count > rival->pairs.count;
    return is_whole(search, fit) || clearly_tighter(fit, rival) || ahead || sparser ||
           2 * rival->pairs.count < fit->pairs.count;
}

static struct rs_fit *find_undisputed(struct shift_search *search)
{
    struct rs_fit *found = NULL;
    for (struct rs_fit *fit = search->fits; fit < search->fits + search->count; fit++) {
        bool sharp = fit->error_ns <= search->second->pace_ns / RS_SHARP_DIVISOR;
        bool stands = is_credible(fit) && (sharp || is_whole(search, fit));
        for (size_t i = 0; i < search->count && stands; i++) {
            stands = beats(search, fit, &search->fits[i]);
        }
        found = stands && (found == NULL || fit->score > found->score) ? fit : found;
    }
    return found;
}

static bool is_overruled(const struct shift_search *search, const struct rs_fit *expected, int64_t expected_ns)
{
    /* Any two operations can be made to end together, so a pair or two count only if they did so unaided. */
    bool thin = expected->pairs.count < RS_MIN_PAIRS &&
                llabs(expected->shift.ns - expected_ns) + expected->error_ns > RS_EXACT_ERROR_NS;
    bool overruled = expected->pairs.count < RS_MIN_PAIRS && rs_fit_share(expected) < RS_MIN_PAIRED_SHARE;
    for (const struct rs_fit *fit = search->fits; fit < search->fits + search->count; fit++) {
        bool fuller = fit->pairs.count > expected->pairs.count && rs_fit_share(expected) < rs_fit_share(fit) * 3 / 4;
        overruled |=
            is_credible(fit) && (clearly_tighter(fit, expected) || thin || (fuller && !clearly_tighter(expected, fit)));
    }
    return overruled;
}

/* Improving a shift may carry it to whichever step is nearest, so only a small move still counts as expected. */
static struct rs_fit fit_as_expected(const struct shift_search *search, int64_t expected_ns)
{
    struct rs_fit moved = rs_fit_from(search->first, search->second, expected_ns);
    struct rs_fit unmoved = rs_fit_overlapping(search->first, search->second, expected_ns);
    bool near = llabs(moved.shift.ns - expected_ns) <= RS_SYNCHRONISED_CLOCKS_NS;
    bool noisy = unmoved.error_ns / 2 <= moved.error_ns && unmoved.pairs.count > moved.pairs.count;
    rs_fit_free(near && !noisy ? &unmoved : &moved);
    return near && !noisy ? moved : unmoved;
}

struct rs_fit rs_fit_search(const struct rs_list *first, const struct rs_list *second, int64_t expected_ns)
{
    struct shift_search search = {first, second};
    struct rs_fit chosen = fit_as_expected(&search, expected_ns);
    size_t count = second->anchors.count;
    size_t fewest = RS_MIN(first->anchors.count, count);
    bool exact =
        chosen.error_ns <= RS_EXACT_ERROR_NS && (double)chosen.pairs.count >= RS_EXACT_FIT_SHARE * (double)fewest;
    if (fewest == 0 || exact || is_whole(&search, &chosen)) {
        return chosen;
    }
    if (first->anchors.count == count) {
        try_same_places(&search);
    }
    for (size_t run = 0; run < RS_MIN(RUNS, count); run++) {
        size_t last_start = RS_MAX(count - RS_MIN(count, RUN_LENGTH), RS_MIN(count, RUNS) - 1);
        try_run(&search, count < RUNS ? run : last_start * run / (RUNS - 1), expected_ns);
    }
    if (is_overruled(&search, &chosen, expected_ns)) {
        struct rs_fit *found = find_undisputed(&search);
        rs_fit_free(&chosen);
        if (found != NULL) {
            chosen = *found;
            found->pairs = (rs_pairs){0};
        }
    }
    for (size_t i = 0; i < search.count; i++) {
        rs_fit_free(&search.fits[i]);
    }
    return chosen;
}
