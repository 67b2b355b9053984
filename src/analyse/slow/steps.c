#include "analyse/slow/steps.h"

#include <math.h>

#define MAX_SAMPLES 1536
#define MAX_PERIOD 512
/* The true period's multiples fit as well as it does, and one of them best by chance. */
#define NEARLY_AS_GOOD 1.5
#define NEGLIGIBLE_MISFIT 1e-4
/* A period must explain this many times the variation that it leaves. */
#define CLEAR_GAIN 2.5
/* One wild step should not hide the pattern: a factor of e counts as much as any. */
#define MAX_MISFIT 1.0
/* An operation that comes less often than this is logging or a checkpoint, if anything comes more often. */
#define USUAL_STEPS 8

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
    size_t longest = RS_MIN(count / 2, MAX_PERIOD);
    if (longest < 2) {
        return 1;
    }
    for (size_t i = 0; i < count; i++) {
        logs[i] = log(fmax(durations[skipped + i], 0) + RS_US);
    }
    double best = INFINITY;
    for (size_t period = 1; period <= longest; period++) {
        misfits[period] = misfit(logs, count, period);
        best = RS_MIN(best, misfits[period]);
    }
    size_t period = 1;
    while (misfits[period] > best * NEARLY_AS_GOOD + NEGLIGIBLE_MISFIT) {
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

/* A step begins after the longest pause in the pattern. */
static size_t find_phase(const double *spacings, size_t count, size_t period)
{
    size_t phase = 0;
    double longest = -INFINITY;
    for (size_t position = 0; position < period; position++) {
        double sum = 0;
        double samples = 0;
        for (size_t i = position; i < count; i += period) {
            sum += log(fmax(spacings[i], 1));
            samples++;
        }
        if (sum / samples > longest) {
            longest = sum / samples;
            phase = (position + 1) % period;
        }
    }
    return phase;
}

void rs_find_steps(const struct rs_ledger *ledger, rs_times *starts)
{
    uint32_t anchor = choose_anchor(ledger);
    rs_times times = {0};
    RS_VEC_FOR (beat, &ledger->beats) {
        if (beat->route == anchor && (times.count == 0 || beat->ns > *RS_VEC_LAST(&times))) {
            RS_VEC_PUSH(&times, beat->ns);
        }
    }
    if (times.count > 1) {
        double *spacings = rs_alloc(times.count - 1, sizeof *spacings);
        for (size_t i = 1; i < times.count; i++) {
            spacings[i - 1] = (double)times.items[i] - (double)times.items[i - 1];
        }
        size_t period = rs_find_period(spacings, times.count - 1);
        for (size_t i = find_phase(spacings, times.count - 1, period); i < times.count; i += period) {
            RS_VEC_PUSH(starts, times.items[i]);
        }
        free(spacings);
    }
    RS_VEC_FREE(&times);
}
