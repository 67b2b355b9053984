/* What the job would gain if some ranks were as fast as their peers. */
#include "analyse/robust.h"
#include "analyse/slow/late.h"

#include <math.h>

#define PEERS_SAMPLED 64
#define LOWER_QUARTILE 0.25
/* Within fewer blocks than this, the blocks say too little of how much of a rank's charge the graph holds. */
#define FEW_BLOCKS 4

bool *rs_candidate_slots(const struct rs_judge *judge, const rs_candidates *candidates)
{
    bool *slots = rs_alloc(judge->summary->slots, sizeof *slots);
    RS_VEC_FOR (candidate, candidates) {
        slots[candidate->slot] = true;
    }
    return slots;
}

enum rs_place rs_place_of_excess(const struct rs_judge *judge, int32_t slot)
{
    const struct rs_rank_summary *ranks = judge->summary->ranks;
    const rs_slot_list *role = &judge->roles.list.items[judge->roles.of_slot[slot]];
    double on_host[PEERS_SAMPLED];
    double on_device[PEERS_SAMPLED];
    size_t count = 0;
    for (size_t i = 0; i < role->count; i += role->count / PEERS_SAMPLED + 1) {
        const struct rs_rank_summary *peer = &ranks[role->items[i]];
        if (peer->enqueued_own_ns > 0 && role->items[i] != slot && !judge->named[role->items[i]]) {
            on_host[count] = peer->enqueued_own_ns - peer->device_ns;
            on_device[count++] = peer->device_ns;
        }
    }
    if (2 * ranks[slot].timed_ops < ranks[slot].ops) {
        return RS_PLACE_HOST;
    }
    if (count == 0 || ranks[slot].enqueued_own_ns == 0) {
        return RS_PLACE_UNKNOWN;
    }
    double host_ns = ranks[slot].enqueued_own_ns - ranks[slot].device_ns - rs_median(on_host, count);
    double device_ns = ranks[slot].device_ns - rs_median(on_device, count);
    if (fmax(host_ns, device_ns) <= RS_CLEAR_PLACE * fmax(fmin(host_ns, device_ns), 0)) {
        return RS_PLACE_UNKNOWN;
    }
    return device_ns > host_ns ? RS_PLACE_DEVICE : RS_PLACE_HOST;
}

static bool is_in_stretch(const struct rs_judge *judge, const struct rs_candidate *candidate,
                          const struct rs_node *node)
{
    return rs_node_shows_own_time(node) &&
           rs_stretch_holds(&judge->blocks, candidate->stretch, rs_node_time(judge->replay.graph, node));
}

/* The share of a rank's own time that is excess, at that quantile of the gaps that are long enough to show it. */
static double excess_share(const struct rs_judge *judge, const struct rs_candidate *candidate, const float *usual,
                           double quantile)
{
    const struct rs_graph_rank *rank = &judge->replay.graph->ranks[candidate->slot];
    RS_VEC(double) shares = {0};
    for (size_t i = 0; i < rank->nodes.count; i++) {
        const struct rs_node *node = &rank->nodes.items[i];
        if (!isnan(usual[i]) && is_in_stretch(judge, candidate, node) &&
            node->ns > judge->blocks.step_ns / (double)rank->nodes.count) {
            RS_VEC_PUSH(&shares, 1 - usual[i] / node->ns);
        }
    }
    double share = rs_quantile(shares.items, shares.count, quantile);
    RS_VEC_FREE(&shares);
    return fmax(share, 0);
}

/*
 * Cuts each own time to the usual one. Where its peers' operations were queued, their work was not seen, and a rank is
 * taken to be as much slower as it is elsewhere, except that a slow host does not slow the work of its GPU. The same
 * share tells a loaded rank's slowness from its load, which would be spread over the group rather than vanish.
 */
static void cut_rank(struct rs_judge *judge, struct rs_candidate *candidate, const float *all_usual)
{
    const struct rs_summary *summary = judge->summary;
    const struct rs_graph *graph = judge->replay.graph;
    const float *usual = &all_usual[judge->replay.first_node[candidate->slot]];
    float *cuts = &judge->replay.trial.cuts[judge->replay.first_node[candidate->slot]];
    bool keeps_load = !candidate->is_loaded && rs_rank_is_loaded(&summary->ranks[candidate->slot]);
    bool host_is_slow = rs_place_of_excess(judge, candidate->slot) == RS_PLACE_HOST;
    float share = (float)excess_share(judge, candidate, usual, keeps_load ? LOWER_QUARTILE : 0.5);
    candidate->removed_ns = 0;
    for (size_t i = 0; i < graph->ranks[candidate->slot].nodes.count; i++) {
        const struct rs_node *node = &graph->ranks[candidate->slot].nodes.items[i];
        if (!is_in_stretch(judge, candidate, node)) {
            continue;
        }
        const struct rs_track_summary *track = &summary->tracks.items[graph->groups.items[node->group].track];
        float cut_ns = node->ns - cuts[i] - usual[i];
        if (candidate->is_loaded) {
            cut_ns = isnan(cut_ns) ? 0 : cut_ns * (1 - 1 / (float)RS_MAX(rs_track_slots(summary, track).count, 1));
        } else if (isnan(cut_ns) ||
                   (keeps_load && track->kind == RS_OP_ALL_TO_ALL && !(node->flags & RS_NODE_HOST_BOUND))) {
            cut_ns = !host_is_slow || (node->flags & RS_NODE_HOST_BOUND) ? share * node->ns : 0;
        }
        /* Roles meet in these after waits that may leave no record, and a rank that is done late has less of those. */
        cut_ns = rs_kind_has_root(track->kind) || track->kind == RS_OP_BARRIER ? fmaxf(cut_ns, 0) : cut_ns;
        cuts[i] += cut_ns;
        candidate->removed_ns += cut_ns;
    }
}

static double coverage_of(const struct rs_judge *judge, const struct rs_candidate *worst, const float *weights)
{
    const struct rs_graph *graph = judge->replay.graph;
    if (2 * judge->summary->ranks[worst->slot].unreplayed_ns > worst->charge_ns) {
        return 0;
    }
    double coverage = rs_judge_coverage(judge, worst->stretch, weights);
    size_t blocks =
        rs_block_at(&judge->blocks, graph->span.last_ns) - rs_block_at(&judge->blocks, graph->span.first_ns);
    bool is_coarse =
        coverage > 0 && coverage < 1 && blocks < FEW_BLOCKS && weights == rs_judge_charges(judge, worst->slot);
    return is_coarse ? fmin(graph->ranks[worst->slot].charge_ns / worst->charge_ns, 1) : coverage;
}

struct rs_price rs_price_candidates(struct rs_judge *judge, rs_candidates *candidates, const float *weights)
{
    struct rs_stretch stretch = {0};
    double coverage = coverage_of(judge, candidates->items, weights);
    bool *slots = rs_candidate_slots(judge, candidates);
    float *usual = NULL;
    if (coverage > 0) {
        rs_replay_try(&judge->replay);
        usual = rs_usual_own_times(judge, slots, RS_PEERS_NEAREST);
    }
    RS_VEC_FOR (candidate, candidates) {
        stretch = rs_stretch_union(stretch, candidate->stretch);
        candidate->removed_ns = candidate->charge_ns;
        if (coverage > 0) {
            cut_rank(judge, candidate, usual);
            candidate->removed_ns /= coverage;
        }
    }
    struct rs_price price = rs_judge_price(judge, stretch, coverage, candidates->items->charge_ns, slots, 1);
    /* A rank that all wait for, and that never waits, sets the pace. If the replay denies it, some waits left no
     * record. */
    double waiting_ns = (double)judge->summary->ranks[candidates->items->slot].budget.waiting_ns;
    double removed_ns = fmin(candidates->items->removed_ns, candidates->items->charge_ns);
    if (judge->lost_ns == 0 && price.lost_ns < RS_SETS_PACE * removed_ns && waiting_ns < RS_SETS_PACE * removed_ns &&
        rs_judge_weigh(judge, (struct rs_price){removed_ns, stretch}) >= 2 * RS_DOUBT_MARGIN) {
        price = rs_judge_price(judge, stretch, 0, removed_ns, slots, 1);
    }
    free(usual);
    free(slots);
    return price;
}
