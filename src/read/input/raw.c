/* The bottom stages: a descriptor, or memory. */
#include "read/input/stage.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct file {
    struct rs_stage stage;
    int fd;
};

struct memory {
    struct rs_stage stage;
    const char *at;
    size_t left;
};

static void count_raw(struct rs_chain *chain, int64_t bytes)
{
    chain->raw_bytes += bytes;
    _Atomic int64_t *counter = chain->counter;
    if (counter != NULL) {
        *counter += bytes;
    }
}

static size_t read_file(struct rs_stage *stage, char *buffer, size_t length)
{
    ssize_t got;
    do {
        got = read(((struct file *)stage)->fd, buffer, length);
    } while (got < 0 && errno == EINTR);
    if (got < 0) {
        rs_stage_fail(stage, "reading failed: %m");
        return 0;
    }
    count_raw(stage->chain, got);
    return (size_t)got;
}

static int64_t seek_file(struct rs_stage *stage, int64_t length)
{
    int fd = ((struct file *)stage)->fd;
    struct stat status;
    off_t at = lseek(fd, 0, SEEK_CUR);
    if (at < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) {
        return 0;
    }
    int64_t step = RS_MIN(length, status.st_size - at);
    if (step <= 0 || lseek(fd, step, SEEK_CUR) < 0) {
        return 0;
    }
    count_raw(stage->chain, step);
    return step;
}

static void close_file(struct rs_stage *stage)
{
    int fd = ((struct file *)stage)->fd;
    if (fd != STDIN_FILENO) {
        close(fd);
    }
}

struct rs_stage *rs_stage_file(struct rs_chain *chain, int fd)
{
    struct file *file = rs_stage_new(sizeof *file, NULL, read_file);
    file->stage.chain = chain;
    file->stage.seek = seek_file;
    file->stage.release = close_file;
    file->fd = fd;
    return &file->stage;
}

static size_t read_memory(struct rs_stage *stage, char *buffer, size_t length)
{
    struct memory *memory = (struct memory *)stage;
    length = RS_MIN(length, memory->left);
    if (length > 0) {
        memcpy(buffer, memory->at, length);
        memory->at += length;
        memory->left -= length;
        count_raw(stage->chain, (int64_t)length);
    }
    return length;
}

struct rs_stage *rs_stage_memory(struct rs_chain *chain, const void *data, size_t length)
{
    struct memory *memory = rs_stage_new(sizeof *memory, NULL, read_memory);
    memory->stage.chain = chain;
    memory->at = data;
    memory->left = length;
    return &memory->stage;
}
