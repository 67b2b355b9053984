/* Percentiles of values from zero up: exact while the values are kept, within 1% once they are only counted. */
#pragma once

#include "base/vec.h"

/* A zeroed one is empty. */
struct rs_quantiles {
    RS_VEC(double) values;
    int64_t *buckets; /* NULL while the values are kept */
    int64_t count;
};

/* With `may_round`, it turns to counting as soon as that takes less memory. */
void rs_quantiles_add(struct rs_quantiles *quantiles, int64_t value, bool may_round);
/* The least value that `percent` of all do not exceed; -1 if there are none. */
int64_t rs_quantiles_at(struct rs_quantiles *quantiles, int percent);
void rs_quantiles_free(struct rs_quantiles *quantiles);
