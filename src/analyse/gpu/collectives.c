#include "analyse/gpu/collectives.h"

#include "base/hash.h"
#include "base/intern.h"
#include "base/order.h"

#include <math.h>

static struct rs_gpu_collective *add_kernel(struct rs_gpu_time *gpu, struct rs_gpu_collective like, int64_t bytes,
                                            struct rs_gpu_kernel kernel)
{
    uint64_t size_class = bytes > 0 ? (uint64_t)__builtin_clzll((uint64_t)bytes) : 0;
    struct rs_key key = {(uintptr_t)like.name, rs_hash_mix(rs_hash_mix(0, (uintptr_t)like.comm_name),
                                                           size_class << 32 | (uint32_t)like.comm_size)};
    kernel.collective = (uint32_t)*rs_map_put(&gpu->collective_places, key, (int64_t)gpu->collectives.count);
    if (kernel.collective == gpu->collectives.count) {
        RS_VEC_PUSH(&gpu->collectives, like)->wait_ns = RS_UNKNOWN;
    }
    RS_VEC_PUSH(&gpu->kernels, kernel);
    struct rs_gpu_collective *collective = &gpu->collectives.items[kernel.collective];
    collective->count++;
    collective->time_ns = rs_gpu_sum(collective->time_ns, kernel.end_ns - kernel.start_ns);
    collective->sized += bytes >= 0;
    collective->bytes += (double)RS_MAX(bytes, 0);
    return collective;
}

void rs_gpu_add_op(struct rs_gpu_time *gpu, const struct rs_match *window, int32_t slot, const struct rs_op *op)
{
    const struct rs_rank *rank = window->job->ranks.items[slot];
    const struct rs_membership *comm = rs_op_membership(rank, op);
    int64_t bytes = op->flags & RS_FLAG_BYTES_PER_RANK ? RS_UNKNOWN : op->bytes;
    struct rs_gpu_collective *collective = add_kernel(
        gpu, (struct rs_gpu_collective){rs_op_kind_name(op->kind), comm->name, comm->size}, bytes,
        (struct rs_gpu_kernel){op->start_ns, op->end_ns, op->enqueue_ns, rs_op_detail(rank, op).stack, slot});
    int64_t wait_ns = rs_match_wait(window, slot, (size_t)(op - rank->ops.items));
    if (wait_ns != RS_UNKNOWN) {
        collective->wait_ns = rs_gpu_sum(RS_MAX(collective->wait_ns, 0), wait_ns);
    }
    double factor = rs_bus_factor(op->kind, comm->size);
    if (bytes >= 0 && !isnan(factor)) {
        collective->bus_bytes += factor * (double)bytes;
        collective->bus_ns += (double)(rs_op_duration(op) - RS_MAX(wait_ns, 0));
    }
}

/* "void ns::(anonymous namespace)::one_shot_all_reduce<float>(int)" is "one_shot_all_reduce". */
static const char *shorten_kernel_name(const char *name)
{
    static const char anonymous[] = "(anonymous namespace)::";
    const char *start = name;
    const char *at = name;
    for (; *at != '\0' && *at != '<'; at++) {
        if (strncmp(at, anonymous, strlen(anonymous)) == 0) {
            at += strlen(anonymous) - 1;
        } else if (*at == '(') {
            break;
        }
        start = *at == ' ' || *at == ':' ? at + 1 : start;
    }
    return start < at ? rs_intern_bytes(start, (size_t)(at - start)) : name;
}

void rs_gpu_add_other_kernel(struct rs_gpu_time *gpu, int32_t slot, const struct rs_compute *work)
{
    const char *name = work->name != NULL ? shorten_kernel_name(work->name) : "kernel";
    add_kernel(gpu, (struct rs_gpu_collective){name, .comm_size = RS_UNKNOWN}, RS_UNKNOWN,
               (struct rs_gpu_kernel){work->start_ns, work->end_ns, RS_NO_TIME, .slot = slot});
}

struct edge {
    int64_t ns;
    bool is_end;
    size_t kernel;
};

static int by_time(const void *a, const void *b)
{
    const struct edge *left = a;
    const struct edge *right = b;
    return left->ns != right->ns ? RS_COMPARE(left->ns, right->ns) : RS_COMPARE(left->is_end, right->is_end);
}

/* A sweep keeps the exposed time of a kernel that ran all along. Each one's is its growth. The caller frees them. */
static double *share_exposed(const struct rs_gpu_kernel *kernels, size_t count, const rs_intervals *compute)
{
    RS_VEC(struct edge) edges = {0};
    for (size_t i = 0; i < count; i++) {
        RS_VEC_PUSH(&edges, (struct edge){kernels[i].start_ns, false, i});
        RS_VEC_PUSH(&edges, (struct edge){kernels[i].end_ns, true, i});
    }
    RS_VEC_SORT(&edges, by_time);
    double *shares = rs_alloc(count, sizeof *shares);
    double so_far_ns = 0;
    int64_t running = 0;
    RS_VEC_FOR (edge, &edges) {
        if (running > 0) {
            int64_t exposed_ns = edge->ns - edge[-1].ns - rs_intervals_cover(compute, edge[-1].ns, edge->ns);
            so_far_ns += (double)exposed_ns / (double)running;
        }
        shares[edge->kernel] += edge->is_end ? so_far_ns : -so_far_ns;
        running += edge->is_end ? -1 : 1;
    }
    RS_VEC_FREE(&edges);
    return shares;
}

static const char *find_call(const struct rs_gpu_kernel *kernel, const rs_host_stretches *host)
{
    if (kernel->stack != NULL) {
        return rs_intern_bytes(kernel->stack, strcspn(kernel->stack, "\n"));
    }
    return rs_host_name_at(host, kernel->enqueue_ns);
}

void rs_gpu_charge_exposed(struct rs_gpu_time *gpu, struct rs_map *calls, const struct rs_gpu_kernel *kernels,
                           size_t count, const rs_intervals *compute, const rs_host_stretches *host)
{
    double *shares = share_exposed(kernels, count, compute);
    for (size_t i = 0; i < count; i++) {
        struct rs_gpu_collective *collective = &gpu->collectives.items[kernels[i].collective];
        int64_t exposed_ns = llround(shares[i]);
        collective->exposed_ns = rs_gpu_sum(collective->exposed_ns, exposed_ns);
        const char *call = find_call(&kernels[i], host);
        if (call == NULL) {
            continue;
        }
        int64_t *of_call = rs_map_put(calls, (struct rs_key){kernels[i].collective, (uintptr_t)call}, 0);
        *of_call = rs_gpu_sum(*of_call, exposed_ns);
        if (*of_call >= collective->call_exposed_ns) {
            collective->call = call;
            collective->call_exposed_ns = *of_call;
        }
    }
    free(shares);
}

static int by_cost(const void *a, const void *b)
{
    const struct rs_gpu_collective *left = a;
    const struct rs_gpu_collective *right = b;
    const int orders[] = {
        RS_COMPARE(right->exposed_ns, left->exposed_ns),
        RS_COMPARE(right->time_ns, left->time_ns),
        strcmp(left->name, right->name),
    };
    return RS_FIRST_ORDER(orders);
}

void rs_gpu_sort_collectives(struct rs_gpu_time *gpu)
{
    RS_VEC_SORT(&gpu->collectives, by_cost);
}
