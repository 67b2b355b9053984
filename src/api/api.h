/*
 * What the Python module calls, through ctypes; python/rankscope/_library.py has the other side. The two are released
 * together, so this is no public interface. Each call has a library handle of its own, so any thread may make one.
 */
#pragma once

#include "write/arrow.h"

#define RS_EXPORTED __attribute__((visibility("default")))

/* Both lists end with NULL. Options are those of the command line without their dashes: a name, then its value. */
struct rankscope_query {
    char *const *paths;
    char *const *options;
};

/* Arrow's C stream interface. */
struct rs_arrow_stream {
    int (*get_schema)(struct rs_arrow_stream *stream, struct rs_arrow_schema *schema);
    int (*get_next)(struct rs_arrow_stream *stream, struct rs_arrow_array *batch);
    const char *(*get_last_error)(struct rs_arrow_stream *stream);
    void (*release)(struct rs_arrow_stream *stream);
    void *owned;
};

/*
 * The question is "why" or "stats", which give a line of JSON and then text; "report", which gives a page; or "check",
 * which only opens the input. After a failure the answer is the message. The caller frees it; NULL is a lack of memory.
 */
RS_EXPORTED bool rankscope_ask(const char *question, const struct rankscope_query *query, char **answer);
RS_EXPORTED void rankscope_free(void *memory);

/* The types of record that can be streamed, by number; NULL past the last. */
RS_EXPORTED const char *rankscope_record_type(int number);
/* On the heap, or NULL. It reads nothing until it is asked for a batch, and needs the query no longer. */
RS_EXPORTED struct rs_arrow_stream *rankscope_stream(const struct rankscope_query *query, int record_type);
/* The destructor of a Python capsule that holds such a stream. It must be given PyCapsule_GetPointer first. */
RS_EXPORTED void rankscope_drop_capsule(void *capsule);
RS_EXPORTED void rankscope_open_capsules_with(void *(*get_pointer)(void *capsule, const char *name));
