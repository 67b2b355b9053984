#include "plugin/record/name_cache.h"

#include "base/text.h"

const struct rs_spelling *_Atomic rs_name_hints[RS_NAME_SETS][RS_NAME_HINTS];

static struct known_spellings {
    _Atomic uint32_t claimed;
    _Atomic bool is_ready[RS_SPELLINGS];
    struct rs_spelling spellings[RS_SPELLINGS];
} known_by_set[RS_NAME_SETS];

static const struct rs_spelling *find(struct known_spellings *known, const char *name)
{
    for (uint32_t i = 0; i < RS_SPELLINGS && RS_ACQUIRE(known->is_ready[i]); i++) {
        if (strcmp(known->spellings[i].text, name) == 0) {
            return &known->spellings[i];
        }
    }
    return NULL;
}

static const struct rs_spelling *add(struct known_spellings *known, const char *name, uint8_t id)
{
    if (strlen(name) >= RS_NAME_BYTES || RS_LOAD(known->claimed) >= RS_SPELLINGS) {
        return NULL;
    }
    uint32_t place = atomic_fetch_add(&known->claimed, 1);
    if (place >= RS_SPELLINGS) {
        return NULL;
    }
    rs_text_copy(known->spellings[place].text, RS_NAME_BYTES, name);
    known->spellings[place].id = id;
    RS_RELEASE(known->is_ready[place], true);
    return &known->spellings[place];
}

uint8_t rs_name_learn(enum rs_name_set set, const char *name, const struct rs_spelling *_Atomic *hint)
{
    const struct rs_spelling *spelling = find(&known_by_set[set], name);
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
