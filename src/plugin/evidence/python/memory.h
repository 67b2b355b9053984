/*
 * Reads memory that may be freed or unmapped at any moment. The kernel does the copying, so a bad address gives zeros
 * where a load would fault. Many places are asked for and then fetched together.
 *
 * The process's own memory goes through a pipe. That copies hundreds of places in two calls, which no seccomp filter
 * forbids, and works in a process that is not dumpable. Another process's comes from /proc/PID/mem.
 */
#pragma once

#include "plugin/host/descriptor.h"

#include <sys/types.h>
#include <sys/uio.h>

#define RS_LONGEST_READ (32 * RS_KIB)
#define RS_MAX_PLACES 1024

struct rs_memory {
    pid_t pid;
    struct rs_descriptor read_end;
    struct rs_descriptor write_end; /* none for another process */
    struct iovec wanted[RS_MAX_PLACES];
    size_t wanted_count;
    size_t fetched; /* bytes of `copies` */
    size_t used;
    char copies[512 * RS_KIB];
};

/* False, with errno set, if the system does not allow it. */
bool rs_memory_open(struct rs_memory *memory, pid_t pid);
void rs_memory_close(struct rs_memory *memory);
/* Of the process's own memory. False if the job has closed the pipe, and all that is read is then zeros. */
bool rs_memory_is_open(const struct rs_memory *memory);

/* Where the bytes will be after the next fetch. They are zeros if there is no room. At most RS_LONGEST_READ. */
const char *rs_memory_want(struct rs_memory *memory, uint64_t address, size_t length);
void rs_memory_fetch(struct rs_memory *memory);
/* Wants and fetches. */
const char *rs_memory_read(struct rs_memory *memory, uint64_t address, size_t length);
/* Makes room, by dropping all the copies. */
void rs_memory_forget(struct rs_memory *memory);

uint64_t rs_u64_at(const char *copy, size_t offset);
int32_t rs_i32_at(const char *copy, size_t offset);
