#include "base/alloc.h"

#include <setjmp.h>
#include <stdio.h>

static _Thread_local jmp_buf *innermost_try;

bool rs_try(void (*work)(void *argument), void *argument)
{
    jmp_buf here;
    jmp_buf *const outer = innermost_try;
    if (setjmp(here) != 0) {
        innermost_try = outer;
        return false;
    }
    innermost_try = &here;
    work(argument);
    innermost_try = outer;
    return true;
}

void rs_out_of_memory(void)
{
    if (innermost_try == NULL) {
        abort();
    }
    longjmp(*innermost_try, 1);
}

static void *checked(void *memory)
{
    if (memory == NULL) {
        rs_out_of_memory();
    }
    return memory;
}

void *rs_alloc(size_t count, size_t size)
{
    return checked(calloc(RS_MAX(count, 1), size));
}

void *rs_realloc(void *memory, size_t count, size_t size)
{
    size_t bytes = 0;
    bool too_large = __builtin_mul_overflow(count, size, &bytes);
    return checked(too_large ? NULL : realloc(memory, RS_MAX(bytes, 1)));
}

char *rs_vformat(const char *format, va_list arguments)
{
    char *text = NULL;
    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *rs_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = rs_vformat(format, arguments);
    va_end(arguments);
    return text;
}
