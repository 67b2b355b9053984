/* The sets of ranks that an operation of no stated communicator may have run in. */
#pragma once

#include "base/map.h"
#include "model/job.h"

struct rs_circle {
    const char *id;
    int32_t size;          /* RS_UNKNOWN if it may have members that left no record */
    RS_VEC(int32_t) slots; /* by rank within it; RS_UNKNOWN for those that left no record */
};

struct rs_seat {
    struct rs_circle *circle;
    int32_t place;
};

typedef RS_VEC(struct rs_seat) rs_seats;

struct rs_circles {
    struct rs_job *job;
    RS_VEC(struct rs_circle *) all; /* the listed, largest first; the world if a rank is in none; the inferred */
    rs_seats *listed;               /* by slot: in the circles that the files name, largest first */
    struct rs_map inferred;         /* a hash of the slots to a place in `all` */
};

struct rs_circles rs_circles_new(struct rs_job *job);
void rs_circles_free(struct rs_circles *circles);
/* The circle of these slots, which ascend. All of the job's make the world. */
struct rs_circle *rs_circles_infer(struct rs_circles *circles, const int32_t *slots, size_t count);
struct rs_circle *rs_circles_world(struct rs_circles *circles);
/* RS_UNKNOWN if the slot is not in it. */
int32_t rs_circle_place(const struct rs_circle *circle, int32_t slot);
/* The value for rs_op.comm on the rank in that seat. */
uint32_t rs_circle_join(struct rs_job *job, struct rs_seat seat);
