#include "write/rsc.h"

#include "base/files.h"
#include "format/rsc/events.h"
#include "format/rsc/ops.h"

#include <fcntl.h>
#include <unistd.h>

/* Small enough that a reader working in time windows decodes little past its window's end. */
#define OPS_PER_BLOCK 256

static void put_ops(struct rs_out *out, const struct rs_rank *rank, uint16_t stream)
{
    struct rs_detail *details = rs_alloc(rank->details.count, sizeof *details);
    RS_VEC_FOR (op, &rank->ops) {
        if (op->detail != 0) {
            details[op->detail - 1] = rs_op_detail(rank, op);
        }
    }
    for (size_t first = 0; first < rank->ops.count; first += OPS_PER_BLOCK) {
        size_t count = RS_MIN(OPS_PER_BLOCK, rank->ops.count - first);
        rs_rsc_put_ops(out, stream, (struct rs_op_batch){&rank->ops.items[first], count, details});
    }
    free(details);
}

void rs_put_rsc_stream(struct rs_out *out, const struct rs_rank *rank, uint16_t stream)
{
    rs_rsc_put_identity(out, stream, &rank->who);
    for (uint32_t i = 0; i < rank->comms.count; i++) {
        rs_rsc_put_membership(out, stream, i, &rank->comms.items[i].membership);
    }
    RS_VEC_FOR (gap, &rank->gaps) {
        rs_rsc_put_gap(out, stream, gap);
    }
    put_ops(out, rank, stream);
    if (rank->alive_ns != RS_NO_TIME) {
        rs_rsc_put_moment(out, stream, RS_BLOCK_ALIVE, rank->alive_ns);
    }
    if (rank->exit_ns != RS_NO_TIME) {
        rs_rsc_put_moment(out, stream, RS_BLOCK_EXIT, rank->exit_ns);
    }
}

void rs_put_rsc(struct rs_out *out, const struct rs_rank *rank)
{
    rs_put_rsc_stream(out, rank, 0);
}

static bool write_rank(const struct rs_rank *rank, const char *path, struct rs_error *error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0) {
        return rs_fail_errno(error, "cannot write %s", path);
    }
    struct rs_out out = {0};
    rs_put_rsc(&out, rank);
    /* Blocks are patched in memory, so the descriptor is attached last. */
    out.fd = fd;
    out.path = path;
    return rs_out_close(&out, error);
}

bool rs_write_rsc(const struct rs_job *job, const char *folder, struct rs_error *error)
{
    bool written = rs_make_folder(folder, error);
    for (size_t slot = 0; written && slot < job->ranks.count; slot++) {
        const struct rs_rank *rank = job->ranks.items[slot];
        char *path = rank->who.rank >= 0 ? rs_format("%s/rank%d.rsc", folder, rank->who.rank)
                                         : rs_format("%s/unknown%zu.rsc", folder, slot);
        written = write_rank(rank, path, error);
        free(path);
    }
    return written;
}
