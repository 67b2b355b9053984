/* A bounded queue in front of a thread that writes, so that a write that never returns holds up nothing else. */
#pragma once

#include "base/out.h"
#include "plugin/table/wakeup.h"

#include <pthread.h>

struct rs_chunk {
    struct rs_chunk *next;
    struct rs_out preamble; /* what a new file must begin with, to be read alone from here on */
    struct rs_out news;
};

struct rs_queue {
    void (*write)(void *context, const struct rs_chunk *chunk);
    void *context;
    pthread_mutex_t lock; /* guards the list, and is never held across a write */
    struct rs_chunk *first;
    struct rs_chunk *last;
    _Atomic size_t bytes;             /* including the chunk being written */
    _Atomic int64_t writing_since_ns; /* 0 between writes */
    struct rs_wakeup added;
    struct rs_wakeup written;
};

bool rs_queue_start(struct rs_queue *queue, const char *thread_name, void (*write)(void *, const struct rs_chunk *),
                    void *context, struct rs_error *error);
bool rs_queue_has_room(const struct rs_queue *queue);
/* Whether its thread keeps up, so that a chunk more would be written promptly. */
bool rs_queue_is_short(const struct rs_queue *queue);
/* Takes the buffers, and leaves them empty. `preamble` may be NULL. */
void rs_queue_push(struct rs_queue *queue, struct rs_out *preamble, struct rs_out *news);
/* Gives up at the deadline, or sooner if one write has already been going on too long. False if it did. */
bool rs_queue_drain(struct rs_queue *queue, int64_t deadline_ns);
