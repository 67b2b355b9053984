/* Strings that live as long as their pool, one copy each, so that equal ones have equal addresses. */
#pragma once

#include "base/out.h"

struct rs_strings;

/* NULL if memory has run out. */
struct rs_strings *rs_strings_new(void);
void rs_strings_free(struct rs_strings *pool);
/* The pool that this thread interns into. The threads of rs_parallel_for() use their caller's. */
struct rs_strings *rs_strings_in_use(void);
void rs_strings_use(struct rs_strings *pool);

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
