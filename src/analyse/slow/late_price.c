/* What the job would gain if some ranks were as fast as their peers. */
#include "analyse/robust.h"
#include "analyse/slow/late.h"

#include <math.h>

#define PEERS_SAMPLED 64
/* A rank that is slower nearly everywhere is not faster by this much in one place: overlap was read differently. */
#define MISREAD_SHARE 0.15F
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
    const struct rs_candidate *candidate;
    const struct rs_node *nodes;
    size_t count;
    const float *usual;
    float *cuts;
    bool keeps_load;
    bool host_is_slow;
    float shares[3]; /* of its own time that was excess, in the last two gaps that showed it and in the next */
    size_t next_shown;
};

static bool is_known(float usual_ns)
{
    return usual_ns >= 0;
}

static void move_shares_to(struct cutter *cutter, size_t place)
{
    for (; cutter->next_shown <= place; cutter->next_shown++) {
        size_t at = cutter->next_shown;
        while (at < cutter->count &&
               !(rs_node_shows_own_time(&cutter->nodes[at]) && cutter->usual[at] > 2 * RS_QUEUED_NS)) {
            at++;
        }
        float share = at < cutter->count ? fmaxf(1 - cutter->usual[at] / cutter->nodes[at].ns, 0) : cutter->shares[2];
        cutter->shares[0] = cutter->next_shown == 0 ? share : cutter->shares[1];
        cutter->shares[1] = cutter->next_shown == 0 ? share : cutter->shares[2];
        cutter->shares[2] = share;
        cutter->next_shown = at;
    }
}

/*
 * For a gap with no usual time, since the peers' operations were queued and their work unseen. The rank is taken to be
 * as much slower there as it is nearby, except that a slow host does not slow the work of its GPU.
 */
static float cut_by_share(const struct cutter *cutter, size_t place)
{
    const struct rs_node *node = &cutter->nodes[place];
    const struct rs_node *before = place > 0 ? node - 1 : node;
    float least = fminf(cutter->shares[0], cutter->shares[1]);
    float most = fmaxf(cutter->shares[0], cutter->shares[1]);
    float share = cutter->keeps_load ? fminf(least, cutter->shares[2]) : fmaxf(least, fminf(most, cutter->shares[2]));
    /* If the peers worked behind the call before, so did it. */
    bool overlaps = !is_known(cutter->usual[place]) && (before->flags & RS_NODE_AWAITS) && before->call == node->call;
    float own_ns = node->ns + (overlaps ? cutter->judge->replay.graph->groups.items[before->group].transfer_ns : 0);
    return cutter->host_is_slow && !(node->flags & RS_NODE_HOST_BOUND) ? 0 : share * own_ns;
}

/*
 * A rank that only launches late catches up: its calls queue, and then its next comes on time, from behind the work.
 * What was cut since its peers last had nothing to wait for is then given back.
 */
static float give_back(const struct cutter *cutter, size_t place, const struct rs_track_summary *track)
{
    const struct rs_node *node = &cutter->nodes[place];
    const struct rs_graph_group *groups = cutter->judge->replay.graph->groups.items;
    if (place == 0 || place + 1 == cutter->count || node[-1].call != node->call) {
        return 0;
    }
    if (is_known(cutter->usual[place]) || track->kind != RS_OP_ALL_REDUCE) {
        return is_known(cutter->usual[place]) ? cutter->usual[place] : 0;
    }
    float lead_ns = 0;
    for (size_t i = place; i-- > 0 && cutter->nodes[i].call == node->call &&
                           rs_node_shows_own_time(&cutter->nodes[i]) &&
                           groups[cutter->nodes[i].group].wait_ns > groups[node[-1].group].wait_ns / 2;) {
        lead_ns += cutter->cuts[i];
    }
    bool is_on_time = node[1].call == node->call && rs_node_shows_own_time(&node[1]) &&
                      is_known(cutter->usual[place + 1]) && node[1].ns < 2 * cutter->usual[place + 1] &&
                      groups[node[1].group].wait_ns < lead_ns / 2 && cutter->judge->summary->overlap.any_hidden;
    return is_on_time ? lead_ns : 0;
}

static float find_cut(struct cutter *cutter, size_t place)
{
    const struct rs_summary *summary = cutter->judge->summary;
    const struct rs_node *node = &cutter->nodes[place];
    const struct rs_track_summary *track =
        &summary->tracks.items[cutter->judge->replay.graph->groups.items[node->group].track];
    float cut_ns = node->ns - cutter->cuts[place] - fabsf(cutter->usual[place]);
    if (cutter->candidate->is_loaded) {
        /* Its load would be spread over the group, and not vanish. */
        bool is_seen = rs_node_shows_own_time(node) && is_known(cutter->usual[place]);
        return is_seen ? cut_ns * (1 - 1 / (float)RS_MAX(rs_track_slots(summary, track).count, 1)) : 0;
    }
    if (node->flags & RS_NODE_QUEUED) {
        return -give_back(cutter, place, track);
    }
    move_shares_to(cutter, place);
    float by_share_ns = cut_by_share(cutter, place);
    if (!is_known(cutter->usual[place])) {
        return fmaxf(by_share_ns, cut_ns);
    }
    if (cut_ns < -MISREAD_SHARE * node->ns && place > 0 && (node[-1].flags & RS_NODE_AWAITS)) {
        /* The call before may have been read as blocking on this rank alone. */
        float hidden_cut_ns = cut_ns + cutter->judge->replay.graph->groups.items[node[-1].group].transfer_ns;
        cut_ns = fabsf(hidden_cut_ns) < -cut_ns ? hidden_cut_ns : cut_ns;
    }
    bool is_misread = cut_ns < -MISREAD_SHARE * node->ns && by_share_ns > cutter->judge->min_loss / 2 * node->ns;
    bool holds_load = cutter->keeps_load && track->kind == RS_OP_ALL_TO_ALL && !(node->flags & RS_NODE_HOST_BOUND);
    cut_ns = is_misread || holds_load ? by_share_ns : cut_ns;
    /* Roles meet in these after waits that may leave no record, and a rank that is done late has less of those. */
    return rs_kind_has_root(track->kind) || track->kind == RS_OP_BARRIER ? fmaxf(cut_ns, 0) : cut_ns;
}

/* Cuts each of a rank's own times to the usual one. Gives the sum. */
static double cut_rank(struct rs_judge *judge, const struct rs_candidate *candidate, const float *usual)
{
    const struct rs_graph *graph = judge->replay.graph;
    size_t first = judge->replay.first_node[candidate->slot];
    struct cutter cutter = {.judge = judge,
                            .candidate = candidate,
                            .nodes = graph->ranks[candidate->slot].nodes.items,
                            .count = graph->ranks[candidate->slot].nodes.count,
                            .usual = &usual[first],
                            .cuts = &judge->replay.trial.cuts[first],
                            .keeps_load = rs_rank_is_loaded(&judge->summary->ranks[candidate->slot]),
                            .host_is_slow = rs_place_of_excess(judge, candidate->slot) == RS_PLACE_HOST};
    double removed_ns = 0;
    for (size_t i = 0; i < cutter.count; i++) {
        const struct rs_node *node = &cutter.nodes[i];
        if ((node->flags & RS_NODE_COMPARABLE) &&
            rs_stretch_holds(&judge->blocks, candidate->stretch, rs_node_time(graph, node))) {
            float cut_ns = find_cut(&cutter, i);
            cutter.cuts[i] += cut_ns;
            removed_ns += cut_ns;
        }
    }
    return removed_ns;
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
            candidate->removed_ns = cut_rank(judge, candidate, usual) / coverage;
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
