/* A hash map from a pair of 64-bit words to one. A zeroed map is empty. */
#pragma once

#include "base/common.h"

struct rs_key {
    uint64_t high;
    uint64_t low;
};

struct rs_map_entry {
    struct rs_key key;
    int64_t value;
    bool used;
};

struct rs_map {
    struct rs_map_entry *entries;
    size_t count;
    size_t capacity;
};

/* The key's value, or NULL. The address holds until the next rs_map_put(). */
int64_t *rs_map_find(const struct rs_map *map, struct rs_key key);
/* The key's value, after adding the key with `initial` if it was absent. */
int64_t *rs_map_put(struct rs_map *map, struct rs_key key, int64_t initial);
void rs_map_free(struct rs_map *map);
