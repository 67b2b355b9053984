#include "analyse/gpu/peers.h"

#include "analyse/robust.h"
#include "base/order.h"

#include <math.h>

/* One name covers many sizes. Ranks whose counts of it differ by more than this ran another mix of them. */
#define COUNT_TOLERANCE 1.25

/* One kernel on one rank. */
struct kernel_total {
    const char *name;
    int32_t slot;
    int64_t count;
    double time_ns;
    double ratio; /* of its mean time to its peers' median; NaN without peers */
};

typedef RS_VEC(struct kernel_total) tallies;

static void tally_rank(tallies *all, const struct rs_rank *rank, int32_t slot)
{
    struct rs_map places = {0};
    RS_VEC_FOR (work, &rank->compute) {
        if (work->kind == RS_COMPUTE_KERNEL && rs_compute_is_on_gpu(work) && work->name != NULL) {
            size_t place =
                (size_t)*rs_map_put(&places, (struct rs_key){.low = (uintptr_t)work->name}, (int64_t)all->count);
            if (place == all->count) {
                RS_VEC_PUSH(all, (struct kernel_total){work->name, slot, .ratio = NAN});
            }
            all->items[place].count++;
            all->items[place].time_ns += (double)(work->end_ns - work->start_ns);
        }
    }
    rs_map_free(&places);
}

static int by_name_and_count(const void *a, const void *b)
{
    const struct kernel_total *left = a;
    const struct kernel_total *right = b;
    const int orders[] = {RS_COMPARE((uintptr_t)left->name, (uintptr_t)right->name),
                          RS_COMPARE(left->count, right->count)};
    return RS_FIRST_ORDER(orders);
}

static int by_slot_and_ratio(const void *a, const void *b)
{
    const struct kernel_total *left = a;
    const struct kernel_total *right = b;
    const int orders[] = {
        RS_COMPARE(left->slot, right->slot),
        RS_COMPARE(isnan(left->ratio) != 0, isnan(right->ratio) != 0),
        RS_COMPARE(left->ratio, right->ratio),
    };
    return RS_FIRST_ORDER(orders);
}

/* Replaces each of two or more values by the median of the others, which is one of two. */
static void take_medians_of_others(double *values, size_t count)
{
    double *sorted = memcpy(rs_alloc(count, sizeof *sorted), values, count * sizeof *sorted);
    size_t middle = (count - 2) / 2;
    /* Halfway between two places, so that rounding down gives the first. */
    double lower = rs_quantile(sorted, count, ((double)middle + 0.5) / (double)(count - 1));
    double upper = rs_quantile(sorted, count, fmin(((double)middle + 1.5) / (double)(count - 1), 1));
    for (size_t i = 0; i < count; i++) {
        values[i] = values[i] <= lower ? upper : lower;
    }
    free(sorted);
}

static void compare_peers(struct kernel_total *peers, size_t count)
{
    double *means = rs_alloc(count, sizeof *means);
    for (size_t i = 0; i < count; i++) {
        means[i] = peers[i].time_ns / (double)peers[i].count;
    }
    take_medians_of_others(means, count);
    for (size_t i = 0; i < count; i++) {
        double expected_ns = means[i] * (double)peers[i].count;
        peers[i].ratio = expected_ns > 0 && peers[i].time_ns > 0 ? peers[i].time_ns / expected_ns : NAN;
    }
    free(means);
}

static void compare_kernels(tallies *all)
{
    RS_VEC_SORT(all, by_name_and_count);
    for (size_t first = 0, end = 0; first < all->count; first = end) {
        while (end < all->count && all->items[end].name == all->items[first].name &&
               (double)all->items[end].count <= COUNT_TOLERANCE * (double)all->items[first].count) {
            end++;
        }
        if (end - first > 1) {
            compare_peers(&all->items[first], end - first);
        }
    }
}

/* Takes a rank's kernels in order of ratio. In the median each weighs as much as its time on the peers. */
static void sum_up_rank(struct rs_gpu_comparison *comparison, const struct kernel_total *first,
                        const struct kernel_total *end)
{
    double all_ns = 0;
    double compared_ns = 0;
    double expected_ns = 0;
    for (const struct kernel_total *tally = first; tally < end; tally++) {
        all_ns += tally->time_ns;
        compared_ns += isnan(tally->ratio) ? 0 : tally->time_ns;
        expected_ns += isnan(tally->ratio) ? 0 : tally->time_ns / tally->ratio;
    }
    comparison->compared_share = all_ns > 0 ? compared_ns / all_ns : NAN;
    comparison->kernel_ratio = expected_ns > 0 ? compared_ns / expected_ns : NAN;
    for (double below_ns = 0; first < end && below_ns < expected_ns / 2; first++) {
        comparison->median_kernel_ratio = first->ratio;
        below_ns += first->time_ns / first->ratio;
    }
}

static void compare_idle(struct rs_gpu_comparison *comparisons, const struct rs_gpu_time *gpu)
{
    double *shares = rs_alloc(gpu->ranks.count, sizeof *shares);
    for (size_t i = 0; i < gpu->ranks.count; i++) {
        shares[i] = rs_gpu_share(&gpu->ranks.items[i].split, RS_GPU_IDLE);
        comparisons[gpu->ranks.items[i].slot].idle_share = shares[i];
    }
    if (gpu->ranks.count > 1) {
        take_medians_of_others(shares, gpu->ranks.count);
        for (size_t i = 0; i < gpu->ranks.count; i++) {
            comparisons[gpu->ranks.items[i].slot].peers_idle_share = shares[i];
        }
    }
    free(shares);
}

struct rs_gpu_comparison *rs_gpu_compare_ranks(const struct rs_gpu_time *gpu, const struct rs_job *job)
{
    struct rs_gpu_comparison *comparisons = rs_alloc(job->ranks.count, sizeof *comparisons);
    tallies all = {0};
    for (int32_t slot = 0; (size_t)slot < job->ranks.count; slot++) {
        comparisons[slot] = (struct rs_gpu_comparison){NAN, NAN, NAN, NAN, NAN};
        if (gpu->ranks.count > 1) {
            tally_rank(&all, job->ranks.items[slot], slot);
        }
    }
    compare_kernels(&all);
    RS_VEC_SORT(&all, by_slot_and_ratio);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && all.items[end].slot == all.items[first].slot) {
            end++;
        }
        sum_up_rank(&comparisons[all.items[first].slot], &all.items[first], &all.items[end]);
    }
    compare_idle(comparisons, gpu);
    RS_VEC_FREE(&all);
    return comparisons;
}
