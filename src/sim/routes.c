#include "sim/routes.h"

#define RING_CHANNELS 2

static size_t add_route(struct rs_sim_route *routes, size_t count, int32_t rank, struct rs_sim_route route)
{
    if (rs_sim_host(route.peer) != rs_sim_host(rank) && count < RS_MAX_ROUTES) {
        routes[count++] = route;
    }
    return count;
}

static bool moves_data(uint8_t kind, enum rs_direction direction)
{
    return kind != (direction == RS_DIRECTION_SEND ? RS_OP_RECV : RS_OP_SEND);
}

size_t rs_routes_of(struct rs_sim_group group, const struct rs_instruction *instruction, int32_t rank,
                    enum rs_direction direction, struct rs_sim_route routes[RS_MAX_ROUTES])
{
    if (instruction->bytes < RS_SIM_SMALL_BYTES || !moves_data(instruction->kind, direction)) {
        return 0;
    }
    bool is_ring = group.axis != RS_AXIS_NEXT && instruction->kind != RS_OP_ALL_TO_ALL;
    int32_t route_count = is_ring ? RING_CHANNELS : group.size - 1;
    double factor = group.axis == RS_AXIS_NEXT ? 1 : rs_bus_factor(instruction->kind, group.size);
    int64_t bytes = (int64_t)((double)instruction->bytes * factor) / route_count;
    size_t count = 0;
    for (int32_t i = 0; i < route_count; i++) {
        int32_t ahead = is_ring && i > 0 ? group.size - 1 : i + 1;
        int32_t place = rs_sim_group_place(group, rank) + (direction == RS_DIRECTION_SEND ? ahead : group.size - ahead);
        int32_t peer = rs_sim_group_member(group, place % group.size);
        count = add_route(routes, count, rank, (struct rs_sim_route){peer, is_ring ? i : 0, bytes});
    }
    return count;
}
