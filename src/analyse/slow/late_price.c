/* What the job would gain if some ranks were as fast as their peers. */
#include "analyse/robust.h"
#include "analyse/slow/late.h"

#include <math.h>

#define PEERS_SAMPLED 64
#define GAPS_NEARBY 4
#define MANY_GAPS 12
/* Below the median, since most misreadings make a share too large. */
#define STEADY_QUANTILE 0.4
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

size_t rs_blocks_behind(const struct rs_judge *judge, const struct rs_candidate *candidate)
{
    const float *charges = rs_judge_charges(judge, candidate->slot);
    size_t behind = 0;
    for (size_t block = candidate->stretch.first; block < candidate->stretch.end; block++) {
        behind += charges[block] > candidate->charge_ns / (double)rs_stretch_length(candidate->stretch) / 2;
    }
    return behind;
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
    if (!rs_rank_is_timed(&ranks[slot])) {
        return RS_PLACE_HOST;
    }
    if (count == 0 || ranks[slot].enqueued_own_ns == 0) {
        return RS_PLACE_UNKNOWN;
    }
    double host_ns = ranks[slot].enqueued_own_ns - ranks[slot].device_ns - rs_median(on_host, count);
    double device_ns = ranks[slot].device_ns - rs_median(on_device, count);
    /* Overlap that is read differently on the slow rank can cancel its excess, and what is left then says nothing. */
    double charge_ns = rs_stretch_sum(rs_judge_charges(judge, slot), rs_all_blocks(&judge->blocks));
    if (fmax(host_ns, device_ns) <=
        fmax(RS_CLEAR_PLACE * fmax(fmin(host_ns, device_ns), 0), RS_TIED_SHARE * charge_ns)) {
        return RS_PLACE_UNKNOWN;
    }
    return device_ns > host_ns ? RS_PLACE_DEVICE : RS_PLACE_HOST;
}

/* One rank's nodes, while they are being cut. */
struct cutter {
    const struct rs_judge *judge;
    const struct rs_node *nodes;
    size_t count;
    const struct rs_usual *usual;
    float *cuts;
    bool keeps_load;
    bool host_is_slow;
    RS_VEC(double) shares; /* of its own time that was excess, in each gap that can show it */
    size_t shares_passed;
};

static const struct rs_graph_instance *instance_of(const struct cutter *cutter, const struct rs_node *node)
{
    return &cutter->judge->replay.graph->instances.items[node->instance];
}

static bool shows_share(const struct cutter *cutter, size_t place)
{
    return rs_node_shows_own_time(&cutter->nodes[place]) && cutter->usual[place].ns > 2 * RS_QUEUED_NS;
}

/* A quantile of the shares in the latest gap and the `reach` on either side of it. */
static float share_nearby(const struct cutter *cutter, size_t reach, double quantile)
{
    double shares[2 * GAPS_NEARBY + 1];
    size_t count = 0;
    for (size_t i = cutter->shares_passed - RS_MIN(cutter->shares_passed, reach + 1);
         i < RS_MIN(cutter->shares_passed + reach, cutter->shares.count); i++) {
        shares[count++] = cutter->shares.items[i];
    }
    return (float)rs_quantile(shares, count, quantile);
}

static float recent_cuts(const struct cutter *cutter, size_t place)
{
    float sum_ns = 0;
    for (size_t i = place - RS_MIN(place, GAPS_NEARBY); i < place; i++) {
        sum_ns += fmaxf(cutter->cuts[i], 0);
    }
    return sum_ns;
}

/* Whether the call after a queued one is another bucket of the same backward pass, for which nobody is late. */
static bool next_bucket_is_on_time(const struct cutter *cutter, size_t place, float lead_ns)
{
    const struct rs_node *node = &cutter->nodes[place];
    if (place < 2 || place + 1 >= cutter->count || node[1].call != node->call) {
        return false;
    }
    const struct rs_graph_instance *next = instance_of(cutter, node + 1);
    if (node[-2].call == node->call && node[-2].flags == node[1].flags && !(node[-2].flags & RS_NODE_AWAITS)) {
        return next->wait_ns < lead_ns / 2;
    }
    /* The first bucket has no overlap before it to go by. The next must be as large, and not a forward pass away. */
    const struct rs_graph_instance *instance = instance_of(cutter, node);
    return !cutter->judge->summary->tracks.items[instance->track].is_on_host && !cutter->host_is_slow &&
           rs_node_shows_own_time(node + 1) && next->transfer_ns > instance->transfer_ns / 2 &&
           next->wait_ns < fminf(lead_ns, node[1].ns) / 2 &&
           fmaxf(lead_ns, node[1].ns) < cutter->usual[place - 1].ns / 2;
}

/* A rank that only launches late catches up: its calls queue, while its peers work or until its next is on time. */
static float caught_up(const struct cutter *cutter, size_t place)
{
    const struct rs_node *node = &cutter->nodes[place];
    if (place == 0 || node[-1].call != node->call ||
        share_nearby(cutter, GAPS_NEARBY, RS_LOWER_QUARTILE) > cutter->judge->min_loss) {
        return 0;
    }
    float lead_ns = recent_cuts(cutter, place);
    if (!isnan(cutter->usual[place].ns)) {
        return fminf(fminf(cutter->usual[place].ns, cutter->usual[place].most_ns), lead_ns);
    }
    return next_bucket_is_on_time(cutter, place, lead_ns) ? lead_ns : 0;
}

/* Its peers did no work before this call, and its own work on either side is as fast as theirs. */
static bool is_late_launch(const struct cutter *cutter, size_t place)
{
    return isnan(cutter->usual[place].ns) && !(cutter->nodes[place].flags & RS_NODE_HOST_BOUND) &&
           cutter->shares.count > cutter->count / GAPS_NEARBY && share_nearby(cutter, 1, 0.5) < RS_STEADY_SHARE;
}

/*
 * A gap is cut to the peers'. But peers that wait can work unseen meanwhile, which makes a rank seem slower there than
 * it is. So one that is slower nearly everywhere is taken to be about as much slower in each gap as in those nearby.
 */
static float find_cut(const struct cutter *cutter, size_t place, const struct rs_track_summary *track)
{
    const struct rs_node *node = &cutter->nodes[place];
    if (node->flags & RS_NODE_QUEUED) {
        return -caught_up(cutter, place);
    }
    float own_ns = node->ns - cutter->cuts[place];
    float seen_ns = own_ns - cutter->usual[place].ns;
    float least_ns = own_ns - cutter->usual[place].most_ns;
    /* Roles meet in these after waits that may leave no record, and a rank that is done late has less of those. */
    if (seen_ns < 0 && (rs_kind_has_root(track->kind) || track->kind == RS_OP_BARRIER)) {
        return 0;
    }
    /* The call before was read as blocking. If its peers worked behind that call, so did the rank. */
    float behind_ns = place > 0 && (node[-1].flags & RS_NODE_AWAITS) ? instance_of(cutter, node - 1)->transfer_ns : 0;
    if (seen_ns < -RS_MISREAD_SHARE * own_ns && fabsf(seen_ns + behind_ns) < -seen_ns) {
        seen_ns += behind_ns;
    } else if (seen_ns < 0 && behind_ns > 0 && place > 1 && (node[-1].flags & RS_NODE_QUEUED) &&
               (node[-2].flags & RS_NODE_AWAITS) && !cutter->host_is_slow) {
        /* So it did behind two calls in a row, if it is slower in the gaps nearby. */
        float share = share_nearby(cutter, GAPS_NEARBY, 1 - RS_LOWER_QUARTILE);
        float burst_ns = behind_ns + instance_of(cutter, node - 2)->transfer_ns;
        seen_ns = share > RS_STEADY_SHARE ? fminf(seen_ns + burst_ns, share * (own_ns + burst_ns)) : seen_ns;
    }
    behind_ns = behind_ns > 0 && node[-1].call == node->call ? behind_ns : 0;
    /* A slow host does not slow the work of its GPU. */
    float scale = cutter->host_is_slow && !(node->flags & RS_NODE_HOST_BOUND) ? 0 : 1;
    float low = scale * share_nearby(cutter, GAPS_NEARBY, RS_LOWER_QUARTILE);
    float steady = scale * share_nearby(cutter, GAPS_NEARBY, cutter->keeps_load ? RS_LOWER_QUARTILE : STEADY_QUANTILE);
    bool is_steady = low > RS_STEADY_SHARE && cutter->shares.count > GAPS_NEARBY;
    if (isnan(seen_ns)) {
        float share = is_steady || cutter->keeps_load ? steady : scale * share_nearby(cutter, 1, 0.5);
        return fmaxf(share * (own_ns + behind_ns), least_ns);
    }
    if (cutter->keeps_load && track->kind == RS_OP_ALL_TO_ALL && !(node->flags & RS_NODE_HOST_BOUND)) {
        return steady * own_ns;
    }
    if (is_steady && fabsf(seen_ns - steady * own_ns) > RS_MISREAD_SHARE * own_ns) {
        return fmaxf(fminf(steady * (own_ns + behind_ns), fmaxf(seen_ns, steady * own_ns)), fminf(least_ns, seen_ns));
    }
    float lead_ns = track->is_on_host ? 0 : recent_cuts(cutter, place);
    return fmaxf(seen_ns, -fmaxf(lead_ns, (float)RS_MISREAD_SHARE * own_ns));
}

/* Its load would be spread over the group, and not vanish. */
static float find_load_cut(const struct cutter *cutter, size_t place, const struct rs_track_summary *track)
{
    float excess_ns = cutter->nodes[place].ns - cutter->cuts[place] - cutter->usual[place].ns;
    float members = (float)RS_MAX(rs_track_slots(cutter->judge->summary, track).count, 1);
    return rs_node_shows_own_time(&cutter->nodes[place]) && !isnan(excess_ns) ? excess_ns * (1 - 1 / members) : 0;
}

/* Cuts each of a rank's own times to the usual one. Gives the sum. */
static double cut_rank(struct rs_judge *judge, struct rs_candidate *candidate, const struct rs_usual *usual,
                       bool is_tapered)
{
    const struct rs_graph *graph = judge->replay.graph;
    size_t first = judge->replay.first_node[candidate->slot];
    size_t count = graph->ranks[candidate->slot].nodes.count;
    struct cutter cutter = {.judge = judge,
                            .nodes = graph->ranks[candidate->slot].nodes.items,
                            .count = count,
                            .usual = &usual[first],
                            .cuts = &judge->replay.trial.cuts[first],
                            .keeps_load = rs_rank_is_loaded(&judge->summary->ranks[candidate->slot]),
                            .host_is_slow = rs_place_of_excess(judge, candidate->slot) == RS_PLACE_HOST};
    for (size_t i = 0; i < count; i++) {
        if (shows_share(&cutter, i)) {
            RS_VEC_PUSH(&cutter.shares, fmaxf(1 - cutter.usual[i].ns / cutter.nodes[i].ns, 0));
        }
    }
    double removed_ns = 0;
    double found_ns = 0;
    double launch_ns = 0;
    int64_t launches = 0;
    for (size_t i = 0; i < count; i++) {
        const struct rs_node *node = &cutter.nodes[i];
        cutter.shares_passed += shows_share(&cutter, i);
        if ((node->flags & RS_NODE_COMPARABLE) &&
            rs_stretch_holds(&judge->blocks, candidate->stretch, rs_node_time(graph, node))) {
            const struct rs_track_summary *track =
                &judge->summary->tracks.items[graph->instances.items[node->instance].track];
            float cut_ns = candidate->is_loaded ? find_load_cut(&cutter, i, track) : find_cut(&cutter, i, track);
            cutter.cuts[i] += cut_ns;
            removed_ns += cut_ns * (is_tapered ? rs_taper_weight(judge->replay.taper, rs_node_time(graph, node)) : 1);
            found_ns += track->is_on_host ? 0 : fmaxf(cut_ns, 0);
            if (cut_ns > RS_QUEUED_NS && !track->is_on_host && is_late_launch(&cutter, i)) {
                launch_ns += cut_ns;
                launches++;
            }
        }
    }
    /* Once or twice a step, it could be a data loader. */
    candidate->only_launches_late = launch_ns > RS_LATE_LAUNCHES * found_ns &&
                                    launches > 2 * RS_MAX(judge->result->steps.count, (int64_t)judge->blocks.count);
    candidate->may_catch_up = found_ns > RS_BYSTANDER_SHARE / 2 * graph->ranks[candidate->slot].charge_ns;
    candidate->slower_by =
        cutter.shares.count >= MANY_GAPS ? rs_quantile(cutter.shares.items, cutter.shares.count, RS_LOWER_QUARTILE) : 0;
    RS_VEC_FREE(&cutter.shares);
    return removed_ns;
}

static struct rs_covered coverage_of(const struct rs_judge *judge, const struct rs_candidate *worst,
                                     const float *weights)
{
    const struct rs_graph *graph = judge->replay.graph;
    bool has_peers = judge->roles.list.items[judge->roles.of_slot[worst->slot]].count > 1;
    if (!has_peers || 2 * judge->summary->ranks[worst->slot].unreplayed_ns > worst->charge_ns) {
        return (struct rs_covered){0};
    }
    struct rs_covered coverage = rs_judge_coverage(judge, worst->stretch, weights);
    size_t blocks =
        rs_block_at(&judge->blocks, graph->span.last_ns) - rs_block_at(&judge->blocks, graph->span.first_ns);
    if (coverage.share == 0 || graph->ops == judge->summary->ops || blocks >= FEW_BLOCKS ||
        weights != rs_judge_charges(judge, worst->slot)) {
        return coverage;
    }
    /* Pauses look steady in long blocks. The graph's own charge then differs by more than its ends can explain. */
    double share = fmin(graph->ranks[worst->slot].charge_ns / worst->charge_ns, 1);
    double stretch_ns = rs_blocks_ns(&judge->blocks, worst->stretch);
    double graph_ns = (double)graph->span.last_ns - (double)graph->span.first_ns;
    bool is_usual = share * stretch_ns < graph_ns + judge->replay.taper.step_ns;
    return coverage.is_tapered && is_usual ? coverage : (struct rs_covered){share};
}

struct rs_price rs_price_candidates(struct rs_judge *judge, rs_candidates *candidates, const float *weights)
{
    struct rs_stretch stretch = {0};
    struct rs_covered coverage = coverage_of(judge, candidates->items, weights);
    bool *slots = rs_candidate_slots(judge, candidates);
    struct rs_usual *usual = NULL;
    if (coverage.share > 0) {
        rs_replay_try(&judge->replay);
        usual = rs_usual_own_times(judge, slots, RS_PEERS_NEAREST);
    }
    RS_VEC_FOR (candidate, candidates) {
        stretch = rs_stretch_union(stretch, candidate->stretch);
        candidate->removed_ns = candidate->charge_ns;
        if (coverage.share > 0) {
            candidate->removed_ns = cut_rank(judge, candidate, usual, coverage.is_tapered) / coverage.share;
        }
    }
    struct rs_price price = rs_judge_price(judge, stretch, coverage, candidates->items->charge_ns, slots, 1);
    /* A rank that all wait for, and that never waits, sets the pace. If the replay denies it, some waits left no
     * record. */
    double waiting_ns = (double)judge->summary->ranks[candidates->items->slot].budget.waiting_ns;
    double removed_ns = fmin(candidates->items->removed_ns, candidates->items->charge_ns);
    if (judge->lost_ns == 0 && price.lost_ns < RS_BYSTANDER_SHARE * removed_ns &&
        waiting_ns < RS_SETS_PACE * removed_ns &&
        rs_judge_weigh(judge, (struct rs_price){removed_ns, stretch}) >= 2 * RS_DOUBT_MARGIN) {
        price = rs_judge_price(judge, stretch, (struct rs_covered){0}, removed_ns, slots, 1);
    }
    /* Overlap can hide part of a loss from the replay, but not from the pace of the steps. */
    double grown_ns = 0;
    double doubt_ns = 0;
    if (judge->lost_ns == 0 && rs_judge_weigh(judge, price) >= RS_DOUBT_MARGIN &&
        rs_judge_growth(judge, stretch, &grown_ns, &doubt_ns)) {
        price.lost_ns = fmax(price.lost_ns, fmin(grown_ns - doubt_ns, candidates->items->charge_ns));
    }
    free(usual);
    free(slots);
    return price;
}
