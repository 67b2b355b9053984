/* The latest of NCCL's COLL lines for each process and communicator. They can be nearly all of a log. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "read/log/pattern.h"

#define RS_LOG_CALL_BYTES 304

struct rs_log_call {
    int64_t line;
    int64_t position; /* among the process's collectives on the communicator, from 1 */
    uint16_t length;
    char text[RS_LOG_CALL_BYTES]; /* from NCCL's prefix on */
};

struct rs_log_call_ring {
    struct rs_log_call *calls;
    int64_t capacity;
    int64_t count; /* of all that were added */
};

/* A zeroed one is empty. */
struct rs_log_calls {
    RS_VEC(struct rs_log_call_ring) rings;
    struct rs_map places;
};

/*
 * Gives whether the line is a call; `anchor` is where its " sendbuff" stands. Only its process and communicator are
 * read here, and the rest is left for the few lines that are kept.
 */
bool rs_log_calls_add(struct rs_log_calls *calls, struct rs_slice line, int64_t number, const char *anchor);
void rs_log_calls_free(struct rs_log_calls *calls);
