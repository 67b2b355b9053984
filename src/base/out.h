/*
 * Buffered output, to memory or to a descriptor. A zeroed rs_out collects in memory. The first failure sticks in
 * `error` and later writes are dropped, so callers check once, at the end. Nothing here ends the process.
 */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/types.h>

struct rs_out {
    char *data;
    size_t length;
    size_t capacity;
    int error;        /* an errno value */
    const char *path; /* for messages; NULL for memory */
    int fd;
    struct rs_hidden_draft *draft; /* or NULL */
};

/* A hidden file that takes another's place once it is whole. */
struct rs_hidden_draft {
    char path[PATH_MAX];
    char target[PATH_MAX];
};

/*
 * Opens a file for writing; NULL or "-" is standard output. `path` must outlive `out`. What a regular file held stays
 * until rs_out_close() succeeds.
 */
bool rs_out_open(struct rs_out *out, const char *path, struct rs_error *error);
/* The same, but whatever has the name is replaced, and no link is followed. */
bool rs_out_open_draft(struct rs_out *out, const char *path, mode_t mode, struct rs_error *error);
/* Writes to a descriptor that stays the caller's if it is one of the standard three. */
struct rs_out rs_out_to_fd(int fd, const char *name);
bool rs_out_flush(struct rs_out *out);
/* Flushes, closes and frees, and reports the first failure. */
bool rs_out_close(struct rs_out *out, struct rs_error *error);
/* Gives up a file that was opened and not closed. */
void rs_out_free(struct rs_out *out);
/* What was collected in memory, as a string that holds until the next write. */
const char *rs_out_text(struct rs_out *out);

bool rs_out_make_room(struct rs_out *out, size_t bytes);

/* Room for `bytes` more, or NULL after a failure. Add what you use of it to `length`. */
static inline char *rs_out_reserve(struct rs_out *out, size_t bytes)
{
    if (RS_UNLIKELY(out->capacity - out->length <= bytes) && !rs_out_make_room(out, bytes)) {
        return NULL;
    }
    return out->data + out->length;
}

static inline void rs_put_bytes(struct rs_out *out, const void *bytes, size_t length)
{
    char *room = rs_out_reserve(out, length);
    if (room != NULL && length > 0) {
        memcpy(room, bytes, length);
        out->length += length;
    }
}

static inline void rs_put(struct rs_out *out, const char *text)
{
    rs_put_bytes(out, text, strlen(text));
}

static inline void rs_put_char(struct rs_out *out, char character)
{
    rs_put_bytes(out, &character, 1);
}

void rs_put_int(struct rs_out *out, int64_t value);
void rs_put_uint(struct rs_out *out, uint64_t value);
/* Up to `decimals` (at most 9) digits after a point, whatever the locale. Trailing zeros are left out. */
void rs_put_decimal(struct rs_out *out, double value, int decimals);
void rs_printf(struct rs_out *out, const char *format, ...) RS_PRINTF(2, 3);

/* Writes everything, or returns false with errno set. */
bool rs_write_all(int fd, const void *data, size_t length);
