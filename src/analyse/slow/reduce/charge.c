/*
 * Charges each wait to the rank that was awaited. At a sync, a rank is charged the smaller of two things: how much
 * less it waited than its cohort, and how much more own time it had since the last one. A victim of waiting elsewhere
 * is late without the own time, and a rank whose lead is hidden has the own time without being late. Charges are
 * signed, so that jitter cancels.
 */
#include "analyse/slow/reduce/cohorts.h"
#include "base/parallel.h"

#include <math.h>

struct charging {
    const struct rs_window *window;
    const struct rs_cohort *cohorts;
};

/* The one nearer zero, or zero if their signs differ: the minmod function. Signs are random, so it has no branch. */
static RS_INLINE float minmod(float a, float b)
{
    float at_most = RS_MIN(b, (a + fabsf(a)) / 2);
    return RS_MAX(at_most, (a - fabsf(a)) / 2);
}

/* The part of a charge that more bytes to work on explain. The same holds for fewer. */
static float explained_by_load(struct rs_rank_summary *rank, const struct rs_cohort *cohort,
                               const struct rs_arrival *arrival, float charge_ns)
{
    float more_bytes = rs_excess(cohort, arrival, RS_RECEIVED);
    float usual_bytes = arrival->values[RS_RECEIVED] - more_bytes;
    float usual_ns = arrival->values[RS_OWN] - rs_excess(cohort, arrival, RS_OWN);
    rank->usual_bytes += usual_bytes;
    rank->more_bytes += more_bytes;
    return usual_bytes > 0 ? minmod(charge_ns, (float)RS_LOAD_TOLERANCE * usual_ns * more_bytes / usual_bytes) : 0;
}

static RS_OUT_OF_LINE void keep_delay(struct rs_rank_summary *rank, const struct rs_op *op,
                                      const struct rs_arrival *arrival, float charge_ns)
{
    int64_t arrived_ns = arrival->evidence == RS_EVIDENCE_ENQUEUE ? op->enqueue_ns : op->start_ns;
    rs_delays_add(rank->delays, (struct rs_delay){arrived_ns, charge_ns, fmaxf(arrival->values[RS_OWN], charge_ns)});
}

/* A host may have been blocked for as long as it was ahead of the last member, which is not its own time. */
static float charge_by_enqueue(double *explained_ns, const struct rs_arrival *arrival, const struct rs_cohort *cohort,
                               float elsewhere_ns)
{
    float late_ns = -rs_excess(cohort, arrival, RS_WAITED);
    float charge_ns = minmod(late_ns, late_ns - elsewhere_ns);
    /* A lead that is older than its last enqueue has been counted, or is only that of a host that runs free. */
    if (fabsf(late_ns) > arrival->values[RS_OWN]) {
        charge_ns = minmod(charge_ns, rs_excess(cohort, arrival, RS_OWN));
    }
    *explained_ns += RS_MAX(charge_ns, 0) + arrival->values[RS_WAITED] - cohort->least_waited_ns;
    return charge_ns;
}

/* What was charged on other communicators since this one last met is not charged again. */
static RS_INLINE float find_charge(double *explained_ns, const struct rs_arrival *arrival,
                                   const struct rs_cohort *cohort, float elsewhere_ns)
{
    if (RS_UNLIKELY(arrival->evidence == RS_EVIDENCE_ENQUEUE)) {
        return charge_by_enqueue(explained_ns, arrival, cohort, elsewhere_ns);
    }
    float own_ns = rs_excess(cohort, arrival, RS_OWN);
    float charge_ns = minmod(-rs_excess(cohort, arrival, RS_WAITED), own_ns);
    if (RS_UNLIKELY(elsewhere_ns != 0)) {
        charge_ns = minmod(charge_ns, own_ns - elsewhere_ns);
    }
    *explained_ns += charge_ns;
    return charge_ns;
}

/* Takes the arrivals that follow one another on one communicator, and gives the first on another. */
static const struct rs_arrival *charge_on_comm(const struct charging *charging, size_t slot,
                                               const struct rs_arrival *arrival, const struct rs_arrival *end)
{
    struct rs_summary *summary = charging->window->summary;
    struct rs_rank_summary *rank = &summary->ranks[slot];
    const uint16_t comm = arrival->comm;
    struct rs_member_summary *member = &rank->comms.items[comm];
    float *charges = rs_rank_row(summary, slot, RS_ROW_CHARGE);
    float elsewhere_ns = (float)(rank->explained_ns - member->explained_at_ns);
    double explained_ns = rank->explained_ns;
    double total_ns = 0;
    for (; arrival < end && arrival->comm == comm; arrival++, elsewhere_ns = 0) {
        rs_arrival_fetch_ahead(arrival);
        if (arrival->cohort == RS_NO_COHORT || charging->cohorts[arrival->cohort].scale <= 0) {
            continue;
        }
        const struct rs_cohort *cohort = &charging->cohorts[arrival->cohort];
        float charge_ns = find_charge(&explained_ns, arrival, cohort, elsewhere_ns);
        if (RS_UNLIKELY(arrival->is_all_to_all) && arrival->values[RS_RECEIVED] > 0) {
            float load_ns = explained_by_load(rank, cohort, arrival, charge_ns);
            rs_rank_row(summary, slot, RS_ROW_LOAD)[cohort->bin] += load_ns;
            charge_ns -= load_ns;
        }
        if (RS_UNLIKELY(charge_ns > rank->delays[RS_MAX_DELAYS - 1].charge_ns)) {
            keep_delay(rank, &charging->window->match->job->ranks.items[slot]->ops.items[arrival->op], arrival,
                       charge_ns);
        }
        if (RS_UNLIKELY(arrival->evidence != RS_EVIDENCE_TIMES)) {
            rank->unreplayed_ns += charge_ns;
        }
        charges[cohort->bin] += charge_ns;
        total_ns += charge_ns;
        rank->syncs++;
    }
    rank->explained_ns = member->explained_at_ns = explained_ns;
    summary->current.ranks[slot].charge_ns += total_ns;
    return arrival;
}

static void charge_rank(void *context, size_t slot)
{
    const struct charging *charging = context;
    const struct rs_arrival *arrival = &charging->window->arrivals[charging->window->first_arrival[slot]];
    for (const struct rs_arrival *end = arrival + charging->window->arrival_counts[slot]; arrival < end;) {
        arrival = charge_on_comm(charging, slot, arrival, end);
    }
}

void rs_window_charge(struct rs_window *window)
{
    struct rs_cohort *cohorts = rs_window_find_cohorts(window);
    rs_parallel_for(window->summary->slots, charge_rank, &(struct charging){window, cohorts});
    free(cohorts);
}
