#include "sim/truth.h"

#include "base/order.h"
#include "sim/network.h"

/* Shares of the run, either side of the 3% that `why` reports by default. */
#define SURELY_HARMLESS 0.015
#define SURELY_COSTLY 0.045
#define LEAST_REPORTED 0.03
/* Evidence is thin if the fault acts in this few steps and slows the job by less than this. */
#define FEW_STEPS 5
#define SMALL_SLOWDOWN 1.1

#define ANSWER_TO_FAULT(symbol, name, verdict, kind) {verdict, kind},
static const struct {
    const char *verdict;
    const char *kind;
} answers[] = {RS_SIM_FAULTS(ANSWER_TO_FAULT)};

/* A slow sender or receiver that has one peer on other hosts is, for all that anyone can tell, a slow link. */
static struct rs_sim_edge visible_edge(const struct rs_plan *plan)
{
    struct rs_sim_edge edge = plan->edge;
    if ((edge.from == RS_UNKNOWN) == (edge.to == RS_UNKNOWN)) {
        return edge;
    }
    enum rs_direction direction = edge.to == RS_UNKNOWN ? RS_DIRECTION_SEND : RS_DIRECTION_RECV;
    int32_t *peer = direction == RS_DIRECTION_SEND ? &edge.to : &edge.from;
    RS_VEC_FOR (instruction, rs_plan_program(plan, plan->culprit)) {
        struct rs_sim_route routes[RS_MAX_ROUTES];
        struct rs_sim_group group = rs_sim_group_of(&plan->spec, instruction->axis, plan->culprit);
        size_t count = rs_routes_of(group, instruction, plan->culprit, direction, routes);
        for (size_t i = 0; i < count; i++) {
            if (*peer != RS_UNKNOWN && *peer != routes[i].peer) {
                return plan->edge;
            }
            *peer = routes[i].peer;
        }
    }
    return edge;
}

static bool is_affected(const struct rs_plan *plan, struct rs_sim_edge edge, int32_t rank)
{
    if (edge.from != RS_UNKNOWN || edge.to != RS_UNKNOWN) {
        return rank == edge.from || rank == edge.to;
    }
    switch (plan->spec.fault) {
    case RS_SIM_NONE:
    case RS_SIM_STOPPED:
    case RS_SIM_CANCELLED:
    case RS_SIM_IDLE:
    case RS_SIM_UNEVEN_DATA:
    case RS_SIM_GARBAGE:
    case RS_SIM_CHANGED_ALGO:
        return false;
    case RS_SIM_SLOW_COMM:
    case RS_SIM_STALLED_TRANSFER:
        return rs_sim_group_has(plan->group, rank);
    default:
        return plan->affected[rank];
    }
}

static bool blames_the_affected(const struct rs_sim_spec *spec)
{
    switch (spec->fault) {
    case RS_SIM_HIDDEN:
    case RS_SIM_SLOW_STAGE:
    case RS_SIM_HOT_EXPERT:
    case RS_SIM_SILENT:
    case RS_SIM_SLOW_COMM:
        return false;
    case RS_SIM_STALLED_TRANSFER:
        return spec->links;
    default:
        return true;
    }
}

static double loss_of(double slowdown)
{
    return 1 - 1 / slowdown;
}

static void name_ranks(const struct rs_plan *plan, const int32_t *numbers, const double *alone,
                       struct rs_sim_truth *truth)
{
    struct rs_sim_edge edge = visible_edge(plan);
    truth->edge.from = edge.from == RS_UNKNOWN ? RS_UNKNOWN : numbers[edge.from];
    truth->edge.to = edge.to == RS_UNKNOWN ? RS_UNKNOWN : numbers[edge.to];
    bool blames = truth->kind != NULL && blames_the_affected(&plan->spec);
    double worst_alone = 1;
    for (int32_t rank = 0; alone != NULL && rank < rs_sim_ranks(&plan->spec); rank++) {
        worst_alone = RS_MAX(worst_alone, alone[rank]);
    }
    for (int32_t rank = 0; rank < rs_sim_ranks(&plan->spec); rank++) {
        if (is_affected(plan, edge, rank)) {
            RS_VEC_PUSH(&truth->affected, numbers[rank]);
            bool is_minor = alone != NULL && alone[rank] < worst_alone && loss_of(alone[rank]) < SURELY_COSTLY;
            rs_sim_rank_list *list = is_minor ? &truth->tolerated : &truth->culprits;
            if (blames) {
                RS_VEC_PUSH(list, numbers[rank]);
            }
        }
    }
    RS_VEC_SORT(&truth->affected, rs_ascending_int32);
    RS_VEC_SORT(&truth->culprits, rs_ascending_int32);
    RS_VEC_SORT(&truth->tolerated, rs_ascending_int32);
}

static void answer_as(struct rs_sim_truth *truth, enum rs_sim_fault fault)
{
    truth->verdict = answers[fault].verdict;
    truth->kind = answers[fault].kind;
}

static void allow(struct rs_sim_truth *truth, const char *verdict)
{
    RS_VEC_FOR (known, &truth->other_verdicts) {
        if (strcmp(*known, verdict) == 0) {
            return;
        }
    }
    RS_VEC_PUSH(&truth->other_verdicts, verdict);
}

static void allow_as(struct rs_sim_truth *truth, enum rs_sim_fault fault)
{
    allow(truth, answers[fault].verdict);
    RS_VEC_PUSH(&truth->other_kinds, answers[fault].kind);
}

/* The answer is what the records can show, which is not always what was done to the job. */
static void choose_answer(const struct rs_sim_spec *spec, struct rs_sim_truth *truth)
{
    double loss = loss_of(truth->slowdown);
    answer_as(truth, spec->fault);
    if (rs_sim_slows(spec->fault) && loss < SURELY_COSTLY) {
        truth->is_borderline = loss > SURELY_HARMLESS;
        answer_as(truth, truth->is_borderline ? spec->fault : RS_SIM_NONE);
    } else if (rs_sim_hangs(spec->fault) && spec->no_file && spec->fault != RS_SIM_NEVER_JOINED) {
        answer_as(truth, RS_SIM_DEAD_RANK);
        allow_as(truth, RS_SIM_NEVER_ENQUEUED);
    } else if (spec->fault == RS_SIM_NEVER_STARTED && !spec->enqueue_times) {
        answer_as(truth, RS_SIM_NEVER_ENQUEUED);
    } else if (rs_sim_slows_links(spec->fault) && !spec->links) {
        answer_as(truth, RS_SIM_SLOW_COMM);
        truth->culprits_are_optional = true;
    } else if (spec->fault == RS_SIM_SLOW_NETWORK) {
        truth->culprits_are_optional = true;
        if (spec->links) {
            allow_as(truth, RS_SIM_SLOW_LINK);
        }
    }
}

/* Endings that the records cannot tell apart, or that have more than one fair name. */
static void allow_other_endings(const struct rs_sim_spec *spec, struct rs_sim_truth *truth)
{
    switch (spec->fault) {
    case RS_SIM_STOPPED:
    case RS_SIM_IDLE:
    case RS_SIM_ALL_FAIL:
        allow(truth, "inconclusive");
        break;
    case RS_SIM_CANCELLED:
        allow(truth, spec->endings ? "dead" : "healthy");
        break;
    case RS_SIM_SILENT:
        allow(truth, "hung");
        break;
    case RS_SIM_STALLED_TRANSFER:
        if (spec->aborts) {
            allow(truth, "dead");
        }
        break;
    case RS_SIM_SKIPPED_CALL:
    case RS_SIM_EXTRA_CALL:
        allow_as(truth, RS_SIM_DEADLOCK);
        allow_as(truth, RS_SIM_NEVER_ENQUEUED);
        break;
    case RS_SIM_EXCEPTION:
        if (!spec->endings) {
            allow_as(truth, RS_SIM_NEVER_ENQUEUED);
        }
        break;
    default:
        break;
    }
}

/* A job with no fault may still lose time that is nobody's fault, or lack records. */
static void allow_doubts(const struct rs_sim_spec *spec, const struct rs_job *job, struct rs_sim_truth *truth)
{
    if (loss_of(truth->total_slowdown) >= LEAST_REPORTED || spec->workload != RS_SIM_TRAINING) {
        allow(truth, "slow");
        allow(truth, "inconclusive");
    }
    bool lacks_records = spec->late_files_ns > 0 || spec->other_disk;
    RS_VEC_FOR (rank, &job->ranks) {
        lacks_records |= (*rank)->gaps.count > 0;
    }
    if (lacks_records) {
        allow(truth, truth->verdict);
        truth->verdict = "inconclusive";
    }
}

void rs_sim_derive_truth(const struct rs_plan *plan, const int32_t *numbers, const double *alone,
                         const struct rs_job *job, struct rs_sim_truth *truth)
{
    const struct rs_sim_spec *spec = &plan->spec;
    choose_answer(spec, truth);
    allow_other_endings(spec, truth);
    name_ranks(plan, numbers, alone, truth);
    if (strcmp(truth->verdict, "healthy") == 0) {
        allow_doubts(spec, job, truth);
    }
    int64_t faulty_steps = 0;
    for (int64_t step = spec->unrecorded; step < spec->steps; step++) {
        faulty_steps += rs_plan_intensity(plan, step) > 0;
    }
    truth->may_be_suspected =
        rs_sim_slows(spec->fault) && faulty_steps <= FEW_STEPS && truth->slowdown < SMALL_SLOWDOWN;
}

/* The first, which may be NULL, and the others. */
static void put_answers(struct rs_json_writer *json, const char *key, const char *first, const char *const *others,
                        size_t count)
{
    rs_json_begin_array(json, key);
    rs_json_put_string(json, NULL, first);
    for (size_t i = 0; i < count; i++) {
        rs_json_put_string(json, NULL, others[i]);
    }
    rs_json_end_array(json);
}

void rs_sim_put_truth(struct rs_json_writer *json, const struct rs_sim_truth *truth)
{
    const int decimals = 4;
    rs_json_put_string(json, "verdict", truth->verdict);
    rs_json_put_string(json, "kind", truth->kind);
    put_answers(json, "verdicts", truth->verdict, truth->other_verdicts.items, truth->other_verdicts.count);
    put_answers(json, "kinds", truth->kind, truth->other_kinds.items, truth->other_kinds.count);
    rs_json_put_ints(json, "culprits", truth->culprits.items, truth->culprits.count);
    rs_json_put_bool(json, "culprits_are_optional", truth->culprits_are_optional);
    rs_json_put_ints(json, "tolerated", truth->tolerated.items, truth->tolerated.count);
    rs_json_put_bool(json, "may_be_suspected", truth->may_be_suspected);
    rs_json_put_bool(json, "borderline", truth->is_borderline);
    rs_json_put_ints(json, "affected", truth->affected.items, truth->affected.count);
    rs_json_put_int_or_null(json, "sender", truth->edge.from, RS_UNKNOWN);
    rs_json_put_int_or_null(json, "receiver", truth->edge.to, RS_UNKNOWN);
    rs_json_put_decimal(json, "slowdown", truth->slowdown, decimals);
    rs_json_put_decimal(json, "total_slowdown", truth->total_slowdown, decimals);
    rs_json_put_int(json, "lost_ns", truth->lost_ns);
    rs_json_put_int_or_null(json, "onset_ns", truth->onset_ns, RS_NO_TIME);
}

void rs_sim_truth_free(struct rs_sim_truth *truth)
{
    RS_VEC_FREE(&truth->culprits);
    RS_VEC_FREE(&truth->tolerated);
    RS_VEC_FREE(&truth->other_verdicts);
    RS_VEC_FREE(&truth->other_kinds);
    RS_VEC_FREE(&truth->affected);
}
