/* Follows Python's tracebacks, of which several writers may be printing one at once. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "read/log/pattern.h"

#define RS_LOG_STACK_BYTES 768

/* The worker whose traceback a launcher repeats. */
struct rs_traceback_owner {
    int64_t line; /* that names it, or 0 if there is none */
    int64_t rank;
    int64_t local_rank;
    int64_t pid;
};

struct rs_traceback {
    int open;        /* more than one if writers that have no prefix overlap */
    bool is_mixed;   /* so its frames are not those of one stack */
    bool is_chained; /* it was raised while the writer's last exception was handled */
    bool is_ignored; /* Python says that the process goes on */
    bool is_launchers;
    bool has_ended; /* the writer has had an exception */
    struct rs_traceback_owner owner;
    bool follows_victim;            /* the writer's last exception came from communication */
    char stack[RS_LOG_STACK_BYTES]; /* as in rs_detail; the outermost frames give way */
};

/* A zeroed one is empty. */
struct rs_tracebacks {
    RS_VEC(struct rs_traceback) writers;
    struct rs_map places;
    int64_t open;
    int64_t last_line; /* of the latest header or frame */
};

/* That of the record's writer. The address holds until the next call. */
struct rs_traceback *rs_traceback_of(struct rs_tracebacks *tracebacks, const struct rs_log_line *writer);
void rs_traceback_begin(struct rs_tracebacks *tracebacks, const struct rs_log_line *writer);
/* The record's `other` and `seq` are the file, without ".py", and the line. */
void rs_traceback_add_frame(struct rs_tracebacks *tracebacks, const struct rs_log_line *frame,
                            struct rs_slice function);
/*
 * If the line ends a traceback, gives its text from the exception's type on, and captures the writer, `name` and
 * `stack`. Otherwise the text is empty.
 */
struct rs_slice rs_traceback_end(struct rs_tracebacks *tracebacks, struct rs_slice line, int64_t number,
                                 struct rs_log_capture *capture);
/* PyTorch gives "[rank5]: " to uncaught exceptions alone, so one counts even if its frames were left out. */
bool rs_traceback_has_prefix(struct rs_slice line);
/* Marks an exception behind that prefix as uncaught. Without the space it is a role of torchrun's, and local. */
void rs_traceback_read_last_prefix(struct rs_slice line, const char *type, struct rs_log_line *record);
void rs_tracebacks_free(struct rs_tracebacks *tracebacks);
