/*
 * Charges each wait to the rank that was awaited. At a sync, a rank is charged the smaller of two things: how much
 * less it waited than its cohort, and how much more own time it had since the last one. A victim of waiting elsewhere
 * is late without the own time, and a rank whose lead is hidden has the own time without being late. Charges are
 * signed, so that jitter cancels.
 */
#include "analyse/slow/thresholds.h"
#include "analyse/slow/window.h"
#include "base/parallel.h"

#include <math.h>

#define NO_COHORT UINT32_MAX
/* Of one instance. Members beyond these are compared with nobody. */
#define MAX_COHORTS 16
#define COHORTS_AHEAD 8
#define LEAST_OPS_TO_SLICE 16384
#define SEVERAL_SLICES SIZE_MAX

enum quantity {
    OWN,
    WAITED,
    RECEIVED,
    QUANTITIES
};

/* The members of a sync that made the same calls since the last one. */
struct cohort {
    uint32_t calls;
    uint32_t next; /* another of the same instance; 0 if there is none */
    uint32_t count;
    uint32_t bin;
    float sum[QUANTITIES]; /* of the differences from the first member, so that a float is exact enough */
    float least[QUANTITIES];
    float most[QUANTITIES];
    float first[QUANTITIES];
};

struct deferred {
    struct rs_arrival *arrival;
    int32_t slot;
};

typedef RS_VEC(struct deferred) deferred_list;

struct charger {
    struct rs_window *window;
    RS_VEC(struct cohort) cohorts; /* the first of each instance is at the instance's place */
    int64_t *first_enqueues;       /* by instance; NULL until one is needed */
    /* The ranks are cut into slices, each for one thread. */
    size_t slice_count;
    size_t *slice_of_comm;   /* 1 plus the slice that has all its members, or SEVERAL_SLICES */
    deferred_list *deferred; /* by slice: the arrivals that it cannot join without sharing */
};

static RS_INLINE bool takes(const struct cohort *cohort, uint32_t calls)
{
    return cohort->calls == calls || cohort->count == 0;
}

static RS_INLINE uint32_t find_cohort(struct charger *charger, uint32_t place, uint32_t calls)
{
    for (size_t tried = 1;; tried++) {
        struct cohort *cohort = &charger->cohorts.items[place];
        if (RS_LIKELY(takes(cohort, calls))) {
            return place;
        }
        if (tried == MAX_COHORTS) {
            return NO_COHORT;
        }
        if (cohort->next == 0) {
            cohort->next = (uint32_t)charger->cohorts.count;
            RS_VEC_PUSH(&charger->cohorts, (struct cohort){0});
        }
        place = charger->cohorts.items[place].next;
    }
}

/* With no ends to go by, an earlier enqueue stands for a longer wait. */
static void time_by_enqueue(struct charger *charger, int32_t slot, struct rs_arrival *arrival)
{
    const struct rs_match *match = charger->window->match;
    if (charger->first_enqueues == NULL) {
        charger->first_enqueues = rs_alloc(match->instances.count, sizeof *charger->first_enqueues);
    }
    int64_t enqueue_ns = match->job->ranks.items[slot]->ops.items[arrival->op].enqueue_ns;
    int64_t *first_ns = &charger->first_enqueues[arrival->cohort];
    *first_ns = *first_ns == 0 ? enqueue_ns : *first_ns;
    arrival->waited_ns = (float)(*first_ns - enqueue_ns);
}

static RS_INLINE void join(const struct charger *charger, int32_t slot, const struct rs_arrival *arrival)
{
    const struct rs_window *window = charger->window;
    struct cohort *cohort = &charger->cohorts.items[arrival->cohort];
    const float values[QUANTITIES] = {arrival->own_ns, arrival->waited_ns, arrival->received_bytes};
    rs_fetch_ahead(cohort, COHORTS_AHEAD * sizeof *cohort);
    if (cohort->count++ == 0) {
        cohort->calls = arrival->calls;
        cohort->bin = (uint32_t)rs_series_bin(&window->summary->by_rank, rs_window_time(window, slot, arrival->op));
        memcpy(cohort->first, values, sizeof values);
    }
    for (size_t i = 0; i < QUANTITIES; i++) {
        float difference = values[i] - cohort->first[i];
        cohort->sum[i] += difference;
        cohort->least[i] = RS_MIN(cohort->least[i], difference);
        cohort->most[i] = RS_MAX(cohort->most[i], difference);
    }
}

static size_t first_slot_of(const struct charger *charger, size_t slice)
{
    return charger->window->summary->slots * slice / charger->slice_count;
}

static void find_slices_of_comms(struct charger *charger)
{
    for (size_t slice = 0; slice < charger->slice_count; slice++) {
        for (size_t slot = first_slot_of(charger, slice); slot < first_slot_of(charger, slice + 1); slot++) {
            RS_VEC_FOR (member, &charger->window->match->job->ranks.items[slot]->comms) {
                if (member->comm != RS_NO_COMM) {
                    size_t *known = &charger->slice_of_comm[member->comm];
                    *known = *known == 0 || *known == slice + 1 ? slice + 1 : SEVERAL_SLICES;
                }
            }
        }
    }
}

static void join_within_slice(void *context, size_t slice)
{
    const struct charger *charger = context;
    const struct rs_window *window = charger->window;
    deferred_list deferred = {0};
    for (size_t slot = first_slot_of(charger, slice); slot < first_slot_of(charger, slice + 1); slot++) {
        const struct rs_rank_comm *members = window->match->job->ranks.items[slot]->comms.items;
        struct rs_arrival *arrival = &window->arrivals[window->first_arrival[slot]];
        for (const struct rs_arrival *end = arrival + window->arrival_counts[slot]; arrival < end; arrival++) {
            uint32_t comm = members[arrival->comm].comm;
            if (RS_LIKELY(charger->slice_of_comm[comm] == slice + 1 && arrival->evidence != RS_EVIDENCE_ENQUEUE &&
                          takes(&charger->cohorts.items[arrival->cohort], arrival->calls))) {
                join(charger, (int32_t)slot, arrival);
            } else {
                RS_VEC_PUSH(&deferred, (struct deferred){arrival, (int32_t)slot});
            }
        }
    }
    charger->deferred[slice] = deferred;
}

/* Members join a cohort in order of slot, so the sums are the same with any number of threads. */
static void join_cohorts(struct charger *charger)
{
    charger->slice_count = charger->window->match->job->op_count > LEAST_OPS_TO_SLICE ? rs_parallel_width() : 1;
    charger->slice_of_comm = rs_alloc(charger->window->match->job->comms.count, sizeof *charger->slice_of_comm);
    charger->deferred = rs_alloc(charger->slice_count, sizeof *charger->deferred);
    find_slices_of_comms(charger);
    rs_parallel_for(charger->slice_count, join_within_slice, charger);
    for (size_t slice = 0; slice < charger->slice_count; slice++) {
        RS_VEC_FOR (next, &charger->deferred[slice]) {
            if (RS_UNLIKELY(next->arrival->evidence == RS_EVIDENCE_ENQUEUE)) {
                time_by_enqueue(charger, next->slot, next->arrival);
            }
            next->arrival->cohort = find_cohort(charger, next->arrival->cohort, next->arrival->calls);
            if (RS_LIKELY(next->arrival->cohort != NO_COHORT)) {
                join(charger, next->slot, next->arrival);
            }
        }
        RS_VEC_FREE(&charger->deferred[slice]);
    }
    free(charger->deferred);
    free(charger->slice_of_comm);
}

/* Over the mean without the two extremes, which is the median of three or four. Of two, over the other one. */
static RS_INLINE float excess(const struct cohort *cohort, enum quantity quantity, float value)
{
    value -= cohort->first[quantity];
    if (cohort->count == 2) {
        return 2 * value - cohort->sum[quantity];
    }
    return value -
           (cohort->sum[quantity] - cohort->least[quantity] - cohort->most[quantity]) / (float)(cohort->count - 2);
}

/* The one nearer zero, or zero if their signs differ: the minmod function. Signs are random, so it has no branch. */
static RS_INLINE float minmod(float a, float b)
{
    float at_most = RS_MIN(b, (a + fabsf(a)) / 2);
    return RS_MAX(at_most, (a - fabsf(a)) / 2);
}

/* The part of a charge that more bytes to work on explain. The same holds for fewer. */
static float explained_by_load(struct rs_rank_summary *rank, const struct cohort *cohort,
                               const struct rs_arrival *arrival, float charge_ns)
{
    float more_bytes = excess(cohort, RECEIVED, arrival->received_bytes);
    float usual_bytes = arrival->received_bytes - more_bytes;
    float usual_ns = arrival->own_ns - excess(cohort, OWN, arrival->own_ns);
    rank->usual_bytes += usual_bytes;
    rank->more_bytes += more_bytes;
    return usual_bytes > 0 ? minmod(charge_ns, (float)RS_LOAD_TOLERANCE * usual_ns * more_bytes / usual_bytes) : 0;
}

static RS_OUT_OF_LINE void keep_delay(struct rs_rank_summary *rank, const struct rs_op *op,
                                      const struct rs_arrival *arrival, float charge_ns)
{
    int64_t arrived_ns = arrival->evidence == RS_EVIDENCE_ENQUEUE ? op->enqueue_ns : op->start_ns;
    rs_delays_add(rank->delays, (struct rs_delay){arrived_ns, charge_ns, fmaxf(arrival->own_ns, charge_ns)});
}

/* What was charged on other communicators since this one last met is not charged again. */
static RS_INLINE float find_charge(struct rs_rank_summary *rank, const struct rs_arrival *arrival,
                                   const struct cohort *cohort)
{
    float elsewhere_ns = (float)(rank->explained_ns - rank->comms.items[arrival->comm].explained_at_ns);
    float late_ns = -excess(cohort, WAITED, arrival->waited_ns);
    if (RS_UNLIKELY(arrival->evidence == RS_EVIDENCE_ENQUEUE)) {
        /* A host may have been blocked for as long as it was ahead of the last member, which is not its own time. */
        float charge_ns = minmod(late_ns, late_ns - elsewhere_ns);
        /* A lead that is older than its last enqueue has been counted, or is only that of a host that runs free. */
        charge_ns =
            fabsf(late_ns) > arrival->own_ns ? minmod(charge_ns, excess(cohort, OWN, arrival->own_ns)) : charge_ns;
        rank->explained_ns += fmaxf(charge_ns, 0) + arrival->waited_ns - cohort->first[WAITED] - cohort->least[WAITED];
        return charge_ns;
    }
    float own_ns = excess(cohort, OWN, arrival->own_ns);
    float charge_ns = minmod(minmod(late_ns, own_ns), own_ns - elsewhere_ns);
    rank->explained_ns += charge_ns;
    return charge_ns;
}

static void charge_rank(void *context, size_t slot)
{
    const struct charger *charger = context;
    const struct rs_window *window = charger->window;
    struct rs_rank_summary *rank = &window->summary->ranks[slot];
    float *charges = rs_rank_row(window->summary, slot, RS_ROW_CHARGE);
    double total_ns = 0;
    const struct rs_arrival *arrival = &window->arrivals[window->first_arrival[slot]];
    for (const struct rs_arrival *end = arrival + window->arrival_counts[slot]; arrival < end; arrival++) {
        struct rs_member_summary *member = &rank->comms.items[arrival->comm];
        if (arrival->cohort != NO_COHORT && charger->cohorts.items[arrival->cohort].count > 1) {
            const struct cohort *cohort = &charger->cohorts.items[arrival->cohort];
            rs_fetch_ahead(cohort, COHORTS_AHEAD * sizeof *cohort);
            float charge_ns = find_charge(rank, arrival, cohort);
            if (RS_UNLIKELY(arrival->received_bytes > 0)) {
                float load_ns = explained_by_load(rank, cohort, arrival, charge_ns);
                rs_rank_row(window->summary, slot, RS_ROW_LOAD)[cohort->bin] += load_ns;
                charge_ns -= load_ns;
            }
            if (RS_UNLIKELY(charge_ns > rank->delays[RS_MAX_DELAYS - 1].charge_ns)) {
                keep_delay(rank, &window->match->job->ranks.items[slot]->ops.items[arrival->op], arrival, charge_ns);
            }
            charges[cohort->bin] += charge_ns;
            member->charge_ns += charge_ns;
            total_ns += charge_ns;
            rank->unreplayed_ns += arrival->evidence != RS_EVIDENCE_TIMES ? charge_ns : 0;
            rank->syncs++;
        }
        member->explained_at_ns = rank->explained_ns;
    }
    window->summary->current.ranks[slot].charge_ns += total_ns;
}

void rs_window_charge(struct rs_window *window)
{
    size_t instances = window->match->instances.count;
    struct charger charger = {window, {rs_alloc(instances + 1, sizeof(struct cohort)), instances, instances + 1}};
    join_cohorts(&charger);
    rs_parallel_for(window->summary->slots, charge_rank, &charger);
    RS_VEC_FREE(&charger.cohorts);
    free(charger.first_enqueues);
}
