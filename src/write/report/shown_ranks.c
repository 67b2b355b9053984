#include "write/report/shown_ranks.h"

/* A job too large to show whole gets fewer ranks, and so more time for each. */
#define SHOWN_OF_A_LARGE_JOB 32
#define OWN_RANKS_BEFORE_CHAIN 3
#define MAX_OWN_RANKS 8
#define MAX_PARTNERS_IN_A_COMM 4

struct choice {
    const struct rs_job *job;
    size_t limit;
    struct rs_shown_ranks shown;
};

static void add_slot(struct choice *choice, int32_t slot)
{
    struct rs_shown_ranks *shown = &choice->shown;
    for (size_t i = 0; i < shown->count; i++) {
        if (shown->slots[i] == slot) {
            return;
        }
    }
    if (slot != RS_UNKNOWN && shown->count < choice->limit) {
        shown->slots[shown->count++] = slot;
    }
}

static void add_own_ranks(struct choice *choice, const struct rs_finding *finding, size_t most)
{
    const int32_t *ranks = finding->ranks.items;
    size_t count = finding->ranks.count;
    size_t taken = RS_MIN(count, most);
    for (size_t i = 0; i < taken; i++) {
        add_slot(choice, rs_job_slot(choice->job, ranks[i * count / taken]));
    }
}

static void add_partners(struct choice *choice, int32_t slot)
{
    RS_VEC_FOR (joined, &choice->job->ranks.items[slot]->comms) {
        if (joined->comm != RS_NO_COMM) {
            const struct rs_comm *comm = &choice->job->comms.items[joined->comm];
            for (int32_t i = 1; i <= MAX_PARTNERS_IN_A_COMM && i < comm->size; i++) {
                add_slot(choice, rs_comm_member(comm, (joined->membership.rank + i) % comm->size).slot);
            }
        }
    }
}

struct rs_shown_ranks rs_shown_ranks_choose(const struct rs_job *job, const struct rs_finding *finding)
{
    size_t count = job->ranks.count;
    struct choice choice = {job, count <= RS_MAX_SHOWN_RANKS ? count : SHOWN_OF_A_LARGE_JOB};
    if (finding != NULL) {
        add_own_ranks(&choice, finding, OWN_RANKS_BEFORE_CHAIN);
        for (size_t i = finding->chain.count; i-- > 0;) {
            add_slot(&choice, rs_job_slot(job, finding->chain.items[i].waits_for));
            add_slot(&choice, rs_job_slot(job, finding->chain.items[i].waiter));
        }
        add_own_ranks(&choice, finding, MAX_OWN_RANKS);
    }
    if (choice.shown.count > 0) {
        add_partners(&choice, choice.shown.slots[0]);
    }
    size_t left = count <= RS_MAX_SHOWN_RANKS ? count : choice.limit - choice.shown.count;
    for (size_t i = 0; i < left; i++) {
        add_slot(&choice, (int32_t)(i * count / left));
    }
    return choice.shown;
}
