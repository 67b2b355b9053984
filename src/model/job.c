#include "model/job.h"

#include "base/intern.h"
#include "model/comms.h"

struct rs_rank *rs_job_add_rank(struct rs_job *job)
{
    return *RS_VEC_PUSH(&job->ranks, rs_rank_new());
}

void rs_job_note(struct rs_job *job, enum rs_note_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *formatted = rs_vformat(format, arguments);
    va_end(arguments);
    const char *text = rs_intern(formatted);
    free(formatted);
    RS_VEC_FOR (note, &job->notes) {
        if (note->text == text) {
            return;
        }
    }
    RS_VEC_PUSH(&job->notes, (struct rs_note){kind, text});
}

void rs_job_add_roster(struct rs_job *job, const char *comm_id, const int32_t *ranks, size_t count)
{
    struct rs_roster added = {.id = rs_intern(comm_id)};
    RS_VEC_FOR (roster, &job->rosters) {
        if (roster->id == added.id) {
            return;
        }
    }
    for (size_t i = 0; i < count; i++) {
        RS_VEC_PUSH(&added.ranks, ranks[i]);
    }
    RS_VEC_PUSH(&job->rosters, added);
}

/* Unknown ranks go last. */
static int by_global_rank(const void *a, const void *b)
{
    uint32_t left = (*(struct rs_rank *const *)a)->who.rank;
    uint32_t right = (*(struct rs_rank *const *)b)->who.rank;
    return RS_COMPARE(left, right);
}

static void cover_time(struct rs_job *job, int64_t ns)
{
    if (ns != RS_NO_TIME) {
        job->first_ns = job->first_ns == RS_NO_TIME ? ns : RS_MIN(job->first_ns, ns);
        job->last_ns = RS_MAX(job->last_ns, ns);
    }
}

static void take_in_rank(struct rs_job *job, struct rs_rank *rank)
{
    rs_rank_sort_ops(rank);
    job->op_count += rank->ops.count;
    job->world_size = RS_MAX(job->world_size, RS_MAX(rank->who.world_size, rank->who.rank + 1));
    int64_t first_ns = RS_NO_TIME;
    int64_t last_ns = RS_MAX(rank->alive_ns, rank->exit_ns);
    RS_VEC_FOR (op, &rank->ops) {
        first_ns = first_ns == RS_NO_TIME ? rs_op_time(op) : first_ns;
        last_ns = RS_MAX(last_ns, RS_MAX(rs_op_time(op), op->end_ns));
    }
    cover_time(job, first_ns);
    cover_time(job, last_ns);
}

void rs_job_seal(struct rs_job *job)
{
    RS_VEC_SORT(&job->ranks, by_global_rank);
    job->op_count = 0;
    job->world_size = (int32_t)job->ranks.count;
    job->first_ns = RS_NO_TIME;
    job->last_ns = RS_NO_TIME;
    RS_VEC_FOR (rank, &job->ranks) {
        take_in_rank(job, *rank);
    }
    rs_comms_derive(job);
}

void rs_job_free(struct rs_job *job)
{
    rs_comms_free(job);
    RS_VEC_FOR (rank, &job->ranks) {
        rs_rank_free(*rank);
    }
    RS_VEC_FOR (roster, &job->rosters) {
        RS_VEC_FREE(&roster->ranks);
    }
    RS_VEC_FREE(&job->ranks);
    RS_VEC_FREE(&job->rosters);
    RS_VEC_FREE(&job->notes);
    *job = (struct rs_job){0};
}

int32_t rs_job_slot(const struct rs_job *job, int32_t rank)
{
    size_t low = 0;
    size_t high = job->ranks.count;
    while (rank >= 0 && low < high) {
        size_t middle = low + (high - low) / 2;
        int32_t found = job->ranks.items[middle]->who.rank;
        if (found == rank) {
            return (int32_t)middle;
        }
        if ((uint32_t)found < (uint32_t)rank) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return RS_UNKNOWN;
}

const char *rs_comm_label(const struct rs_comm *comm)
{
    return comm->name != NULL ? comm->name : comm->id;
}
