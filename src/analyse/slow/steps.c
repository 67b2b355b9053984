#include "analyse/slow/steps.h"

#include "analyse/robust.h"

#include <math.h>
#include <string.h>

#define MAX_SAMPLES 1536
#define MAX_PERIOD 512
/* The true period's multiples fit as well as it does, and one of them best by chance. */
#define NEARLY_AS_GOOD 0.3
#define NEGLIGIBLE_MISFIT 2e-3
/* A period must explain this many times the variation that it leaves. */
#define CLEAR_GAIN 2.5
/* One wild step should not hide the pattern: a factor of e counts as much as any. */
#define MAX_MISFIT 1.0
/* An operation that comes less often than this is logging or a checkpoint, if anything comes more often. */
#define USUAL_STEPS 8
#define STEPS_SAMPLED 32
#define RARE_ANCHOR_ONE_IN 4
#define EVEN_RATIO 1.8
#define RARE_SHARE 0.004

static double misfit(const double *logs, size_t count, size_t period)
{
    double sum = 0;
    for (size_t i = period; i < count; i++) {
        double difference = logs[i] - logs[i - period];
        sum += RS_MIN(difference * difference, MAX_MISFIT);
    }
    return sum / (double)(count - period);
}

size_t rs_find_period(const double *durations, size_t count)
{
    double logs[MAX_SAMPLES];
    double misfits[MAX_PERIOD + 1];
    size_t skipped = count > MAX_SAMPLES ? (count - MAX_SAMPLES) / 2 : 0;
    count = RS_MIN(count, MAX_SAMPLES);
    size_t longest = RS_MIN(count * 2 / 5, MAX_PERIOD);
    if (longest < 2) {
        return 1;
    }
    for (size_t i = 0; i < count; i++) {
        logs[i] = log(fmax(durations[skipped + i], 0) + RS_US);
    }
    double best = INFINITY;
    double mean = 0;
    for (size_t period = 1; period <= longest; period++) {
        misfits[period] = misfit(logs, count, period);
        best = RS_MIN(best, misfits[period]);
        mean += misfits[period] / (double)longest;
    }
    size_t period = 1;
    while (period < longest && misfits[period] > best + NEARLY_AS_GOOD * (mean - best) + NEGLIGIBLE_MISFIT) {
        period++;
    }
    return misfits[1] > misfits[period] * CLEAR_GAIN ? period : 1;
}

struct recurrence {
    size_t count;
    size_t first;
    size_t last;
};

/* The rarest route that recurs through most of the trace, since no step has less than one of anything regular. */
static uint32_t choose_anchor(const struct rs_ledger *ledger)
{
    struct recurrence *routes = rs_alloc(ledger->routes.count, sizeof *routes);
    for (size_t i = 0; i < ledger->beats.count; i++) {
        struct recurrence *route = &routes[ledger->beats.items[i].route];
        route->first = route->count++ == 0 ? i : route->first;
        route->last = i;
    }
    uint32_t anchor = RS_NO_ROUTE;
    size_t best = 0;
    for (uint32_t i = 0; i < ledger->routes.count; i++) {
        size_t count = routes[i].count;
        bool throughout = count > 1 && (routes[i].last - routes[i].first + 1) * 2 >= ledger->beats.count;
        bool better = best < USUAL_STEPS ? count > best : count >= USUAL_STEPS && count < best;
        if (throughout && better) {
            anchor = i;
            best = count;
        }
    }
    free(routes);
    return anchor;
}

/* Steps differ, even in a pattern when the data repeats, but less than the parts of one step do. */
static bool is_even(const double *spacings, size_t count)
{
    double sample[MAX_SAMPLES];
    count = RS_MIN(count, MAX_SAMPLES);
    memcpy(sample, spacings, count * sizeof *sample);
    return rs_quantile(sample, count, 1 - RARE_SHARE) < EVEN_RATIO * rs_quantile(sample, count, RARE_SHARE);
}

typedef RS_VEC(size_t) beat_places;

/* The anchor's first beat in each step. */
static void find_downbeats(const struct rs_ledger *ledger, beat_places *places)
{
    const struct rs_beat *beats = ledger->beats.items;
    uint32_t anchor = choose_anchor(ledger);
    RS_VEC(double) spacings = {0};
    RS_VEC(double) counts = {0};
    for (size_t i = 0; i < ledger->beats.count; i++) {
        if (beats[i].route == anchor) {
            if (places->count > 0) {
                RS_VEC_PUSH(&spacings, (double)beats[i].ns - (double)beats[*RS_VEC_LAST(places)].ns);
                RS_VEC_PUSH(&counts, (double)(i - *RS_VEC_LAST(places)));
            }
            RS_VEC_PUSH(places, i);
        }
    }
    /* With as many other operations before each of the anchor's, each is a step, however their times vary. */
    bool is_rare = places->count * RARE_ANCHOR_ONE_IN <= ledger->beats.count;
    if (spacings.count > 0 && !is_even(spacings.items, spacings.count) &&
        !(is_rare && is_even(counts.items, counts.count))) {
        size_t period = rs_find_period(spacings.items, spacings.count);
        places->count = (places->count - 1) / period + 1;
        for (size_t step = 0; step < places->count; step++) {
            places->items[step] = places->items[step * period];
        }
    }
    RS_VEC_FREE(&spacings);
    RS_VEC_FREE(&counts);
}

/* How many beats after a downbeat the longest lull of the step begins. */
static size_t find_lull(const struct rs_beat *beats, const beat_places *places)
{
    size_t steps = RS_MIN(places->count - 1, STEPS_SAMPLED);
    const size_t *sampled = &places->items[(places->count - 1 - steps) / 2];
    size_t lull = 0;
    double longest = 0;
    for (size_t offset = 0;; offset++) {
        double lengths[STEPS_SAMPLED];
        for (size_t step = 0; step < steps; step++) {
            size_t beat = sampled[step] + offset;
            if (beat >= sampled[step + 1]) {
                return lull;
            }
            lengths[step] = (double)beats[beat + 1].ns - (double)beats[beat].ns;
        }
        double length = rs_median(lengths, steps);
        lull = length > longest ? offset : lull;
        longest = fmax(longest, length);
    }
}

/* Steps are cut in the middle of their longest lull, so that jitter moves no operation from one to the next. */
void rs_find_steps(const struct rs_ledger *ledger, rs_times *starts)
{
    const struct rs_beat *beats = ledger->beats.items;
    beat_places places = {0};
    find_downbeats(ledger, &places);
    size_t lull = places.count > 1 ? find_lull(beats, &places) : SIZE_MAX;
    for (size_t step = 0; step < places.count && lull < ledger->beats.count - 1 - places.items[step]; step++) {
        const struct rs_beat *before = &beats[places.items[step] + lull];
        int64_t start_ns = before[0].ns / 2 + before[1].ns / 2;
        if (starts->count == 0 || start_ns > *RS_VEC_LAST(starts)) {
            RS_VEC_PUSH(starts, start_ns);
        }
    }
    RS_VEC_FREE(&places);
}
