#include "plugin/host/descriptor.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * New files get the lowest free numbers, so the job does not get one of these between a check and the use that follows.
 * The usual limit is 1024.
 */
#define FIRST_KEPT_NUMBER 768

/*
 * The owner is who would get the file's SIGIO, and serves here only as a mark. An inode would not do: every inotify and
 * epoll descriptor has the same one, and fstat() makes NFS write back.
 */
static pid_t owner_of(int fd)
{
    struct f_owner_ex owner = {0};
    return fcntl(fd, F_GETOWN_EX, &owner) == 0 ? owner.pid : -1;
}

struct rs_descriptor rs_descriptor_keep(int fd)
{
    if (fd < 0) {
        return RS_NO_DESCRIPTOR;
    }
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_KEPT_NUMBER);
    if (moved >= 0) {
        close(fd);
        fd = moved;
    }
    fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, (pid_t)syscall(SYS_gettid)});
    return (struct rs_descriptor){fd, owner_of(fd)};
}

bool rs_descriptor_is_open(struct rs_descriptor descriptor)
{
    return descriptor.number >= 0 && owner_of(descriptor.number) == descriptor.owner;
}

int rs_descriptor_fd(struct rs_descriptor descriptor)
{
    return rs_descriptor_is_open(descriptor) ? descriptor.number : -1;
}

void rs_descriptor_close(struct rs_descriptor *descriptor)
{
    if (rs_descriptor_is_open(*descriptor)) {
        close(descriptor->number);
    }
    *descriptor = RS_NO_DESCRIPTOR;
}
