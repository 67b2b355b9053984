#include "analyse/gpu/gpu.h"

#include "analyse/gpu/collectives.h"

/* A GPU takes a few microseconds to start even a kernel that is queued, so a shorter gap says nothing of the host. */
#define SHORT_GAP_NS (10 * RS_US)

/* When one rank's GPU did what. */
struct timeline {
    rs_intervals compute;
    rs_intervals communication;
    rs_intervals other_communication;
    rs_intervals busy;
    rs_intervals long_gaps;
    rs_host_stretches host;
};

static bool shows_kernels(const struct rs_rank *rank)
{
    RS_VEC_FOR (work, &rank->compute) {
        if (rs_compute_is_on_gpu(work)) {
            return true;
        }
    }
    return false;
}

void rs_gpu_time_add(struct rs_gpu_time *gpu, const struct rs_match *window)
{
    for (int32_t slot = 0; (size_t)slot < window->job->ranks.count; slot++) {
        const struct rs_rank *rank = window->job->ranks.items[slot];
        if (!shows_kernels(rank)) {
            continue;
        }
        RS_VEC_FOR (op, &rank->ops) {
            if (rs_op_is_placed(op) && op->start_ns >= 0 && op->timing != RS_TIMING_HOST) {
                rs_gpu_add_op(gpu, window, slot, op);
            }
        }
    }
}

static struct timeline draw_timeline(const struct rs_rank *rank, const struct rs_gpu_kernel *kernels, size_t count)
{
    struct timeline timeline = {.host = rs_host_flatten(rank)};
    RS_VEC_RESERVE(&timeline.compute, rank->compute.count);
    RS_VEC_FOR (work, &rank->compute) {
        if (rs_compute_is_on_gpu(work)) {
            bool communicates = work->kind == RS_COMPUTE_COMMUNICATION;
            rs_intervals_add(communicates ? &timeline.other_communication : &timeline.compute, work->start_ns,
                             work->end_ns);
        }
    }
    for (size_t i = 0; i < count; i++) {
        rs_intervals_add(&timeline.communication, kernels[i].start_ns, kernels[i].end_ns);
    }
    rs_intervals_merge(&timeline.compute);
    rs_intervals_merge(&timeline.communication);
    rs_intervals_merge(&timeline.other_communication);
    timeline.busy = rs_intervals_union(&timeline.compute, &timeline.communication);
    timeline.long_gaps = rs_intervals_gaps(&timeline.busy, SHORT_GAP_NS);
    return timeline;
}

static void free_timeline(struct timeline *timeline)
{
    RS_VEC_FREE(&timeline->compute);
    RS_VEC_FREE(&timeline->communication);
    RS_VEC_FREE(&timeline->other_communication);
    RS_VEC_FREE(&timeline->busy);
    RS_VEC_FREE(&timeline->long_gaps);
    RS_VEC_FREE(&timeline->host);
}

static void split_idle(const struct timeline *timeline, int64_t from_ns, int64_t to_ns, int64_t *ns)
{
    const rs_host_stretches *host = &timeline->host;
    ns[RS_GPU_IDLE_UNANNOTATED] = rs_intervals_cover(&timeline->long_gaps, from_ns, to_ns);
    ns[RS_GPU_IDLE_SHORT_GAPS] = ns[RS_GPU_IDLE] - ns[RS_GPU_IDLE_UNANNOTATED];
    for (size_t i = rs_host_seek(host, from_ns); i < host->count && host->items[i].from_ns < to_ns; i++) {
        int64_t idle_ns = rs_intervals_cover(&timeline->long_gaps, RS_MAX(host->items[i].from_ns, from_ns),
                                             RS_MIN(host->items[i].to_ns, to_ns));
        ns[host->items[i].part] += idle_ns;
        ns[RS_GPU_IDLE_UNANNOTATED] -= idle_ns;
    }
}

static struct rs_gpu_split split_between(const struct timeline *timeline, int64_t from_ns, int64_t to_ns)
{
    struct rs_gpu_split split = {0};
    int64_t *ns = split.ns;
    int64_t busy_ns = rs_intervals_cover(&timeline->busy, from_ns, to_ns);
    ns[RS_GPU_COMPUTE] = rs_intervals_cover(&timeline->compute, from_ns, to_ns);
    ns[RS_GPU_EXPOSED] = busy_ns - ns[RS_GPU_COMPUTE];
    ns[RS_GPU_IDLE] = to_ns - from_ns - busy_ns;
    ns[RS_GPU_HIDDEN] = rs_intervals_cover(&timeline->communication, from_ns, to_ns) - ns[RS_GPU_EXPOSED];
    ns[RS_GPU_OTHER_COMM] = rs_intervals_cover(&timeline->other_communication, from_ns, to_ns);
    split_idle(timeline, from_ns, to_ns, ns);
    return split;
}

static struct rs_gpu_rank split_rank(const struct timeline *timeline, const struct rs_rank *rank, int32_t slot)
{
    int64_t from_ns = timeline->busy.items[0].from_ns;
    int64_t last_ns = RS_VEC_LAST(&timeline->busy)->to_ns;
    struct rs_gpu_rank result = {slot, rank->who.rank, split_between(timeline, from_ns, last_ns)};
    RS_VEC_FOR (step, &rank->steps) {
        int64_t to_ns = RS_MIN(step->end_ns, last_ns);
        if (RS_MAX(step->start_ns, from_ns) < to_ns) {
            int64_t number = step->number != RS_UNKNOWN ? step->number : step - rank->steps.items;
            RS_VEC_PUSH(&result.steps, (struct rs_gpu_step){
                                           number, split_between(timeline, RS_MAX(step->start_ns, from_ns), to_ns), 1});
            from_ns = to_ns;
        }
    }
    return result;
}

static void charge_idle(struct rs_gpu_time *gpu, struct rs_map *places, const struct timeline *timeline)
{
    RS_VEC_FOR (stretch, &timeline->host) {
        int64_t idle_ns = rs_intervals_cover(&timeline->long_gaps, stretch->from_ns, stretch->to_ns);
        if (idle_ns > 0 && stretch->name != NULL) {
            struct rs_key key = {.low = (uintptr_t)stretch->name};
            size_t place = (size_t)*rs_map_put(places, key, (int64_t)gpu->idle_activities.count);
            if (place == gpu->idle_activities.count) {
                RS_VEC_PUSH(&gpu->idle_activities, (struct rs_gpu_idle_activity){stretch->name});
            }
            gpu->idle_activities.items[place].idle_ns = rs_gpu_sum(gpu->idle_activities.items[place].idle_ns, idle_ns);
        }
    }
}

static int by_slot(const void *a, const void *b)
{
    return RS_COMPARE(((const struct rs_gpu_kernel *)a)->slot, ((const struct rs_gpu_kernel *)b)->slot);
}

static int by_idle_time(const void *a, const void *b)
{
    const struct rs_gpu_idle_activity *left = a;
    const struct rs_gpu_idle_activity *right = b;
    return left->idle_ns != right->idle_ns ? RS_COMPARE(right->idle_ns, left->idle_ns)
                                           : strcmp(left->name, right->name);
}

static int by_number(const void *a, const void *b)
{
    return RS_COMPARE(((const struct rs_gpu_step *)a)->number, ((const struct rs_gpu_step *)b)->number);
}

static void sum_ranks(struct rs_gpu_time *gpu)
{
    struct rs_map places = {0};
    RS_VEC_FOR (rank, &gpu->ranks) {
        rs_gpu_split_add(&gpu->total, &rank->split);
        RS_VEC_FOR (step, &rank->steps) {
            size_t place =
                (size_t)*rs_map_put(&places, (struct rs_key){.low = (uint64_t)step->number}, (int64_t)gpu->steps.count);
            if (place == gpu->steps.count) {
                RS_VEC_PUSH(&gpu->steps, (struct rs_gpu_step){step->number});
            }
            rs_gpu_split_add(&gpu->steps.items[place].split, &step->split);
            gpu->steps.items[place].ranks++;
        }
    }
    RS_VEC_SORT(&gpu->steps, by_number);
    rs_map_free(&places);
}

static void add_other_kernels(struct rs_gpu_time *gpu, const struct rs_job *job)
{
    for (int32_t slot = 0; (size_t)slot < job->ranks.count; slot++) {
        RS_VEC_FOR (work, &job->ranks.items[slot]->compute) {
            if (work->kind == RS_COMPUTE_COMMUNICATION && rs_compute_is_on_gpu(work)) {
                rs_gpu_add_other_kernel(gpu, slot, work);
            }
        }
    }
}

void rs_gpu_time_finish(struct rs_gpu_time *gpu, const struct rs_job *job)
{
    struct rs_map calls = {0};
    struct rs_map activity_places = {0};
    add_other_kernels(gpu, job);
    RS_VEC_SORT(&gpu->kernels, by_slot);
    size_t end = 0;
    for (int32_t slot = 0; (size_t)slot < job->ranks.count; slot++) {
        size_t first = end;
        while (end < gpu->kernels.count && gpu->kernels.items[end].slot == slot) {
            end++;
        }
        if (shows_kernels(job->ranks.items[slot])) {
            const struct rs_gpu_kernel *kernels = first < end ? &gpu->kernels.items[first] : NULL;
            struct timeline timeline = draw_timeline(job->ranks.items[slot], kernels, end - first);
            RS_VEC_PUSH(&gpu->ranks, split_rank(&timeline, job->ranks.items[slot], slot));
            rs_gpu_charge_exposed(gpu, &calls, kernels, end - first, &timeline.compute, &timeline.host);
            charge_idle(gpu, &activity_places, &timeline);
            free_timeline(&timeline);
        }
    }
    sum_ranks(gpu);
    rs_gpu_sort_collectives(gpu);
    RS_VEC_SORT(&gpu->idle_activities, by_idle_time);
    RS_VEC_FREE(&gpu->kernels);
    rs_map_free(&gpu->collective_places);
    rs_map_free(&calls);
    rs_map_free(&activity_places);
}

static int slot_against_rank(const void *slot, const void *rank)
{
    return RS_COMPARE(*(const int32_t *)slot, ((const struct rs_gpu_rank *)rank)->slot);
}

const struct rs_gpu_rank *rs_gpu_rank_at(const struct rs_gpu_time *gpu, int32_t slot)
{
    size_t count = gpu->ranks.count;
    return count > 0 ? bsearch(&slot, gpu->ranks.items, count, sizeof *gpu->ranks.items, slot_against_rank) : NULL;
}

void rs_gpu_time_free(struct rs_gpu_time *gpu)
{
    RS_VEC_FOR (rank, &gpu->ranks) {
        RS_VEC_FREE(&rank->steps);
    }
    RS_VEC_FREE(&gpu->ranks);
    RS_VEC_FREE(&gpu->steps);
    RS_VEC_FREE(&gpu->collectives);
    RS_VEC_FREE(&gpu->idle_activities);
    RS_VEC_FREE(&gpu->kernels);
    rs_map_free(&gpu->collective_places);
}
