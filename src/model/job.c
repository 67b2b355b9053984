#include "model/job.h"

#include "base/intern.h"

struct rs_rank *rs_job_add_rank(struct rs_job *job)
{
    return *RS_VEC_PUSH(&job->ranks, rs_rank_new());
}

void rs_job_note(struct rs_job *job, enum rs_note_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = rs_intern_vformat(format, arguments);
    va_end(arguments);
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
    int64_t next = (int64_t)job->rosters.count;
    if (*rs_map_put(&job->roster_places, (struct rs_key){.low = (uintptr_t)added.id}, next) != next) {
        return;
    }
    for (size_t i = 0; i < count; i++) {
        RS_VEC_PUSH(&added.ranks, ranks[i]);
    }
    RS_VEC_PUSH(&job->rosters, added);
}

/* Keeps what the ranks about to be left out contributed: the communicators' members, and the size of the job. */
static void remember_members(struct rs_job *job)
{
    RS_VEC_FOR (comm, &job->comms) {
        rs_job_add_roster(job, comm->id, NULL, 0);
        int64_t place = *rs_map_find(&job->roster_places, (struct rs_key){.low = (uintptr_t)comm->id});
        struct rs_roster *roster = &job->rosters.items[place];
        roster->ranks.count = 0;
        for (int32_t i = 0; i < comm->size; i++) {
            RS_VEC_PUSH(&roster->ranks, comm->members[i].rank);
        }
    }
    RS_VEC_FOR (rank, &job->ranks) {
        (*rank)->who.world_size = job->world_size;
    }
}

void rs_job_select(struct rs_job *job, const struct rs_selection *selection)
{
    job->selection = *selection;
    if (selection->range_count > 0) {
        remember_members(job);
    }
    size_t kept = 0;
    RS_VEC_FOR (rank, &job->ranks) {
        if (rs_selection_has_rank(selection, (*rank)->who.rank)) {
            rs_selection_cut(selection, *rank);
            job->ranks.items[kept++] = *rank;
        } else {
            rs_rank_free(*rank);
        }
    }
    job->ranks.count = kept;
    rs_selection_cut_records(selection, &job->records);
    rs_job_seal(job);
}

static void copy_rank(struct rs_rank *copy, const struct rs_rank *rank, const struct rs_selection *selection)
{
    copy->who = rank->who;
    copy->path = rank->path;
    copy->source = rank->source;
    copy->alive_ns = rank->alive_ns;
    copy->exit_ns = rank->exit_ns;
    copy->earlier_ops = rank->earlier_ops;
    RS_VEC_APPEND(&copy->comms, rank->comms.items, rank->comms.count);
    rs_records_append(&copy->records, &rank->records);
    RS_VEC_FOR (op, &rank->ops) {
        if (rs_selection_has_op(selection, op)) {
            rs_rank_copy_op(copy, rank, op);
        }
    }
    rs_selection_cut(selection, copy);
}

void rs_job_copy(struct rs_job *copy, const struct rs_job *job, const struct rs_selection *selection)
{
    RS_VEC_FOR (rank, &job->ranks) {
        copy_rank(rs_job_add_rank(copy), *rank, selection);
    }
    RS_VEC_FOR (roster, &job->rosters) {
        rs_job_add_roster(copy, roster->id, roster->ranks.items, roster->ranks.count);
    }
    RS_VEC_APPEND(&copy->notes, job->notes.items, job->notes.count);
    rs_records_append(&copy->records, &job->records);
    rs_selection_cut_records(selection, &copy->records);
    copy->selection = *selection;
    copy->is_running = job->is_running;
    rs_job_seal(copy);
}

void rs_job_free(struct rs_job *job)
{
    RS_VEC_FOR (comm, &job->comms) {
        free(comm->members);
    }
    RS_VEC_FREE(&job->comms);
    RS_VEC_FOR (rank, &job->ranks) {
        rs_rank_free(*rank);
    }
    RS_VEC_FOR (roster, &job->rosters) {
        RS_VEC_FREE(&roster->ranks);
    }
    RS_VEC_FREE(&job->ranks);
    RS_VEC_FREE(&job->rosters);
    rs_map_free(&job->roster_places);
    RS_VEC_FREE(&job->notes);
    rs_records_free(&job->records);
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
