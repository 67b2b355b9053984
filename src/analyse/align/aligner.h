/* What the steps of an alignment share: the job, and what has been learnt of its ranks' clocks. */
#pragma once

#include "analyse/align/items.h"

/* Ranks whose clocks have been compared form a tree. */
struct rs_clock_link {
    int32_t parent;  /* a slot; its own at the root */
    int64_t lead_ns; /* of the parent's clock over this one */
};

struct rs_aligner {
    struct rs_job *job;
    struct rs_clock_link *clocks; /* by slot */
    int64_t numbered;
    int64_t grouped;      /* operations whose communicator was inferred */
    int64_t peerless;     /* sends and receives that name no peer, outside groups of two */
    int64_t given_peers;  /* to those */
    int64_t unsure;       /* left without a number although other ranks were recording */
    int64_t outside;      /* left without one because no other rank was */
    bool guessed_members; /* of a group that no file lists */
};

struct rs_aligner rs_aligner_new(struct rs_job *job);
void rs_aligner_free(struct rs_aligner *aligner);
/* How far the first's clock is ahead of the second's; 0 if they have not been compared. */
int64_t rs_aligner_lead(struct rs_aligner *aligner, int32_t first, int32_t second);
/* What was learnt first stands. */
void rs_aligner_learn_lead(struct rs_aligner *aligner, int32_t first, int32_t second, int64_t lead_ns);
