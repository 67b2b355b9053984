/* The messages that are known, as one table. */
#pragma once

#include "format/log_events.h"

/* What the scanner does with a message, beside keeping its event. */
enum rs_log_handling {
    RS_HANDLE_KEEP,
    RS_HANDLE_IN_EXCEPTION, /* words that mean something only in the last line of a traceback */
    RS_HANDLE_TRACEBACK,    /* these four steer the reading of tracebacks, and are not kept */
    RS_HANDLE_FRAME,
    RS_HANDLE_CHAINED,
    RS_HANDLE_IGNORED_TRACEBACK,
    RS_HANDLE_ENTRY, /* part of an entry of torchrun's summary, which its exit code completes */
    RS_HANDLE_ENTRY_END,
    RS_HANDLE_HEADING, /* of one of RAS's tables; `count` is in the fifth column of the next line */
    RS_HANDLE_ONCE,    /* the first of a file is enough */
    RS_HANDLE_SIZE,    /* the same, and kept only in a log: a script or a settings file may hold it too */
};

struct rs_log_message {
    enum rs_log_event event;
    const char *pattern; /* see read/log/pattern.h; it needs a literal of RS_LOG_MIN_ANCHOR bytes */
    enum rs_log_handling handling;
    int signal; /* that its words stand for, or 0 */
};

/* Of the errors in one exception, and of the messages at one place, the first in the table counts. */
extern const struct rs_log_message rs_log_messages[];
extern const size_t rs_log_message_count;
