/* uneven_load: ranks that are awaited because all-to-alls bring them more to do, as a hot expert's is. */
#include "analyse/slow/late/late.h"
#include "base/intern.h"
#include "base/units.h"

#include <math.h>

/* The worst comes first. */
static rs_late_ranks list_loaded(const struct rs_judge *judge)
{
    rs_late_ranks loaded = {0};
    for (int32_t slot = 0; (size_t)slot < judge->summary->slots; slot++) {
        if (!rs_rank_is_loaded(&judge->summary->ranks[slot])) {
            continue;
        }
        float loads[RS_MAX_BLOCKS];
        rs_blocks_fold(&judge->blocks, rs_rank_row(judge->summary, (size_t)slot, RS_ROW_LOAD), loads);
        struct rs_stretch stretch =
            rs_stretch_of_loss(&judge->blocks, loads, judge->min_loss / RS_HIDDEN_FROM_CHARGE / 2);
        double load_ns = rs_stretch_sum(loads, stretch);
        double chance_ns = rs_short_term_spread(loads, judge->blocks.count) * sqrt((double)judge->blocks.count);
        if (load_ns >= judge->result->needed_sigmas * chance_ns &&
            rs_judge_weigh(judge, RS_HIDDEN_FROM_CHARGE * load_ns, stretch) >= 1) {
            RS_VEC_PUSH(&loaded, (struct rs_late_rank){slot, stretch, load_ns, .is_loaded = true});
        }
    }
    RS_VEC_SORT(&loaded, rs_most_charged_first);
    loaded.count = rs_count_within(&loaded, RS_BYSTANDER_SHARE);
    return loaded;
}

static void report(struct rs_judge *judge, const rs_late_ranks *loaded, struct rs_price price)
{
    bool *slots = rs_late_slots(judge, loaded);
    struct rs_finding *finding = rs_judge_report(judge, RS_FINDING_UNEVEN_LOAD, price, slots);
    int64_t excess_ns = rs_judge_per_step(judge, loaded->items->excess.ns, loaded->items->stretch);
    finding->summary = rs_intern_format("%s %s given more to do than the others, up to %s a step; no rank is at fault.",
                                        rs_capitalised(rs_show_ranks(finding->ranks.items, finding->ranks.count)),
                                        loaded->count == 1 ? "is" : "are", rs_show_duration(excess_ns).text);
    finding->advice = "Balance the routing, or spread the hot experts over more ranks. Replacing hosts will not help.";
    rs_finding_add_reason(finding, "The extra time is in proportion to the bytes that all-to-alls bring.");
    rs_finding_add_int(finding, "excess_ns_per_step", excess_ns);
    rs_judge_add_chain(judge, finding, slots);
    free(slots);
}

void rs_find_uneven_load(struct rs_judge *judge)
{
    rs_late_ranks loaded = list_loaded(judge);
    if (loaded.count > 0) {
        rs_measure_late_ranks(judge, &loaded);
        struct rs_price price = rs_price_late_ranks(judge, &loaded);
        if (rs_judge_weigh(judge, price.lost_ns, price.stretch) >= 1) {
            rs_judge_accept(judge, price);
            report(judge, &loaded, price);
            RS_VEC_FOR (candidate, &loaded) {
                judge->named[candidate->slot] = true;
            }
        }
    }
    RS_VEC_FREE(&loaded);
}
