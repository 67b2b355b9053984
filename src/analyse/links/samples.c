#include "analyse/links/samples.h"

#include "analyse/robust.h"
#include "base/hash.h"

/* Smaller steps measure latency. */
#define LEAST_STEP_BYTES (16 * RS_KIB)
/* Above the middle, so that of two links the sound one is the standard. */
#define USUAL_QUANTILE 0.6

struct step {
    int32_t peer;
    bool by_kernel;
    int64_t bytes;
    double rate;
};

struct sampler {
    struct rs_links *links;
    const struct rs_job *job;
    rs_link_samples samples;
    RS_VEC(struct step) steps;
    RS_VEC(double) rates;
};

/* A proxy operation carries the sums of its steps, and stands in for them where they were not kept. */
static void gather_steps(struct sampler *sampler, const struct rs_detail *detail, bool from_proxies)
{
    for (size_t i = 0; i < detail->child_count; i++) {
        const struct rs_child *child = &detail->children[i];
        bool by_kernel = child->kind == RS_CHILD_KERNEL_STEP;
        bool wanted = from_proxies ? child->kind == RS_CHILD_PROXY : by_kernel || child->kind == RS_CHILD_STEP;
        if (wanted && child->direction == RS_DIRECTION_SEND && child->bytes > 0 && child->wire_ns > 0) {
            double rate = (double)child->bytes / (double)child->wire_ns;
            RS_VEC_PUSH(&sampler->steps, (struct step){child->peer, by_kernel, child->bytes, rate});
        }
    }
}

static int by_link(const void *a, const void *b)
{
    const struct step *left = a;
    const struct step *right = b;
    return left->peer != right->peer ? RS_COMPARE(left->peer, right->peer) : left->by_kernel - right->by_kernel;
}

static uint32_t place_of(struct rs_links *links, struct rs_link link)
{
    struct rs_key key = {(uint64_t)link.from.rank << 1 | link.by_kernel, link.to.rank};
    size_t place = *rs_map_put(&links->places, key, (int64_t)links->list.count);
    if (place == links->list.count) {
        RS_VEC_PUSH(&links->list, link);
    }
    return (uint32_t)place;
}

/* 0 for steps that are too small to compare. */
static uint64_t class_of(const struct rs_link *link, const struct rs_op *op, int32_t comm_size, int64_t step_bytes)
{
    bool is_pair = op->kind == RS_OP_SEND || op->kind == RS_OP_SENDRECV;
    const uint64_t traits[] = {
        link->by_kernel,
        link->from.host != NULL && link->from.host == link->to.host,
        is_pair ? 0 : op->kind,
        is_pair ? 0 : comm_size,
        op->algo,
        op->proto,
        __builtin_clzll(step_bytes),
    };
    return step_bytes < LEAST_STEP_BYTES ? 0 : rs_hash_bytes(traits, sizeof traits);
}

/* The steps are those of one operation to one peer. */
static void take_sample(struct sampler *sampler, int32_t slot, const struct rs_op *op, const struct step *steps,
                        size_t count)
{
    const struct rs_job *job = sampler->job;
    const struct rs_rank *rank = job->ranks.items[slot];
    const struct rs_comm *comm = &job->comms.items[rs_op_comm(rank, op)];
    struct rs_member peer = rs_comm_member(comm, steps->peer);
    if (peer.rank == RS_UNKNOWN || peer.rank == rank->who.rank) {
        return;
    }
    struct rs_link link = {
        .from = {rank->who.rank, rank->who.host},
        .to = {peer.rank, peer.slot >= 0 ? job->ranks.items[peer.slot]->who.host : NULL},
        .by_kernel = steps->by_kernel,
        .slow_since_ns = RS_NO_TIME,
        .comm = comm->id,
    };
    struct rs_link_sample sample = {
        .link = place_of(sampler->links, link),
        .slot = slot,
        .op = op,
        .comm = comm->id,
    };
    int64_t largest = 1;
    for (size_t i = 0; i < count; i++) {
        sample.bytes += (double)steps[i].bytes;
        largest = RS_MAX(largest, steps[i].bytes);
    }
    sampler->rates.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (steps[i].bytes >= largest / 2) {
            RS_VEC_PUSH(&sampler->rates, -steps[i].rate);
        }
    }
    /* Negated, so that of the middle two it is the faster. */
    sample.rate = -rs_median(sampler->rates.items, sampler->rates.count);
    sample.class_key = class_of(&link, op, comm->size, largest);
    RS_VEC_PUSH(&sampler->samples, sample);
}

static void sample_op(struct sampler *sampler, int32_t slot, const struct rs_op *op)
{
    struct rs_detail detail = rs_op_detail(sampler->job->ranks.items[slot], op);
    sampler->steps.count = 0;
    gather_steps(sampler, &detail, false);
    if (sampler->steps.count == 0) {
        gather_steps(sampler, &detail, true);
    }
    RS_VEC_SORT(&sampler->steps, by_link);
    const struct step *steps = sampler->steps.items;
    for (size_t first = 0, end = 0; first < sampler->steps.count; first = end) {
        while (end < sampler->steps.count && by_link(&steps[first], &steps[end]) == 0) {
            end++;
        }
        take_sample(sampler, slot, op, &steps[first], end - first);
    }
}

struct rate_class {
    RS_VEC(double) rates;
    uint32_t first_link;
    bool has_others;
    double rate;
};

static void compare_with_classes(rs_link_samples *samples)
{
    RS_VEC(struct rate_class) classes = {0};
    struct rs_map places = {0};
    RS_VEC_FOR (sample, samples) {
        size_t place = *rs_map_put(&places, (struct rs_key){sample->class_key, 0}, (int64_t)classes.count);
        if (place == classes.count) {
            RS_VEC_PUSH(&classes, (struct rate_class){.first_link = sample->link});
        }
        RS_VEC_PUSH(&classes.items[place].rates, sample->rate);
        classes.items[place].has_others |= sample->class_key != 0 && sample->link != classes.items[place].first_link;
    }
    RS_VEC_FOR (each, &classes) {
        each->rate = each->has_others ? rs_quantile(each->rates.items, each->rates.count, USUAL_QUANTILE) : 0;
        RS_VEC_FREE(&each->rates);
    }
    RS_VEC_FOR (sample, samples) {
        sample->usual_rate = classes.items[*rs_map_find(&places, (struct rs_key){sample->class_key, 0})].rate;
    }
    RS_VEC_FREE(&classes);
    rs_map_free(&places);
}

/* Far quicker to ask of the children than of the operations. */
static bool has_steps(const struct rs_rank *rank)
{
    RS_VEC_FOR (child, &rank->children) {
        if (child->kind != RS_CHILD_PEER) {
            return true;
        }
    }
    return false;
}

rs_link_samples rs_link_samples_take(struct rs_links *links, const struct rs_job *job)
{
    struct sampler sampler = {.links = links, .job = job};
    for (size_t slot = 0; slot < job->ranks.count; slot++) {
        const struct rs_rank *rank = job->ranks.items[slot];
        if (!has_steps(rank) || rank->who.rank == RS_UNKNOWN) {
            continue;
        }
        RS_VEC_FOR (op, &rank->ops) {
            if (op->detail != 0 && op->state == RS_STATE_DONE && rs_op_comm(rank, op) != RS_NO_COMM) {
                sample_op(&sampler, (int32_t)slot, op);
            }
        }
    }
    RS_VEC_FREE(&sampler.steps);
    RS_VEC_FREE(&sampler.rates);
    compare_with_classes(&sampler.samples);
    return sampler.samples;
}
