/*
 * Counter-based random numbers. They depend on what is asked, not on what was asked before, so that a job run with and
 * without its fault has the same jitter.
 */
#pragma once

#include "base/hash.h"

/* Each keeps its draws apart from the others'. */
enum rs_rng_topic {
    RS_RNG_SPEC,
    RS_RNG_FAULT,
    RS_RNG_RANK,
    RS_RNG_TASK,
    RS_RNG_HOST_WORK,
    RS_RNG_STEP,
    RS_RNG_BATCH,
    RS_RNG_TRANSFER,
    RS_RNG_LINK,
    RS_RNG_CLOCK,
    RS_RNG_ENDING,
    RS_RNG_GAPS,
    RS_RNG_NAMES,
    RS_RNG_ROUTING,
    RS_RNG_REQUESTS,
    RS_RNG_WARM_UP,
};

struct rs_rng {
    uint64_t state;
};

static inline struct rs_rng rs_rng_for(int64_t seed, enum rs_rng_topic topic, uint64_t who, uint64_t when)
{
    return (struct rs_rng){rs_hash_mix(rs_hash_mix(rs_hash_mix(topic, (uint64_t)seed << 8), who), when)};
}

static inline uint64_t rs_rng_next(struct rs_rng *rng)
{
    return rs_hash_mix(rs_hash_mix(0, rng->state++), 0);
}

/* From `low` to `high`, both included. */
static inline int64_t rs_rng_int(struct rs_rng *rng, int64_t low, int64_t high)
{
    return low + (int64_t)(rs_rng_next(rng) % (uint64_t)(high - low + 1));
}

static inline double rs_rng_real(struct rs_rng *rng, double low, double high)
{
    return low + (high - low) * (double)(int64_t)(rs_rng_next(rng) >> 11) * 0x1p-53;
}

static inline bool rs_rng_bool(struct rs_rng *rng, double probability)
{
    return rs_rng_real(rng, 0, 1) < probability;
}

/* About normal around 1: the sum of four uniform parts of one number. */
static inline double rs_rng_factor(struct rs_rng *rng, double deviation)
{
    const double mean = 2.0 * UINT16_MAX;
    const double deviation_of_sum = 37837;
    uint64_t bits = rs_rng_next(rng);
    int sum = (uint16_t)bits + (uint16_t)(bits >> 16) + (uint16_t)(bits >> 32) + (uint16_t)(bits >> 48);
    double factor = 1 + (sum - mean) * (deviation / deviation_of_sum);
    return RS_MAX(factor, 0);
}

#define RS_RNG_AMONG(rng, ...) \
    ((const int64_t[]){__VA_ARGS__}[rs_rng_next(rng) % (sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))])
