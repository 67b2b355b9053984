/*
 * Sets each of a late rank's gaps beside its peers', and says how much of it to cut. Peers that wait for the rank can
 * work unseen meanwhile, so a single gap can mislead. A rank that is slower in nearly every gap, as a slow GPU is,
 * therefore loses the same share of each. Any other loses what it is seen to have over its peers.
 */
#include "analyse/robust.h"
#include "analyse/slow/late/late.h"

#include <math.h>

#define PEERS_SAMPLED 64
#define GAPS_NEARBY 4 /* on either side */

/* A gap in which both the rank's own time and its peers' show. */
struct shown {
    float share;  /* of the rank's time, that is excess */
    float weight; /* the peers' bare time, which is short where they worked unseen */
};

struct cutter {
    const struct rs_replay *replay;
    const struct rs_node *nodes;
    size_t count;
    struct rs_usual *usual; /* by node */
    float *cuts;
    bool is_loaded;
    bool host_is_slow;
    RS_VEC(struct shown) shown;
    size_t passed;   /* of those */
    float behind_ns; /* the transfers that it was taken to wait for since its own time last showed */
    float lead_ns;   /* the sum of its cuts so far */
};

static const struct rs_graph_instance *instance_of(const struct cutter *cutter, const struct rs_node *node)
{
    return &cutter->replay->graph->instances.items[node->instance];
}

static bool is_shown(const struct cutter *cutter, size_t place)
{
    return rs_node_shows_own_time(&cutter->nodes[place]) && cutter->usual[place].ns > 2 * RS_QUEUED_NS;
}

/* Waiting can hide the peers' time on the device, so no more is put there than the gaps have shown. */
static enum rs_place place_of(const struct rs_judge *judge, int32_t slot, double seen_ns)
{
    const struct rs_rank_summary *ranks = judge->summary->ranks;
    const rs_slot_list *role = &judge->roles.list.items[judge->roles.of_slot[slot]];
    double on_host[PEERS_SAMPLED];
    double on_device[PEERS_SAMPLED];
    size_t count = 0;
    for (size_t i = 0; i < role->count; i += role->count / PEERS_SAMPLED + 1) {
        const struct rs_rank_summary *peer = &ranks[role->items[i]];
        if (peer->enqueued_own_ns > 0 && role->items[i] != slot) {
            on_host[count] = peer->enqueued_own_ns - peer->device_ns;
            on_device[count++] = peer->device_ns;
        }
    }
    if (!rs_rank_is_timed(&ranks[slot])) {
        return RS_PLACE_HOST;
    }
    if (count == 0 || ranks[slot].enqueued_own_ns == 0 || seen_ns <= 0) {
        return RS_PLACE_UNKNOWN;
    }
    double host_ns = ranks[slot].enqueued_own_ns - ranks[slot].device_ns - rs_median(on_host, count);
    double device_ns = fmin(ranks[slot].device_ns - rs_median(on_device, count), seen_ns - host_ns);
    /* A host is held back by a slow GPU once its queue is full, but a slow host adds nothing to the GPU's time. */
    if (host_ns > RS_BYSTANDER_SHARE * seen_ns && device_ns < RS_HOST_ALONE * host_ns) {
        return RS_PLACE_HOST;
    }
    return device_ns > RS_CLEAR_PLACE * host_ns && device_ns > RS_BYSTANDER_SHARE * seen_ns ? RS_PLACE_DEVICE
                                                                                            : RS_PLACE_UNKNOWN;
}

static int least_share_first(const void *a, const void *b)
{
    return RS_COMPARE(((const struct shown *)a)->share, ((const struct shown *)b)->share);
}

/* By weight. It reorders the gaps, of which there must be some. */
static float share_at(struct shown *gaps, size_t count, double quantile)
{
    double weight = 0;
    for (size_t i = 0; i < count; i++) {
        weight += quantile * gaps[i].weight;
    }
    qsort(gaps, count, sizeof *gaps, least_share_first);
    size_t at = 0;
    for (; at + 1 < count && weight > gaps[at].weight; at++) {
        weight -= gaps[at].weight;
    }
    return fmaxf(gaps[at].share, 0);
}

/* How much slower the rank is in the gaps around the latest; 0 unless it is slower in three of four. */
static float steady_share(const struct cutter *cutter)
{
    struct shown nearby[2 * GAPS_NEARBY + 1];
    size_t first = cutter->passed - RS_MIN(cutter->passed, GAPS_NEARBY + 1);
    size_t count = RS_MIN(cutter->passed + GAPS_NEARBY, cutter->shown.count) - first;
    double no_slower = 0;
    for (size_t i = 0; i < count; i++) {
        nearby[i] = cutter->shown.items[first + i];
        no_slower += nearby[i].share <= RS_STEADY_SHARE;
    }
    if (count == 0 || (!cutter->is_loaded && no_slower > RS_LOWER_QUARTILE * (double)count)) {
        return 0;
    }
    return share_at(nearby, count, RS_LOWER_QUARTILE);
}

/* For a gap that does not show: a rank that is slow for a single step is slower in the gaps on both sides of it. */
static float passing_share(const struct cutter *cutter)
{
    const struct shown *shown = cutter->shown.items;
    bool is_between = cutter->passed > 0 && cutter->passed < cutter->shown.count;
    return is_between ? fmaxf(fminf(shown[cutter->passed - 1].share, shown[cutter->passed].share), 0) : 0;
}

/* How far the rank had fallen behind at the call before, by what was cut. */
static float lead_before(const struct cutter *cutter, size_t place)
{
    const struct rs_node *node = &cutter->nodes[place];
    bool can_queue = place > 0 && !rs_node_track(cutter->replay, node)->is_on_host;
    return can_queue ? fmaxf(fminf(instance_of(cutter, node - 1)->wait_ns, cutter->lead_ns), 0) : 0;
}

/*
 * A rank that only launched a call late has worked on meanwhile, so its next call queues and it catches up. That shows
 * if its peers had work before that call, or if nobody waits at the one after.
 */
static float caught_up(const struct cutter *cutter, size_t place)
{
    const struct rs_node *node = &cutter->nodes[place];
    float lead_ns = lead_before(cutter, place);
    if (lead_ns == 0 || node[-1].call != node->call || steady_share(cutter) > 0) {
        return 0;
    }
    if (!isnan(cutter->usual[place].ns)) {
        return fminf(cutter->usual[place].ns, lead_ns);
    }
    bool is_next_bucket = place + 1 < cutter->count && node[1].call == node->call && !cutter->host_is_slow &&
                          rs_node_track(cutter->replay, node)->kind != RS_OP_ALL_GATHER &&
                          node[1].ns > instance_of(cutter, node)->transfer_ns;
    return is_next_bucket && instance_of(cutter, node + 1)->wait_ns < lead_ns / 2 ? lead_ns : 0;
}

/* It worked through the whole gap, and maybe behind the transfers before it. The peers' bare time says how much. */
static float steady_cut(const struct cutter *cutter, size_t place, float share)
{
    const struct rs_node *node = &cutter->nodes[place];
    float most_ns = node->ns + (node->overlapped > 0 ? 0 : cutter->behind_ns);
    return fminf(fmaxf(node->ns - fmaxf(cutter->usual[place].bare_ns, 0), share * node->ns), share * most_ns);
}

static float find_cut(const struct cutter *cutter, size_t place)
{
    const struct rs_node *node = &cutter->nodes[place];
    if (node->flags & RS_NODE_QUEUED) {
        return -caught_up(cutter, place);
    }
    struct rs_usual usual = cutter->usual[place];
    uint8_t kind = rs_node_track(cutter->replay, node)->kind;
    float least_ns = fmaxf(node->ns - usual.most_ns, 0);
    float seen_ns = isnan(usual.ns) ? least_ns : node->ns - usual.ns;
    float share = steady_share(cutter);
    share = share == 0 && isnan(usual.ns) ? passing_share(cutter) : share;
    /* A slow host does not slow the work of its GPU. */
    share = cutter->host_is_slow && !(node->flags & RS_NODE_HOST_BOUND) ? 0 : share;
    /* Roles meet in these after waits that may leave no record, and a rank that is done late has less of those. */
    if (rs_kind_has_root(kind) || kind == RS_OP_BARRIER) {
        return share > 0 && !cutter->host_is_slow ? 0 : fmaxf(seen_ns, 0);
    }
    /* Experts work between two all-to-alls. What a hot one has there beyond its usual share is its load. */
    if (cutter->is_loaded && kind == RS_OP_ALL_TO_ALL &&
        (!(node->flags & RS_NODE_HOST_BOUND) || (place > 0 && rs_node_track(cutter->replay, node - 1)->kind == kind))) {
        return share * node->ns;
    }
    float misread_ns = (float)RS_MISREAD_SHARE * node->ns;
    if (share == 0) {
        /* Far less time than its peers have means that it worked behind a call that it was taken to wait for. */
        seen_ns = seen_ns < -misread_ns && node->overlapped == 0 ? fminf(seen_ns + cutter->behind_ns, 0) : seen_ns;
        return fmaxf(seen_ns, -fmaxf(lead_before(cutter, place), misread_ns));
    }
    float cut_ns = steady_cut(cutter, place, share);
    return !isnan(usual.ns) && fabsf(seen_ns - cut_ns) < misread_ns ? seen_ns : fmaxf(cut_ns, least_ns);
}

/* Its load would be spread over the group, and not vanish. */
static float find_load_cut(const struct cutter *cutter, size_t place)
{
    const struct rs_node *node = &cutter->nodes[place];
    float members = (float)rs_track_slots(cutter->replay->summary, rs_node_track(cutter->replay, node)).count;
    float excess_ns = node->ns - cutter->cuts[place] - cutter->usual[place].ns;
    return is_shown(cutter, place) ? excess_ns * (1 - 1 / fmaxf(members, 1)) : 0;
}

/* An all-to-all lasts as long as its busiest member receives. */
static void shorten_transfers(struct rs_replay *replay, int32_t slot)
{
    const struct rs_rank_summary *rank = &replay->summary->ranks[slot];
    RS_VEC_FOR (node, &replay->graph->ranks[slot].nodes) {
        const struct rs_track_summary *track = node->flags & RS_NODE_ARRIVES ? rs_node_track(replay, node) : NULL;
        if (track != NULL && track->kind == RS_OP_ALL_TO_ALL && !track->is_on_host) {
            double members = (double)rs_track_slots(replay->summary, track).count;
            double share = rank->more_bytes / (rank->usual_bytes + rank->more_bytes) * (1 - 1 / members);
            float *saving_ns = &replay->trial.savings[node->instance];
            *saving_ns = fmaxf(*saving_ns, (float)share * replay->graph->instances.items[node->instance].transfer_ns);
        }
    }
}

/* Its peers launched this call with no work before it, and its own work on either side is as fast as theirs. */
static bool is_late_launch(const struct cutter *cutter, size_t place, float cut_ns)
{
    return cut_ns > RS_QUEUED_NS && isnan(cutter->usual[place].ns) &&
           !(cutter->nodes[place].flags & RS_NODE_HOST_BOUND) && cutter->shown.count > cutter->count / GAPS_NEARBY &&
           steady_share(cutter) == 0;
}

static bool is_in_stretch(const struct rs_judge *judge, const struct rs_late_rank *late, const struct rs_node *node)
{
    return (node->flags & RS_NODE_COMPARABLE) &&
           rs_stretch_holds(&judge->blocks, late->stretch, rs_node_time(judge->replay.graph, node));
}

static void pass_node(struct cutter *cutter, const struct rs_node *node)
{
    cutter->behind_ns = rs_node_shows_own_time(node) ? 0 : cutter->behind_ns;
    if (node->flags & RS_NODE_AWAITS) {
        float transfer_ns = instance_of(cutter, node)->transfer_ns;
        cutter->behind_ns += node->flags & RS_NODE_ARRIVES ? transfer_ns : fminf(node->ns, transfer_ns);
    }
}

/* Lists the gaps that show, and sets what they alone say. Gives the sum of their excess. */
static double compare_gaps(const struct rs_judge *judge, struct cutter *cutter, struct rs_late_rank *late,
                           const struct rs_peer_times *peers)
{
    double seen_ns = 0;
    for (size_t i = 0; i < cutter->count; pass_node(cutter, &cutter->nodes[i++])) {
        const struct rs_node *node = &cutter->nodes[i];
        struct rs_usual usual = cutter->usual[i] =
            is_in_stretch(judge, late, node) ? rs_usual_at(peers, late->slot, node) : (struct rs_usual){NAN, NAN, NAN};
        float sure_ns = node->ns - (i > 0 ? fminf(node->ns - rs_node_bare_ns(node), node[-1].slack_ns) : 0);
        if (!is_shown(cutter, i)) {
            seen_ns += fmaxf(sure_ns - usual.most_ns, 0);
            late->excess.sure_ns += fmaxf(sure_ns - usual.most_ns, 0);
            continue;
        }
        /* If the rank waited for the call before, so did its peers, however their longer waits were read. */
        float peers_ns = node->overlapped == 0 ? usual.bare_ns : usual.ns;
        /* It may have worked behind the transfers before the gap, or not, so half of them count as its time. */
        float worked_ns = node->ns + (node->overlapped == 0 ? cutter->behind_ns / 2 : 0);
        RS_VEC_PUSH(&cutter->shown, (struct shown){(sure_ns - peers_ns) / worked_ns, usual.bare_ns});
        seen_ns += node->ns - peers_ns;
        late->excess.sure_ns += sure_ns - usual.ns;
    }
    return seen_ns;
}

static void cut_gaps(const struct rs_judge *judge, struct cutter *cutter, struct rs_late_rank *late, bool is_tapered)
{
    const struct rs_graph *graph = judge->replay.graph;
    double on_gpu_ns = 0;
    cutter->behind_ns = 0;
    double launch_ns = 0;
    int64_t launches = 0;
    for (size_t i = 0; i < cutter->count; pass_node(cutter, &cutter->nodes[i++])) {
        const struct rs_node *node = &cutter->nodes[i];
        cutter->passed += is_shown(cutter, i);
        if (!is_in_stretch(judge, late, node)) {
            continue;
        }
        float cut_ns = late->is_loaded ? find_load_cut(cutter, i) : find_cut(cutter, i);
        cutter->cuts[i] += cut_ns;
        cutter->lead_ns += cut_ns;
        late->excess.ns +=
            cut_ns * (is_tapered ? rs_taper_weight(judge->replay.taper, (double)rs_node_time(graph, node)) : 1);
        if (!rs_node_track(cutter->replay, node)->is_on_host) {
            on_gpu_ns += fmaxf(cut_ns, 0);
            launch_ns += is_late_launch(cutter, i, cut_ns) ? cut_ns : 0;
            launches += is_late_launch(cutter, i, cut_ns);
        }
    }
    /* Once or twice a step, it could be a data loader. */
    late->excess.only_launches_late = launch_ns > RS_LATE_LAUNCHES * on_gpu_ns &&
                                      launches > 2 * RS_MAX(judge->result->steps.count, (int64_t)judge->blocks.count);
    late->excess.may_catch_up = on_gpu_ns > RS_LEAST_FOUND * graph->ranks[late->slot].charge_ns;
}

void rs_cut_excess(struct rs_judge *judge, struct rs_late_rank *late, const struct rs_peer_times *peers,
                   struct rs_covered coverage)
{
    if (coverage.share == 0) {
        late->excess =
            (struct rs_excess){late->charge_ns, late->charge_ns, .place = place_of(judge, late->slot, late->charge_ns)};
        return;
    }
    const struct rs_graph_rank *rank = &judge->replay.graph->ranks[late->slot];
    struct cutter cutter = {.replay = &judge->replay,
                            .nodes = rank->nodes.items,
                            .count = rank->nodes.count,
                            .usual = rs_alloc(rank->nodes.count, sizeof *cutter.usual),
                            .cuts = &judge->replay.trial.cuts[judge->replay.first_node[late->slot]],
                            .is_loaded = rs_rank_is_loaded(&judge->summary->ranks[late->slot])};
    late->excess = (struct rs_excess){0};
    late->excess.place =
        place_of(judge, late->slot, compare_gaps(judge, &cutter, late, peers) / coverage.untapered_share);
    cutter.host_is_slow = late->excess.place == RS_PLACE_HOST;
    cut_gaps(judge, &cutter, late, coverage.is_tapered);
    if (late->is_loaded) {
        shorten_transfers(&judge->replay, late->slot);
    }
    if ((double)cutter.shown.count >= RS_MANY_GAPS) {
        /* A rank that is given more to do has that in many of its gaps, but not in all. */
        double quantile = late->is_proven && !cutter.is_loaded ? 0.5 : RS_LOWER_QUARTILE;
        late->excess.slower_by = share_at(cutter.shown.items, cutter.shown.count, quantile);
    }
    late->excess.ns /= coverage.share;
    late->excess.sure_ns /= coverage.untapered_share;
    RS_VEC_FREE(&cutter.shown);
    free(cutter.usual);
}
