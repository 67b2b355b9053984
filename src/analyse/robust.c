#include "analyse/robust.h"

#include "base/hash.h"

#include <math.h>

#define SIGMAS_PER_MEDIAN_DISTANCE 1.4826

/* Moves the values below the pivot to the front, and gives how many they are. Lomuto's scheme, which needs no branch.
 */
static size_t partition(double *values, size_t count, double pivot)
{
    size_t below = 0;
    for (size_t i = 0; i < count; i++) {
        double value = values[i];
        values[i] = values[below];
        values[below] = value;
        below += value < pivot;
    }
    return below;
}

/* Quickselect. */
double rs_quantile(double *values, size_t count, double share)
{
    if (count == 0) {
        return 0;
    }
    size_t wanted = (size_t)(share * (double)(count - 1));
    while (count > 1) {
        /* A scattered pivot keeps patterned input from taking quadratic time. */
        size_t chosen = (uint32_t)rs_hash_mix(wanted << 32, count) * (uint64_t)count >> 32;
        double pivot = values[chosen];
        size_t below = partition(values, count, pivot);
        if (wanted < below) {
            count = below;
            continue;
        }
        if (below == 0) {
            /* The pivot is the least, so its equals can be set apart. */
            below = partition(values, count, nextafter(pivot, INFINITY));
            if (wanted < below || below == 0) {
                return pivot;
            }
        }
        values += below;
        count -= below;
        wanted -= below;
    }
    return values[0];
}

double rs_median(double *values, size_t count)
{
    return rs_quantile(values, count, 0.5);
}

double rs_spread(double *values, size_t count, double centre)
{
    for (size_t i = 0; i < count; i++) {
        values[i] = fabs(values[i] - centre);
    }
    return SIGMAS_PER_MEDIAN_DISTANCE * rs_median(values, count);
}
