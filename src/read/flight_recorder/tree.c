#include "read/flight_recorder/tree.h"

#include "base/units.h"
#include "format/records.h"

#include <math.h>

uint32_t rs_tree_add(struct rs_tree *tree, struct rs_value value)
{
    if (value.type >= RS_VALUE_LIST) {
        memset(&value.items, 0, sizeof value.items);
    }
    RS_VEC_PUSH(&tree->values, value);
    return (uint32_t)tree->values.count - 1;
}

uint32_t rs_tree_add_text(struct rs_tree *tree, const char *text, size_t length)
{
    struct rs_value value = {.type = RS_VALUE_TEXT, .text_at = tree->texts.length};
    rs_put_bytes(&tree->texts, text, length);
    rs_put_char(&tree->texts, '\0');
    return rs_tree_add(tree, tree->texts.error == 0 ? value : (struct rs_value){0});
}

bool rs_tree_is_full(const struct rs_tree *tree)
{
    return tree->values.count >= RS_TREE_MAX_VALUES || tree->texts.length >= RS_TREE_MAX_BYTES;
}

void rs_tree_free(struct rs_tree *tree)
{
    RS_VEC_FOR (value, &tree->values) {
        if (value->type >= RS_VALUE_LIST) {
            RS_VEC_FREE(&value->items);
        }
    }
    RS_VEC_FREE(&tree->values);
    rs_out_free(&tree->texts);
}

struct rs_datum rs_tree_root(const struct rs_tree *tree)
{
    return (struct rs_datum){tree, tree->root < tree->values.count ? &tree->values.items[tree->root] : NULL};
}

bool rs_datum_is(struct rs_datum datum, enum rs_value_type type)
{
    return datum.value != NULL && datum.value->type == type;
}

size_t rs_datum_count(struct rs_datum datum)
{
    if (rs_datum_is(datum, RS_VALUE_DICT)) {
        return datum.value->items.count / 2;
    }
    return rs_datum_is(datum, RS_VALUE_LIST) ? datum.value->items.count : 0;
}

static struct rs_datum stored_at(struct rs_datum container, size_t at)
{
    return (struct rs_datum){container.tree, &container.tree->values.items[container.value->items.items[at]]};
}

struct rs_datum rs_datum_item(struct rs_datum datum, size_t index)
{
    if (index >= rs_datum_count(datum)) {
        return (struct rs_datum){datum.tree, NULL};
    }
    return stored_at(datum, rs_datum_is(datum, RS_VALUE_DICT) ? 2 * index + 1 : index);
}

const char *rs_datum_key(struct rs_datum dictionary, size_t index)
{
    bool exists = rs_datum_is(dictionary, RS_VALUE_DICT) && index < rs_datum_count(dictionary);
    return exists ? rs_datum_text(stored_at(dictionary, 2 * index)) : NULL;
}

struct rs_datum rs_datum_get(struct rs_datum dictionary, const char *key)
{
    for (size_t i = 0; i < rs_datum_count(dictionary); i++) {
        const char *name = rs_datum_key(dictionary, i);
        if (name != NULL && name[0] == key[0] && strcmp(name, key) == 0) {
            return rs_datum_item(dictionary, i);
        }
    }
    return (struct rs_datum){dictionary.tree, NULL};
}

const char *rs_datum_text(struct rs_datum datum)
{
    return rs_datum_is(datum, RS_VALUE_TEXT) ? datum.tree->texts.data + datum.value->text_at : NULL;
}

int64_t rs_datum_number(struct rs_datum datum, int64_t most)
{
    int64_t number = RS_UNKNOWN;
    if (rs_datum_is(datum, RS_VALUE_NUMBER)) {
        number = datum.value->number;
    } else if (rs_datum_is(datum, RS_VALUE_TEXT) && !rs_parse_int(rs_datum_text(datum), &number)) {
        return RS_UNKNOWN;
    }
    return number >= 0 && number <= most ? number : RS_UNKNOWN;
}

double rs_datum_real(struct rs_datum datum)
{
    if (rs_datum_is(datum, RS_VALUE_NUMBER)) {
        return (double)datum.value->number;
    }
    return rs_datum_is(datum, RS_VALUE_REAL) ? datum.value->real : NAN;
}
