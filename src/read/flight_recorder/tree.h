/* Plain data as a tree of values, which a pickle and a JSON document both become. */
#pragma once

#include "base/out.h"
#include "base/vec.h"

#define RS_TREE_MAX_VALUES (8 * 1024 * 1024)
#define RS_TREE_MAX_BYTES (256 * RS_MIB)

enum rs_value_type {
    RS_VALUE_NONE,
    RS_VALUE_NUMBER, /* true and false are 1 and 0 */
    RS_VALUE_REAL,
    RS_VALUE_TEXT,
    RS_VALUE_LIST,
    RS_VALUE_DICT, /* its items are keys and values in turn */
};

struct rs_value {
    enum rs_value_type type;
    union {
        int64_t number;
        double real;
        size_t text_at;         /* an offset in the tree's texts */
        RS_VEC(uint32_t) items; /* places in the tree's values */
    };
};

/* A zeroed tree is empty. */
struct rs_tree {
    RS_VEC(struct rs_value) values;
    struct rs_out texts;
    uint32_t root;
    const char *damage; /* why only the first part is here, or NULL */
    int64_t damage_offset;
    bool has_sequel; /* another dump follows it in the file */
};

/* Both give the new value's place. */
uint32_t rs_tree_add(struct rs_tree *tree, struct rs_value value);
uint32_t rs_tree_add_text(struct rs_tree *tree, const char *text, size_t length);
bool rs_tree_is_full(const struct rs_tree *tree);
void rs_tree_free(struct rs_tree *tree);

/* A place to read from. Whatever is missing, or of another type, reads as nothing, so lookups can be chained. */
struct rs_datum {
    const struct rs_tree *tree;
    const struct rs_value *value; /* NULL for nothing */
};

struct rs_datum rs_tree_root(const struct rs_tree *tree);
bool rs_datum_is(struct rs_datum datum, enum rs_value_type type);
/* The items of a list, or the members of a dictionary. */
size_t rs_datum_count(struct rs_datum datum);
struct rs_datum rs_datum_item(struct rs_datum datum, size_t index);
/* NULL if it is not text. */
const char *rs_datum_key(struct rs_datum dictionary, size_t index);
struct rs_datum rs_datum_get(struct rs_datum dictionary, const char *key);
/* NULL for nothing. */
const char *rs_datum_text(struct rs_datum datum);
/* A whole number from 0 to `most`, which may be written as text; else RS_UNKNOWN. */
int64_t rs_datum_number(struct rs_datum datum, int64_t most);
/* NaN for nothing. */
double rs_datum_real(struct rs_datum datum);
