#include "analyse/stats_quantiles.h"

#include "analyse/robust.h"
#include "format/records.h"

#define FRACTION_BITS 6
#define BUCKETS_PER_OCTAVE (1 << FRACTION_BITS)
/* In nanoseconds that is 39 hours; longer values share the last bucket. */
#define VALUE_BITS 47
#define BUCKETS ((VALUE_BITS - FRACTION_BITS + 1) * BUCKETS_PER_OCTAVE)

static size_t bucket_of(int64_t value)
{
    int shift = 63 - __builtin_clzll(value | BUCKETS_PER_OCTAVE) - FRACTION_BITS;
    return RS_MIN(shift * BUCKETS_PER_OCTAVE + (value >> shift), BUCKETS - 1);
}

static int64_t middle_of(int64_t bucket)
{
    int64_t shift = RS_MAX(bucket / BUCKETS_PER_OCTAVE - 1, 0);
    return ((bucket - shift * BUCKETS_PER_OCTAVE) << shift) + (INT64_C(1) << shift) / 2;
}

void rs_quantiles_add(struct rs_quantiles *quantiles, int64_t value, bool may_round)
{
    quantiles->count++;
    if (may_round && quantiles->values.count >= (size_t)BUCKETS) {
        quantiles->buckets = rs_alloc(BUCKETS, sizeof *quantiles->buckets);
        RS_VEC_FOR (kept, &quantiles->values) {
            quantiles->buckets[bucket_of((int64_t)*kept)]++;
        }
        RS_VEC_FREE(&quantiles->values);
    }
    if (quantiles->buckets != NULL) {
        quantiles->buckets[bucket_of(value)]++;
    } else {
        RS_VEC_PUSH(&quantiles->values, (double)RS_MIN(value, RS_MAX_TIME));
    }
}

int64_t rs_quantiles_at(struct rs_quantiles *quantiles, int percent)
{
    int64_t needed = (quantiles->count * percent + 99) / 100;
    if (needed == 0) {
        return -1;
    }
    if (quantiles->buckets == NULL) {
        /* Half a place more, so that rounding down lands on the wanted one. */
        double share = needed == quantiles->count ? 1 : ((double)needed - 0.5) / (double)(quantiles->count - 1);
        return (int64_t)rs_quantile(quantiles->values.items, quantiles->values.count, share);
    }
    int64_t bucket = 0;
    for (; needed > quantiles->buckets[bucket]; bucket++) {
        needed -= quantiles->buckets[bucket];
    }
    return middle_of(bucket);
}

void rs_quantiles_free(struct rs_quantiles *quantiles)
{
    RS_VEC_FREE(&quantiles->values);
    free(quantiles->buckets);
    *quantiles = (struct rs_quantiles){0};
}
