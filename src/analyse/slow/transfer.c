/* slow_transfer: prices the slow tracks, and looks for what they have in common. */
#include "analyse/slow/price.h"
#include "analyse/slow/slow_tracks.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"

#include <math.h>

static const struct rs_slow_track *costliest(const rs_slow_tracks *tracks)
{
    const struct rs_slow_track *worst = tracks->items;
    RS_VEC_FOR (track, tracks) {
        worst = track->excess_ns > worst->excess_ns ? track : worst;
    }
    return worst;
}

static double total_excess(const rs_slow_tracks *tracks)
{
    double total = 0;
    RS_VEC_FOR (track, tracks) {
        total += track->excess_ns;
    }
    return total;
}

static void drop_minor_tracks(rs_slow_tracks *tracks)
{
    double least_ratio = 1 + RS_SHARE_OF_RISE * (costliest(tracks)->ratio - 1);
    size_t kept = 0;
    RS_VEC_FOR (track, tracks) {
        if (track->ratio >= least_ratio) {
            tracks->items[kept++] = *track;
        }
    }
    tracks->count = kept;
}

static struct rs_key host_key(const char *host)
{
    return (struct rs_key){.low = (uintptr_t)host};
}

static bool touches(const struct rs_summary *summary, const struct rs_track_summary *track, const char *host)
{
    struct rs_slots slots = rs_track_slots(summary, track);
    for (size_t i = 0; i < slots.count; i++) {
        if (summary->ranks[slots.items[i]].host == host) {
            return true;
        }
    }
    return false;
}

/* The one host that is in every slow track, if the tracks differ in their other hosts. */
static const char *common_host(const struct rs_summary *summary, const rs_slow_tracks *tracks)
{
    struct rs_map streaks = {0}; /* host to how many tracks, from the first on, it is in */
    size_t common = 0;
    const char *host = NULL;
    for (size_t i = 0; i < tracks->count; i++) {
        struct rs_slots slots = rs_track_slots(summary, &summary->tracks.items[tracks->items[i].track]);
        for (size_t member = 0; member < slots.count; member++) {
            const char *candidate = summary->ranks[slots.items[member]].host;
            int64_t *streak = rs_map_put(&streaks, host_key(candidate), 0);
            if (*streak == (int64_t)i && ++*streak == (int64_t)tracks->count) {
                common++;
                host = candidate;
            }
        }
    }
    bool others_vary = streaks.count > 1;
    rs_map_free(&streaks);
    return common == 1 && others_vary ? host : NULL;
}

/* A host is cleared by traffic of the same kind that passes through it at full speed. */
static bool is_cleared(const struct rs_summary *summary, const rs_slow_tracks *tracks, const char *host)
{
    struct rs_map slow_likes = {0};
    size_t alike = 0;
    RS_VEC_FOR (slow, tracks) {
        rs_map_put(&slow_likes, (struct rs_key){.low = summary->tracks.items[slow->track].likeness}, 0);
    }
    RS_VEC_FOR (track, &summary->tracks) {
        alike += rs_map_find(&slow_likes, (struct rs_key){.low = track->likeness}) && touches(summary, track, host);
    }
    rs_map_free(&slow_likes);
    return alike - tracks->count > tracks->count / 2;
}

static const char *method_name(uint16_t method)
{
    const char *algo = rs_name_text(RS_NAMES_ALGO, (uint8_t)(method >> 8));
    const char *proto = rs_name_text(RS_NAMES_PROTO, (uint8_t)method);
    return rs_intern_format("%s%s%s", algo != NULL ? algo : "unknown", proto != NULL ? "/" : "",
                            proto != NULL ? proto : "");
}

static const char *track_name(const struct rs_summary *summary, const struct rs_track_summary *track)
{
    if (track->kind == RS_OP_SEND) {
        return rs_intern_format("Sending from rank %d to rank %d", summary->ranks[track->ends[0]].rank,
                                summary->ranks[track->ends[1]].rank);
    }
    return rs_intern_format("The %s on %s", rs_op_kind_name(track->kind), summary->comms.items[track->comm].label);
}

/* By slot. The caller frees them. */
static bool *members_of(const struct rs_summary *summary, const rs_slow_tracks *tracks, const char *only_host)
{
    bool *members = rs_alloc(summary->slots, sizeof *members);
    RS_VEC_FOR (slow, tracks) {
        struct rs_slots slots = rs_track_slots(summary, &summary->tracks.items[slow->track]);
        for (size_t i = 0; i < slots.count; i++) {
            members[slots.items[i]] = only_host == NULL || summary->ranks[slots.items[i]].host == only_host;
        }
    }
    return members;
}

static void report(struct rs_judge *judge, const rs_slow_tracks *tracks, struct rs_price price)
{
    const struct rs_summary *summary = judge->summary;
    const struct rs_slow_track *worst = costliest(tracks);
    const struct rs_track_summary *track = &summary->tracks.items[worst->track];
    bool new_method = track->usual_method != track->unusual_method;
    const char *host = new_method ? NULL : common_host(summary, tracks);
    host = host != NULL && !is_cleared(summary, tracks, host) ? host : NULL;
    const char *claim = rs_intern_format("%s takes %.1f times as long as %s", track_name(summary, track), worst->ratio,
                                         worst->changed ? "it did" : "comparable ones");
    bool *members = members_of(summary, tracks, host);
    struct rs_finding *finding = rs_judge_report(judge, RS_FINDING_SLOW_TRANSFER, price, members);
    free(members);
    if (host != NULL) {
        finding->ranks_are_culprits = true;
        finding->summary = rs_intern_format("Transfers to and from host %s are slow.", host);
        finding->advice = "Check that host's network (link rate, errors, PCIe width); drain it if it goes on.";
        rs_finding_add_reason(finding, "%s.", claim);
        rs_finding_add_reason(finding, "It is the only host that all the slow transfers share.");
    } else if (new_method) {
        finding->summary = rs_intern_format("%s, running as %s instead of %s.", claim,
                                            method_name(track->unusual_method), method_name(track->usual_method));
        finding->advice = "Find what changed the choice (NCCL_ALGO, NCCL_PROTO, a tuner plugin). Replacing hosts will "
                          "not help.";
        rs_finding_add_text(finding, "usual_algo", method_name(track->usual_method));
        rs_finding_add_text(finding, "algo", method_name(track->unusual_method));
    } else {
        finding->summary = rs_intern_format("%s.", claim);
        finding->advice =
            "Record the links with 'rankscope ctl DIR --level step --for 30s', then run 'rankscope links'.";
    }
    rs_finding_add_reason(finding, "That is the time after the last member arrived, so waiting is no part of it.");
    if (tracks->count > 1) {
        rs_finding_add_reason(finding, "%s other kind%s of transfer slowed too.",
                              rs_show_count((int64_t)tracks->count - 1).text, rs_plural((int64_t)tracks->count - 1));
    }
    rs_finding_add_text(finding, "comm", summary->comms.items[track->comm].label);
    rs_finding_add_text(finding, "op", rs_op_kind_name(track->kind));
    rs_finding_add_decimal(finding, "ratio", worst->ratio);
    rs_finding_add_text(finding, "compared_with", worst->changed ? "past" : "like");
}

static void price_and_report(struct rs_judge *judge, rs_slow_tracks *tracks)
{
    const struct rs_graph *graph = judge->replay.graph;
    const struct rs_slow_track **by_track = rs_alloc(judge->summary->tracks.count, sizeof *by_track);
    drop_minor_tracks(tracks);
    RS_VEC_FOR (slow, tracks) {
        by_track[slow->track] = slow;
    }
    rs_replay_try(&judge->replay);
    for (size_t i = 0; i < graph->instances.count; i++) {
        const struct rs_graph_instance *instance = &graph->instances.items[i];
        const struct rs_slow_track *slow = by_track[instance->track];
        if (slow != NULL && rs_stretch_holds(&judge->blocks, slow->stretch, instance->ns)) {
            judge->replay.trial.savings[i] +=
                (instance->transfer_ns - instance->link_ns) * (float)(1 - 1 / slow->ratio);
        }
    }
    const struct rs_slow_track *worst = costliest(tracks);
    bool *members = members_of(judge->summary, tracks, NULL);
    struct rs_covered coverage = rs_judge_coverage(judge, worst->stretch, NULL);
    struct rs_price price =
        rs_judge_price(judge, (struct rs_trial){worst->stretch, coverage,
                                                coverage.share > 0 ? total_excess(tracks) : worst->excess_ns, members});
    if (rs_judge_weigh(judge, price.lost_ns, price.stretch) >= 1) {
        rs_judge_accept(judge, price);
        report(judge, tracks, price);
    }
    free(members);
    free(by_track);
}

void rs_find_slow_transfers(struct rs_judge *judge)
{
    rs_slow_tracks tracks = rs_find_slow_tracks(judge);
    if (tracks.count > 0 && rs_judge_weigh(judge, total_excess(&tracks), costliest(&tracks)->stretch) >= 1) {
        price_and_report(judge, &tracks);
    }
    RS_VEC_FREE(&tracks);
}

static double sum_row(const struct rs_summary *summary, size_t track, enum rs_track_row row)
{
    return rs_stretch_sum(rs_track_row(summary, track, row), (struct rs_stretch){0, summary->by_track.used});
}

/* Which links are slow is for analyse/links to say. This is what they cost. */
void rs_find_slow_links(struct rs_judge *judge)
{
    const struct rs_summary *summary = judge->summary;
    const struct rs_graph *graph = judge->replay.graph;
    double all_ns = 0;
    double covered_ns = 0;
    for (size_t track = 0; track < summary->tracks.count; track++) {
        all_ns += sum_row(summary, track, RS_ROW_LINK);
    }
    if (all_ns == 0) {
        return;
    }
    rs_replay_try(&judge->replay);
    for (size_t i = 0; i < graph->instances.count; i++) {
        judge->replay.trial.savings[i] += graph->instances.items[i].link_ns;
        covered_ns += graph->instances.items[i].link_ns;
    }
    struct rs_trial trial = {rs_all_blocks(&judge->blocks), {fmin(covered_ns / all_ns, 1)}, all_ns};
    struct rs_price price = rs_judge_price(judge, trial);
    if (rs_judge_weigh(judge, price.lost_ns, price.stretch) >= 1) {
        rs_judge_accept(judge, price);
        judge->result->link_lost_ns = (int64_t)price.lost_ns;
    }
}

/*
 * A network that was always slow has nothing to stand out against, and no record says what it should carry. But one
 * that takes much of the time at less than any cluster's rate has probably fallen back to sockets.
 */
void rs_doubt_network(struct rs_judge *judge)
{
    const struct rs_summary *summary = judge->summary;
    const struct rs_budget *budget = &judge->result->budget;
    double share = (double)budget->transfer_ns / fmax((double)budget->total_ns, 1);
    double slow_ns = 0;
    double bandwidth = 0;
    for (size_t i = 0; share > RS_MOST_TRANSFER && i < summary->tracks.count; i++) {
        const struct rs_track_summary *track = &summary->tracks.items[i];
        if (track->bandwidth > 0 && track->bandwidth < RS_LEAST_BANDWIDTH) {
            slow_ns += sum_row(summary, i, RS_ROW_TAKEN) * (double)rs_track_slots(summary, track).count;
            bandwidth = fmax(bandwidth, track->bandwidth);
        }
    }
    if (slow_ns > RS_MOST_TRANSFER * (double)budget->total_ns) {
        rs_judge_doubt(
            judge,
            rs_intern_format("transfers take %.0f%% of the time, and between hosts they carry only %.2g GB/s",
                             RS_PERCENT * share, bandwidth),
            "Unless the network is no faster, see with NCCL_DEBUG=INFO whether NCCL has fallen back to sockets.");
    }
}
