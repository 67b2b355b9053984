#include "analyse/vitals.h"

#define BYTES_PER_GB 1e9

const int64_t rs_vital_bounds_ns[RS_VITAL_BOUNDS] = {100 * RS_US, 300 * RS_US, RS_MS,     3 * RS_MS,     10 * RS_MS,
                                                     30 * RS_MS,  100 * RS_MS, RS_SECOND, 10 * RS_SECOND};
const uint8_t rs_vital_histogram_kinds[RS_VITAL_HISTOGRAMS] = {RS_OP_UNKNOWN, RS_OP_ALL_REDUCE, RS_OP_ALL_GATHER,
                                                               RS_OP_REDUCE_SCATTER, RS_OP_ALL_TO_ALL};

static void count_duration(struct rs_totals *totals, uint8_t kind, int64_t duration_ns)
{
    int histogram = RS_VITAL_HISTOGRAMS - 1;
    while (histogram > 0 && rs_vital_histogram_kinds[histogram] != kind) {
        histogram--;
    }
    int bucket = 0;
    while (bucket < RS_VITAL_BOUNDS && duration_ns > rs_vital_bounds_ns[bucket]) {
        bucket++;
    }
    totals->buckets[histogram][bucket]++;
    totals->duration_ns[histogram] += (double)duration_ns;
}

void rs_totals_count(struct rs_totals *totals, const struct rs_rank *news)
{
    RS_VEC_FOR (op, &news->ops) {
        if (op->state != RS_STATE_DONE) {
            continue;
        }
        uint8_t kind = op->kind < RS_VITAL_KINDS ? op->kind : RS_OP_UNKNOWN;
        totals->ops[kind]++;
        totals->bytes[kind] += (double)RS_MAX(op->bytes, 0);
        if (rs_op_is_timed(op)) {
            count_duration(totals, kind, rs_op_duration(op));
        }
    }
    /* What the user switched off was not lost. */
    RS_VEC_FOR (gap, &news->gaps) {
        totals->dropped += gap->cause != RS_GAP_OFF ? (double)RS_MAX(gap->count, 0) : 0;
    }
}

void rs_totals_add(struct rs_totals *totals, const struct rs_totals *more)
{
    for (int kind = 0; kind < RS_VITAL_KINDS; kind++) {
        totals->ops[kind] += more->ops[kind];
        totals->bytes[kind] += more->bytes[kind];
    }
    for (int histogram = 0; histogram < RS_VITAL_HISTOGRAMS; histogram++) {
        for (int bucket = 0; bucket <= RS_VITAL_BOUNDS; bucket++) {
            totals->buckets[histogram][bucket] += more->buckets[histogram][bucket];
        }
        totals->duration_ns[histogram] += more->duration_ns[histogram];
    }
    totals->dropped += more->dropped;
}

static double seconds(int64_t ns)
{
    return (double)RS_MAX(ns, 0) / (double)RS_SECOND;
}

static struct rs_rank_vitals vitals_of(const struct rs_pulse *pulse)
{
    const struct rs_rank *rank = pulse->rank;
    bool has_exited = rank->exit_ns != RS_NO_TIME;
    return (struct rs_rank_vitals){
        .rank = rank,
        .waiting = pulse->waiting,
        .waiting_caused = pulse->waiting_caused,
        .bus_bytes_per_second = pulse->bus_gbs * BYTES_PER_GB,
        .oldest_in_flight_s = pulse->oldest != NULL && !has_exited ? seconds(pulse->oldest_ns) : 0,
    };
}

static void blame(struct rs_job_vitals *vitals, const struct rs_job *job, const struct rs_finding *finding)
{
    RS_VEC_FOR (culprit, &finding->ranks) {
        int32_t slot = rs_job_slot(job, *culprit);
        struct rs_rank_vitals *rank = slot != RS_UNKNOWN ? &vitals->ranks.items[slot] : NULL;
        if (rank != NULL && rank->is_culprit == 0) {
            rank->is_culprit = 1;
            rank->cause = finding->cause.kind;
            rank->action = rs_finding_action(finding);
        }
    }
}

static void add_diagnosis(struct rs_job_vitals *vitals, const struct rs_job *job, const struct rs_diagnosis *diagnosis)
{
    vitals->verdict = diagnosis->verdict;
    vitals->slowdown = diagnosis->slowdown;
    vitals->ranks_seen = diagnosis->coverage.ranks_seen;
    vitals->ranks_expected = diagnosis->coverage.ranks_expected;
    /* Among only some of a job's ranks, one that is late may cost the whole job nothing. */
    bool can_blame = diagnosis->verdict != RS_VERDICT_SLOW || vitals->ranks_seen >= vitals->ranks_expected;
    vitals->action = diagnosis->action;
    vitals->cause = diagnosis->findings.count > 0 ? diagnosis->findings.items[0].cause.kind : RS_CAUSE_UNKNOWN;
    RS_VEC_FOR (finding, &diagnosis->findings) {
        if (can_blame && finding->ranks_are_culprits) {
            blame(vitals, job, finding);
        }
    }
}

struct rs_job_vitals rs_vitals_take(const struct rs_job *job, const struct rs_diagnosis *diagnosis,
                                    const struct rs_pulse *pulses)
{
    struct rs_job_vitals vitals = {job->ranks.items[0]->who.job};
    RS_VEC_RESERVE(&vitals.ranks, job->ranks.count);
    for (size_t slot = 0; slot < job->ranks.count; slot++) {
        RS_VEC_PUSH(&vitals.ranks, vitals_of(&pulses[slot]));
    }
    add_diagnosis(&vitals, job, diagnosis);
    return vitals;
}
