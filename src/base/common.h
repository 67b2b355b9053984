/* The few macros that every file uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RS_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define RS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define RS_MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for qsort. */
#define RS_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define RS_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define RS_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define RS_PRINTF(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))
/* For hot loops: what they are made of, and what would take their registers. */
#define RS_INLINE inline __attribute__((always_inline))
#define RS_OUT_OF_LINE __attribute__((noinline))
#define RS_UNUSED __attribute__((unused))

#define RS_US INT64_C(1000)
#define RS_MS INT64_C(1000000)
#define RS_SECOND INT64_C(1000000000)
#define RS_MINUTE (60 * RS_SECOND)
#define RS_KIB INT64_C(1024)
#define RS_MIB (1024 * RS_KIB)
#define RS_GIB (1024 * RS_MIB)
/* A share times this is a percentage. */
#define RS_PERCENT 100

/* Asks the processor for what lies so many bytes further on, which need not exist. */
static inline void rs_fetch_ahead(const void *at, size_t bytes)
{
    __builtin_prefetch((const void *)((uintptr_t)at + bytes));
}
