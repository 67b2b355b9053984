#include "analyse/slow/slow_tracks.h"

#include "analyse/robust.h"

#include <math.h>

/* A track's transfers, in the bins after warm-up where it has any. */
struct history {
    size_t count;
    int64_t times[RS_MAX_BLOCKS];
    float ratios[RS_MAX_BLOCKS];
    float taken_ns[RS_MAX_BLOCKS];
    bool is_on_host;
    bool has_like; /* without sizes, the same call in another stage may move more */
};

static void read_history(const struct rs_judge *judge, size_t track, struct history *history)
{
    const struct rs_series *series = &judge->summary->by_track;
    const float *taken = rs_track_row(judge->summary, track, RS_ROW_TAKEN);
    const float *usual = rs_track_row(judge->summary, track, RS_ROW_USUAL);
    history->count = 0;
    history->has_like = judge->summary->tracks.items[track].has_sizes || judge->roles.stages < 2;
    history->is_on_host = judge->summary->tracks.items[track].is_on_host;
    for (size_t bin = rs_series_bin(series, judge->blocks.starts[0]); bin < series->used; bin++) {
        if (usual[bin] > 0 && taken[bin] > 0) {
            history->times[history->count] = rs_series_time(series, bin) + series->bin_ns / 2;
            history->ratios[history->count] = taken[bin] / usual[bin];
            history->taken_ns[history->count++] = taken[bin];
        }
    }
}

/* Relative, and from the change between neighbours, so that a step up adds none. */
static double noise_of(const struct history *history)
{
    double changes[RS_MAX_BLOCKS];
    for (size_t i = 1; i < history->count; i++) {
        changes[i - 1] = logf(history->ratios[i] / history->ratios[i - 1]);
    }
    return rs_spread(changes, history->count - 1, 0) / M_SQRT2;
}

static bool describe(const struct rs_judge *judge, const struct history *history, struct rs_stretch slow,
                     double expected, struct rs_slow_track *track)
{
    const struct rs_step_blocks *blocks = &judge->blocks;
    track->ratio = rs_stretch_sum(history->ratios, slow) / (double)rs_stretch_length(slow) / expected;
    track->excess_ns = rs_stretch_sum(history->taken_ns, slow) * (1 - 1 / track->ratio);
    track->stretch.first = slow.first == 0 ? 0 : rs_block_at(blocks, history->times[slow.first]);
    track->stretch.end =
        slow.end + 1 >= history->count ? blocks->count : rs_block_at(blocks, history->times[slow.end - 1]) + 1;
    return track->ratio > 1;
}

static bool is_slower_than_before(const struct rs_judge *judge, const struct history *history,
                                  struct rs_slow_track *track)
{
    size_t few = (size_t)RS_LEAST_STEPS;
    double least = history->is_on_host ? RS_SLOWER_ON_HOST : RS_SLOWER_THAN_PAST;
    double at_first = rs_stretch_quantile(history->ratios, (struct rs_stretch){0, few}, 0.5);
    struct rs_stretch slow = rs_best_stretch(history->ratios, history->count, at_first * (1 + least) / 2);
    slow = rs_best_stretch(history->ratios, history->count,
                           (at_first + rs_stretch_quantile(history->ratios, slow, 0.5)) / 2);
    if (slow.first < few || rs_stretch_length(slow) < few) {
        return false;
    }
    double before = rs_stretch_quantile(history->ratios, (struct rs_stretch){0, slow.first}, 0.5);
    double rise = rs_stretch_quantile(history->ratios, slow, 0.5) / before;
    track->changed = true;
    /* Choosing the stretch gave chance many tries, hence the extra margin. */
    return rise >= least &&
           log(rise) > 2 * RS_TRANSFER_SIGMAS * noise_of(history) *
                           sqrt(1 / (double)slow.first + 1 / (double)rs_stretch_length(slow)) &&
           describe(judge, history, slow, before, track);
}

static bool is_slower_than_its_like(const struct rs_judge *judge, const struct history *history,
                                    struct rs_slow_track *track)
{
    const struct rs_stretch all = {0, history->count};
    double ratio = rs_stretch_quantile(history->ratios, all, RS_LOWER_QUARTILE);
    track->changed = false;
    return history->has_like && ratio >= (history->is_on_host ? RS_SLOWER_ON_HOST : RS_SLOWER_THAN_LIKE) &&
           log(ratio) > RS_TRANSFER_SIGMAS * noise_of(history) / sqrt((double)history->count) &&
           describe(judge, history, all, 1, track);
}

static bool is_steady_and_usual(const struct history *history)
{
    float least = 1;
    float most = 0;
    for (size_t i = 0; i < history->count; i++) {
        least = fminf(least, history->ratios[i]);
        most = fmaxf(most, history->ratios[i]);
    }
    return most < RS_SLOWER_THAN_PAST * least;
}

rs_slow_tracks rs_find_slow_tracks(const struct rs_judge *judge)
{
    rs_slow_tracks found = {0};
    for (uint32_t i = 0; i < judge->summary->tracks.count; i++) {
        struct history history;
        struct rs_slow_track track = {i};
        read_history(judge, i, &history);
        if ((double)history.count >= RS_LEAST_STEPS && !is_steady_and_usual(&history) &&
            (is_slower_than_before(judge, &history, &track) || is_slower_than_its_like(judge, &history, &track))) {
            RS_VEC_PUSH(&found, track);
        }
    }
    return found;
}
