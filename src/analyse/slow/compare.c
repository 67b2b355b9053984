/* Sets each rank's own time beside its peers' at the same instance, and adds the difference to the ledger. */
#include "analyse/slow/walk.h"
#include "analyse/slow/window.h"

struct tally {
    double own_ns; /* the sum, and then the mean */
    uint32_t ranks;
    uint32_t bin;
};

static uint32_t first_link(const struct rs_window *window, int32_t slot, const struct rs_rank *rank, size_t op)
{
    const uint32_t *group = rs_op_links(window->match, slot, rank, op).groups;
    while (*group == RS_NO_GROUP) {
        group++;
    }
    return *group;
}

static void sum_rank(struct rs_window *window, int32_t slot, struct tally *tallies)
{
    const struct rs_rank *rank = window->match->job->ranks.items[slot];
    const uint32_t *groups = window->match->op_groups[slot];
    float *own = &window->own[window->first_op[slot]];
    uint32_t *instances = &window->instances[window->first_op[slot]];
    float carried = 0;
    for (size_t i = 0; i < rank->ops.count; i++) {
        const struct rs_use *use = instances[i] == RS_NO_INSTANCE ? NULL : &window->uses.items[instances[i]];
        if (use != NULL) {
            instances[i] = use->to_instance + (groups[i] != RS_NO_GROUP ? groups[i] : first_link(window, slot, rank, i));
            if (RS_UNLIKELY(window->instance_ns[instances[i]] == RS_NO_TIME) && rs_op_is_timed(&rank->ops.items[i])) {
                window->instance_ns[instances[i]] = rs_window_time(window, slot, rank, i);
            }
        }
        if (RS_UNLIKELY(use == NULL || !window->lanes.items[use->lane].shared)) {
            carried += isnan(own[i]) ? 0 : own[i];
            own[i] = NAN;
            continue;
        }
        own[i] += carried;
        carried = 0;
        if (!isnan(own[i])) {
            tallies[instances[i]].own_ns += own[i];
            tallies[instances[i]].ranks++;
        }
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
                tally->bin = (uint32_t)rs_series_bin(&ledger->own, window->instance_ns[i]);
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
    window->instance_ns = rs_alloc(window->instance_count, sizeof *window->instance_ns);
    for (uint32_t i = 0; i < window->instance_count; i++) {
        window->instance_ns[i] = RS_NO_TIME;
    }
    for (int32_t slot = 0; (size_t)slot < ledger->ranks.count; slot++) {
        sum_rank(window, slot, tallies);
    }
    if (cover_instances(window, ledger, tallies)) {
        add_means(window, ledger, tallies);
        add_differences(window, ledger, tallies);
    }
    free(tallies);
}
