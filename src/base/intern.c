#include "base/intern.h"

#include "base/hash.h"
#include "base/map.h"
#include "base/vec.h"

#include <pthread.h>

#define GROWTH_BETWEEN_SWEEPS_ONE_IN 4

struct rs_strings {
    pthread_mutex_t lock;
    RS_VEC(char *) all;
    struct rs_map places; /* (hash, how many other strings had that hash first) to a place in `all` */
    struct rs_map kept;   /* the addresses that the next sweep is to keep */
    size_t bytes;
    size_t swept_bytes; /* what the last sweep left */
};

/* For programs that choose no pool, such as the unit tests. */
static struct rs_strings default_pool = {.lock = PTHREAD_MUTEX_INITIALIZER};
static _Thread_local struct rs_strings *chosen_pool;

struct rs_strings *rs_strings_new(void)
{
    struct rs_strings *pool = calloc(1, sizeof *pool);
    if (pool != NULL) {
        pthread_mutex_init(&pool->lock, NULL);
    }
    return pool;
}

void rs_strings_free(struct rs_strings *pool)
{
    RS_VEC_FOR (text, &pool->all) {
        free(*text);
    }
    RS_VEC_FREE(&pool->all);
    rs_map_free(&pool->places);
    rs_map_free(&pool->kept);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

struct rs_strings *rs_strings_in_use(void)
{
    return chosen_pool != NULL ? chosen_pool : &default_pool;
}

void rs_strings_use(struct rs_strings *pool)
{
    chosen_pool = pool;
}

struct lookup {
    struct rs_strings *pool;
    const char *text;
    size_t length;
    struct rs_key key;
};

/* Leaves the key at the first free one if the text is new. */
static const char *find(struct lookup *lookup)
{
    for (const int64_t *place; (place = rs_map_find(&lookup->pool->places, lookup->key)) != NULL; lookup->key.low++) {
        const char *known = lookup->pool->all.items[*place];
        if (strncmp(known, lookup->text, lookup->length) == 0 && known[lookup->length] == '\0') {
            return known;
        }
    }
    return NULL;
}

static void enter(const struct lookup *lookup, char *text)
{
    struct rs_strings *pool = lookup->pool;
    RS_VEC_PUSH(&pool->all, text);
    rs_map_put(&pool->places, lookup->key, (int64_t)pool->all.count - 1);
    pool->bytes += lookup->length + 1;
}

static void add(void *argument)
{
    const struct lookup *lookup = argument;
    enter(lookup, memcpy(rs_alloc(lookup->length + 1, 1), lookup->text, lookup->length));
}

const char *rs_intern_bytes(const char *text, size_t length)
{
    if (text == NULL) {
        return NULL;
    }
    length = strnlen(text, length);
    struct rs_strings *pool = rs_strings_in_use();
    struct lookup lookup = {pool, text, length, {.high = rs_hash_bytes(text, length)}};
    pthread_mutex_lock(&pool->lock);
    const char *interned = find(&lookup);
    /* The lock must be released even if memory runs out. */
    if (interned == NULL && rs_try(add, &lookup)) {
        interned = *RS_VEC_LAST(&pool->all);
    }
    pthread_mutex_unlock(&pool->lock);
    if (interned == NULL) {
        rs_out_of_memory();
    }
    return interned;
}

const char *rs_intern(const char *text)
{
    return text == NULL ? NULL : rs_intern_bytes(text, strlen(text));
}

const char *rs_intern_vformat(const char *format, va_list arguments)
{
    char *text = rs_vformat(format, arguments);
    const char *interned = rs_intern(text);
    free(text);
    return interned;
}

const char *rs_intern_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *interned = rs_intern_vformat(format, arguments);
    va_end(arguments);
    return interned;
}

const char *rs_intern_out(struct rs_out *out)
{
    const char *interned = rs_intern(rs_out_text(out));
    rs_out_free(out);
    return interned;
}

size_t rs_intern_count(void)
{
    return rs_strings_in_use()->all.count;
}

bool rs_intern_sweep_is_due(void)
{
    const struct rs_strings *pool = rs_strings_in_use();
    return pool->bytes - pool->swept_bytes > pool->swept_bytes / GROWTH_BETWEEN_SWEEPS_ONE_IN;
}

void rs_intern_keep(const void *text)
{
    if (text != NULL) {
        rs_map_put(&rs_strings_in_use()->kept, (struct rs_key){.low = (uintptr_t)text}, 0);
    }
}

void rs_intern_sweep(size_t spared)
{
    struct rs_strings *pool = rs_strings_in_use();
    size_t count = pool->all.count;
    pool->all.count = pool->bytes = 0;
    rs_map_free(&pool->places);
    for (size_t i = 0; i < count; i++) {
        char *text = pool->all.items[i];
        if (i >= spared && rs_map_find(&pool->kept, (struct rs_key){.low = (uintptr_t)text}) == NULL) {
            free(text);
            continue;
        }
        struct lookup lookup = {pool, text, strlen(text), {.high = rs_hash_bytes(text, strlen(text))}};
        find(&lookup);
        enter(&lookup, text);
    }
    rs_map_free(&pool->kept);
    pool->swept_bytes = pool->bytes;
}
