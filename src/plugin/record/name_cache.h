/* Numbers for NCCL's strings. One of NCCL's own constants is known by its address, and any other by its text. */
#pragma once

#include "format/names.h"
#include "plugin/table/atomics.h"

#define RS_NAME_HINTS 512
#define RS_NAME_ID_BITS 8

/* By a hash of the address: that address, and below it the number. NULL is number 0 from the start. */
extern _Atomic uint64_t rs_constant_names[RS_NAME_SETS][RS_NAME_HINTS];

uint8_t rs_name_by_text(enum rs_name_set set, const char *name);

static inline uint8_t rs_name_cached(enum rs_name_set set, const char *name)
{
    uint64_t known = RS_LOAD(rs_constant_names[set][(uintptr_t)name % RS_NAME_HINTS]);
    return RS_LIKELY(known >> RS_NAME_ID_BITS == (uintptr_t)name) ? (uint8_t)known : rs_name_by_text(set, name);
}
