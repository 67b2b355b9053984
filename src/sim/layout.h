/* Who talks to whom. Ranks count through a tensor group first, then the replicas, then the stages. */
#pragma once

#include "format/records.h"
#include "sim/spec.h"

enum rs_axis {
    RS_AXIS_TENSOR,
    RS_AXIS_DATA,
    RS_AXIS_EXPERT,
    RS_AXIS_WORLD,
    RS_AXIS_NEXT,     /* a rank and its neighbour in the next stage */
    RS_AXIS_PREVIOUS, /* the same pair, seen from the later stage */
    RS_AXIS_SHARD,    /* HSDP gathers weights within these */
    RS_AXIS_REPLICA,  /* and reduces gradients across them */
    RS_AXIS_CONTEXT,
    RS_AXIS_TRAINERS,
    RS_AXIS_WEIGHTS, /* the last trainer, and the rollout engines that it updates */
    RS_AXIS_RPC,     /* all ranks, by a means that nothing records */
    RS_AXES
};

/* The ranks that meet in an operation. */
struct rs_sim_group {
    enum rs_axis axis; /* never RS_AXIS_PREVIOUS */
    int32_t first;
    int32_t stride;
    int32_t size;
};

/* Its size is 1 if the rank has nobody on that axis. */
struct rs_sim_group rs_sim_group_of(const struct rs_sim_spec *spec, enum rs_axis axis, int32_t rank);
/* The communicator that carries a group's operations, which for a pair of stages may be the whole pipeline's. */
struct rs_sim_group rs_sim_group_comm(const struct rs_sim_spec *spec, struct rs_sim_group group);
struct rs_membership rs_sim_group_membership(const struct rs_sim_spec *spec, struct rs_sim_group group, int32_t rank);

static inline int32_t rs_sim_group_member(struct rs_sim_group group, int32_t place)
{
    return group.first + place * group.stride;
}

static inline int32_t rs_sim_group_place(struct rs_sim_group group, int32_t rank)
{
    return (rank - group.first) / group.stride;
}

static inline bool rs_sim_group_has(struct rs_sim_group group, int32_t rank)
{
    int32_t place = rs_sim_group_place(group, rank);
    return rank >= group.first && place < group.size && rs_sim_group_member(group, place) == rank;
}

static inline int32_t rs_sim_host(int32_t rank)
{
    return rank / RS_SIM_HOST_RANKS;
}

static inline bool rs_sim_group_spans_hosts(struct rs_sim_group group)
{
    return rs_sim_host(group.first) != rs_sim_host(rs_sim_group_member(group, group.size - 1));
}

static inline int32_t rs_sim_stage_ranks(const struct rs_sim_spec *spec)
{
    return (int32_t)(spec->tensor * spec->data);
}

static inline int32_t rs_sim_stage(const struct rs_sim_spec *spec, int32_t rank)
{
    return rank / rs_sim_stage_ranks(spec);
}

static inline int32_t rs_sim_replica(const struct rs_sim_spec *spec, int32_t rank)
{
    return rank % rs_sim_stage_ranks(spec) / (int32_t)spec->tensor;
}

static inline int32_t rs_sim_expert(const struct rs_sim_spec *spec, int32_t rank)
{
    return rs_sim_replica(spec, rank) % (int32_t)spec->expert;
}

/* Whether its operations are sends and receives. */
static inline bool rs_axis_is_p2p(enum rs_axis axis)
{
    return axis == RS_AXIS_NEXT || axis == RS_AXIS_PREVIOUS || axis == RS_AXIS_CONTEXT;
}

enum rs_sim_rl_role {
    RS_ROLE_TRAINER,
    RS_ROLE_WEIGHT_SENDER,
    RS_ROLE_ROLLOUT,
    RS_RL_ROLES
};

/* Ranks of one role run the same program. In training, a role is a pipeline stage. */
static inline int32_t rs_sim_role(const struct rs_sim_spec *spec, int32_t rank)
{
    if (spec->workload != RS_SIM_RL) {
        return rs_sim_stage(spec, rank);
    }
    return RS_ROLE_WEIGHT_SENDER + RS_COMPARE(rank, spec->trainers - 1);
}

static inline int32_t rs_sim_roles(const struct rs_sim_spec *spec)
{
    return spec->workload == RS_SIM_RL ? RS_RL_ROLES : (int32_t)spec->pipeline;
}
