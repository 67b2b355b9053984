#include "base/out.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MEMORY_FIRST_BYTES 256
#define FILE_BUFFER_BYTES ((size_t)(256 * RS_KIB))
#define MAX_UINT64_DIGITS 20
/* Above this a double times 10^9 no longer fits 64 bits. */
#define MAX_EXACT_DECIMAL 1e10

struct rs_out rs_out_to_fd(int fd, const char *name)
{
    return (struct rs_out){.fd = fd, .path = name};
}

bool rs_out_open_draft(struct rs_out *out, const char *path, mode_t mode, struct rs_error *error)
{
    struct rs_hidden_draft *draft = malloc(sizeof *draft);
    if (draft == NULL) {
        return rs_fail_errno(error, "cannot write %s", path);
    }
    const char *slash = strrchr(path, '/');
    int folder_length = slash != NULL ? (int)(slash + 1 - path) : 0;
    /* The time tells apart processes of one id, on hosts that share the folder. */
    bool fits = snprintf(draft->target, PATH_MAX, "%s", path) < PATH_MAX &&
                snprintf(draft->path, PATH_MAX, "%.*s.rankscope-%d-%llx.tmp", folder_length, path, getpid(),
                         (unsigned long long)rs_unix_ns()) < PATH_MAX;
    errno = ENAMETOOLONG;
    int fd = fits ? open(draft->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode) : -1;
    if (fd < 0) {
        rs_fail_errno(error, "cannot write %s", path);
        free(draft);
        return false;
    }
    *out = (struct rs_out){.fd = fd, .path = path, .draft = draft};
    return true;
}

bool rs_out_open(struct rs_out *out, const char *path, struct rs_error *error)
{
    if (path == NULL || strcmp(path, "-") == 0) {
        *out = rs_out_to_fd(STDOUT_FILENO, "standard output");
        return true;
    }
    struct stat old;
    char target[PATH_MAX];
    if (lstat(path, &old) != 0) {
        return rs_out_open_draft(out, path, DEFFILEMODE, error);
    }
    if (realpath(path, target) != NULL && stat(target, &old) == 0 && S_ISREG(old.st_mode) &&
        access(target, W_OK) == 0) {
        bool opened = rs_out_open_draft(out, target, old.st_mode & ACCESSPERMS, error);
        out->path = opened ? path : NULL;
        return opened;
    }
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, DEFFILEMODE);
    if (fd < 0) {
        return rs_fail_errno(error, "cannot write %s", path);
    }
    *out = rs_out_to_fd(fd, path);
    return true;
}

bool rs_write_all(int fd, const void *data, size_t length)
{
    const char *at = data;
    while (length > 0) {
        ssize_t written = write(fd, at, length);
        if (written < 0 && errno != EINTR) {
            return false;
        }
        if (written > 0) {
            at += written;
            length -= written;
        }
    }
    return true;
}

bool rs_out_flush(struct rs_out *out)
{
    if (out->path != NULL) {
        if (out->error == 0 && !rs_write_all(out->fd, out->data, out->length)) {
            out->error = errno;
        }
        out->length = 0;
    }
    return out->error == 0;
}

bool rs_out_close(struct rs_out *out, struct rs_error *error)
{
    rs_out_flush(out);
    if (out->path != NULL && out->fd > STDERR_FILENO && close(out->fd) != 0 && out->error == 0) {
        out->error = errno;
    }
    out->fd = -1;
    if (out->draft != NULL && out->error == 0 && rename(out->draft->path, out->draft->target) != 0) {
        out->error = errno;
    }
    const char *path = out->path != NULL ? out->path : "to memory";
    int failure = out->error;
    rs_out_free(out);
    return failure == 0 || rs_fail(error, "cannot write %s: %s", path, strerror(failure));
}

void rs_out_free(struct rs_out *out)
{
    if (out->draft != NULL) {
        if (out->fd >= 0) {
            close(out->fd);
        }
        unlink(out->draft->path);
        free(out->draft);
    }
    free(out->data);
    *out = (struct rs_out){0};
}

const char *rs_out_text(struct rs_out *out)
{
    char *end = rs_out_reserve(out, 1);
    if (end == NULL) {
        return "";
    }
    *end = '\0';
    return out->data;
}

bool rs_out_make_room(struct rs_out *out, size_t bytes)
{
    if (!rs_out_flush(out)) {
        return false;
    }
    if (out->capacity - out->length > bytes) {
        return true;
    }
    size_t usual = out->path != NULL ? FILE_BUFFER_BYTES : RS_MAX(MEMORY_FIRST_BYTES, out->capacity * 2);
    size_t capacity = RS_MAX(usual, out->length + bytes + 1);
    char *data = realloc(out->data, capacity);
    if (data == NULL) {
        out->error = ENOMEM;
        return false;
    }
    out->data = data;
    out->capacity = capacity;
    return true;
}

static void put_digits(struct rs_out *out, uint64_t value, int at_least)
{
    char digits[MAX_UINT64_DIGITS];
    char *first = digits + sizeof digits;
    for (; value > 0 || at_least > 0; value /= 10, at_least--) {
        *--first = (char)('0' + value % 10);
    }
    rs_put_bytes(out, first, digits + sizeof digits - first);
}

void rs_put_uint(struct rs_out *out, uint64_t value)
{
    put_digits(out, value, 1);
}

void rs_put_int(struct rs_out *out, int64_t value)
{
    if (value < 0) {
        rs_put_char(out, '-');
    }
    rs_put_uint(out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void rs_put_decimal(struct rs_out *out, double value, int decimals)
{
    double size = value < 0 ? -value : value;
    if (!(size < MAX_EXACT_DECIMAL)) {
        rs_printf(out, "%.0f", value);
        return;
    }
    uint64_t scale = 1;
    for (int i = 0; i < decimals; i++) {
        scale *= 10;
    }
    uint64_t scaled = ((uint64_t)(size * (double)scale * 2) + 1) / 2;
    if (value < 0 && scaled > 0) {
        rs_put_char(out, '-');
    }
    rs_put_uint(out, scaled / scale);
    uint64_t fraction = scaled % scale;
    if (fraction == 0) {
        return;
    }
    for (; fraction % 10 == 0; fraction /= 10) {
        decimals--;
    }
    rs_put_char(out, '.');
    put_digits(out, fraction, decimals);
}

RS_PRINTF(2, 0) static void put_formatted(struct rs_out *out, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, arguments);
    char *room = length < 0 ? NULL : rs_out_reserve(out, (size_t)length + 1);
    if (room != NULL) {
        out->length += vsnprintf(room, (size_t)length + 1, format, again);
    }
    va_end(again);
}

void rs_printf(struct rs_out *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put_formatted(out, format, arguments);
    va_end(arguments);
}
