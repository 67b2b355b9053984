#include "net/library.h"

#include <dlfcn.h>

bool rs_library_load(const struct rs_library *library, struct rs_error *error)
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
