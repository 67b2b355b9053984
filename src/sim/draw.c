#include "sim/draw.h"

#include "sim/job_kinds.h"
#include "sim/plan.h"
#include "sim/rng.h"

#include <math.h>

/* These keep most jobs small, and so the scorecard quick. Passes are of all ranks through their layers in one step. */
#define MOST_RANKS 64
#define MOST_PASSES 192
#define MOST_WIDE_RANKS 1024
#define LEAST_COST 0.05
#define MOST_COST 0.4
#define ORDINARY_JITTER 0.03
#define MOST_JITTER 0.1
#define NATURAL_SPREAD 0.02

static double log_uniform(struct rs_rng *rng, double low, double high)
{
    return exp(rs_rng_real(rng, log(low), log(high)));
}

static void draw_mixed_shape(struct rs_sim_spec *spec, struct rs_rng *rng)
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
    spec->world_reduce = rs_rng_bool(rng, 0.6) || spec->fault == RS_SIM_DEADLOCK || spec->fault == RS_SIM_SKIPPED_CALL;
    spec->host_syncs = rs_rng_bool(rng, 0.8);
    spec->layer_ns = (int64_t)log_uniform(rng, RS_MS, 20 * RS_MS) / RS_US * RS_US;
    spec->traffic = log_uniform(rng, 0.08, 0.6);
    spec->jitter = log_uniform(rng, 0.002, ORDINARY_JITTER);
    spec->gpu_spread = rs_rng_bool(rng, 0.5) ? rs_rng_real(rng, 0, NATURAL_SPREAD) : 0;
}

static void draw_data_parallel(struct rs_sim_spec *spec, struct rs_rng *rng)
{
    spec->tensor = 1;
    spec->pipeline = 1;
    spec->expert = 1;
    spec->data = RS_RNG_AMONG(rng, 2, 4, 4, 8, 8, 16, 32);
    spec->layers = rs_rng_int(rng, 3, 8);
    spec->microbatches = RS_RNG_AMONG(rng, 1, 1, 2);
    spec->traffic = log_uniform(rng, 0.1, 1.5);
}

static void draw_pipeline(struct rs_sim_spec *spec, struct rs_rng *rng, bool gloo)
{
    spec->tensor = gloo ? 1 : RS_RNG_AMONG(rng, 1, 1, 2);
    spec->data = RS_RNG_AMONG(rng, 1, 2, 2, 4);
    spec->pipeline = RS_RNG_AMONG(rng, 2, 4, 4, 8);
    spec->layers = rs_rng_int(rng, 1, 2);
    spec->microbatches = spec->pipeline * rs_rng_int(rng, 1, 2);
    spec->traffic = log_uniform(rng, 0.08, 0.6);
    spec->gloo = gloo;
    spec->p2p = gloo ? RS_SIM_LONE : spec->p2p;
}

static void draw_gloo(struct rs_sim_spec *spec, struct rs_rng *rng)
{
    spec->gloo = true;
    spec->tensor = RS_RNG_AMONG(rng, 1, 1, 2);
    spec->data = RS_RNG_AMONG(rng, 2, 4, 4);
    spec->traffic = log_uniform(rng, 0.3, 4);
    spec->layer_ns = rs_rng_int(rng, 5, 40) * RS_MS;
    if (rs_rng_bool(rng, 0.25)) {
        draw_pipeline(spec, rng, true);
    }
}

static void draw_generation(struct rs_sim_spec *spec, struct rs_rng *rng, enum rs_sim_workload workload)
{
    spec->workload = workload;
    spec->tensor = RS_RNG_AMONG(rng, 2, 4, 4, 8);
    spec->trainers = RS_MAX(spec->tensor, 4);
    spec->data = workload == RS_SIM_RL ? spec->trainers / spec->tensor + rs_rng_int(rng, 2, 4) : rs_rng_int(rng, 1, 3);
    spec->layers = rs_rng_int(rng, 2, 3);
    spec->host_syncs = true;
    spec->traffic = log_uniform(rng, 0.05, 0.3);
}

static void draw_wide(struct rs_sim_spec *spec, struct rs_rng *rng)
{
    spec->tensor = RS_RNG_AMONG(rng, 1, 2, 8);
    spec->pipeline = RS_RNG_AMONG(rng, 1, 1, 2);
    spec->data = RS_RNG_AMONG(rng, MOST_WIDE_RANKS / 4, MOST_WIDE_RANKS) / spec->tensor / spec->pipeline;
    spec->microbatches = spec->pipeline;
    spec->layers = spec->pipeline > 1 ? 1 : 2;
    spec->jitter = log_uniform(rng, 0.005, MOST_JITTER);
}

static void draw_shape(struct rs_sim_spec *spec, struct rs_rng *rng, enum rs_sim_layout layout)
{
    draw_mixed_shape(spec, rng);
    if (layout != RS_LAYOUT_MIXED) {
        draw_data_parallel(spec, rng);
    }
    switch (layout) {
    case RS_LAYOUT_DDP:
    case RS_LAYOUT_FSDP:
        spec->sharded = layout == RS_LAYOUT_FSDP;
        break;
    case RS_LAYOUT_HSDP:
        spec->shard = RS_RNG_AMONG(rng, 2, 4, 8);
        spec->data = spec->shard * RS_RNG_AMONG(rng, 2, 2, 4);
        break;
    case RS_LAYOUT_TENSOR_DATA:
        spec->tensor = RS_RNG_AMONG(rng, 2, 2, 4, 8);
        break;
    case RS_LAYOUT_RING:
        spec->context = RS_RNG_AMONG(rng, 2, 4, 4, 8);
        spec->data = spec->context * RS_RNG_AMONG(rng, 1, 2, 4);
        spec->layers = rs_rng_int(rng, 2, 3);
        break;
    case RS_LAYOUT_GLOO:
        draw_gloo(spec, rng);
        break;
    case RS_LAYOUT_PIPELINE:
        draw_pipeline(spec, rng, rs_rng_bool(rng, 0.3));
        break;
    case RS_LAYOUT_EXPERTS:
        spec->expert = RS_RNG_AMONG(rng, 4, 4, 8);
        spec->data = spec->expert * rs_rng_int(rng, 1, 2);
        spec->layers = rs_rng_int(rng, 2, 4);
        break;
    case RS_LAYOUT_SERVING:
    case RS_LAYOUT_RL:
        draw_generation(spec, rng, layout == RS_LAYOUT_RL ? RS_SIM_RL : RS_SIM_SERVING);
        break;
    case RS_LAYOUT_WIDE:
        draw_wide(spec, rng);
        break;
    default:
        break;
    }
}

static bool size_suits(const struct rs_sim_spec *spec, enum rs_sim_layout layout, enum rs_sim_trait trait)
{
    int64_t ranks = rs_sim_ranks(spec);
    bool is_small = ranks <= MOST_RANKS && ranks * spec->layers * spec->microbatches <= MOST_PASSES;
    int64_t least_ranks = layout == RS_LAYOUT_MIXED ? 4 : 2;
    if (trait == RS_TRAIT_LATE_FILES || trait == RS_TRAIT_OTHER_DISK) {
        least_ranks = (spec->fault == RS_SIM_DEAD_HOST ? 3 : 2) * RS_SIM_HOST_RANKS;
    }
    bool has_sound_majority = trait != RS_TRAIT_TWO_CULPRITS || rs_sim_stage_ranks(spec) > 4;
    return (is_small || layout == RS_LAYOUT_WIDE) && ranks >= least_ranks && has_sound_majority;
}

/* Whether the fault can occur, and has a like to be compared with. A slow stage on one host is a slow host. */
static bool shape_suits(const struct rs_sim_spec *spec)
{
    int64_t ranks = rs_sim_ranks(spec);
    int64_t stage_ranks = rs_sim_stage_ranks(spec);
    bool stage_spans_hosts = stage_ranks >= 2 * RS_SIM_HOST_RANKS;
    switch (spec->fault) {
    case RS_SIM_NONE:
    case RS_SIM_STOPPED:
    case RS_SIM_CANCELLED:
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

static int64_t draw_steps(const struct rs_sim_spec *spec, struct rs_rng *rng)
{
    if (spec->workload == RS_SIM_SERVING) {
        return rs_rng_int(rng, 60, 120);
    }
    bool is_costly = rs_sim_hangs(spec->fault) || spec->workload == RS_SIM_RL || rs_sim_ranks(spec) > MOST_RANKS;
    return is_costly ? rs_rng_int(rng, 8, 14) : rs_rng_int(rng, 20, 50);
}

static void draw_fault(struct rs_sim_spec *spec, struct rs_rng *rng)
{
    enum rs_sim_fault fault = spec->fault;
    int64_t most_culprits = RS_MIN(3, rs_sim_stage_ranks(spec) / 4);
    spec->steps = draw_steps(spec, rng);
    if (rs_rng_bool(rng, 0.2) && most_culprits > 1 && spec->workload == RS_SIM_TRAINING) {
        spec->culprits = rs_rng_int(rng, 2, most_culprits);
    }
    if (rs_sim_hangs(fault)) {
        spec->onset = spec->steps - 3;
    } else if (rs_sim_interrupts(fault)) {
        spec->onset = rs_rng_int(rng, spec->steps / 2, spec->steps - 3);
    } else if (needs_a_past(spec) ||
               (fault != RS_SIM_SLOW_STAGE && fault != RS_SIM_HOT_EXPERT && rs_rng_bool(rng, 0.25))) {
        spec->onset = rs_rng_int(rng, spec->steps / 5, spec->steps * 3 / 5);
    }
    spec->cost = rs_rng_bool(rng, 0.1) ? LEAST_COST : log_uniform(rng, LEAST_COST, MOST_COST);
    spec->hang_ns = rs_rng_int(rng, 70, 600) * RS_SECOND;
    spec->aborts = rs_rng_bool(rng, 0.3) && fault != RS_SIM_IDLE && fault != RS_SIM_SILENT;
    spec->no_file = rs_rng_bool(rng, 0.2) &&
                    (fault == RS_SIM_NEVER_ENQUEUED || fault == RS_SIM_NEVER_JOINED || rs_sim_kills(fault));
}

static void draw_recording(struct rs_sim_spec *spec, struct rs_rng *rng)
{
    bool is_from_plugin = rs_rng_bool(rng, 0.7) || rs_sim_hangs(spec->fault) || spec->fault == RS_SIM_CANCELLED;
    bool is_wide = rs_sim_ranks(spec) > MOST_RANKS;
    bool has_links =
        rs_rng_bool(rng, spec->fault == RS_SIM_STALLED_TRANSFER ? 0.5 : 0.05) && !is_wide && spec->context == 1;
    spec->enqueue_times = is_from_plugin;
    spec->heartbeats = is_from_plugin;
    spec->marks = is_from_plugin && spec->workload == RS_SIM_TRAINING && rs_rng_bool(rng, 0.4);
    spec->endings = spec->marks || spec->fault == RS_SIM_ALL_FAIL || spec->fault == RS_SIM_NEVER_JOINED;
    spec->gaps = rs_rng_bool(rng, 0.1);
    spec->links = rs_sim_slows_links(spec->fault) || (has_links && rs_sim_ranks(spec) >= 2 * RS_SIM_HOST_RANKS);
    spec->clock_spread_ns = rs_rng_bool(rng, 0.1) ? 5 * RS_SECOND : (int64_t)log_uniform(rng, 50 * RS_US, 50 * RS_MS);
    spec->renumber = rs_rng_bool(rng, 0.3);
    spec->comm_names = rs_rng_bool(rng, 0.5);
}

/* A profile is taken some way into a job, and has neither heartbeats nor endings. */
static void draw_profile(struct rs_sim_spec *spec, struct rs_rng *rng, bool marks)
{
    spec->unrecorded = 2;
    spec->steps = spec->unrecorded + rs_rng_int(rng, 3, 5);
    spec->onset = 0;
    spec->culprits = 1;
    spec->cost = log_uniform(rng, LEAST_COST, 2 * MOST_COST);
    spec->marks = marks;
    spec->heartbeats = false;
    spec->endings = false;
    spec->gaps = false;
    spec->links = false;
}

static void draw_pattern(struct rs_sim_spec *spec, struct rs_rng *rng, enum rs_sim_pattern pattern)
{
    spec->pattern = pattern;
    spec->culprits = 1;
    spec->period = rs_rng_int(rng, 4, 12);
    spec->steps = spec->period * rs_rng_int(rng, 3, 6);
    spec->onset = pattern == RS_SIM_EPISODE ? rs_rng_int(rng, 2, spec->steps - spec->period - 1) : 0;
}

/* A server's lulls, in one of which an idle job ends; or rollouts and training that take minutes. */
static void draw_long_waits(struct rs_sim_spec *spec, struct rs_rng *rng)
{
    if (spec->workload == RS_SIM_RL) {
        spec->layer_ns = rs_rng_int(rng, 5, 20) * RS_SECOND;
        spec->traffic = 0.002;
        return;
    }
    spec->period = spec->steps / 5;
    spec->lull_ns = rs_rng_int(rng, 100, 300) * RS_SECOND;
    spec->hang_ns = rs_rng_int(rng, 70 * RS_SECOND, spec->lull_ns);
}

static void draw_ending(struct rs_sim_spec *spec, struct rs_rng *rng, enum rs_sim_trait trait)
{
    spec->culprits = 1;
    spec->no_file = false;
    spec->other_disk = trait == RS_TRAIT_OTHER_DISK;
    spec->killed = trait == RS_TRAIT_KILLED;
    spec->aborts = trait == RS_TRAIT_QUICK_ABORTS || trait == RS_TRAIT_TIMEOUT;
    if (trait == RS_TRAIT_LATE_FILES) {
        spec->heartbeats = true;
        spec->late_files_ns =
            rs_sim_hangs(spec->fault) ? rs_rng_int(rng, 2, 45) * RS_SECOND : rs_rng_int(rng, 1, 3) * RS_SECOND;
    } else if (spec->fault == RS_SIM_STALLED_TRANSFER) {
        spec->links = false;
        spec->hang_ns = rs_rng_int(rng, 10, 50) * RS_SECOND;
    } else if (trait == RS_TRAIT_KILLED || trait == RS_TRAIT_QUICK_ABORTS) {
        spec->hang_ns = rs_rng_int(rng, RS_SECOND, 3 * RS_SECOND);
    }
}

static void draw_trait(struct rs_sim_spec *spec, struct rs_rng *rng, enum rs_sim_trait trait)
{
    switch (trait) {
    case RS_TRAIT_NONE:
        break;
    case RS_TRAIT_SHORT:
    case RS_TRAIT_SHORT_MARKED:
        draw_profile(spec, rng, trait == RS_TRAIT_SHORT_MARKED);
        break;
    case RS_TRAIT_PERIODIC:
        draw_pattern(spec, rng, RS_SIM_PERIODIC);
        break;
    case RS_TRAIT_INTERMITTENT:
        draw_pattern(spec, rng, RS_SIM_INTERMITTENT);
        break;
    case RS_TRAIT_EPISODE:
        draw_pattern(spec, rng, RS_SIM_EPISODE);
        break;
    case RS_TRAIT_DRIFT:
        draw_pattern(spec, rng, RS_SIM_DRIFT);
        break;
    case RS_TRAIT_TWO_CULPRITS:
        spec->culprits = 2;
        spec->others_severity = rs_rng_real(rng, 0.6, 1);
        spec->cost = log_uniform(rng, 2 * LEAST_COST, MOST_COST);
        break;
    case RS_TRAIT_NOISY:
        spec->jitter = rs_rng_real(rng, MOST_JITTER / 2, MOST_JITTER);
        break;
    case RS_TRAIT_UNLIKE_GPUS:
        spec->gpu_spread = NATURAL_SPREAD;
        break;
    case RS_TRAIT_WARM_UP:
        spec->warm_up = rs_rng_int(rng, 1, 3);
        break;
    case RS_TRAIT_HOT_EXPERT:
        spec->culprits = 1;
        spec->hot_expert = rs_rng_real(rng, 0.5, 1.5);
        break;
    case RS_TRAIT_LONG_WAITS:
        draw_long_waits(spec, rng);
        break;
    default:
        draw_ending(spec, rng, trait);
    }
}

static bool fault_can_occur(const struct rs_sim_spec *spec)
{
    struct rs_plan plan;
    struct rs_error error;
    if (!rs_plan_make(&plan, spec, &error)) {
        return false;
    }
    rs_plan_free(&plan);
    return true;
}

static struct rs_sim_spec draw_kind(const struct rs_sim_job_kind *kind, int64_t seed)
{
    struct rs_rng rng = rs_rng_for(seed, RS_RNG_SPEC, rs_hash_bytes(kind->name, strlen(kind->name)), 0);
    struct rs_sim_spec blank = rs_sim_default_spec();
    /* Kinds that share a seed would otherwise share their culprits and their noise. */
    blank.seed = rs_rng_int(&rng, 1, INT32_MAX);
    blank.fault = kind->fault == RS_SIM_LATE_RANK ? (int)RS_RNG_AMONG(&rng, RS_SIM_LATE_ENQUEUE, RS_SIM_LATE_DEVICE)
                                                  : (int)kind->fault;
    enum rs_sim_layout layout =
        kind->layout == RS_LAYOUT_ANY ? (enum rs_sim_layout)rs_rng_int(&rng, 0, RS_LAYOUT_ANY - 1) : kind->layout;
    struct rs_sim_spec spec;
    do {
        spec = blank;
        draw_shape(&spec, &rng, layout);
    } while (!size_suits(&spec, layout, kind->trait) || !shape_suits(&spec) || !fault_can_occur(&spec));
    draw_fault(&spec, &rng);
    draw_recording(&spec, &rng);
    draw_trait(&spec, &rng, kind->trait);
    return spec;
}

bool rs_sim_draw_spec(const char *kind, int64_t seed, struct rs_sim_spec *spec, struct rs_error *error)
{
    for (const struct rs_sim_job_kind *known = rs_sim_job_kinds; known->name != NULL; known++) {
        if (strcmp(known->name, kind) == 0) {
            *spec = draw_kind(known, seed);
            return true;
        }
    }
    return rs_fail(error, "there is no kind of job called %s", kind);
}
