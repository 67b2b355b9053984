/* Allocation that does not return when memory runs out. Never for the plugin, which must not end its host. */
#pragma once

#include "base/common.h"

#include <stdarg.h>
#include <stdlib.h>

/* Zeroed. */
void *rs_alloc(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
void *rs_realloc(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *rs_format(const char *format, ...) RS_PRINTF(1, 2) __attribute__((returns_nonnull));
char *rs_vformat(const char *format, va_list arguments) RS_PRINTF(1, 0) __attribute__((returns_nonnull));

/* Calls `work`, and gives false if memory ran out in it. What it had allocated is then lost. Calls may be nested. */
bool rs_try(void (*work)(void *argument), void *argument);
/* Returns from the innermost rs_try() of this thread, and aborts if there is none. */
_Noreturn void rs_out_of_memory(void);
