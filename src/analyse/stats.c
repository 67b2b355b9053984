#include "analyse/stats.h"

#include "analyse/match.h"
#include "base/order.h"

#include <math.h>

/* Past this many operations, the rows that grow long trade their durations for a histogram. */
#define EXACT_OPS (2 << 20)
/* Past this many rows a new size is rounded up to a power of two, as jobs with ragged messages never repeat one. */
#define EXACT_SIZE_ROWS 100000

#define NO_SUMS ((struct rs_stats_sums){.wait_ns = RS_UNKNOWN})

const char *const rs_stats_key_names[] = {"op", "comm", "size", "rank", NULL};

static int64_t saturating_sum(int64_t a, int64_t b)
{
    int64_t sum = 0;
    return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

static void add_to_sums(struct rs_stats_sums *sums, const struct rs_op *op, int64_t wait_ns)
{
    sums->ops++;
    sums->unfinished += op->state != RS_STATE_DONE;
    sums->time_ns = saturating_sum(sums->time_ns, RS_MAX(rs_op_duration(op), 0));
    if (wait_ns != RS_UNKNOWN) {
        sums->wait_ns = saturating_sum(RS_MAX(sums->wait_ns, 0), wait_ns);
    }
}

static int64_t power_of_two_above(int64_t bytes)
{
    return bytes <= 1 ? bytes : INT64_C(2) << (63 - __builtin_clzll(bytes - 1));
}

static struct rs_stats_row *row_of(struct rs_stats *stats, int32_t slot, const struct rs_rank *rank,
                                   const struct rs_op *op)
{
    uint8_t kind = stats->by & RS_BY_OP ? op->kind : 0;
    uint32_t comm = stats->by & RS_BY_COMM ? rs_op_comm(rank, op) : 0;
    int64_t bytes = !(stats->by & RS_BY_SIZE) ? 0 : op->flags & RS_FLAG_BYTES_PER_RANK ? RS_UNKNOWN : op->bytes;
    slot = stats->by & RS_BY_RANK ? slot : 0;
    struct rs_key key = {(uint64_t)comm << 32 | (uint64_t)slot << 8 | kind, bytes};
    const int64_t *place = rs_map_find(&stats->row_places, key);
    if (RS_LIKELY(place != NULL)) {
        return &stats->rows.items[*place];
    }
    key.low = bytes = stats->rows.count < EXACT_SIZE_ROWS ? bytes : power_of_two_above(bytes);
    place = rs_map_put(&stats->row_places, key, (int64_t)stats->rows.count);
    if ((size_t)*place == stats->rows.count) {
        RS_VEC_PUSH(&stats->rows, (struct rs_stats_row){kind, comm, bytes, slot, NO_SUMS, .max_ns = RS_UNKNOWN});
    }
    return &stats->rows.items[*place];
}

static void add_to_rates(struct rs_stats_row *row, const struct rs_op *op, int32_t comm_size)
{
    int64_t duration = rs_op_duration(op);
    if (!rs_op_is_timed(op) || duration == 0 || op->bytes < 0 || (op->flags & RS_FLAG_BYTES_PER_RANK)) {
        return;
    }
    row->algorithm.bytes += (double)op->bytes;
    row->algorithm.ns += (double)duration;
    double factor = rs_bus_factor(op->kind, comm_size);
    if (!isnan(factor)) {
        row->bus.bytes += factor * (double)op->bytes;
        row->bus.ns += (double)duration;
    }
}

static void add_rank(struct rs_stats *stats, const struct rs_match *match, int32_t slot)
{
    const struct rs_rank *rank = match->job->ranks.items[slot];
    for (size_t i = 0; i < rank->ops.count; i++) {
        const struct rs_op *op = &rank->ops.items[i];
        struct rs_stats_row *row = row_of(stats, slot, rank, op);
        int64_t wait_ns = rs_match_wait(match, slot, i);
        int64_t duration = rs_op_duration(op);
        add_to_sums(&stats->ranks.items[slot], op, wait_ns);
        add_to_sums(&row->sums, op, wait_ns);
        add_to_rates(row, op, rs_op_membership(rank, op)->size);
        if (duration >= 0) {
            rs_quantiles_add(&row->durations, duration, stats->ops > EXACT_OPS);
            row->max_ns = RS_MAX(row->max_ns, duration);
        }
        stats->ops++;
    }
}

void rs_stats_add(struct rs_stats *stats, const struct rs_job *job)
{
    if (stats->ranks.count == 0) {
        stats->span = RS_NO_SPAN;
    }
    while (stats->ranks.count < job->ranks.count) {
        RS_VEC_PUSH(&stats->ranks, NO_SUMS);
    }
    struct rs_match match = {0};
    rs_match_build(&match, job);
    for (int32_t slot = 0; (size_t)slot < job->ranks.count; slot++) {
        add_rank(stats, &match, slot);
    }
    rs_gpu_time_add(&stats->gpu, &match);
    stats->matched += match.matched;
    rs_span_join(&stats->span, (struct rs_span){job->first_ns, job->last_ns});
    rs_match_free(&match);
}

static int by_total(const void *left, const void *right)
{
    const struct rs_stats_row *a = left;
    const struct rs_stats_row *b = right;
    const int orders[] = {
        RS_COMPARE(b->sums.time_ns, a->sums.time_ns),
        RS_COMPARE(b->sums.ops, a->sums.ops),
        strcmp(rs_op_kind_name(a->kind), rs_op_kind_name(b->kind)),
        RS_COMPARE(a->comm, b->comm),
        RS_COMPARE(a->bytes, b->bytes),
        RS_COMPARE(a->slot, b->slot),
    };
    return RS_FIRST_ORDER(orders);
}

void rs_stats_finish(struct rs_stats *stats, const struct rs_job *job)
{
    rs_gpu_time_finish(&stats->gpu, job);
    stats->gpu_comparisons = rs_gpu_compare_ranks(&stats->gpu, job);
    RS_VEC_FOR (row, &stats->rows) {
        int64_t p50_ns = rs_quantiles_at(&row->durations, 50);
        int64_t p99_ns = rs_quantiles_at(&row->durations, 99);
        row->p50_ns = RS_MIN(p50_ns, row->max_ns);
        row->p99_ns = RS_MIN(p99_ns, row->max_ns);
        rs_quantiles_free(&row->durations);
    }
    rs_map_free(&stats->row_places);
    RS_VEC_SORT(&stats->rows, by_total);
}

void rs_stats_free(struct rs_stats *stats)
{
    RS_VEC_FOR (row, &stats->rows) {
        rs_quantiles_free(&row->durations);
    }
    rs_map_free(&stats->row_places);
    RS_VEC_FREE(&stats->rows);
    RS_VEC_FREE(&stats->ranks);
    rs_gpu_time_free(&stats->gpu);
    free(stats->gpu_comparisons);
}

double rs_stats_gbs(struct rs_stats_rate rate)
{
    return rate.ns > 0 ? rate.bytes / rate.ns : NAN;
}
