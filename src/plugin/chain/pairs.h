/*
 * NCCL keeps one handle for an event, and there are two. A pair holds both, and NCCL gets a token for the pair.
 *
 * Nothing says when a handle has been named for the last time, so the table is a cache. A new pair replaces the
 * one that has gone longest unused in its set, sparing those that are held: not yet stopped, still waiting for a
 * child, or captured in a graph. Lost events therefore leak nothing, and a token whose pair has gone matches nothing.
 */
#pragma once

#include "plugin/table/tables.h"

enum rs_hold {
    RS_HOLD_UNTIL_STOP = 1,
    RS_HOLD_UNTIL_CHILD = 2,
    RS_HOLD_FOR_REPLAYS = 4,
};

struct rs_handle_pair {
    void *own;
    void *guests;  /* NULL if the guest was not told, or declined */
    void *context; /* the chain's */
    void *parent;  /* the token of the pair that waits for this one to stop, if any */
    int types;     /* what the guest wanted when the call was made */
    uint8_t holds; /* enum rs_hold */
    bool hides_states;
};

bool rs_handle_pairs_create(void);
/* NULL in the rare case that another thread is replacing the same pair. */
void *rs_handle_pair_new(const struct rs_handle_pair *pair);
/* False if the token is foreign or stale, or its communicator has been finalized. */
bool rs_handle_pair_read(const void *token, struct rs_handle_pair *pair);
/* The same, for one that is named as a parent, which counts as a use. */
bool rs_handle_pair_use(const void *token, struct rs_handle_pair *pair);
/* True if it had that hold. */
bool rs_handle_pair_let_go(const void *token, enum rs_hold hold);
