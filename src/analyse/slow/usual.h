/* Sets the own time before each operation beside that of sound ranks at the same point of the program. */
#pragma once

#include "analyse/slow/judge.h"

enum rs_peers {
    RS_PEERS_NEAREST, /* the usual member of its communicator, or else of its role */
    RS_PEERS_MEAN,    /* the mean of its role */
};

/* The own time of a rank's peers before one operation. Each is NaN if it is unknown. */
struct rs_usual {
    float ns;
    float bare_ns; /* the part with no operation running, which does not depend on how overlap was read */
    float most_ns; /* with the time before it in which they were blocked, and may have worked unseen */
};

struct rs_peer_times;

/* For the ranks flagged in `unsound`, which are nobody's peers. NULL is for all ranks. A trial must have begun. */
struct rs_peer_times *rs_peer_times_new(const struct rs_judge *judge, const bool *unsound, enum rs_peers peers);
struct rs_usual rs_usual_at(const struct rs_peer_times *times, int32_t slot, const struct rs_node *node);
void rs_peer_times_free(struct rs_peer_times *times);
