/* Draws the jobs of the scorecard. */
#include "sim/layout.h"
#include "sim/rng.h"

#include <math.h>

#define MOST_RANKS 128
#define LEAST_RANKS 4
#define MOST_LAYER_PASSES 1500 /* of all ranks in one step, which bounds the time to simulate */
#define LEAST_COST 0.05
#define MOST_COST 0.4

static double log_uniform(struct rs_rng *rng, double low, double high)
{
    return exp(rs_rng_real(rng, log(low), log(high)));
}

static void draw_shape(struct rs_sim_spec *spec, struct rs_rng *rng)
{
    spec->tensor = RS_RNG_AMONG(rng, 1, 1, 1, 2, 2, 4, 8);
    spec->pipeline = RS_RNG_AMONG(rng, 1, 1, 1, 1, 2, 3, 4, 4, 8);
    spec->data = RS_RNG_AMONG(rng, 1, 2, 2, 3, 4, 4, 6, 8, 8, 16, 32, 64);
    spec->expert = RS_RNG_AMONG(rng, 1, 1, 1, 1, 1, 1, 2, 4, 8);
    spec->expert = spec->data % spec->expert == 0 ? spec->expert : 1;
    spec->layers = spec->pipeline > 1 ? rs_rng_int(rng, 1, 3) : rs_rng_int(rng, 3, 10);
    spec->microbatches = spec->pipeline > 1 ? spec->pipeline * rs_rng_int(rng, 1, 3) : RS_RNG_AMONG(rng, 1, 1, 2);
    spec->schedule = (int)RS_RNG_AMONG(rng, RS_SIM_1F1B, RS_SIM_1F1B, RS_SIM_GPIPE);
    spec->p2p = (int)rs_rng_int(rng, RS_SIM_FUSED, RS_SIM_PAIRS);
    spec->sharded = rs_rng_bool(rng, 0.4);
    spec->broadcasts = rs_rng_bool(rng, 0.3) || spec->fault == RS_SIM_WRONG_ROOT;
    spec->world_reduce = rs_rng_bool(rng, 0.6) || spec->fault == RS_SIM_DEADLOCK;
    spec->host_syncs = rs_rng_bool(rng, 0.8);
    spec->layer_ns = (int64_t)log_uniform(rng, RS_MS, 20 * RS_MS) / RS_US * RS_US;
    spec->traffic = log_uniform(rng, 0.08, 0.6);
    spec->jitter = log_uniform(rng, 0.002, 0.015);
}

/* Whether the fault can occur, and has a like to be compared with. A slow stage on one host is a slow host. */
static bool shape_suits(const struct rs_sim_spec *spec)
{
    int64_t ranks = rs_sim_ranks(spec);
    int64_t stage_ranks = rs_sim_stage_ranks(spec);
    bool stage_spans_hosts = stage_ranks >= 2 * RS_SIM_HOST_RANKS;
    if (ranks < LEAST_RANKS || ranks > MOST_RANKS || ranks * spec->layers * spec->microbatches > MOST_LAYER_PASSES) {
        return false;
    }
    switch (spec->fault) {
    case RS_SIM_NONE:
    case RS_SIM_STOPPED:
    case RS_SIM_NEVER_ENQUEUED:
    case RS_SIM_NEVER_STARTED:
    case RS_SIM_DEAD_RANK:
        return true;
    case RS_SIM_HIDDEN:
        return spec->data > 1 && spec->layers > 1;
    case RS_SIM_UNEVEN_DATA:
    case RS_SIM_CHANGED_ALGO:
        return spec->data > 1;
    case RS_SIM_SLOW_STAGE:
        return spec->pipeline > 1 && stage_spans_hosts;
    case RS_SIM_LATE_HOST:
        return stage_spans_hosts;
    case RS_SIM_SLOW_LINK:
    case RS_SIM_SLOW_SENDER:
    case RS_SIM_SLOW_RECEIVER:
        return ranks >= 4 * RS_SIM_HOST_RANKS;
    case RS_SIM_SLOW_NETWORK:
    case RS_SIM_DEAD_HOST:
        return ranks >= 2 * RS_SIM_HOST_RANKS;
    default:
        return stage_ranks > 1;
    }
}

/* A slow transfer with no like can be told only from its own past. */
static bool needs_a_past(const struct rs_sim_spec *spec)
{
    bool has_likes = spec->tensor >= 4 && spec->data >= 4;
    return spec->fault == RS_SIM_CHANGED_ALGO || spec->fault == RS_SIM_SLOW_NETWORK ||
           (spec->fault == RS_SIM_SLOW_COMM && !has_likes);
}

static void draw_fault(struct rs_sim_spec *spec, struct rs_rng *rng)
{
    enum rs_sim_fault fault = spec->fault;
    int64_t most_culprits = RS_MIN(3, rs_sim_stage_ranks(spec) / 4);
    if (rs_rng_bool(rng, 0.3) && most_culprits > 1) {
        spec->culprits = rs_rng_int(rng, 2, most_culprits);
    }
    if (rs_sim_hangs(fault)) {
        spec->steps = rs_rng_int(rng, 8, 24);
        spec->onset = spec->steps - 3;
    } else if (fault == RS_SIM_STOPPED) {
        spec->onset = rs_rng_int(rng, spec->steps / 2, spec->steps - 3);
    } else if (needs_a_past(spec) || (fault != RS_SIM_SLOW_STAGE && rs_rng_bool(rng, 0.35))) {
        spec->onset = rs_rng_int(rng, spec->steps / 5, spec->steps * 3 / 5);
    }
    spec->cost = rs_rng_bool(rng, 0.25) ? LEAST_COST : log_uniform(rng, LEAST_COST, MOST_COST);
    spec->hang_ns = rs_rng_int(rng, 70, 600) * RS_SECOND;
    spec->aborts = rs_rng_bool(rng, 0.3);
    spec->no_file = rs_rng_bool(rng, 0.2) && (fault == RS_SIM_NEVER_ENQUEUED || rs_sim_kills(fault));
}

static void draw_recording(struct rs_sim_spec *spec, struct rs_rng *rng)
{
    bool is_from_plugin = rs_rng_bool(rng, 0.7) || rs_sim_hangs(spec->fault);
    bool has_links = rs_rng_bool(rng, spec->fault == RS_SIM_STALLED_TRANSFER ? 0.5 : 0.1);
    spec->enqueue_times = is_from_plugin;
    spec->heartbeats = is_from_plugin;
    spec->gaps = rs_rng_bool(rng, 0.15);
    spec->links = rs_sim_slows_links(spec->fault) || (has_links && rs_sim_ranks(spec) >= 2 * RS_SIM_HOST_RANKS);
    spec->clock_spread_ns = (int64_t)log_uniform(rng, 50 * RS_US, 50 * RS_MS);
    spec->comm_names = rs_rng_bool(rng, 0.5);
}

struct rs_sim_spec rs_sim_draw_spec(int64_t seed, enum rs_sim_fault fault)
{
    struct rs_sim_spec spec = rs_sim_default_spec();
    struct rs_rng rng = rs_rng_for(seed, RS_RNG_SPEC, fault, 0);
    spec.seed = seed;
    spec.fault = fault;
    do {
        draw_shape(&spec, &rng);
    } while (!shape_suits(&spec));
    draw_fault(&spec, &rng);
    draw_recording(&spec, &rng);
    return spec;
}
