/* Numbers for NCCL's strings, at the price of one comparison. */
#pragma once

#include "format/names.h"
#include "plugin/table/atomics.h"

#include <string.h>

#define RS_NAME_HINTS 512
#define RS_SPELLINGS 64

/* A string as NCCL spells it. Never changes once a hint leads to it. */
struct rs_spelling {
    char text[RS_NAME_BYTES];
    uint8_t id;
};

/* By a hash of the address. NCCL's strings stay put, but nothing promises it, so the text is always compared. */
extern const struct rs_spelling *_Atomic rs_name_hints[RS_NAME_SETS][RS_NAME_HINTS];

uint8_t rs_name_learn(enum rs_name_set set, const char *name, const struct rs_spelling *_Atomic *hint);

static inline uint8_t rs_name_cached(enum rs_name_set set, const char *name)
{
    if (name == NULL) {
        return 0;
    }
    const struct rs_spelling *_Atomic *hint = &rs_name_hints[set][(uintptr_t)name % RS_NAME_HINTS];
    const struct rs_spelling *spelling = RS_ACQUIRE(*hint);
    if (RS_LIKELY(spelling != NULL && strcmp(spelling->text, name) == 0)) {
        return spelling->id;
    }
    return rs_name_learn(set, name, hint);
}
