/* Words the findings about late ranks. */
#include "analyse/slow/late/late.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"

#include <math.h>

static const struct {
    const char *name;
    const char *phrase;
    const char *advice;
} places[RS_PLACES] = {
    [RS_PLACE_UNKNOWN] =
        {"unknown", "", "Check the GPU (clocks, throttling, errors), then the host process (data loading, CPU load)."},
    [RS_PLACE_HOST] =
        {"host", ", before the enqueue",
         "Look at the host process (py-spy, top): data loading, logging, garbage collection or a busy CPU."},
    [RS_PLACE_DEVICE] = {"device", ", on the GPU",
                         "Check the GPU for throttling, errors and other processes; drain the host if it goes on."},
};

/* The host, if the flagged slots are all of its ranks. */
static const char *whole_host(const struct rs_judge *judge, const bool *slots)
{
    const char *host = rs_judge_common_host(judge, slots);
    for (size_t slot = 0; host != NULL && slot < judge->summary->slots; slot++) {
        host = slots[slot] == (judge->summary->ranks[slot].host == host) ? host : NULL;
    }
    return host;
}

static int64_t excess_per_step(const struct rs_judge *judge, const struct rs_late_rank *late)
{
    return rs_judge_per_step(judge, late->excess.ns, late->stretch);
}

static void add_evidence(const struct rs_judge *judge, struct rs_finding *finding, const struct rs_late_rank *worst)
{
    int32_t rank = judge->summary->ranks[worst->slot].rank;
    int64_t peers = (int64_t)rs_judge_peers(judge, worst->slot);
    size_t length = rs_stretch_length(worst->stretch);
    int64_t own_ns = rs_judge_per_step(judge, rs_judge_own_ns(judge, worst->slot, worst->stretch), worst->stretch);
    int64_t usual_ns = own_ns - excess_per_step(judge, worst);
    if (usual_ns > 0) {
        const char *others = peers > 0
                                 ? rs_intern_format("for its %s peer%s", rs_show_count(peers).text, rs_plural(peers))
                                 : "without its pauses";
        rs_finding_add_reason(finding, "Outside communication rank %d takes %s %s, against %s %s.", rank,
                              rs_show_duration(own_ns).text,
                              judge->result->steps.count > 0 ? "a step" : "in a part of the trace",
                              rs_show_duration(usual_ns).text, others);
        rs_finding_add_int(finding, "peer_own_ns_per_step", usual_ns);
    }
    if (worst->loader_ns > 0) {
        rs_finding_add_reason(finding, "Rank %d waits %s a step longer for its DataLoader than its peers do.", rank,
                              rs_show_duration(rs_judge_per_step(judge, worst->loader_ns, worst->stretch)).text);
    }
    size_t behind = rs_blocks_behind(judge, worst);
    rs_finding_add_reason(finding, "Rank %d is behind in %zu of %zu %s.", rank, behind, length,
                          rs_judge_block_name(judge));
    rs_finding_add_int(finding, "excess_ns_per_step", excess_per_step(judge, worst));
    rs_finding_add_int(finding, "peers", peers);
    rs_finding_add_decimal(finding, "share_of_steps", (double)behind / (double)length);
}

static void report(struct rs_judge *judge, const rs_late_ranks *ranks, enum rs_place place, struct rs_price price,
                   bool are_culprits)
{
    const struct rs_late_rank *worst = ranks->items;
    bool *slots = rs_late_slots(judge, ranks);
    struct rs_finding *finding = rs_judge_report(judge, RS_FINDING_LATE_RANK, price, slots);
    bool one = ranks->count == 1;
    const char *host = one ? NULL : whole_host(judge, slots);
    const char *who = rs_show_ranks(finding->ranks.items, finding->ranks.count);
    who = host != NULL ? rs_intern_format("Every rank of host %s (%s)", host, who) : rs_capitalised(who);
    const char *loss =
        judge->result->steps.count > 0
            ? rs_intern_format("%s a step", rs_show_duration(excess_per_step(judge, worst)).text)
            : rs_intern_format(
                  "%s in all",
                  rs_show_duration(rs_judge_per_step(judge, worst->excess.ns, (struct rs_stretch){0, 1})).text);
    finding->ranks_are_culprits = are_culprits;
    finding->summary = rs_intern_format(
        "%s %s the others up, losing %s%s%s%s.", who, one || host != NULL ? "holds" : "hold", one ? "" : "up to ", loss,
        places[place].phrase, are_culprits ? "" : "; sound GPUs can differ by nearly as much");
    finding->advice = host != NULL ? "Check what the host's ranks share (CPU load, memory, storage, power, cooling); "
                                     "drain it if it goes on."
                                   : places[place].advice;
    rs_finding_add_text(finding, "where", places[place].name);
    add_evidence(judge, finding, worst);
    rs_judge_add_chain(judge, finding, slots);
    free(slots);
}

/* Late ranks hide one another, so they have one price, which the places share by their excess. */
void rs_report_late_ranks(struct rs_judge *judge, const rs_late_ranks *ranks, struct rs_price price, bool are_culprits)
{
    rs_late_ranks by_place[RS_PLACES] = {0};
    double weights[RS_PLACES] = {0};
    RS_VEC_FOR (late, ranks) {
        enum rs_place place = late->excess.place;
        RS_VEC_PUSH(&by_place[place], *late);
        weights[place] = fmax(weights[place], late->charge_ns);
    }
    double total = weights[RS_PLACE_UNKNOWN] + weights[RS_PLACE_HOST] + weights[RS_PLACE_DEVICE];
    for (enum rs_place place = 0; place < RS_PLACES; place++) {
        if (by_place[place].count > 0) {
            struct rs_price part = {price.lost_ns * weights[place] / total, .is_replayed = price.is_replayed};
            RS_VEC_FOR (late, &by_place[place]) {
                part.stretch = rs_stretch_union(part.stretch, late->stretch);
            }
            report(judge, &by_place[place], place, part, are_culprits);
        }
        RS_VEC_FREE(&by_place[place]);
    }
}
