/* The links between hosts that an operation uses. */
#pragma once

#include "sim/program.h"

#define RS_MAX_ROUTES 16
#define RS_SIM_SMALL_BYTES (64 * RS_KIB)

/* A member's traffic with one peer on another host. */
struct rs_sim_route {
    int32_t peer; /* a global rank */
    int32_t channel;
    int64_t bytes;
};

/* Rings run one way on channel 0 and the other way on channel 1. Small operations have no routes worth recording. */
size_t rs_routes_of(struct rs_sim_group group, const struct rs_instruction *instruction, int32_t rank,
                    enum rs_direction direction, struct rs_sim_route routes[RS_MAX_ROUTES]);
