/* Strings that live as long as the process, one copy each: nobody frees them, and equal ones have equal addresses. */
#pragma once

#include "base/out.h"

/* Thread-safe. NULL gives NULL. */
const char *rs_intern(const char *text);
const char *rs_intern_bytes(const char *text, size_t length);
const char *rs_intern_format(const char *format, ...) RS_PRINTF(1, 2);
const char *rs_intern_vformat(const char *format, va_list arguments) RS_PRINTF(1, 0);
/* What `out` collected in memory. Frees `out`. */
const char *rs_intern_out(struct rs_out *out);

/*
 * For a command that runs for days and words its findings anew each second: frees every string first interned since
 * the mark was taken. No other thread may intern in between.
 */
size_t rs_intern_mark(void);
void rs_intern_forget(size_t mark);
