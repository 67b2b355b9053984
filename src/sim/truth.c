#include "sim/truth.h"

#include "base/order.h"
#include "sim/network.h"

/* Shares of the run, either side of the 3% that `why` reports by default. */
#define SURELY_HARMLESS 0.015
#define SURELY_COSTLY 0.045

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
    case RS_SIM_SLOW_COMM:
        return false;
    case RS_SIM_STALLED_TRANSFER:
        return spec->links;
    default:
        return true;
    }
}

static void name_ranks(const struct rs_plan *plan, const int32_t *numbers, struct rs_sim_truth *truth)
{
    struct rs_sim_edge edge = visible_edge(plan);
    truth->edge.from = edge.from == RS_UNKNOWN ? RS_UNKNOWN : numbers[edge.from];
    truth->edge.to = edge.to == RS_UNKNOWN ? RS_UNKNOWN : numbers[edge.to];
    for (int32_t rank = 0; rank < rs_sim_ranks(&plan->spec); rank++) {
        if (is_affected(plan, edge, rank)) {
            RS_VEC_PUSH(&truth->affected, numbers[rank]);
        }
    }
    RS_VEC_SORT(&truth->affected, rs_ascending_int32);
    for (size_t i = 0; truth->kind != NULL && blames_the_affected(&plan->spec) && i < truth->affected.count; i++) {
        RS_VEC_PUSH(&truth->culprits, truth->affected.items[i]);
    }
}

static void answer_as(struct rs_sim_truth *truth, enum rs_sim_fault fault)
{
    truth->verdict = answers[fault].verdict;
    truth->kind = answers[fault].kind;
}

static void allow_as(struct rs_sim_truth *truth, enum rs_sim_fault fault)
{
    truth->other_verdict = answers[fault].verdict;
    truth->other_kind = answers[fault].kind;
}

/* The answer is what the records can show, which is not always what was done to the job. */
static void choose_answer(const struct rs_sim_spec *spec, struct rs_sim_truth *truth)
{
    double loss = 1 - 1 / truth->slowdown;
    answer_as(truth, spec->fault);
    if (rs_sim_slows(spec->fault) && loss < SURELY_COSTLY) {
        truth->is_borderline = loss > SURELY_HARMLESS;
        answer_as(truth, truth->is_borderline ? spec->fault : RS_SIM_NONE);
    } else if (rs_sim_hangs(spec->fault) && spec->no_file) {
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
    } else if (spec->fault == RS_SIM_STOPPED) {
        truth->other_verdict = "inconclusive";
    }
}

void rs_sim_derive_truth(const struct rs_plan *plan, const int32_t *numbers, const struct rs_job *job,
                         struct rs_sim_truth *truth)
{
    choose_answer(&plan->spec, truth);
    name_ranks(plan, numbers, truth);
    RS_VEC_FOR (rank, &job->ranks) {
        if (truth->kind == NULL && (*rank)->gaps.count > 0) {
            truth->verdict = "inconclusive";
        }
    }
}

void rs_sim_put_truth(struct rs_json_writer *json, const struct rs_sim_truth *truth)
{
    const int decimals = 4;
    rs_json_put_string(json, "verdict", truth->verdict);
    rs_json_put_string(json, "kind", truth->kind);
    rs_json_put_string(json, "other_verdict", truth->other_verdict);
    rs_json_put_string(json, "other_kind", truth->other_kind);
    rs_json_put_ints(json, "culprits", truth->culprits.items, truth->culprits.count);
    rs_json_put_bool(json, "culprits_are_optional", truth->culprits_are_optional);
    rs_json_put_bool(json, "borderline", truth->is_borderline);
    rs_json_put_ints(json, "struck", truth->affected.items, truth->affected.count);
    rs_json_put_int_or_null(json, "sender", truth->edge.from, RS_UNKNOWN);
    rs_json_put_int_or_null(json, "receiver", truth->edge.to, RS_UNKNOWN);
    rs_json_put_decimal(json, "slowdown", truth->slowdown, decimals);
    rs_json_put_int(json, "lost_ns", truth->lost_ns);
    rs_json_put_int_or_null(json, "onset_ns", truth->onset_ns, RS_NO_TIME);
}

void rs_sim_truth_free(struct rs_sim_truth *truth)
{
    RS_VEC_FREE(&truth->culprits);
    RS_VEC_FREE(&truth->affected);
}
