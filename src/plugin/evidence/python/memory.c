#include "plugin/evidence/python/memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* No object lies below this, so a null pointer plus an offset need not be tried. */
#define FIRST_ADDRESS 4096

static char zeros[RS_LONGEST_READ];

bool rs_memory_open(struct rs_memory *memory, pid_t pid)
{
    int ends[2] = {-1, -1};
    if (pid != getpid()) {
        char path[32];
        snprintf(path, sizeof path, "/proc/%d/mem", pid);
        ends[0] = open(path, O_RDONLY | O_CLOEXEC);
    } else if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) {
        ends[0] = -1;
    }
    memory->pid = pid;
    memory->read_end = rs_descriptor_keep(ends[0]);
    memory->write_end = rs_descriptor_keep(ends[1]);
    rs_memory_forget(memory);
    return ends[0] >= 0;
}

void rs_memory_close(struct rs_memory *memory)
{
    rs_descriptor_close(&memory->read_end);
    rs_descriptor_close(&memory->write_end);
}

bool rs_memory_is_open(const struct rs_memory *memory)
{
    return rs_descriptor_is_open(memory->read_end) && rs_descriptor_is_open(memory->write_end);
}

static bool copy_through_pipe(const struct rs_memory *memory, const struct iovec *places, size_t count, char *into,
                              size_t length)
{
    /* Not through libc, where a sanitizer would look at the addresses. */
    long written = syscall(SYS_writev, rs_descriptor_fd(memory->write_end), places, count);
    /* Even a write that failed may have left something in the pipe. */
    return read(rs_descriptor_fd(memory->read_end), into, length) == (ssize_t)length && written == (long)length;
}

static void copy_singly(const struct rs_memory *memory, const struct iovec *places, size_t count, char *into)
{
    for (const struct iovec *place = places; place < places + count; into += place++->iov_len) {
        size_t length = place->iov_len;
        bool copied = memory->write_end.number >= 0 ? copy_through_pipe(memory, place, 1, into, length)
                                                    : pread(rs_descriptor_fd(memory->read_end), into, length,
                                                            (off_t)(uintptr_t)place->iov_base) == (ssize_t)length;
        if (!copied) {
            memset(into, 0, length);
        }
    }
}

void rs_memory_fetch(struct rs_memory *memory)
{
    char *into = memory->copies + memory->fetched;
    size_t length = memory->used - memory->fetched;
    bool can_go_together = memory->write_end.number >= 0 && memory->wanted_count > 1;
    if (!can_go_together || !copy_through_pipe(memory, memory->wanted, memory->wanted_count, into, length)) {
        copy_singly(memory, memory->wanted, memory->wanted_count, into);
    }
    memory->fetched = memory->used;
    memory->wanted_count = 0;
}

const char *rs_memory_want(struct rs_memory *memory, uint64_t address, size_t length)
{
    if (address < FIRST_ADDRESS || length == 0 || length > sizeof memory->copies - memory->used) {
        return zeros;
    }
    if (memory->wanted_count == RS_MAX_PLACES || memory->used - memory->fetched + length > RS_LONGEST_READ) {
        rs_memory_fetch(memory);
    }
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): only the kernel follows it */
    memory->wanted[memory->wanted_count++] = (struct iovec){(void *)(uintptr_t)address, length};
    memory->used += length;
    return memory->copies + memory->used - length;
}

const char *rs_memory_read(struct rs_memory *memory, uint64_t address, size_t length)
{
    const char *copy = rs_memory_want(memory, address, length);
    rs_memory_fetch(memory);
    return copy;
}

void rs_memory_forget(struct rs_memory *memory)
{
    memory->wanted_count = 0;
    memory->fetched = 0;
    memory->used = 0;
}

uint64_t rs_u64_at(const char *copy, size_t offset)
{
    uint64_t value = 0;
    memcpy(&value, copy + offset, sizeof value);
    return value;
}

int32_t rs_i32_at(const char *copy, size_t offset)
{
    int32_t value = 0;
    memcpy(&value, copy + offset, sizeof value);
    return value;
}
