#include "plugin/evidence/python/layout.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define OLDEST_MINOR 9
#define FIRST_SELF_DESCRIBING_MINOR 13
#define DEBUG_COOKIE "xdebugpy"
#define FREE_THREADED_WORD 2
/* glibc's record of a thread is longer than this, and has the kernel's id within it. */
#define PTHREAD_BYTES 1024

/*
 * A column for each version from 3.9. Up to 3.12 it has the offset. From 3.13 the runtime begins with a table of
 * offsets, _Py_DebugOffsets, and the column has the number of the word there.
 */
#define OFFSET(member) offsetof(struct rs_python_offsets, member)
static const struct row {
    size_t member;
    uint16_t by_version[7];
} rows[] = {
    {OFFSET(first_interpreter), {32, 32, 40, 40, 5, 5, 5}},
    {OFFSET(first_thread), {8, 8, 16, 72, 9, 9, 9}},
    {OFFSET(gil), {352, 352, 360, 384, 14, 15, 15}},
    {OFFSET(next_thread), {8, 8, 8, 8, 21, 24, 24}},
    {OFFSET(pthread), {176, 176, 152, 136, 24, 27, 30}},
    {OFFSET(current_frame), {24, 24, 56, 56, 23, 26, 26}},
    {OFFSET(caller), {24, 24, 48, 8, 29, 32, 40}},
    {OFFSET(code), {32, 32, 32, 0, 30, 33, 41}},
    {OFFSET(instruction), {104, 96, 56, 56, 31, 34, 42}},
    {OFFSET(owner), {0, 0, 69, 70, 33, 36, 44}},
    {OFFSET(generator), {96, 88, 0, 0, 0, 0, 0}},
    {OFFSET(name), {112, 112, 120, 120, 36, 41, 49}},
    {OFFSET(file), {104, 104, 112, 112, 35, 40, 48}},
    {OFFSET(first_line), {40, 40, 72, 68, 39, 44, 52}},
    {OFFSET(line_table), {120, 120, 136, 136, 38, 43, 51}},
    {OFFSET(bytecode), {0, 0, 184, 192, 43, 48, 56}},
    {OFFSET(copy_index), {0, 0, 0, 0, 0, 38, 46}},
    {OFFSET(copies), {0, 0, 0, 0, 0, 49, 57}},
    {OFFSET(type), {8, 8, 8, 8, 45, 51, 59}},
    {OFFSET(bytes_length), {16, 16, 16, 16, 65, 75, 87}},
    {OFFSET(bytes_data), {32, 32, 32, 32, 66, 76, 88}},
    {OFFSET(string_length), {16, 16, 16, 16, 69, 79, 91}},
    {OFFSET(string_state), {32, 32, 32, 32, 68, 78, 90}},
    {OFFSET(ascii_data), {48, 48, 48, 40, 70, 80, 92}},
};

static uint64_t address_of(const char *symbol)
{
    return (uintptr_t)dlsym(RTLD_DEFAULT, symbol);
}

bool rs_python_is_loaded(void)
{
    return address_of("Py_GetVersion") != 0;
}

/* False if the runtime's own table is not as expected. */
static bool fill_offsets(struct rs_python *python, const uint64_t *runtime)
{
    bool describes_itself = python->minor >= FIRST_SELF_DESCRIBING_MINOR;
    if (describes_itself && memcmp(runtime, DEBUG_COOKIE, strlen(DEBUG_COOKIE)) != 0) {
        return false;
    }
    python->is_free_threaded = describes_itself && runtime[FREE_THREADED_WORD] != 0;
    for (const struct row *row = rows; row < rows + RS_COUNT_OF(rows); row++) {
        uint64_t entry = row->by_version[python->minor - OLDEST_MINOR];
        uint64_t offset = describes_itself && entry != 0 ? runtime[entry] : entry;
        bool is_in_object = row->member >= OFFSET(next_thread);
        if (offset > (is_in_object ? RS_LARGEST_PYTHON_OBJECT - sizeof(uint64_t) : UINT16_MAX)) {
            return false;
        }
        *(uint16_t *)((char *)&python->at + row->member) = (uint16_t)offset;
    }
    return true;
}

/*
 * Python knows a thread by its pthread_t. This thread shows where that keeps the kernel's id, which follows a pointer.
 * The upper half of a pointer is passed over, since it is a number of the same size as an id and may equal it.
 */
static bool find_tid_in_pthread(struct rs_python *python)
{
    const pid_t *words = (const pid_t *)pthread_self(); /* NOLINT(performance-no-int-to-ptr) */
    pid_t tid = (pid_t)syscall(SYS_gettid);
    for (size_t i = 0; i < PTHREAD_BYTES / sizeof tid; i += sizeof(void *) / sizeof tid) {
        if (words[i] == tid) {
            python->tid_in_pthread = i * sizeof tid;
            return true;
        }
    }
    return false;
}

/* Py_GetVersion writes a static buffer, so it is called only where there is no constant to read. */
static int minor_version(void)
{
    const unsigned long *number = dlsym(RTLD_DEFAULT, "Py_Version");
    if (number != NULL) {
        return *number >> 24 == 3 ? (uint8_t)(*number >> 16) : 0;
    }
    const char *(*get_version)(void) = dlsym(RTLD_DEFAULT, "Py_GetVersion");
    const char *version = get_version();
    return strncmp(version, "3.", 2) == 0 ? (int)strtol(version + 2, NULL, 10) : 0;
}

bool rs_python_find(struct rs_python *python, struct rs_error *error)
{
    const uint64_t *runtime = dlsym(RTLD_DEFAULT, "_PyRuntime");
    Dl_info file = {0};
    dladdr(runtime, &file);
    *python = (struct rs_python){.minor = minor_version(),
                                 .base = (uintptr_t)file.dli_fbase,
                                 .runtime = (uintptr_t)runtime,
                                 .code_type = address_of("PyCode_Type"),
                                 .string_type = address_of("PyUnicode_Type"),
                                 .bytes_type = address_of("PyBytes_Type")};
    int newest_minor = OLDEST_MINOR + (int)RS_COUNT_OF(rows[0].by_version) - 1;
    bool is_known = runtime != NULL && python->minor >= OLDEST_MINOR && python->minor <= newest_minor;
    return (is_known && fill_offsets(python, runtime) && find_tid_in_pthread(python)) ||
           rs_fail(error, "this Python is not CPython 3.%d to 3.%d", OLDEST_MINOR, newest_minor);
}

struct mapping {
    uint64_t start;
    uint64_t inode;
};

/* The process's first mapping that has this start or this inode, or zeros. */
static struct mapping find_mapping(pid_t pid, struct mapping sought)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    FILE *maps = fopen(path, "re");
    if (maps == NULL) {
        return (struct mapping){0};
    }
    struct mapping seen = {0};
    bool is_found = false;
    /* NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers */
    while (!is_found && fscanf(maps, "%" SCNx64 "%*s %*s %*s %*s %" SCNu64 "%*[^\n]", &seen.start, &seen.inode) == 2) {
        is_found = seen.inode != 0 && (seen.start == sought.start || seen.inode == sought.inode);
    }
    fclose(maps);
    return is_found ? seen : (struct mapping){0};
}

bool rs_python_relocate(struct rs_python *python, pid_t pid)
{
    uint64_t inode = find_mapping(getpid(), (struct mapping){.start = python->base}).inode;
    uint64_t base = find_mapping(pid, (struct mapping){.inode = inode}).start;
    uint64_t shift = base - python->base;
    python->base += shift;
    python->runtime += shift;
    python->code_type += shift;
    python->string_type += shift;
    python->bytes_type += shift;
    return base != 0;
}
