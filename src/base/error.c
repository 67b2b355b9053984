#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool rs_fail(struct rs_error *error, const char *format, ...)
{
    /* Formatted aside, so that a caller may wrap the message that it already holds. */
    struct rs_error fresh;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
    return false;
}

bool rs_fail_errno(struct rs_error *error, const char *format, ...)
{
    const char *cause = strerror(errno);
    char subject[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(subject, sizeof subject, format, arguments);
    va_end(arguments);
    return rs_fail(error, "%s: %s", subject, cause);
}
