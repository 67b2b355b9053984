#include "sim/network.h"

#include "sim/rng.h"

#include <math.h>

/* Bus bandwidths in bytes per nanosecond, which is GB/s. */
#define NVLINK_RATE 200.0
#define NETWORK_RATE 40.0
#define NVLINK_HOP_NS 3000
#define NETWORK_HOP_NS 8000
#define STEPS_PER_ROUTE 2
#define TRANSFER_JITTER 2 /* times that of kernels */
#define LINK_SPREAD 0.03
#define CONGESTION_PROBABILITY 0.002
#define END_SPREAD_NS (3 * RS_US)
/* On gloo a thread must be scheduled before a member finishes. */
#define GLOO_END_SPREAD_NS (300 * RS_US)
#define GLOO_END_SPREAD 0.3

bool rs_transfer_changed_algo(const struct rs_plan *plan, enum rs_axis axis, int64_t step)
{
    return axis == RS_AXIS_DATA && rs_plan_has(plan, RS_SIM_CHANGED_ALGO, step);
}

static bool is_slow_edge(const struct rs_plan *plan, int64_t step, int32_t from, int32_t to)
{
    if (rs_plan_has(plan, RS_SIM_SLOW_NETWORK, step)) {
        return plan->affected[from] || plan->affected[to];
    }
    return rs_sim_slows_links(plan->spec.fault) && step >= plan->onset && rs_plan_has_edge(plan, from, to);
}

static bool uses_slow_edge(const struct rs_plan *plan, const struct rs_transfer *transfer)
{
    struct rs_sim_group group = transfer->group;
    struct rs_instruction instruction = *transfer->instruction;
    for (int32_t place = 0; place < group.size; place++) {
        int32_t rank = rs_sim_group_member(group, place);
        struct rs_sim_route routes[RS_MAX_ROUTES];
        size_t count = rs_routes_of(group, &instruction, rank, RS_DIRECTION_SEND, routes);
        for (size_t i = 0; i < count; i++) {
            if (is_slow_edge(plan, transfer->step, rank, routes[i].peer)) {
                return true;
            }
        }
        /* The instruction is the first member's, and its partner does the opposite. */
        if (rs_kind_has_peer(instruction.kind)) {
            instruction.kind = instruction.kind == RS_OP_SEND ? RS_OP_RECV : RS_OP_SEND;
        }
    }
    return false;
}

static bool slows_whole_group(const struct rs_plan *plan, const struct rs_transfer *transfer)
{
    bool is_chosen = transfer->group.axis == plan->group.axis && transfer->group.first == plan->group.first;
    return rs_transfer_changed_algo(plan, transfer->group.axis, transfer->step) ||
           (is_chosen && rs_plan_has(plan, RS_SIM_SLOW_COMM, transfer->step));
}

static double usual_wire_ns(const struct rs_transfer *transfer)
{
    const struct rs_instruction *instruction = transfer->instruction;
    double factor = transfer->group.axis == RS_AXIS_NEXT ? 1 : rs_bus_factor(instruction->kind, transfer->group.size);
    return (double)instruction->bytes * factor /
           (rs_sim_group_spans_hosts(transfer->group) ? NETWORK_RATE : NVLINK_RATE);
}

int64_t rs_transfer_ns(const struct rs_plan *plan, const struct rs_transfer *transfer)
{
    struct rs_sim_group group = transfer->group;
    bool spans_hosts = rs_sim_group_spans_hosts(group);
    bool slows_edges = plan->spec.fault == RS_SIM_SLOW_NETWORK || rs_sim_slows_links(plan->spec.fault);
    double ns = usual_wire_ns(transfer);
    if (slows_whole_group(plan, transfer) || (slows_edges && spans_hosts && uses_slow_edge(plan, transfer))) {
        ns *= 1 + rs_plan_severity(plan, transfer->step);
    }
    ns += (spans_hosts ? NETWORK_HOP_NS : NVLINK_HOP_NS) * (2 + ilogb(group.size));
    struct rs_rng rng =
        rs_rng_for(plan->spec.seed, RS_RNG_TRANSFER, group.first * RS_AXES + group.axis, transfer->number);
    ns *= rs_rng_factor(&rng, plan->spec.jitter * TRANSFER_JITTER);
    if (spans_hosts && plan->spec.jitter > 0 && rs_rng_bool(&rng, CONGESTION_PROBABILITY)) {
        ns *= rs_rng_real(&rng, 1, 2);
    }
    return (int64_t)ns;
}

int64_t rs_transfer_end_spread_ns(const struct rs_plan *plan, int64_t transfer_ns)
{
    const struct rs_sim_spec *spec = &plan->spec;
    return spec->gloo ? GLOO_END_SPREAD_NS + (int64_t)((double)transfer_ns * GLOO_END_SPREAD)
                      : END_SPREAD_NS + (int64_t)((double)transfer_ns * spec->jitter);
}

static struct rs_child child_on(const struct rs_plan *plan, const struct rs_transfer *transfer,
                                const struct rs_sim_route *route, enum rs_direction direction)
{
    struct rs_child child = rs_blank_child(RS_CHILD_PROXY);
    child.peer = rs_sim_group_place(rs_sim_group_comm(&plan->spec, transfer->group), route->peer);
    child.channel = route->channel;
    child.direction = direction;
    child.index = STEPS_PER_ROUTE;
    return child;
}

/* A sound link is busy for its usual time, and spends the rest of a slow operation waiting. */
static int64_t sending_ns(const struct rs_plan *plan, const struct rs_transfer *transfer, struct rs_sim_edge edge,
                          struct rs_rng *rng)
{
    const double busy_share = 0.9;
    struct rs_rng lasting = rs_rng_for(plan->spec.seed, RS_RNG_LINK, edge.from, edge.to);
    double ns = usual_wire_ns(transfer) * busy_share * rs_rng_factor(&lasting, LINK_SPREAD);
    if (is_slow_edge(plan, transfer->step, edge.from, edge.to) || slows_whole_group(plan, transfer)) {
        ns *= 1 + rs_plan_severity(plan, transfer->step);
    }
    return (int64_t)(ns * rs_rng_factor(rng, LINK_SPREAD + plan->spec.jitter * TRANSFER_JITTER));
}

/* A sender tells its waiting from the wire. To a receiver, all the time until the data comes is the wire's. */
static void split_time(struct rs_child *step, int64_t wire_ns, struct rs_rng *rng)
{
    int64_t ns = step->end_ns - step->start_ns;
    if (step->direction == RS_DIRECTION_SEND) {
        step->wire_ns = RS_MIN(wire_ns, ns);
        step->peer_wait_ns = (int64_t)((double)(ns - step->wire_ns) * rs_rng_real(rng, 0, 1));
        step->gpu_wait_ns = ns - step->wire_ns - step->peer_wait_ns;
    } else {
        step->gpu_wait_ns = RS_MIN(rs_rng_int(rng, RS_US, 5 * RS_US), ns);
        step->wire_ns = ns - step->gpu_wait_ns;
    }
}

static void add_steps(struct rs_child proxy, int64_t begin_ns, int64_t wire_ns, struct rs_rng *rng,
                      rs_sim_children *children)
{
    struct rs_child step = proxy;
    step.kind = RS_CHILD_STEP;
    step.bytes = proxy.bytes / STEPS_PER_ROUTE;
    proxy.gpu_wait_ns = 0;
    proxy.wire_ns = 0;
    proxy.peer_wait_ns = proxy.direction == RS_DIRECTION_SEND ? 0 : RS_UNKNOWN;
    for (step.index = 0; step.index < STEPS_PER_ROUTE; step.index++) {
        step.end_ns = begin_ns + (proxy.end_ns - begin_ns) * (step.index + 1) / STEPS_PER_ROUTE;
        split_time(&step, wire_ns / STEPS_PER_ROUTE, rng);
        RS_VEC_PUSH(children, step);
        proxy.gpu_wait_ns += step.gpu_wait_ns;
        proxy.wire_ns += step.wire_ns;
        proxy.peer_wait_ns += RS_MAX(step.peer_wait_ns, 0);
        step.start_ns = step.end_ns;
    }
    RS_VEC_PUSH(children, proxy);
}

void rs_add_link_children(const struct rs_plan *plan, const struct rs_transfer *transfer, int32_t rank,
                          const struct rs_op *op, rs_sim_children *children)
{
    struct rs_rng rng = rs_rng_for(plan->spec.seed, RS_RNG_LINK, ~(uint64_t)rank, op->start_ns);
    for (int direction = RS_DIRECTION_SEND; direction <= RS_DIRECTION_RECV; direction++) {
        struct rs_sim_route routes[RS_MAX_ROUTES];
        size_t count = rs_routes_of(transfer->group, transfer->instruction, rank, direction, routes);
        for (size_t i = 0; i < count; i++) {
            struct rs_child proxy = child_on(plan, transfer, &routes[i], direction);
            proxy.start_ns = op->start_ns;
            proxy.end_ns = op->end_ns;
            proxy.bytes = routes[i].bytes;
            int64_t wire_ns = sending_ns(plan, transfer, (struct rs_sim_edge){rank, routes[i].peer}, &rng);
            add_steps(proxy, transfer->begin_ns, wire_ns, &rng, children);
        }
    }
}

/* Senders upstream of a stall run out of room at their peer, and those downstream run out of data. */
void rs_add_stuck_children(const struct rs_plan *plan, const struct rs_transfer *transfer, int32_t rank,
                           const struct rs_op *op, bool stalled, rs_sim_children *children)
{
    for (int direction = RS_DIRECTION_SEND; direction <= RS_DIRECTION_RECV; direction++) {
        struct rs_sim_route routes[RS_MAX_ROUTES];
        size_t count = rs_routes_of(transfer->group, transfer->instruction, rank, direction, routes);
        for (size_t i = 0; i < count; i++) {
            struct rs_child proxy = child_on(plan, transfer, &routes[i], direction);
            proxy.start_ns = op->start_ns;
            if (direction == RS_DIRECTION_RECV || (stalled && rs_plan_has_edge(plan, rank, routes[i].peer))) {
                proxy.waits_on = RS_WAIT_WIRE;
            } else {
                bool is_upstream = plan->affected[routes[i].peer] || transfer->group.axis == RS_AXIS_NEXT;
                proxy.waits_on = is_upstream ? RS_WAIT_PEER : RS_WAIT_GPU;
            }
            RS_VEC_PUSH(children, proxy);
        }
    }
}
