#include "write/report/cast.h"

/* A job too large to show whole gets fewer ranks, and so more time for each. */
#define CAST_OF_A_LARGE_JOB 32
#define OWN_RANKS_BEFORE_CHAIN 3
#define MAX_OWN_RANKS 8
#define MAX_PARTNERS_IN_A_COMM 4

struct casting {
    const struct rs_job *job;
    size_t limit;
    struct rs_cast cast;
};

static void add_slot(struct casting *casting, int32_t slot)
{
    struct rs_cast *cast = &casting->cast;
    for (size_t i = 0; i < cast->count; i++) {
        if (cast->slots[i] == slot) {
            return;
        }
    }
    if (slot != RS_UNKNOWN && cast->count < casting->limit) {
        cast->slots[cast->count++] = slot;
    }
}

static void add_own_ranks(struct casting *casting, const struct rs_finding *finding, size_t most)
{
    const int32_t *ranks = finding->ranks.items;
    size_t count = finding->ranks.count;
    size_t taken = RS_MIN(count, most);
    for (size_t i = 0; i < taken; i++) {
        add_slot(casting, rs_job_slot(casting->job, ranks[i * count / taken]));
    }
}

static void add_partners(struct casting *casting, int32_t slot)
{
    RS_VEC_FOR (joined, &casting->job->ranks.items[slot]->comms) {
        if (joined->comm != RS_NO_COMM) {
            const struct rs_comm *comm = &casting->job->comms.items[joined->comm];
            for (int32_t i = 1; i <= MAX_PARTNERS_IN_A_COMM && i < comm->size; i++) {
                add_slot(casting, rs_comm_member(comm, (joined->membership.rank + i) % comm->size).slot);
            }
        }
    }
}

struct rs_cast rs_cast_choose(const struct rs_job *job, const struct rs_finding *finding)
{
    size_t count = job->ranks.count;
    struct casting casting = {job, count <= RS_MAX_CAST ? count : CAST_OF_A_LARGE_JOB};
    if (finding != NULL) {
        add_own_ranks(&casting, finding, OWN_RANKS_BEFORE_CHAIN);
        for (size_t i = finding->chain.count; i-- > 0;) {
            add_slot(&casting, rs_job_slot(job, finding->chain.items[i].waits_for));
            add_slot(&casting, rs_job_slot(job, finding->chain.items[i].waiter));
        }
        add_own_ranks(&casting, finding, MAX_OWN_RANKS);
    }
    if (casting.cast.count > 0) {
        add_partners(&casting, casting.cast.slots[0]);
    }
    size_t left = count <= RS_MAX_CAST ? count : casting.limit - casting.cast.count;
    for (size_t i = 0; i < left; i++) {
        add_slot(&casting, (int32_t)(i * count / left));
    }
    return casting.cast;
}
