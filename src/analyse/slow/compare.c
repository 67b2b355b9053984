/* Sets each rank's own time beside its peers' at the same instance, and adds the difference to the ledger. */
#include "analyse/slow/window.h"

#include <math.h>

struct tally {
    double own_ns; /* the sum, and then the mean */
    uint32_t ranks;
    uint16_t bin;
    bool shared;
};

/* Own time before an operation that its peers lack counts towards the next that they have. */
static RS_OUT_OF_LINE void sum_rank(struct rs_window *window, size_t slot, struct tally *tallies)
{
    const uint32_t *instance = &window->instances[window->first_op[slot]];
    const float *end = &window->own[window->first_op[slot + 1]];
    float carried = 0;
    for (float *own = &window->own[window->first_op[slot]]; own < end; own++, instance++) {
        if (RS_UNLIKELY(isnan(*own))) {
            continue;
        }
        if (RS_UNLIKELY(*instance == RS_NO_INSTANCE || !tallies[*instance].shared)) {
            carried += *own;
            *own = NAN;
            continue;
        }
        *own += carried;
        carried = 0;
        tallies[*instance].own_ns += *own;
        tallies[*instance].ranks++;
    }
}

/* Gives whether there is any own time at all. */
static bool cover_instances(const struct rs_window *window, struct rs_ledger *ledger, const struct tally *tallies)
{
    int64_t from_ns = INT64_MAX;
    int64_t to_ns = INT64_MIN;
    for (uint32_t i = 0; i < window->instance_count; i++) {
        if (tallies[i].ranks > 0) {
            from_ns = RS_MIN(from_ns, window->instance_ns[i]);
            to_ns = RS_MAX(to_ns, window->instance_ns[i]);
        }
    }
    if (from_ns <= to_ns) {
        rs_series_cover(&ledger->own, ledger->ranks.count + ledger->roles.list.count, from_ns, to_ns);
    }
    return from_ns <= to_ns;
}

static void add_means(const struct rs_window *window, struct rs_ledger *ledger, struct tally *tallies)
{
    RS_VEC_FOR (lane, &window->lanes) {
        float *means = rs_series_row(&ledger->own, ledger->ranks.count + (size_t)lane->role);
        bool is_stage = ledger->roles.list.items[lane->role].is_stage;
        for (uint32_t i = lane->first_instance; i < lane->first_instance + lane->instance_count; i++) {
            struct tally *tally = &tallies[i];
            if (tally->ranks > 0) {
                tally->own_ns /= tally->ranks;
                tally->bin = (uint16_t)rs_series_bin(&ledger->own, window->instance_ns[i]);
                means[tally->bin] += (float)tally->own_ns;
                ledger->compared_ops += tally->ranks > 1 || is_stage ? tally->ranks : 0;
            }
        }
    }
}

static void add_differences(const struct rs_window *window, struct rs_ledger *ledger, const struct tally *tallies)
{
    for (size_t slot = 0; slot < ledger->ranks.count; slot++) {
        float *row = rs_series_row(&ledger->own, slot);
        for (size_t i = window->first_op[slot]; i < window->first_op[slot + 1]; i++) {
            if (!isnan(window->own[i])) {
                const struct tally *tally = &tallies[window->instances[i]];
                row[tally->bin] += (float)(window->own[i] - tally->own_ns);
            }
        }
    }
}

void rs_window_compare(struct rs_window *window, struct rs_ledger *ledger)
{
    struct tally *tallies = rs_alloc(window->instance_count, sizeof *tallies);
    RS_VEC_FOR (lane, &window->lanes) {
        for (uint32_t i = 0; i < lane->instance_count; i++) {
            tallies[lane->first_instance + i].shared = lane->shared;
            ledger->saw_overlap |= rs_window_conduct(window, lane->first_instance + i) != RS_CONDUCT_WAIT;
        }
    }
    for (size_t slot = 0; slot < ledger->ranks.count; slot++) {
        sum_rank(window, slot, tallies);
    }
    if (cover_instances(window, ledger, tallies)) {
        add_means(window, ledger, tallies);
        add_differences(window, ledger, tallies);
    }
    free(tallies);
}
