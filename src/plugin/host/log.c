#include "plugin/host/log.h"

#include "base/text.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define LONGEST_MESSAGE 1024

/* A job that has closed it may get its number for a file. Python and most libraries mark theirs to close on exec. */
static bool has_standard_error(void)
{
    return fcntl(STDERR_FILENO, F_GETFD) == 0;
}

static bool is_safe_to_write(size_t length)
{
    struct pollfd log = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (poll(&log, 1, 0) != 1 || log.revents != POLLOUT) {
        return false;
    }
    struct stat status;
    struct rlimit limit;
    bool is_limited = fstat(log.fd, &status) == 0 && S_ISREG(status.st_mode) && getrlimit(RLIMIT_FSIZE, &limit) == 0;
    return !is_limited || (rlim_t)status.st_size + length <= limit.rlim_cur;
}

void rs_log(const char *format, ...)
{
    char message[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    struct rs_out line = {0};
    rs_put(&line, "rankscope: ");
    rs_put_printable(&line, message);
    rs_put_char(&line, '\n');
    if (line.error == 0 && has_standard_error() && is_safe_to_write(line.length)) {
        rs_write_all(STDERR_FILENO, line.data, line.length);
    }
    rs_out_free(&line);
}
