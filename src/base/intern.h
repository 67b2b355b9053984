/* Strings that live until their pool is swept or freed, one copy each, so that equal ones have equal addresses. */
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
 * Mark and sweep, for a program that runs for weeks. When a sweep is due, it calls rs_intern_keep() for each string
 * that it still points to, and then rs_intern_sweep(). No other thread may use the pool meanwhile.
 */
size_t rs_intern_count(void);
/* Whether the pool has grown by a quarter since the last sweep. */
bool rs_intern_sweep_is_due(void);
/* Takes any address, NULL included. */
void rs_intern_keep(const void *text);
/* Frees the strings that were not kept, except for the `spared` oldest. */
void rs_intern_sweep(size_t spared);
