#include "write/rsc.h"

#include "base/files.h"
#include "base/intern.h"
#include "format/rsc/events.h"
#include "format/rsc/ops.h"
#include "format/rsc/rows.h"
#include "format/rsc/samples.h"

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

static void put_samples(struct rs_out *out, const void *samples, size_t count, uint16_t stream)
{
    struct rs_sample_coder *coder = rs_alloc(1, sizeof *coder);
    rs_rsc_put_coded_samples(out, coder, stream, samples, count);
    free(coder);
}

static void put_records(struct rs_out *out, const struct rs_records *records, uint16_t stream)
{
    RS_FOR_KINDS (kind) {
        const struct rs_record_list *list = &records->lists[kind->id];
        if (kind->id == RS_KIND_sample && list->count > 0) {
            put_samples(out, list->items, list->count, stream);
        } else {
            rs_rsc_put_records(out, stream, kind, list->items, list->count);
        }
    }
}

void rs_put_rsc_stream(struct rs_out *out, const struct rs_rank *rank, uint16_t stream)
{
    rs_rsc_put_identity(out, stream, &rank->who);
    for (uint32_t i = 0; i < rank->comms.count; i++) {
        const struct rs_rank_comm *joined = &rank->comms.items[i];
        rs_rsc_put_membership(out, stream, i, &joined->membership);
        if (joined->finished_seq >= 0) {
            rs_rsc_put_finished(out, stream, i, joined->finished_seq);
        }
    }
    put_records(out, &rank->records, stream);
    put_ops(out, rank, stream);
    if (rank->alive_ns != RS_NO_TIME) {
        rs_rsc_put_moment(out, stream, RS_BLOCK_ALIVE, rank->alive_ns);
    }
    if (rank->exit_ns != RS_NO_TIME) {
        rs_rsc_put_moment(out, stream, RS_BLOCK_EXIT, rank->exit_ns);
    }
}

static void put_selection(struct rs_out *out, const struct rs_job *job)
{
    if (job->selection.range_count > 0) {
        rs_rsc_put_remark(out, RS_BLOCK_SELECTION, rs_selection_show_ranks(&job->selection));
    }
}

static void put_job_blocks(struct rs_out *out, const struct rs_job *job)
{
    put_selection(out, job);
    put_records(out, &job->records, 0);
    RS_VEC_FOR (roster, &job->rosters) {
        rs_rsc_put_roster(out, roster->id, roster->ranks.items, roster->ranks.count);
    }
    RS_VEC_FOR (note, &job->notes) {
        if (note->kind == RS_NOTE_DOUBT) {
            rs_rsc_put_remark(out, RS_BLOCK_NOTE, note->text);
        }
    }
}

/* Rosters in every file would grow with the square of the job, but no file may pass for one of a whole job. */
void rs_put_rsc_file(struct rs_out *out, const struct rs_job *job, size_t slot)
{
    (slot == 0 ? put_job_blocks : put_selection)(out, job);
    rs_put_rsc_stream(out, job->ranks.items[slot], 0);
}

const char *rs_rsc_file_name(const struct rs_job *job, size_t slot)
{
    int32_t rank = job->ranks.items[slot]->who.rank;
    return rank != RS_UNKNOWN ? rs_intern_format("rank%d.rsc", rank) : rs_intern_format("unknown%zu.rsc", slot);
}

static bool write_file(const struct rs_job *job, size_t slot, const char *path, struct rs_error *error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0) {
        return rs_fail_errno(error, "cannot write %s", path);
    }
    struct rs_out out = {0};
    rs_put_rsc_file(&out, job, slot);
    /* Blocks are patched in memory, so the descriptor is attached last. */
    out.fd = fd;
    out.path = path;
    return rs_out_close(&out, error);
}

bool rs_write_rsc(const struct rs_job *job, const char *folder, struct rs_error *error)
{
    bool written = rs_make_folder(folder, error);
    for (size_t slot = 0; written && slot < job->ranks.count; slot++) {
        char *path = rs_format("%s/%s", folder, rs_rsc_file_name(job, slot));
        written = write_file(job, slot, path, error);
        free(path);
    }
    return written;
}
