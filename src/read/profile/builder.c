#include "read/profile/builder.h"

#include "base/intern.h"
#include "base/order.h"
#include "base/text.h"
#include "base/units.h"
#include "read/profile/annotations.h"
#include "read/profile/kernel_names.h"

#include <inttypes.h>

struct moment {
    int64_t process;
    int64_t thread;
    int64_t ns;
};

struct rs_profiled_launch {
    struct moment at; /* RS_NO_TIME until its call is seen */
    bool of_graph;
    uint8_t kind; /* by the calls that led to it */
};

struct rs_profiled_op {
    struct rs_rank *rank;
    size_t place;
    size_t launch;
};

struct rs_profiled_call {
    struct moment at;
    int64_t end_ns;
    uint8_t kind;
};

static bool is_timed(int64_t start_ns, int64_t end_ns)
{
    return start_ns >= 0 && start_ns <= end_ns && end_ns < RS_MAX_TIME;
}

static struct rs_profiled_gpu *find_gpu(struct rs_gpu_profile *profile, const struct rs_gpu_work *work)
{
    size_t place = (size_t)*rs_map_put(&profile->gpu_places, (struct rs_key){work->process, work->gpu},
                                       (int64_t)profile->gpus.count);
    if (place == profile->gpus.count) {
        RS_VEC_PUSH(&profile->gpus, (struct rs_profiled_gpu){work->process, work->gpu, rs_rank_new()});
    }
    return &profile->gpus.items[place];
}

static const char *label_of(struct rs_gpu_profile *profile, int64_t stream)
{
    int64_t *label = rs_map_put(&profile->labels, (struct rs_key){.low = stream}, 0);
    *label = *label != 0 ? *label : (intptr_t)rs_intern_format("stream %" PRId64, stream);
    return (const char *)(intptr_t)*label;
}

static const char *bypass_of(struct rs_gpu_profile *profile, const char *name)
{
    int64_t *mark = rs_map_put(&profile->bypasses, (struct rs_key){.low = (uintptr_t)name}, RS_UNKNOWN);
    *mark = *mark != RS_UNKNOWN ? *mark : (intptr_t)rs_find_bypass(name, strlen(name));
    return (const char *)(intptr_t)*mark;
}

static void add_op(struct rs_gpu_profile *profile, struct rs_rank *rank, const struct rs_gpu_work *work)
{
    struct rs_op op = RS_BLANK_OP;
    op.start_ns = work->start_ns;
    op.end_ns = work->end_ns;
    op.timing = RS_TIMING_GPU;
    op.kind = rs_parse_kernel_name(work->name).kind;
    op.comm = rs_rank_join(rank, &(struct rs_membership){.rank = RS_UNKNOWN, .size = RS_UNKNOWN});
    int64_t *detail = rs_map_put(&profile->details, (struct rs_key){(uintptr_t)rank, work->stream}, 0);
    if (*detail == 0) {
        *detail = rs_rank_add_detail(rank, &(struct rs_detail){.stream = label_of(profile, work->stream)});
    }
    op.detail = (uint32_t)*detail;
    size_t launch = (size_t)*rs_map_put(&profile->launch_places, (struct rs_key){work->process, work->correlation},
                                        (int64_t)profile->launches.count);
    if (launch == profile->launches.count) {
        RS_VEC_PUSH(&profile->launches, (struct rs_profiled_launch){.at.ns = RS_NO_TIME});
    }
    RS_VEC_PUSH(&profile->ops, (struct rs_profiled_op){rank, rank->ops.count, launch});
    RS_VEC_PUSH(&rank->ops, op);
}

static void add_compute(struct rs_gpu_profile *profile, struct rs_rank *rank, const struct rs_gpu_work *work)
{
    const char *bypass = work->is_copy ? NULL : bypass_of(profile, work->name);
    if (bypass != NULL && profile->bypass_count++ == 0) {
        profile->bypass_mark = bypass;
    }
    if (profile->document->options->keep_compute != RS_KEEP_NO_COMPUTE) {
        uint8_t kind = work->is_copy ? RS_COMPUTE_COPY : bypass != NULL ? RS_COMPUTE_COMMUNICATION : RS_COMPUTE_KERNEL;
        RS_VEC_PUSH(&rank->compute, (struct rs_compute){work->start_ns, work->end_ns, work->name,
                                                        label_of(profile, work->stream), kind});
    }
}

void rs_gpu_profile_add_work(struct rs_gpu_profile *profile, const struct rs_gpu_work *work)
{
    bool is_op = !work->is_copy && rs_is_nccl_kernel(work->name);
    if (!is_timed(work->start_ns, work->end_ns) || profile->gpus.count >= RS_MAX_RANKS) {
        profile->untimed += is_op;
        return;
    }
    struct rs_profiled_gpu *gpu = find_gpu(profile, work);
    gpu->has_kernels |= !work->is_copy;
    (is_op ? add_op : add_compute)(profile, gpu->rank, work);
}

bool rs_gpu_profile_wants_launch(const struct rs_gpu_profile *profile, int64_t process, int64_t correlation)
{
    return rs_map_find(&profile->launch_places, (struct rs_key){process, correlation}) != NULL;
}

void rs_gpu_profile_add_launch(struct rs_gpu_profile *profile, const struct rs_host_range *call)
{
    const int64_t *place = rs_map_find(&profile->launch_places, (struct rs_key){call->process, call->correlation});
    if (place != NULL && is_timed(call->start_ns, call->end_ns)) {
        profile->launches.items[*place] = (struct rs_profiled_launch){{call->process, call->thread, call->start_ns},
                                                                      strstr(call->name, "Graph") != NULL};
    }
}

void rs_gpu_profile_add_call(struct rs_gpu_profile *profile, const struct rs_host_range *call)
{
    bool is_nccl = rs_starts_with(call->name, "nccl") && is_timed(call->start_ns, call->end_ns);
    uint8_t kind = is_nccl ? rs_torch_parse_name(call->name + strlen("nccl")).kind : RS_OP_UNKNOWN;
    if (kind != RS_OP_UNKNOWN) {
        RS_VEC_PUSH(&profile->collectives,
                    (struct rs_profiled_call){{call->process, call->thread, call->start_ns}, call->end_ns, kind});
    }
}

void rs_gpu_profile_add_annotation(struct rs_gpu_profile *profile, const struct rs_host_range *range)
{
    if (is_timed(range->start_ns, range->end_ns)) {
        RS_VEC_PUSH(&profile->annotations, *range);
    }
}

static int by_moment(const void *left, const void *right)
{
    const struct moment *a = left;
    const struct moment *b = right;
    const int orders[] = {RS_COMPARE(a->process, b->process), RS_COMPARE(a->thread, b->thread),
                          RS_COMPARE(a->ns, b->ns)};
    return RS_FIRST_ORDER(orders);
}

static int by_launch(const void *a, const void *b)
{
    return by_moment(*(struct rs_profiled_launch *const *)a, *(struct rs_profiled_launch *const *)b);
}

/*
 * Takes the thread's calls since its last launch. The outermost that is still open says what is launched. NCCL launches
 * when a group ends, so otherwise it is what they all say.
 */
static uint8_t take_calls(const struct rs_gpu_profile *profile, size_t *next, struct moment launch)
{
    uint8_t enclosing = RS_OP_UNKNOWN;
    uint8_t common = RS_OP_UNKNOWN;
    size_t count = 0;
    for (; *next < profile->collectives.count && by_moment(&profile->collectives.items[*next], &launch) <= 0; ++*next) {
        const struct rs_profiled_call *call = &profile->collectives.items[*next];
        if (call->at.process != launch.process || call->at.thread != launch.thread) {
            continue;
        }
        enclosing = enclosing == RS_OP_UNKNOWN && call->end_ns > launch.ns ? call->kind : enclosing;
        if (count++ == 0) {
            common = call->kind;
        } else if (rs_kind_has_peer(call->kind) && (rs_kind_has_peer(common) || common == RS_OP_SENDRECV)) {
            common = RS_OP_SENDRECV;
        } else if (call->kind != common) {
            common = RS_OP_UNKNOWN;
        }
    }
    return enclosing != RS_OP_UNKNOWN ? enclosing : common;
}

static void name_launches(struct rs_gpu_profile *profile)
{
    RS_VEC(struct rs_profiled_launch *) ordered = {0};
    RS_VEC_FOR (launch, &profile->launches) {
        if (launch->at.ns != RS_NO_TIME) {
            RS_VEC_PUSH(&ordered, launch);
        }
    }
    RS_VEC_SORT(&ordered, by_launch);
    RS_VEC_SORT(&profile->collectives, by_moment);
    size_t next = 0;
    RS_VEC_FOR (launch, &ordered) {
        (*launch)->kind = take_calls(profile, &next, (*launch)->at);
    }
    RS_VEC_FREE(&ordered);
}

/* RCCL has one kernel for everything, and NCCL one for all that is made of sends. */
static void link_ops(struct rs_gpu_profile *profile)
{
    name_launches(profile);
    RS_VEC_FOR (linked, &profile->ops) {
        const struct rs_profiled_launch *launch = &profile->launches.items[linked->launch];
        struct rs_op *op = &linked->rank->ops.items[linked->place];
        op->enqueue_ns = launch->at.ns;
        op->flags |= launch->of_graph ? RS_FLAG_GRAPH : 0;
        if (!launch->of_graph && launch->kind != RS_OP_UNKNOWN &&
            (op->kind == RS_OP_UNKNOWN || op->kind == RS_OP_SENDRECV)) {
            op->kind = launch->kind;
        }
    }
}

/* Where any GPU communicates, the others belong to helpers, or were only touched. */
static bool is_a_rank(const struct rs_gpu_profile *profile, const struct rs_profiled_gpu *gpu)
{
    return profile->ops.count > 0 ? gpu->rank->ops.count > 0 : gpu->has_kernels;
}

/* A range belongs to a rank only if its process has no other. */
static void give_annotations(const struct rs_gpu_profile *profile)
{
    struct rs_map only_ranks = {0};
    RS_VEC_FOR (gpu, &profile->gpus) {
        if (is_a_rank(profile, gpu)) {
            int64_t *only = rs_map_put(&only_ranks, (struct rs_key){.low = gpu->process}, (intptr_t)gpu->rank);
            *only = *only == (intptr_t)gpu->rank ? *only : 0;
        }
    }
    RS_VEC_FOR (range, &profile->annotations) {
        const int64_t *only = rs_map_find(&only_ranks, (struct rs_key){.low = range->process});
        if (only != NULL && *only != 0) {
            rs_profile_add_range((struct rs_rank *)(intptr_t)*only, range->name, range->start_ns, range->end_ns);
        }
    }
    rs_map_free(&only_ranks);
}

static void free_profile(struct rs_gpu_profile *profile)
{
    RS_VEC_FREE(&profile->gpus);
    rs_map_free(&profile->gpu_places);
    rs_map_free(&profile->bypasses);
    rs_map_free(&profile->labels);
    rs_map_free(&profile->details);
    rs_map_free(&profile->launch_places);
    RS_VEC_FREE(&profile->launches);
    RS_VEC_FREE(&profile->ops);
    RS_VEC_FREE(&profile->collectives);
    RS_VEC_FREE(&profile->annotations);
}

size_t rs_gpu_profile_finish(struct rs_gpu_profile *profile)
{
    struct rs_job *job = profile->document->job;
    size_t count = 0;
    link_ops(profile);
    give_annotations(profile);
    RS_VEC_FOR (gpu, &profile->gpus) {
        if (is_a_rank(profile, gpu)) {
            rs_profile_finish_ranges(*RS_VEC_PUSH(&job->ranks, gpu->rank));
            count++;
        } else {
            rs_rank_free(gpu->rank);
        }
    }
    rs_note_bypass(job, profile->bypass_count, profile->bypass_mark);
    if (profile->untimed > 0) {
        rs_job_note(job, RS_NOTE_DOUBT, "%s: skipped %s of NCCL's kernels, for want of a usable time",
                    profile->document->path, rs_show_count(profile->untimed).text);
    }
    free_profile(profile);
    return count;
}
