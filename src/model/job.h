/*
 * One run of a job, whatever it was read from. A reader or the simulator adds ranks and notes; rs_job_seal() then
 * puts them in order and derives the communicators. A zeroed job is empty.
 */
#pragma once

#include "base/map.h"
#include "model/rank.h"
#include "model/selection.h"

struct rs_member {
    int32_t rank; /* global; RS_UNKNOWN if nothing says who holds this place */
    int32_t slot; /* its place in the job's ranks; RS_UNKNOWN if it left no record */
};

struct rs_comm {
    const char *id;
    const char *name;
    int32_t size; /* the stated size, or else the least that the records imply */
    bool size_is_stated;
    int32_t left_out;          /* members that the job's selection leaves out */
    struct rs_member *members; /* `size` of them, by rank within the communicator */
};

/* A communicator's members as a file lists them, which names ranks that left no file of their own. */
struct rs_roster {
    const char *id;
    RS_VEC(int32_t) ranks;
};

enum rs_note_kind {
    RS_NOTE_INFO,  /* worth saying, and no threat to a verdict */
    RS_NOTE_DOUBT, /* something was lost or guessed */
};

/* Something that the user should know about the input. */
struct rs_note {
    enum rs_note_kind kind;
    const char *text;
};

struct rs_job {
    RS_VEC(struct rs_rank *) ranks; /* a rank's place here is its slot; in order of global rank once sealed */
    RS_VEC(struct rs_roster) rosters;
    struct rs_map roster_places; /* interned id to place in `rosters` */
    RS_VEC(struct rs_note) notes;
    RS_RECORD_LISTS;               /* terminations, and any other kind that is about the job */
    struct rs_selection selection; /* what the user asked for, if not everything */

    size_t run_count; /* how many runs the input held, this one included */
    bool is_running;  /* a follower sees its records still growing, so their ends are not the job's */

    /* A long job comes in windows, which differ only in their operations. */
    size_t window;
    bool more_windows;

    /* Derived by rs_job_seal(). */
    RS_VEC(struct rs_comm) comms;
    int32_t world_size; /* the ranks that the job is known to have had, seen or not */
    size_t op_count;
    int64_t first_ns; /* on the hosts' own clocks; RS_NO_TIME if nothing has a time */
    int64_t last_ns;
};

struct rs_rank *rs_job_add_rank(struct rs_job *job);
/* A note that the job already has is not repeated. */
void rs_job_note(struct rs_job *job, enum rs_note_kind kind, const char *format, ...) RS_PRINTF(3, 4);
/* The first roster of a communicator stands. */
void rs_job_add_roster(struct rs_job *job, const char *comm_id, const int32_t *ranks, size_t count);
/* May be called again after more is added. Slots and the places of operations may then change. */
void rs_job_seal(struct rs_job *job);
/* For a sealed job with no rank absent: a communicator whose size nobody stated has the members that were seen. */
void rs_job_infer_comm_sizes(struct rs_job *job);
/* Sealing, for a sealed job of which only the operations have changed. Its span reaches to the last heartbeat. */
void rs_job_reseal_ops(struct rs_job *job);
/* Cuts a sealed job down to a selection, which it records, and seals it again. */
void rs_job_select(struct rs_job *job, const struct rs_selection *selection);
/* Makes an empty job a sealed copy of what a selection's time takes of another. */
void rs_job_copy(struct rs_job *copy, const struct rs_job *job, const struct rs_selection *selection);
void rs_job_free(struct rs_job *job);

/* The rest need a sealed job. */

/* The slot of a global rank, or RS_UNKNOWN. */
int32_t rs_job_slot(const struct rs_job *job, int32_t rank);
/* Its name if it has one, else its id. */
const char *rs_comm_label(const struct rs_comm *comm);

/* Whether a global rank is missing only because the user did not ask for it. */
static inline bool rs_job_left_out(const struct rs_job *job, int32_t rank)
{
    return rank != RS_UNKNOWN && !rs_selection_has_rank(&job->selection, rank);
}

/* A place in the job's communicators, or RS_NO_COMM. */
static inline uint32_t rs_op_comm(const struct rs_rank *rank, const struct rs_op *op)
{
    return rank->comms.items[op->comm].comm;
}

/* Both fields are RS_UNKNOWN for a place outside the communicator. */
static inline struct rs_member rs_comm_member(const struct rs_comm *comm, int32_t comm_rank)
{
    bool inside = comm_rank >= 0 && comm_rank < comm->size;
    return inside ? comm->members[comm_rank] : (struct rs_member){RS_UNKNOWN, RS_UNKNOWN};
}
