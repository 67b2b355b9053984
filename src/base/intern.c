#include "base/intern.h"

#include "base/hash.h"
#include "base/map.h"
#include "base/vec.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static RS_VEC(char *) strings;
/* (hash, how many other strings had that hash first) to a place in `strings` */
static struct rs_map places;

static const char *find_or_add(const char *text, size_t length, uint64_t hash)
{
    for (uint64_t collisions = 0;; collisions++) {
        size_t place = *rs_map_put(&places, (struct rs_key){hash, collisions}, (int64_t)strings.count);
        if (place == strings.count) {
            char *copy = memcpy(rs_alloc(length + 1, 1), text, length);
            return *RS_VEC_PUSH(&strings, copy);
        }
        if (strncmp(strings.items[place], text, length) == 0 && strings.items[place][length] == '\0') {
            return strings.items[place];
        }
    }
}

const char *rs_intern_bytes(const char *text, size_t length)
{
    if (text == NULL) {
        return NULL;
    }
    length = strnlen(text, length);
    uint64_t hash = rs_hash_bytes(text, length);
    pthread_mutex_lock(&lock);
    const char *interned = find_or_add(text, length, hash);
    pthread_mutex_unlock(&lock);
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
    pthread_mutex_lock(&lock);
    size_t mark = strings.count;
    pthread_mutex_unlock(&lock);
    return mark;
}

/* Newest first, so that a string which had to pass others of its hash goes before they do. */
void rs_intern_forget(size_t mark)
{
    pthread_mutex_lock(&lock);
    while (strings.count > mark) {
        char *text = strings.items[--strings.count];
        struct rs_key key = {rs_hash_bytes(text, strlen(text)), 0};
        while ((size_t)*rs_map_find(&places, key) != strings.count) {
            key.low++;
        }
        rs_map_remove(&places, key);
        free(text);
    }
    pthread_mutex_unlock(&lock);
}
