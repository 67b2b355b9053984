#include "base/map.h"

#include "base/alloc.h"
#include "base/hash.h"

#define FIRST_CAPACITY 4

static struct rs_map_entry *probe(const struct rs_map *map, struct rs_key key)
{
    size_t at = rs_hash_mix(rs_hash_mix(0, key.high), key.low);
    for (;; at++) {
        struct rs_map_entry *entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->used || (entry->key.high == key.high && entry->key.low == key.low)) {
            return entry;
        }
    }
}

static void grow(struct rs_map *map)
{
    struct rs_map old = *map;
    size_t capacity = RS_MAX(FIRST_CAPACITY, old.capacity * 2);
    *map = (struct rs_map){rs_alloc(capacity, sizeof *map->entries), old.count, capacity};
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.entries[i].used) {
            *probe(map, old.entries[i].key) = old.entries[i];
        }
    }
    free(old.entries);
}

int64_t *rs_map_find(const struct rs_map *map, struct rs_key key)
{
    if (map->count == 0) {
        return NULL;
    }
    struct rs_map_entry *entry = probe(map, key);
    return entry->used ? &entry->value : NULL;
}

int64_t *rs_map_put(struct rs_map *map, struct rs_key key, int64_t initial)
{
    if (map->count * 2 >= map->capacity) {
        grow(map);
    }
    struct rs_map_entry *entry = probe(map, key);
    if (!entry->used) {
        *entry = (struct rs_map_entry){.key = key, .value = initial, .used = true};
        map->count++;
    }
    return &entry->value;
}

void rs_map_free(struct rs_map *map)
{
    free(map->entries);
    *map = (struct rs_map){0};
}
