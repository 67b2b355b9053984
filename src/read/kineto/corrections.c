#include "read/kineto/corrections.h"

#include "base/hash.h"

static struct rs_key kernel_key(int64_t start_ns, int64_t end_ns, const char *stream, int32_t raw_device)
{
    uint64_t place = rs_hash_mix(rs_hash_mix(0, (uintptr_t)stream), (uint64_t)raw_device);
    return (struct rs_key){(uint64_t)start_ns, rs_hash_mix(place, (uint64_t)end_ns)};
}

static void learn_rank(struct rs_kineto_corrections *corrections, const struct rs_rank *rank)
{
    const unsigned like_pytorch = RS_FLAG_SEQ_INFERRED | RS_FLAG_SEQ_SHARED;
    int32_t raw_device = rank->who.raw_device != RS_UNKNOWN ? rank->who.raw_device : rank->who.device;
    rs_map_put(&corrections->offsets, (struct rs_key){.low = (uintptr_t)rank->path}, raw_device - rank->who.device);
    RS_VEC_FOR (op, &rank->ops) {
        if ((op->flags & like_pytorch) == like_pytorch) {
            struct rs_key key = kernel_key(op->start_ns, op->end_ns, rs_op_detail(rank, op).stream, raw_device);
            int64_t *seq = rs_map_put(&corrections->seqs, key, op->seq);
            *seq = *seq == op->seq ? *seq : RS_UNKNOWN;
        }
    }
}

void rs_kineto_learn_corrections(struct rs_kineto_corrections *corrections, const struct rs_job *job)
{
    RS_VEC_FOR (rank, &job->ranks) {
        learn_rank(corrections, *rank);
    }
}

void rs_kineto_free_corrections(struct rs_kineto_corrections *corrections)
{
    rs_map_free(&corrections->seqs);
    rs_map_free(&corrections->offsets);
}

int64_t rs_kineto_inferred_seq(const struct rs_kineto_corrections *corrections, const struct rs_kineto_trace *trace,
                               const struct rs_kineto_comm *kernel)
{
    const struct rs_kineto_thread *thread = &trace->threads.items[kernel->thread];
    int32_t raw_device = thread->device + RS_MAX(trace->header.device_offset, 0);
    const int64_t *seq = rs_map_find(&corrections->seqs,
                                     kernel_key(rs_kineto_unix_ns(trace, kernel->start_ns),
                                                rs_kineto_unix_ns(trace, kernel->end_ns), thread->label, raw_device));
    return seq != NULL ? *seq : RS_UNKNOWN;
}

int32_t rs_kineto_device_offset(const struct rs_kineto_corrections *corrections, const struct rs_kineto_trace *trace,
                                const char *path)
{
    const int64_t *offset = rs_map_find(&corrections->offsets, (struct rs_key){.low = (uintptr_t)path});
    return offset != NULL && trace->header.device_offset == RS_UNKNOWN ? (int32_t)*offset : 0;
}
