#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_BYTES 4096
#define ONLY_OWNER_WRITES 0644

bool rs_make_folder(const char *path, struct rs_error *error)
{
    char prefix[PATH_MAX];
    size_t length = strlen(path);
    if (length == 0 || length >= sizeof prefix) {
        return rs_fail(error, "cannot create '%s': the name is empty or too long", path);
    }
    memcpy(prefix, path, length + 1);
    for (size_t end = 1; end <= length; end++) {
        if (path[end] != '/' && path[end] != '\0') {
            continue;
        }
        prefix[end] = '\0';
        if (mkdir(prefix, 0777) != 0 && errno != EEXIST && access(prefix, F_OK) != 0) {
            return rs_fail_errno(error, "cannot create %s", prefix);
        }
        prefix[end] = path[end];
    }
    struct stat status;
    bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    return is_folder || rs_fail(error, "cannot create %s: it exists and is not a folder", path);
}

bool rs_replace_file(const char *path, const void *data, size_t length, struct rs_error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        return rs_fail(error, "cannot write %s: it exists and is not a regular file", path);
    }
    struct rs_out out;
    if (!rs_out_open_draft(&out, path, ONLY_OWNER_WRITES, error)) {
        return false;
    }
    rs_put_bytes(&out, data, length);
    return rs_out_close(&out, error);
}

bool rs_read_all(int fd, size_t limit, struct rs_out *content)
{
    for (size_t total = 0; total <= limit;) {
        char *room = rs_out_reserve(content, READ_BYTES);
        ssize_t got = room == NULL ? -1 : read(fd, room, READ_BYTES);
        if (got <= 0) {
            return got == 0;
        }
        content->length += got;
        total += got;
    }
    errno = EFBIG;
    return false;
}

bool rs_read_file(const char *path, size_t limit, struct rs_out *content, struct rs_error *error)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool done = (fd >= 0 && rs_read_all(fd, limit, content)) || rs_fail_errno(error, "cannot read %s", path);
    if (fd >= 0) {
        close(fd);
    }
    return done;
}
