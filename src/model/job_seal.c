/* Sealing a job: its ranks in order, and its communicators derived from their memberships and its rosters. */
#include "model/job.h"

#include "base/map.h"

/* Members with no record. Bounds the memory that a small file can claim by stating huge communicators. */
#define MAX_ABSENT_MEMBERS (2 * RS_MAX_RANKS)

struct builder {
    struct rs_job *job;
    struct rs_map places;       /* interned id to place in the job's communicators */
    struct rs_map listed_ranks; /* a communicator and a slot to the rank in it that its roster gives */
    struct rs_map first_free;   /* interned id to the rank in it before which none is free */
};

static struct rs_key key_of(const char *id)
{
    return (struct rs_key){.low = (uintptr_t)id};
}

static void learn_size(struct rs_comm *comm, int32_t stated)
{
    comm->size = RS_MAX(comm->size, stated);
    comm->size_is_stated |= stated > 0;
}

/* Until the members are listed, this counts them, which is the least size that the communicator can have. */
static void count_member(struct builder *builder, struct rs_rank_comm *joined, struct rs_map *counts)
{
    struct rs_job *job = builder->job;
    const struct rs_membership *membership = &joined->membership;
    joined->comm = (uint32_t)*rs_map_put(&builder->places, key_of(membership->id), (int64_t)job->comms.count);
    if (joined->comm == job->comms.count) {
        RS_VEC_PUSH(&job->comms, (struct rs_comm){.id = membership->id});
    }
    struct rs_comm *comm = &job->comms.items[joined->comm];
    int32_t seen = (int32_t)++ * rs_map_put(counts, key_of(membership->id), 0);
    comm->name = comm->name != NULL ? comm->name : membership->name;
    comm->size = RS_MAX(comm->size, RS_MAX(seen, membership->rank + 1));
    learn_size(comm, membership->size);
}

static struct rs_comm *comm_of_roster(const struct builder *builder, const struct rs_roster *roster)
{
    const int64_t *place = rs_map_find(&builder->places, key_of(roster->id));
    return place == NULL ? NULL : &builder->job->comms.items[*place];
}

/* Once a window has been shown, the communicators keep their places. */
static void restart_comms(struct builder *builder)
{
    struct rs_job *job = builder->job;
    RS_VEC_FOR (comm, &job->comms) {
        free(comm->members);
        *comm = (struct rs_comm){.id = comm->id};
    }
    job->comms.count = job->window > 0 ? job->comms.count : 0;
    RS_VEC_FOR (comm, &job->comms) {
        rs_map_put(&builder->places, key_of(comm->id), comm - job->comms.items);
    }
}

static void find_comms(struct builder *builder)
{
    struct rs_map counts = {0};
    RS_VEC_FOR (rank, &builder->job->ranks) {
        RS_VEC_FOR (joined, &(*rank)->comms) {
            if (joined->membership.id != NULL) {
                count_member(builder, joined, &counts);
            }
        }
    }
    rs_map_free(&counts);
    RS_VEC_FOR (roster, &builder->job->rosters) {
        struct rs_comm *comm = comm_of_roster(builder, roster);
        if (comm != NULL) {
            learn_size(comm, (int32_t)roster->ranks.count);
        }
    }
}

static void allocate_members(struct rs_job *job)
{
    int64_t left = (int64_t)MAX_ABSENT_MEMBERS;
    RS_VEC_FOR (rank, &job->ranks) {
        left += (int64_t)(*rank)->comms.count;
    }
    RS_VEC_FOR (comm, &job->comms) {
        job->world_size = RS_MAX(job->world_size, comm->size);
        if (comm->size > left) {
            rs_job_note(job, RS_NOTE_DOUBT,
                        "the communicators have more than %d members with no record; the rest are not joined",
                        MAX_ABSENT_MEMBERS);
            comm->size = 0;
            comm->size_is_stated = false;
        }
        left -= comm->size;
        comm->members = rs_alloc(comm->size, sizeof *comm->members);
        for (int32_t i = 0; i < comm->size; i++) {
            comm->members[i] = (struct rs_member){RS_UNKNOWN, RS_UNKNOWN};
        }
    }
}

static void apply_roster(struct builder *builder, struct rs_comm *comm, const struct rs_roster *roster)
{
    struct rs_job *job = builder->job;
    for (int32_t i = 0; i < comm->size && (size_t)i < roster->ranks.count; i++) {
        int32_t rank = roster->ranks.items[i];
        comm->members[i] = (struct rs_member){rank, rs_job_slot(job, rank)};
        rs_map_put(&builder->listed_ranks, (struct rs_key){(uintptr_t)comm, comm->members[i].slot}, i);
        job->world_size = RS_MAX(job->world_size, rank + 1);
    }
}

static bool is_free(struct rs_member member)
{
    return member.slot == RS_UNKNOWN && member.rank == RS_UNKNOWN;
}

/* For a member that does not know its rank in the communicator: the roster's, else its global one, else a free one. */
static int32_t infer_comm_rank(struct builder *builder, const struct rs_comm *comm, int32_t slot)
{
    int32_t rank = builder->job->ranks.items[slot]->who.rank;
    const int64_t *listed = rs_map_find(&builder->listed_ranks, (struct rs_key){(uintptr_t)comm, slot});
    if (listed != NULL && comm->members[*listed].slot == slot) {
        return (int32_t)*listed;
    }
    if (comm->size == builder->job->world_size && rank >= 0 && is_free(comm->members[rank])) {
        return rank;
    }
    int64_t *first_free = rs_map_put(&builder->first_free, key_of(comm->id), 0);
    while (*first_free < comm->size && !is_free(comm->members[*first_free])) {
        ++*first_free;
    }
    return (int32_t)*first_free;
}

static void list_members(struct builder *builder, bool those_who_know)
{
    struct rs_job *job = builder->job;
    for (int32_t slot = 0; (size_t)slot < job->ranks.count; slot++) {
        struct rs_rank *rank = job->ranks.items[slot];
        RS_VEC_FOR (joined, &rank->comms) {
            if (joined->comm == RS_NO_COMM || (joined->membership.rank >= 0) != those_who_know) {
                continue;
            }
            struct rs_comm *comm = &job->comms.items[joined->comm];
            int32_t comm_rank = those_who_know ? joined->membership.rank : infer_comm_rank(builder, comm, slot);
            if (comm_rank >= 0 && comm_rank < comm->size) {
                comm->members[comm_rank] = (struct rs_member){rank->who.rank, slot};
            }
        }
    }
}

/* In a communicator of the whole job, an absent member is known if every other has its global rank there. */
static void name_absent_members(const struct rs_job *job, struct rs_comm *comm)
{
    if (comm->size != job->world_size) {
        return;
    }
    for (int32_t i = 0; i < comm->size; i++) {
        if (comm->members[i].rank != RS_UNKNOWN && comm->members[i].rank != i) {
            return;
        }
    }
    for (int32_t i = 0; i < comm->size; i++) {
        if (comm->members[i].slot == RS_UNKNOWN) {
            comm->members[i] = (struct rs_member){i, rs_job_slot(job, i)};
        }
    }
}

static void count_left_out(const struct rs_job *job, struct rs_comm *comm)
{
    for (int32_t i = 0; i < comm->size; i++) {
        comm->left_out += comm->members[i].slot == RS_UNKNOWN && rs_job_left_out(job, comm->members[i].rank);
    }
}

static void derive_comms(struct rs_job *job)
{
    struct builder builder = {.job = job};
    restart_comms(&builder);
    find_comms(&builder);
    allocate_members(job);
    RS_VEC_FOR (roster, &job->rosters) {
        struct rs_comm *comm = comm_of_roster(&builder, roster);
        if (comm != NULL) {
            apply_roster(&builder, comm, roster);
        }
    }
    list_members(&builder, true);
    list_members(&builder, false);
    RS_VEC_FOR (comm, &job->comms) {
        name_absent_members(job, comm);
        count_left_out(job, comm);
    }
    rs_map_free(&builder.places);
    rs_map_free(&builder.listed_ranks);
    rs_map_free(&builder.first_free);
}

/* Unknown ranks go last. */
static int by_global_rank(const void *a, const void *b)
{
    uint32_t left = (*(struct rs_rank *const *)a)->who.rank;
    uint32_t right = (*(struct rs_rank *const *)b)->who.rank;
    return RS_COMPARE(left, right);
}

void rs_job_infer_comm_sizes(struct rs_job *job)
{
    for (size_t slot = 0; slot < job->ranks.count && job->ranks.count == (size_t)job->world_size; slot++) {
        RS_VEC_FOR (joined, &job->ranks.items[slot]->comms) {
            if (joined->comm != RS_NO_COMM && joined->membership.size == RS_UNKNOWN) {
                joined->membership.size = job->comms.items[joined->comm].size;
            }
        }
    }
}

void rs_job_reseal_ops(struct rs_job *job)
{
    struct rs_span span = RS_NO_SPAN;
    job->op_count = 0;
    RS_VEC_FOR (place, &job->ranks) {
        struct rs_rank *rank = *place;
        rs_records_drop_superseded(&rank->records);
        job->op_count += rank->ops.count;
        rs_rank_seal_ops(rank);
        rs_span_join(&span, rs_rank_op_span(rank));
        rs_span_cover(&span, RS_MAX(rank->alive_ns, rank->exit_ns));
    }
    job->first_ns = span.first_ns;
    job->last_ns = span.last_ns;
}

void rs_job_seal(struct rs_job *job)
{
    RS_VEC_SORT(&job->ranks, by_global_rank);
    job->world_size = (int32_t)job->ranks.count;
    RS_VEC_FOR (rank, &job->ranks) {
        job->world_size = RS_MAX(job->world_size, RS_MAX((*rank)->who.world_size, (*rank)->who.rank + 1));
    }
    rs_job_reseal_ops(job);
    derive_comms(job);
}
