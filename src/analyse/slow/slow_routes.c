#include "analyse/slow/slow_routes.h"

#include "analyse/robust.h"

#include <math.h>

/* A route can differ more from its like than from its own past and be healthy. */
#define LEAST_RATIO_TO_PAST 1.06
#define LEAST_RATIO_TO_LIKE 1.15
#define LOWER_QUARTILE 0.25
#define SIGMAS 5.0

/* A route's transfers, in the blocks where it has any. */
struct history {
    size_t count;
    size_t blocks[RS_MAX_BLOCKS];
    float ratios[RS_MAX_BLOCKS];
    float taken_ns[RS_MAX_BLOCKS];
};

static void read_history(const struct rs_inquiry *inquiry, uint32_t route, struct history *history)
{
    float taken[RS_MAX_BLOCKS];
    float usual[RS_MAX_BLOCKS];
    rs_blocks_fold(inquiry->blocks, &inquiry->ledger->transfers, 2 * route, taken);
    rs_blocks_fold(inquiry->blocks, &inquiry->ledger->transfers, 2 * route + 1, usual);
    history->count = 0;
    for (size_t block = 0; block < inquiry->blocks->count; block++) {
        if (usual[block] > 0 && taken[block] > 0) {
            history->blocks[history->count] = block;
            history->ratios[history->count] = taken[block] / usual[block];
            history->taken_ns[history->count++] = taken[block];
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

static bool describe(const struct rs_inquiry *inquiry, const struct history *history, struct rs_stretch slow,
                     double expected, struct rs_slow_route *route)
{
    route->ratio = rs_stretch_mean(history->ratios, slow) / expected;
    route->excess_ns =
        rs_stretch_mean(history->taken_ns, slow) * (double)rs_stretch_length(slow) * (1 - 1 / route->ratio);
    route->stretch =
        (struct rs_stretch){slow.first == 0 ? 0 : history->blocks[slow.first],
                            slow.end == history->count ? inquiry->blocks->count : history->blocks[slow.end]};
    route->stretch = rs_inquiry_widen(inquiry, route->stretch);
    return route->ratio > 1;
}

static bool is_slower_than_before(const struct rs_inquiry *inquiry, const struct history *history,
                                  struct rs_slow_route *route)
{
    const struct rs_stretch all = {0, history->count};
    double at_first = rs_stretch_median(history->ratios, (struct rs_stretch){0, RS_MIN_RECURRENCES});
    struct rs_stretch slow = rs_best_stretch(history->ratios, all.end, at_first * (1 + LEAST_RATIO_TO_PAST) / 2);
    slow = rs_best_stretch(history->ratios, all.end, (at_first + rs_stretch_median(history->ratios, slow)) / 2);
    if (slow.first < RS_MIN_RECURRENCES || rs_stretch_length(slow) < RS_MIN_RECURRENCES) {
        return false;
    }
    double before = rs_stretch_median(history->ratios, (struct rs_stretch){0, slow.first});
    double rise = rs_stretch_median(history->ratios, slow) / before;
    double error = noise_of(history) * sqrt(1 / (double)slow.first + 1 / (double)rs_stretch_length(slow));
    route->changed = true;
    /* Choosing the stretch gave chance many tries, hence the extra margin. */
    return rise >= LEAST_RATIO_TO_PAST && log(rise) > 2 * SIGMAS * error &&
           describe(inquiry, history, slow, before, route);
}

static bool is_slower_than_its_like(const struct rs_inquiry *inquiry, const struct history *history,
                                    struct rs_slow_route *route)
{
    const struct rs_stretch all = {0, history->count};
    double ratio = rs_stretch_quantile(history->ratios, all, LOWER_QUARTILE);
    route->changed = false;
    return ratio >= LEAST_RATIO_TO_LIKE && log(ratio) > SIGMAS * noise_of(history) / sqrt((double)history->count) &&
           describe(inquiry, history, all, 1, route);
}

void rs_find_slow_routes(const struct rs_inquiry *inquiry, rs_slow_routes *found)
{
    const struct rs_series *transfers = &inquiry->ledger->transfers;
    for (uint32_t i = 0; i < transfers->cells.count / transfers->width / 2; i++) {
        struct history history;
        struct rs_slow_route route = {i};
        read_history(inquiry, i, &history);
        if (history.count >= RS_MIN_RECURRENCES &&
            (is_slower_than_before(inquiry, &history, &route) || is_slower_than_its_like(inquiry, &history, &route))) {
            RS_VEC_PUSH(found, route);
        }
    }
}
