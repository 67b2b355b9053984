/* What the job would gain if some ranks were as fast as their peers. */
#include "analyse/slow/late/late.h"

#include <math.h>

bool *rs_late_slots(const struct rs_judge *judge, const rs_late_ranks *ranks)
{
    bool *slots = rs_alloc(judge->summary->slots, sizeof *slots);
    RS_VEC_FOR (late, ranks) {
        slots[late->slot] = true;
    }
    return slots;
}

static struct rs_covered coverage_of(const struct rs_judge *judge, const struct rs_late_rank *late)
{
    const struct rs_graph *graph = judge->replay.graph;
    if (rs_judge_peers(judge, late->slot) == 0 ||
        2 * judge->summary->ranks[late->slot].unreplayed_ns > fabs(late->charge_ns)) {
        return (struct rs_covered){0};
    }
    bool is_charged = !late->is_loaded && late->charge_ns > 0;
    struct rs_covered coverage =
        rs_judge_coverage(judge, late->stretch, is_charged ? rs_judge_charges(judge, late->slot) : NULL);
    if (coverage.share == 0 || graph->ops == judge->summary->ops || !is_charged) {
        return coverage;
    }
    /* Pauses look steady in long blocks. The graph's own charge then differs by more than its ends can explain. */
    double share = fmin(graph->ranks[late->slot].charge_ns / late->charge_ns, 1);
    double stretch_ns = rs_blocks_ns(&judge->blocks, late->stretch);
    bool is_steady =
        coverage.is_tapered && fabs(share - coverage.untapered_share) * stretch_ns < judge->replay.taper.step_ns;
    return is_steady ? coverage : (struct rs_covered){fmax(share, 0), fmax(share, 0)};
}

void rs_measure_late_ranks(struct rs_judge *judge, rs_late_ranks *ranks)
{
    bool *slots = rs_late_slots(judge, ranks);
    rs_replay_try(&judge->replay);
    struct rs_peer_times *peers = rs_peer_times_new(judge, slots, RS_PEERS_NEAREST);
    RS_VEC_FOR (late, ranks) {
        rs_cut_excess(judge, late, peers, coverage_of(judge, late));
    }
    rs_peer_times_free(peers);
    free(slots);
}

/* A rank that is far slower throughout, and never waits, sets the pace. A replay that denies it lacks some of the
 * waits. */
static bool sets_pace(const struct rs_judge *judge, const struct rs_late_rank *late, double excess_ns)
{
    return late->excess.slower_by >= RS_FAR_SLOWER_GPU &&
           (double)judge->summary->ranks[late->slot].budget.waiting_ns < RS_SETS_PACE * excess_ns &&
           rs_judge_weigh(judge, excess_ns, late->stretch) >= RS_ABSORBED_MARGIN;
}

struct rs_price rs_price_late_ranks(struct rs_judge *judge, const rs_late_ranks *ranks)
{
    const struct rs_late_rank *worst = ranks->items;
    bool *slots = rs_late_slots(judge, ranks);
    struct rs_trial trial = {
        .coverage = coverage_of(judge, worst), .excess_ns = worst->charge_ns, .slots = slots, .is_theirs = true};
    RS_VEC_FOR (late, ranks) {
        trial.stretch = rs_stretch_union(trial.stretch, late->stretch);
    }
    double excess_ns = fmin(worst->charge_ns, worst->excess.ns);
    /* A host stamps its ends late, so the replay can take the wrong rank for the last, and lose small gains. */
    if (!worst->excess.may_catch_up && worst->excess.slower_by >= RS_SLOWER_GPU && judge->roles.stages < 2 &&
        !worst->is_loaded) {
        trial.least_ns = excess_ns;
    }
    struct rs_price price = rs_judge_price(judge, trial);
    if (judge->lost_ns == 0 && price.lost_ns < RS_BYSTANDER_SHARE * excess_ns && sets_pace(judge, worst, excess_ns)) {
        price = rs_judge_price(judge, (struct rs_trial){trial.stretch, .excess_ns = excess_ns});
    }
    free(slots);
    return price;
}
