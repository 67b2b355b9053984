#include "base/intern.h"

#include "base/hash.h"
#include "base/map.h"
#include "base/vec.h"

#include <pthread.h>

struct rs_strings {
    pthread_mutex_t lock;
    RS_VEC(char *) all;
    struct rs_map places; /* (hash, how many other strings had that hash first) to a place in `all` */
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

static void add(void *argument)
{
    const struct lookup *lookup = argument;
    struct rs_strings *pool = lookup->pool;
    RS_VEC_PUSH(&pool->all, memcpy(rs_alloc(lookup->length + 1, 1), lookup->text, lookup->length));
    rs_map_put(&pool->places, lookup->key, (int64_t)pool->all.count - 1);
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

size_t rs_intern_mark(void)
{
    return rs_strings_in_use()->all.count;
}

/* Newest first, so that a string which had to pass others of its hash goes before they do. */
void rs_intern_forget(size_t mark)
{
    struct rs_strings *pool = rs_strings_in_use();
    while (pool->all.count > mark) {
        char *text = *RS_VEC_LAST(&pool->all);
        struct lookup lookup = {pool, text, strlen(text), {.high = rs_hash_bytes(text, strlen(text))}};
        find(&lookup);
        rs_map_remove(&pool->places, lookup.key);
        pool->all.count--;
        free(text);
    }
}
