#include "plugin/record/name_cache.h"

#include "base/text.h"
#include "plugin/host/process.h"

#include <string.h>

#define SPELLINGS 64

/* A string as NCCL spells it. Never changes once a hint leads to it. */
struct spelling {
    char text[RS_NAME_BYTES];
    uint8_t id;
};

_Atomic uint64_t rs_constant_names[RS_NAME_SETS][RS_NAME_HINTS];
/* By a hash of the address, which is likely to hold the same text as last time. */
static const struct spelling *_Atomic hints[RS_NAME_SETS][RS_NAME_HINTS];

static struct known_spellings {
    _Atomic uint32_t claimed;
    _Atomic bool is_ready[SPELLINGS];
    struct spelling spellings[SPELLINGS];
} known_by_set[RS_NAME_SETS];

static const struct spelling *find(struct known_spellings *known, const char *name)
{
    for (uint32_t i = 0; i < SPELLINGS && RS_ACQUIRE(known->is_ready[i]); i++) {
        if (strcmp(known->spellings[i].text, name) == 0) {
            return &known->spellings[i];
        }
    }
    return NULL;
}

static const struct spelling *add(struct known_spellings *known, const char *name, uint8_t id)
{
    if (strlen(name) >= RS_NAME_BYTES || RS_LOAD(known->claimed) >= SPELLINGS) {
        return NULL;
    }
    uint32_t place = atomic_fetch_add(&known->claimed, 1);
    if (place >= SPELLINGS) {
        return NULL;
    }
    rs_text_copy(known->spellings[place].text, RS_NAME_BYTES, name);
    known->spellings[place].id = id;
    RS_RELEASE(known->is_ready[place], true);
    return &known->spellings[place];
}

static uint8_t learn(enum rs_name_set set, const char *name, const struct spelling *_Atomic *hint)
{
    const struct spelling *spelling = find(&known_by_set[set], name);
    if (spelling != NULL) {
        RS_RELEASE(*hint, spelling);
        return spelling->id;
    }
    /* The one type that NCCL has no name for, up to 2.30. */
    bool is_uint8 = set == RS_NAMES_DTYPE && strcmp(name, "Unknown") == 0;
    uint8_t id = is_uint8 ? RS_DTYPE_UINT8 : rs_name_id(set, name);
    RS_RELEASE(*hint, add(&known_by_set[set], name, id));
    return id;
}

uint8_t rs_name_by_text(enum rs_name_set set, const char *name)
{
    if (name == NULL) {
        return 0;
    }
    uintptr_t address = (uintptr_t)name;
    const struct spelling *_Atomic *hint = &hints[set][address % RS_NAME_HINTS];
    const struct spelling *spelling = RS_ACQUIRE(*hint);
    uint8_t id = spelling != NULL && strcmp(spelling->text, name) == 0 ? spelling->id : learn(set, name, hint);
    if (address >= rs_this_process.constants.first && address < rs_this_process.constants.end) {
        RS_STORE(rs_constant_names[set][address % RS_NAME_HINTS], (uint64_t)address << RS_NAME_ID_BITS | id);
    }
    return id;
}
