#include "base/alloc.h"

#include <stdio.h>
#include <unistd.h>

static void *or_exit(void *memory)
{
    if (memory == NULL) {
        fputs("rankscope: out of memory; narrow the input with --since, --until or --ranks\n", stderr);
        _exit(EXIT_FAILURE);
    }
    return memory;
}

void *rs_alloc(size_t count, size_t size)
{
    return or_exit(calloc(RS_MAX(count, 1), size));
}

void *rs_realloc(void *memory, size_t count, size_t size)
{
    size_t bytes = 0;
    bool too_large = __builtin_mul_overflow(count, size, &bytes);
    return or_exit(too_large ? NULL : realloc(memory, RS_MAX(bytes, 1)));
}

char *rs_vformat(const char *format, va_list arguments)
{
    char *text = NULL;
    return or_exit(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *rs_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = rs_vformat(format, arguments);
    va_end(arguments);
    return text;
}
