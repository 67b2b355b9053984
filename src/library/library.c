#include "library/library.h"

#include "base/alloc.h"
#include "base/intern.h"

struct rs_library {
    struct rs_strings *strings;
};

struct rs_library *rs_library_open(void)
{
    struct rs_library *library = calloc(1, sizeof *library);
    if (library != NULL && (library->strings = rs_strings_new()) == NULL) {
        free(library);
        return NULL;
    }
    return library;
}

void rs_library_close(struct rs_library *library)
{
    rs_strings_free(library->strings);
    free(library);
}

bool rs_library_call(struct rs_library *library, void (*work)(void *argument), void *argument, struct rs_error *error)
{
    struct rs_strings *outer = rs_strings_in_use();
    rs_strings_use(library->strings);
    bool had_memory = rs_try(work, argument);
    rs_strings_use(outer);
    return had_memory || rs_fail(error, "out of memory; narrow the input with --since, --until or --ranks");
}
