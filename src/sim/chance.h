/*
 * Chance that depends on what is asked, not on what was asked before, so that a job run with and without its fault
 * has the same jitter.
 */
#pragma once

#include "base/hash.h"

/* Each keeps its draws apart from the others'. */
enum rs_sim_topic {
    RS_CHANCE_SPEC,
    RS_CHANCE_FAULT,
    RS_CHANCE_RANK,
    RS_CHANCE_TASK,
    RS_CHANCE_HOST_WORK,
    RS_CHANCE_STEP,
    RS_CHANCE_BATCH,
    RS_CHANCE_TRANSFER,
    RS_CHANCE_LINK,
    RS_CHANCE_CLOCK,
    RS_CHANCE_ENDING,
    RS_CHANCE_GAPS,
    RS_CHANCE_NAMES,
};

struct rs_dice {
    uint64_t state;
};

static inline struct rs_dice rs_dice_for(int64_t seed, enum rs_sim_topic topic, uint64_t who, uint64_t when)
{
    return (struct rs_dice){rs_hash_mix(rs_hash_mix(rs_hash_mix(topic, (uint64_t)seed << 8), who), when)};
}

static inline uint64_t rs_roll(struct rs_dice *dice)
{
    return rs_hash_mix(rs_hash_mix(0, dice->state++), 0);
}

/* From `low` to `high`, both included. */
static inline int64_t rs_roll_int(struct rs_dice *dice, int64_t low, int64_t high)
{
    return low + (int64_t)(rs_roll(dice) % (uint64_t)(high - low + 1));
}

static inline double rs_roll_real(struct rs_dice *dice, double low, double high)
{
    return low + (high - low) * (double)(int64_t)(rs_roll(dice) >> 11) * 0x1p-53;
}

static inline bool rs_roll_chance(struct rs_dice *dice, double probability)
{
    return rs_roll_real(dice, 0, 1) < probability;
}

/* About normal around 1: the sum of four uniform parts of one roll. */
static inline double rs_roll_factor(struct rs_dice *dice, double deviation)
{
    const double mean = 2.0 * UINT16_MAX;
    const double deviation_of_sum = 37837;
    uint64_t bits = rs_roll(dice);
    int sum = (uint16_t)bits + (uint16_t)(bits >> 16) + (uint16_t)(bits >> 32) + (uint16_t)(bits >> 48);
    double factor = 1 + (sum - mean) * (deviation / deviation_of_sum);
    return RS_MAX(factor, 0);
}

#define RS_ROLL_AMONG(dice, ...) \
    ((const int64_t[]){__VA_ARGS__}[rs_roll(dice) % (sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))])
