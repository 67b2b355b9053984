/* Preloaded, it makes writes to .rsc files fail as a full disk does (BAD_DISK=full), or never return (BAD_DISK=stuck).
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_trace(int fd)
{
    char link[64];
    char path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, ".rsc") != NULL;
}

static void count_failure(const char *flag)
{
    int fd = open(flag, O_WRONLY | O_APPEND);
    syscall(SYS_write, fd, "!", 1);
    close(fd);
}

/*
 * The disk is bad while the file that BAD_DISK_WHILE names exists. A full one takes half of a write first, and adds a
 * byte to that file for each that fails.
 */
__attribute__((visibility("default"))) ssize_t write(int fd, const void *buf, size_t n)
{
    static _Thread_local int was_cut;
    const char *mode = getenv("BAD_DISK");
    const char *flag = getenv("BAD_DISK_WHILE");
    if (mode == NULL || flag == NULL || !is_trace(fd)) {
        return syscall(SYS_write, fd, buf, n);
    }
    while (strcmp(mode, "stuck") == 0 && access(flag, F_OK) == 0) {
        usleep(10000);
    }
    if (access(flag, F_OK) != 0) {
        return syscall(SYS_write, fd, buf, n);
    }
    was_cut = !was_cut;
    if (was_cut) {
        return syscall(SYS_write, fd, buf, n / 2);
    }
    count_failure(flag);
    errno = ENOSPC;
    return -1;
}
