#include "base/shared_library.h"

#include <dlfcn.h>
#include <pthread.h>

static bool load(const struct rs_shared_library *library, struct rs_error *error)
{
    void *handle = NULL;
    for (const char *const *file = library->files; handle == NULL && *file != NULL; file++) {
        handle = dlopen(*file, RTLD_LAZY | RTLD_LOCAL);
    }
    if (handle == NULL) {
        return rs_fail(error, "%s needs %s; install %s (%s)", library->purpose, library->files[0], library->package,
                       dlerror());
    }
    for (size_t i = 0; i < library->symbol_count; i++) {
        const struct rs_symbol *symbol = &library->symbols[i];
        *symbol->address = dlsym(handle, symbol->name);
        if (*symbol->address == NULL) {
            return rs_fail(error, "%s needs a newer %s: this one lacks %s", library->purpose, library->package,
                           symbol->name);
        }
    }
    return true;
}

bool rs_shared_library_load(const struct rs_shared_library *library, struct rs_error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool is_loaded = *library->symbols[library->symbol_count - 1].address != NULL || load(library, error);
    pthread_mutex_unlock(&lock);
    return is_loaded;
}
