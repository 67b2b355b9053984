/* A growing array of any type. A zeroed one is empty. Growing moves the items. */
#pragma once

#include "base/alloc.h"

#include <string.h>

#define RS_VEC(type)             \
    struct {                     \
        __typeof__(type) *items; \
        size_t count;            \
        size_t capacity;         \
    }

/* Makes room for `extra` more items. */
#define RS_VEC_RESERVE(vec, extra) \
    ((vec)->items = rs_vec_reserve((vec)->items, &(vec)->capacity, (vec)->count + (extra), sizeof *(vec)->items))

/* Appends an item and gives its address. */
#define RS_VEC_PUSH(vec, ...)                                \
    __extension__({                                          \
        __typeof__(*(vec)->items) rs_pushed = (__VA_ARGS__); \
        RS_VEC_RESERVE(vec, 1);                              \
        (vec)->items[(vec)->count] = rs_pushed;              \
        (vec)->items + (vec)->count++;                       \
    })

/* Appends `extra` items, which must lie outside the vector. */
#define RS_VEC_APPEND(vec, from, extra)                                               \
    __extension__({                                                                   \
        const __typeof__(*(vec)->items) *rs_from = (from);                            \
        size_t rs_extra = (extra);                                                    \
        if (rs_extra > 0) {                                                           \
            RS_VEC_RESERVE(vec, rs_extra);                                            \
            memcpy((vec)->items + (vec)->count, rs_from, rs_extra * sizeof *rs_from); \
            (vec)->count += rs_extra;                                                 \
        }                                                                             \
    })

/* Declares `item` as a pointer to each item in turn. */
#define RS_VEC_FOR(item, vec) \
    for (__typeof__(*(vec)->items) *(item) = (vec)->items; (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define RS_VEC_LAST(vec) (&(vec)->items[(vec)->count - 1])

#define RS_VEC_SORT(vec, compare) \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare) : (void)0)

#define RS_VEC_FREE(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

void *rs_vec_grow(void *items, size_t *capacity, size_t wanted, size_t size) __attribute__((returns_nonnull));
/* By how much this thread has grown vectors so far, which tells what reading an input costs in memory. */
int64_t rs_vec_grown_bytes(void);

static inline void *rs_vec_reserve(void *items, size_t *capacity, size_t wanted, size_t size)
{
    return RS_LIKELY(items != NULL && wanted <= *capacity) ? items : rs_vec_grow(items, capacity, wanted, size);
}
