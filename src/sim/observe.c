#include "sim/observe.h"

#include "base/intern.h"
#include "sim/ending.h"
#include "sim/rng.h"

#define MAX_DRIFT 50e-6
#define MOST_GAPS 3
#define FIRST_PID 41000

struct clock {
    int64_t offset_ns;
    double drift;
};

int32_t *rs_sim_numbering(const struct rs_sim_spec *spec)
{
    int32_t *numbers = rs_alloc(rs_sim_ranks(spec), sizeof *numbers);
    struct rs_rng rng = rs_rng_for(spec->seed, RS_RNG_NAMES, RS_AXES, 0);
    for (int32_t rank = 0; rank < rs_sim_ranks(spec); rank++) {
        int64_t other = spec->renumber ? rs_rng_int(&rng, 0, rank) : rank;
        numbers[rank] = numbers[other];
        numbers[other] = rank;
    }
    return numbers;
}

static void identify(const struct rs_sim_spec *spec, int32_t rank, int32_t number, struct rs_rank *record)
{
    record->source = rs_intern("simulator");
    record->path = record->source;
    record->who.rank = number;
    record->who.world_size = rs_sim_ranks(spec);
    record->who.host = rs_intern_format("%s%03d", spec->host_prefix, rs_sim_host(rank));
    record->who.job = rs_intern(spec->job);
    record->who.device = rank % RS_SIM_HOST_RANKS;
    record->who.pid = FIRST_PID + record->who.device;
    record->who.began_ns = 0;
}

static void lose_records(struct rs_rank *record, struct rs_gap gap)
{
    size_t kept = 0;
    RS_VEC_FOR (op, &record->ops) {
        if (op->state == RS_STATE_DONE && op->enqueue_ns >= gap.from_ns && op->enqueue_ns <= gap.to_ns) {
            gap.count++;
        } else {
            record->ops.items[kept++] = *op;
        }
    }
    record->ops.count = kept;
    if (gap.count > 0) {
        RS_VEC_PUSH(&record->gaps, gap);
    }
}

/* Gaps last a step or two, and fall on culprits as on anyone. */
static void add_gaps(const struct rs_plan *plan, int64_t end_ns, struct rs_job *job)
{
    struct rs_rng rng = rs_rng_for(plan->spec.seed, RS_RNG_GAPS, 0, 0);
    for (int64_t left = rs_rng_int(&rng, 1, MOST_GAPS); left > 0; left--) {
        int64_t rank = rs_rng_int(&rng, 0, (int64_t)job->ranks.count - 1);
        struct rs_gap gap = {.cause = RS_GAP_OVERLOAD};
        gap.from_ns = (int64_t)((double)end_ns * rs_rng_real(&rng, 0.1, 0.6));
        gap.to_ns = gap.from_ns + (int64_t)((double)plan->step_ns * rs_rng_real(&rng, 1, 2));
        lose_records(job->ranks.items[rank], gap);
    }
}

/* Such a source sees only kernels, so it knows nothing of what never started. */
static void drop_enqueues(struct rs_rank *record)
{
    size_t kept = 0;
    RS_VEC_FOR (op, &record->ops) {
        op->enqueue_ns = RS_NO_TIME;
        if (op->start_ns != RS_NO_TIME) {
            record->ops.items[kept++] = *op;
        }
    }
    record->ops.count = kept;
}

static struct clock clock_of(const struct rs_sim_spec *spec, int32_t host)
{
    struct rs_rng rng = rs_rng_for(spec->seed, RS_RNG_CLOCK, host, 0);
    /* The first two hosts are as far apart as any may be. */
    double share = host < 2 ? host : rs_rng_real(&rng, 0, 1);
    return (struct clock){
        .offset_ns = spec->start_ns + (int64_t)(share * (double)spec->clock_spread_ns),
        .drift = spec->clock_spread_ns > 0 ? rs_rng_real(&rng, -MAX_DRIFT, MAX_DRIFT) : 0,
    };
}

static void read_clock(struct clock clock, int64_t *ns)
{
    if (*ns != RS_NO_TIME) {
        *ns += clock.offset_ns + (int64_t)((double)*ns * clock.drift);
    }
}

static void read_records(struct clock clock, struct rs_records *records, const struct rs_kind *kind, size_t first)
{
    for (size_t i = first; i < rs_records_count(records, kind); i++) {
        RS_FOR_FIELDS (field, kind) {
            if (field->type == RS_TYPE_TIME) {
                read_clock(clock, (int64_t *)((char *)rs_records_at(records, kind, i) + field->offset));
            }
        }
    }
}

static void apply_clock(struct clock clock, struct rs_rank *record)
{
    RS_VEC_FOR (op, &record->ops) {
        read_clock(clock, &op->enqueue_ns);
        read_clock(clock, &op->start_ns);
        read_clock(clock, &op->end_ns);
    }
    RS_VEC_FOR (child, &record->children) {
        read_clock(clock, &child->start_ns);
        read_clock(clock, &child->end_ns);
    }
    RS_FOR_KINDS (kind) {
        read_records(clock, &record->records, kind, 0);
    }
    read_clock(clock, &record->who.began_ns);
    read_clock(clock, &record->alive_ns);
    read_clock(clock, &record->exit_ns);
}

/* Each host's launcher reports on that host's clock. */
static void end_hosts(const struct rs_plan *plan, int64_t end_ns, struct rs_job *job)
{
    for (int32_t host = 0; host <= rs_sim_host(rs_sim_ranks(&plan->spec) - 1); host++) {
        size_t first = job->terminations.count;
        rs_sim_end_host(plan, end_ns, host, job);
        read_records(clock_of(&plan->spec, host), &job->records, &rs_kinds[RS_KIND_termination], first);
    }
}

static bool leaves_no_file(const struct rs_plan *plan, int32_t rank)
{
    const struct rs_sim_spec *spec = &plan->spec;
    return (spec->no_file && rs_sim_hangs(spec->fault) && plan->affected[rank]) ||
           (spec->other_disk && rs_plan_is_bystander(plan, rs_sim_host(rank)));
}

void rs_sim_observe(const struct rs_plan *plan, const struct rs_sim_outcome *outcome, const int32_t *numbers,
                    struct rs_job *job)
{
    const struct rs_sim_spec *spec = &plan->spec;
    if (spec->gaps) {
        add_gaps(plan, RS_MIN(outcome->end_ns, plan->kill_ns), job);
    }
    for (int32_t rank = 0; rank < rs_sim_ranks(spec); rank++) {
        identify(spec, rank, numbers[rank], job->ranks.items[rank]);
    }
    end_hosts(plan, outcome->end_ns, job);
    size_t kept = 0;
    for (int32_t rank = 0; rank < rs_sim_ranks(spec); rank++) {
        struct rs_rank *record = job->ranks.items[rank];
        if (leaves_no_file(plan, rank)) {
            rs_rank_free(record);
            continue;
        }
        if (!spec->enqueue_times) {
            drop_enqueues(record);
        }
        apply_clock(clock_of(spec, rs_sim_host(rank)), record);
        job->ranks.items[kept++] = record;
    }
    job->ranks.count = kept;
    rs_job_seal(job);
}
