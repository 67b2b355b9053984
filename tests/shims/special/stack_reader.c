/* The plugin's reader of Python stacks, without its pauses, for Python to load through ctypes. */
#include "plugin/evidence/python/reader.h"

#include <stdlib.h>
#include <unistd.h>

/* Writes this many stacks of the process's threads to a file, each followed by an empty line. */
__attribute__((visibility("default"))) bool read_stacks(long count, const char *path);

bool read_stacks(long count, const char *path)
{
    struct rs_python python;
    struct rs_error error;
    struct rs_out out;
    static struct rs_python_reader reader;
    if (!rs_python_find(&python, &error) || !rs_python_open(&reader, &python, getpid()) ||
        !rs_out_open(&out, path, &error)) {
        return false;
    }
    while (count > 0) {
        struct rs_python_thread threads[RS_MAX_PYTHON_THREADS];
        size_t thread_count = rs_python_threads(&reader, threads);
        /* The oldest is the caller, which stands still. */
        for (size_t i = 1; i < thread_count && count > 0; i++) {
            const char *stack = rs_python_stack(&reader, threads[i].address);
            if (stack != NULL) {
                rs_printf(&out, "%s\n\n", stack);
                count--;
            }
        }
    }
    rs_python_close(&reader);
    return rs_out_close(&out, &error);
}
