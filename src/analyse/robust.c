#include "analyse/robust.h"

#include "base/hash.h"

#include <math.h>

#define SIGMAS_PER_MEDIAN_DISTANCE 1.4826

double rs_quantile(double *values, size_t count, double share)
{
    if (count == 0) {
        return 0;
    }
    ptrdiff_t wanted = (ptrdiff_t)(share * (double)(count - 1));
    ptrdiff_t low = 0;
    ptrdiff_t high = (ptrdiff_t)count - 1;
    while (low < high) {
        /* A scattered pivot keeps patterned input from taking quadratic time. */
        double pivot = values[low + (ptrdiff_t)(rs_hash_mix(low, high) % (uint64_t)(high - low + 1))];
        ptrdiff_t left = low;
        ptrdiff_t right = high;
        while (left <= right) {
            while (values[left] < pivot) {
                left++;
            }
            while (values[right] > pivot) {
                right--;
            }
            if (left <= right) {
                double moved = values[left];
                values[left++] = values[right];
                values[right--] = moved;
            }
        }
        low = wanted > right ? left : low;
        high = wanted < left ? right : high;
    }
    return values[wanted];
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
