/* Statistics that a few wild values cannot move. All reorder their input, and give 0 for no values. */
#pragma once

#include "base/common.h"

/* The value with `share` of the others below it, rounding down. Linear time. */
double rs_quantile(double *values, size_t count, double share);
/* The lower of the middle two, for an even count. */
double rs_median(double *values, size_t count);
/* The standard deviation that the median distance from `centre` implies for normal noise. Overwrites the values. */
double rs_spread(double *values, size_t count, double centre);
