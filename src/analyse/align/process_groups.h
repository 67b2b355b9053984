/* The sets of ranks that an operation of no stated communicator may have run in. */
#pragma once

#include "base/map.h"
#include "model/job.h"

struct rs_process_group {
    const char *id;
    int32_t size;          /* RS_UNKNOWN if it may have members that left no record */
    RS_VEC(int32_t) slots; /* by rank within it; RS_UNKNOWN for those that left no record */
};

struct rs_group_member {
    struct rs_process_group *group;
    int32_t place;
};

typedef RS_VEC(struct rs_group_member) rs_group_members;

struct rs_process_groups {
    struct rs_job *job;
    RS_VEC(struct rs_process_group *) all; /* the listed, largest first; the world if a rank is in none; the inferred */
    rs_group_members *listed;              /* by slot: in the groups that the files name, largest first */
    struct rs_map inferred;                /* a hash of the slots to a place in `all` */
};

struct rs_process_groups rs_process_groups_new(struct rs_job *job);
void rs_process_groups_free(struct rs_process_groups *groups);
/* The group of these slots, which ascend. All of the job's make the world. */
struct rs_process_group *rs_process_groups_infer(struct rs_process_groups *groups, const int32_t *slots, size_t count);
struct rs_process_group *rs_process_groups_world(struct rs_process_groups *groups);
/* RS_UNKNOWN if the slot is not in it. */
int32_t rs_process_group_place(const struct rs_process_group *group, int32_t slot);
/* The value for rs_op.comm on that member. */
uint32_t rs_process_group_join(struct rs_job *job, struct rs_group_member member);
