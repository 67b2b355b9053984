#include "base/vec.h"

static _Thread_local int64_t grown_bytes;

void *rs_vec_grow(void *items, size_t *capacity, size_t wanted, size_t size)
{
    size_t grown = RS_MAX(wanted, *capacity * 2);
    items = rs_realloc(items, grown, size);
    grown_bytes += (int64_t)((grown - *capacity) * size);
    *capacity = grown;
    return items;
}

int64_t rs_vec_grown_bytes(void)
{
    return grown_bytes;
}
