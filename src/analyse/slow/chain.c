/* How a delay spreads: from the late ranks to those who wait for them, and on to those who wait for these. */
#include "analyse/slow/judge.h"

#include "base/units.h"

#include <math.h>

#define MAX_LINKS 3
#define NO_TRACK UINT32_MAX

/* What the ranks reached so far cost one track. */
struct track_waits {
    double wait_ns;
    int64_t lasts;
    int64_t instances;
    float worst_ns;
    int32_t worst_slot;
};

static void sum_waits(const struct rs_judge *judge, const bool *reached, struct track_waits *waits)
{
    memset(waits, 0, judge->summary->tracks.count * sizeof *waits);
    RS_VEC_FOR (instance, &judge->replay.graph->instances) {
        if (instance->last_slot == RS_UNKNOWN) {
            continue;
        }
        struct track_waits *caused = &waits[instance->track];
        caused->instances++;
        if (reached[instance->last_slot]) {
            caused->lasts++;
            caused->wait_ns += instance->wait_ns;
            caused->worst_slot = instance->wait_ns >= caused->worst_ns ? instance->last_slot : caused->worst_slot;
            caused->worst_ns = fmaxf(caused->worst_ns, instance->wait_ns);
        }
    }
}

/* The track on which the most time is lost by ranks not yet reached, or NO_TRACK. */
static uint32_t costliest_track(const struct rs_summary *summary, const bool *reached, const struct track_waits *waits)
{
    uint32_t costliest = NO_TRACK;
    for (uint32_t i = 0; i < summary->tracks.count; i++) {
        if (waits[i].wait_ns <= (costliest == NO_TRACK ? 0 : waits[costliest].wait_ns)) {
            continue;
        }
        struct rs_slots slots = rs_track_slots(summary, &summary->tracks.items[i]);
        for (size_t member = 0; member < slots.count; member++) {
            costliest = reached[slots.items[member]] ? costliest : i;
        }
    }
    return costliest;
}

static struct rs_chain_link spread(const struct rs_summary *summary, const struct rs_track_summary *track,
                                   const struct track_waits *caused, bool *reached)
{
    struct rs_chain_link link = {.waits_for = summary->ranks[caused->worst_slot].rank,
                                 .comm = summary->comms.items[track->comm].label,
                                 .kind = track->kind,
                                 .seq = RS_UNKNOWN,
                                 .wait_ns = (int64_t)(caused->wait_ns / (double)caused->lasts)};
    if (track->kind == RS_OP_SEND && track->ends[0] == caused->worst_slot) {
        link.kind = RS_OP_RECV;
    }
    struct rs_slots slots = rs_track_slots(summary, track);
    for (size_t i = slots.count; i-- > 0;) {
        if (!reached[slots.items[i]]) {
            reached[slots.items[i]] = true;
            link.waiter = summary->ranks[slots.items[i]].rank;
            link.waiters++;
        }
    }
    return link;
}

void rs_judge_add_chain(const struct rs_judge *judge, struct rs_finding *finding, const bool *slots)
{
    const struct rs_summary *summary = judge->summary;
    bool *reached = memcpy(rs_alloc(summary->slots, sizeof *reached), slots, summary->slots);
    struct track_waits *waits = rs_alloc(summary->tracks.count, sizeof *waits);
    struct rs_chain_link links[MAX_LINKS];
    size_t count = 0;
    for (; count < MAX_LINKS; count++) {
        sum_waits(judge, reached, waits);
        uint32_t track = costliest_track(summary, reached, waits);
        if (track == NO_TRACK) {
            break;
        }
        links[count] = spread(summary, &summary->tracks.items[track], &waits[track], reached);
        if (count == 0) {
            rs_finding_add_reason(finding, "Last to arrive in %s of %s %s operations on %s.",
                                  rs_show_count(waits[track].lasts).text, rs_show_count(waits[track].instances).text,
                                  rs_op_kind_name(summary->tracks.items[track].kind), links[0].comm);
        }
    }
    while (count > 0) {
        RS_VEC_PUSH(&finding->chain, links[--count]);
    }
    free(waits);
    free(reached);
}
