#include "sim/layout.h"

#include "base/intern.h"
#include "sim/rng.h"

#include <inttypes.h>

/* `count` consecutive replicas. */
static struct rs_sim_group replicas_around(const struct rs_sim_spec *spec, enum rs_axis axis, int32_t rank,
                                           int64_t count)
{
    int32_t tensor = (int32_t)spec->tensor;
    int32_t place = rs_sim_replica(spec, rank) % (int32_t)count;
    return (struct rs_sim_group){axis, rank - place * tensor, tensor, (int32_t)count};
}

struct rs_sim_group rs_sim_group_of(const struct rs_sim_spec *spec, enum rs_axis axis, int32_t rank)
{
    int32_t tensor = (int32_t)spec->tensor;
    int32_t shard = (int32_t)spec->shard;
    int32_t trainers = (int32_t)spec->trainers;
    int32_t stage_ranks = rs_sim_stage_ranks(spec);
    switch (axis) {
    case RS_AXIS_TENSOR:
        return (struct rs_sim_group){axis, rank - rank % tensor, 1, tensor};
    case RS_AXIS_DATA:
        return replicas_around(spec, axis, rank, spec->data);
    case RS_AXIS_EXPERT:
        return replicas_around(spec, axis, rank, spec->expert);
    case RS_AXIS_SHARD:
        return replicas_around(spec, axis, rank, shard);
    case RS_AXIS_CONTEXT:
        return replicas_around(spec, axis, rank, spec->context);
    case RS_AXIS_REPLICA:
        return (struct rs_sim_group){axis, rank - rs_sim_replica(spec, rank) / shard * shard * tensor, shard * tensor,
                                     (int32_t)spec->data / shard};
    case RS_AXIS_TRAINERS:
        return (struct rs_sim_group){axis, 0, 1, trainers};
    case RS_AXIS_WEIGHTS:
        return (struct rs_sim_group){axis, trainers - 1, 1, rs_sim_ranks(spec) - trainers + 1};
    case RS_AXIS_NEXT:
        return (struct rs_sim_group){axis, rank, stage_ranks, rank + stage_ranks < rs_sim_ranks(spec) ? 2 : 1};
    case RS_AXIS_PREVIOUS:
        return rank >= stage_ranks ? (struct rs_sim_group){RS_AXIS_NEXT, rank - stage_ranks, stage_ranks, 2}
                                   : (struct rs_sim_group){RS_AXIS_NEXT, rank, stage_ranks, 1};
    default:
        return (struct rs_sim_group){axis, 0, 1, rs_sim_ranks(spec)};
    }
}

struct rs_sim_group rs_sim_group_comm(const struct rs_sim_spec *spec, struct rs_sim_group group)
{
    if (group.axis == RS_AXIS_NEXT && spec->p2p != RS_SIM_PAIRS) {
        group.first %= group.stride;
        group.size = (int32_t)spec->pipeline;
    }
    return group;
}

static const char *name_of(struct rs_sim_group comm)
{
    static const char *const roles[] = {
        [RS_AXIS_TENSOR] = "tensor",   [RS_AXIS_DATA] = "data",         [RS_AXIS_EXPERT] = "expert",
        [RS_AXIS_NEXT] = "pipeline",   [RS_AXIS_SHARD] = "shard",       [RS_AXIS_REPLICA] = "replica",
        [RS_AXIS_CONTEXT] = "context", [RS_AXIS_TRAINERS] = "trainers", [RS_AXIS_WEIGHTS] = "weights",
    };
    if (comm.axis == RS_AXIS_WORLD) {
        return "world";
    }
    int32_t block = comm.stride * comm.size;
    bool is_pair = comm.axis == RS_AXIS_NEXT;
    int32_t number = is_pair ? comm.first : comm.first / block * comm.stride + comm.first % comm.stride;
    return rs_intern_format("%s-%d", roles[comm.axis], number);
}

struct rs_membership rs_sim_group_membership(const struct rs_sim_spec *spec, struct rs_sim_group group, int32_t rank)
{
    struct rs_sim_group comm = rs_sim_group_comm(spec, group);
    /* Like NCCL's, the id says nothing of what the communicator is for, and is new in every run. */
    struct rs_rng rng = rs_rng_for(spec->seed ^ spec->start_ns, RS_RNG_NAMES, comm.axis, comm.first);
    return (struct rs_membership){
        .id = rs_intern_format("0x%016" PRIx64, rs_rng_next(&rng)),
        .name = spec->comm_names ? name_of(comm) : NULL,
        .rank = rs_sim_group_place(comm, rank),
        .size = comm.size,
    };
}
