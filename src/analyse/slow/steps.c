#include "analyse/slow/steps.h"

#include "analyse/robust.h"

#include <math.h>
#include <string.h>

#define MAX_SAMPLES 1536
#define MAX_PERIOD 512
#define STEPS_SAMPLED 32

static double misfit(const double *logs, size_t count, size_t period)
{
    double sum = 0;
    for (size_t i = period; i < count; i++) {
        double difference = logs[i] - logs[i - period];
        sum += RS_MIN(difference * difference, RS_MOST_MISFIT);
    }
    return sum / (double)(count - period);
}

/* The shortest period with which a run of durations repeats; 1 if it shows none. */
static size_t find_period(const double *durations, size_t count)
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
    double mean = 0;
    for (size_t period = 1; period <= longest; period++) {
        misfits[period] = misfit(logs, count, period);
        best = RS_MIN(best, misfits[period]);
        mean += misfits[period] / (double)longest;
    }
    size_t period = 1;
    while (period < longest && misfits[period] > best + RS_NEARLY_AS_GOOD * (mean - best) + RS_NEGLIGIBLE_MISFIT) {
        period++;
    }
    return misfits[1] > misfits[period] * RS_CLEAR_PERIOD ? period : 1;
}

struct recurrence {
    size_t count;
    size_t first;
    size_t last;
};

/* The rarest track that recurs through most of the trace, since no step has less than one of anything regular. */
static uint32_t choose_anchor(const struct rs_summary *summary)
{
    struct recurrence *tracks = rs_alloc(summary->tracks.count, sizeof *tracks);
    for (size_t i = 0; i < summary->step_samples.count; i++) {
        struct recurrence *track = &tracks[summary->step_samples.items[i].track];
        track->first = track->count++ == 0 ? i : track->first;
        track->last = i;
    }
    uint32_t anchor = UINT32_MAX;
    size_t best = 0;
    for (uint32_t i = 0; i < summary->tracks.count; i++) {
        size_t count = tracks[i].count;
        bool throughout = count > 1 && (tracks[i].last - tracks[i].first + 1) * 2 >= summary->step_samples.count;
        bool better = best < (size_t)RS_USUAL_STEPS ? count > best : count >= (size_t)RS_USUAL_STEPS && count < best;
        if (throughout && better) {
            anchor = i;
            best = count;
        }
    }
    free(tracks);
    return anchor;
}

/* Steps differ, even in a pattern when the data repeats, but less than the parts of one step do. */
static bool is_even(const double *spacings, size_t count)
{
    double sample[MAX_SAMPLES];
    count = RS_MIN(count, MAX_SAMPLES);
    memcpy(sample, spacings, count * sizeof *sample);
    return rs_quantile(sample, count, 1 - RS_ODD_STEPS) < RS_EVEN_STEPS * rs_quantile(sample, count, RS_ODD_STEPS);
}

typedef RS_VEC(size_t) sample_places;

/* The anchor's first sample in each step. */
static void find_step_bounds(const struct rs_summary *summary, sample_places *places)
{
    const struct rs_step_sample *samples = summary->step_samples.items;
    uint32_t anchor = choose_anchor(summary);
    RS_VEC(double) spacings = {0};
    RS_VEC(double) counts = {0};
    for (size_t i = 0; i < summary->step_samples.count; i++) {
        if (samples[i].track == anchor) {
            if (places->count > 0) {
                RS_VEC_PUSH(&spacings, (double)samples[i].ns - (double)samples[*RS_VEC_LAST(places)].ns);
                RS_VEC_PUSH(&counts, (double)(i - *RS_VEC_LAST(places)));
            }
            RS_VEC_PUSH(places, i);
        }
    }
    /* With as many other operations before each of the anchor's, each is a step, however their times vary. */
    bool is_rare = (double)places->count <= RS_RARE_OPERATION * (double)summary->step_samples.count;
    if (spacings.count > 0 && !is_even(spacings.items, spacings.count) &&
        !(is_rare && is_even(counts.items, counts.count))) {
        /* Calls queue behind the first, which connects, so the first step of a few would hide the pattern. */
        size_t first = spacings.count / (size_t)RS_LEAST_STEPS;
        size_t period = find_period(spacings.items, spacings.count);
        if (period == 1 && (double)(spacings.count - first) > RS_FEW_STEPS &&
            !is_even(spacings.items + first, spacings.count - first)) {
            period = find_period(spacings.items + first, spacings.count - first);
        }
        places->count = (places->count - 1) / period + 1;
        for (size_t step = 0; step < places->count; step++) {
            places->items[step] = places->items[step * period];
        }
    }
    RS_VEC_FREE(&spacings);
    RS_VEC_FREE(&counts);
}

/* How many samples after a step's bound the longest gap of the step begins. */
static size_t find_longest_gap(const struct rs_step_sample *samples, const sample_places *places)
{
    size_t steps = RS_MIN(places->count - 1, STEPS_SAMPLED);
    const size_t *sampled = &places->items[(places->count - 1 - steps) / 2];
    size_t gap = 0;
    double longest = 0;
    for (size_t offset = 0;; offset++) {
        double lengths[STEPS_SAMPLED];
        for (size_t step = 0; step < steps; step++) {
            size_t sample = sampled[step] + offset;
            if (sample >= sampled[step + 1]) {
                return gap;
            }
            lengths[step] = (double)samples[sample + 1].ns - (double)samples[sample].ns;
        }
        double length = rs_median(lengths, steps);
        gap = length > longest ? offset : gap;
        longest = fmax(longest, length);
    }
}

static void add_start(rs_times *starts, const struct rs_step_sample *before)
{
    int64_t start_ns = before[0].ns / 2 + before[1].ns / 2;
    if (starts->count == 0 || start_ns > *RS_VEC_LAST(starts)) {
        RS_VEC_PUSH(starts, start_ns);
    }
}

/* Steps are cut in the middle of their longest gap, so that jitter moves no operation from one to the next. */
static void infer_steps(const struct rs_summary *summary, struct rs_steps *steps)
{
    const struct rs_step_sample *samples = summary->step_samples.items;
    sample_places places = {0};
    find_step_bounds(summary, &places);
    size_t gap = places.count > 1 ? find_longest_gap(samples, &places) : SIZE_MAX;
    size_t calls = places.count > 1 ? RS_VEC_LAST(&places)[0] - RS_VEC_LAST(&places)[-1] : 0;
    if (calls > 0 && places.items[0] + gap >= calls) {
        add_start(&steps->starts, &samples[places.items[0] + gap - calls]);
    }
    for (size_t step = 0; step < places.count && gap < summary->step_samples.count - 1 - places.items[step]; step++) {
        add_start(&steps->starts, &samples[places.items[step] + gap]);
    }
    if (places.count > 1) {
        /* By calls and not by time, of which set-up can take any amount. */
        double mean_calls = (double)(*RS_VEC_LAST(&places) - places.items[0]) / (double)(places.count - 1);
        steps->count = (int64_t)ceil((double)summary->step_samples.count / mean_calls - 0.5);
    }
    RS_VEC_FREE(&places);
}

static double median_length(const rs_times *starts)
{
    RS_VEC(double) lengths = {0};
    for (size_t i = 1; i < starts->count; i++) {
        RS_VEC_PUSH(&lengths, (double)starts->items[i] - (double)starts->items[i - 1]);
    }
    double median = rs_median(lengths.items, lengths.count);
    RS_VEC_FREE(&lengths);
    return fmax(0, fmin(median, (double)RS_MAX_TIME));
}

struct rs_steps rs_find_steps(const struct rs_summary *summary)
{
    struct rs_steps steps = {.are_marked = summary->marks.count > 1};
    if (steps.are_marked) {
        RS_VEC_APPEND(&steps.starts, summary->marks.items, summary->marks.count);
    } else if (summary->ops > 0 && !rs_rank_serves(&summary->ranks[summary->step_slot])) {
        infer_steps(summary, &steps);
    }
    steps.median_ns = (int64_t)median_length(&steps.starts);
    if (steps.median_ns == 0) {
        steps.count = (int64_t)(steps.starts.count = 0);
    } else if (steps.are_marked) {
        steps.count = summary->has_forgotten ? (int64_t)steps.starts.count - 1 : summary->marked_steps;
    }
    return steps;
}
