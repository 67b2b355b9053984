#include "cli/doctor/capture.h"

#include "base/clock.h"
#include "base/intern.h"
#include "base/text.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* Python can be slow to start from a shared disk. */
#define PATIENCE_SECONDS 30
#define MOST_OUTPUT RS_MIB

static _Noreturn void be_child(rs_child_work *work, const void *context, int output)
{
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    /* It outlives exec, and ends a child that has closed its output and stays. */
    alarm(PATIENCE_SECONDS + 1);
    _exit(work(context));
}

static bool read_to_the_end(int fd, struct rs_out *output, struct rs_error *error)
{
    int64_t deadline_ns = rs_monotonic_ns() + PATIENCE_SECONDS * RS_SECOND;
    while (output->length < (size_t)MOST_OUTPUT) {
        int left_ms = (int)(RS_MAX(deadline_ns - rs_monotonic_ns(), 0) / RS_MS);
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, left_ms) == 0) {
            return rs_fail(error, "it did not finish in %d s", PATIENCE_SECONDS);
        }
        char bytes[4096];
        ssize_t length = read(fd, bytes, sizeof bytes);
        if (length <= 0) {
            return true;
        }
        rs_put_bytes(output, bytes, (size_t)length);
    }
    return rs_fail(error, "it printed without end");
}

static bool explain_status(int status, struct rs_out *output, struct rs_error *error)
{
    if (WIFSIGNALED(status)) {
        return rs_fail(error, "it was killed: %s", strsignal(WTERMSIG(status)));
    }
    const char *said = rs_captured_line(output, "");
    return status == 0 ||
           (said != NULL ? rs_fail(error, "%s", said) : rs_fail(error, "it ended with status %d", WEXITSTATUS(status)));
}

bool rs_capture(rs_child_work *work, const void *context, struct rs_out *output, struct rs_error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return rs_fail_errno(error, "cannot make a pipe");
    }
    signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child == 0) {
        be_child(work, context, ends[1]);
    }
    bool is_complete = child > 0 || rs_fail_errno(error, "cannot start a process");
    close(ends[1]);
    is_complete = is_complete && read_to_the_end(ends[0], output, error);
    close(ends[0]);
    int status = 0;
    if (child > 0) {
        if (!is_complete) {
            kill(child, SIGKILL);
        }
        waitpid(child, &status, 0);
    }
    return is_complete && explain_status(status, output, error);
}

const char *rs_captured_line(struct rs_out *output, const char *prefix)
{
    for (const char *line = rs_out_text(output); *line != '\0'; line += strspn(line, "\n")) {
        size_t length = strcspn(line, "\n");
        if (rs_starts_with(line, prefix)) {
            return rs_intern_bytes(line + strlen(prefix), length - strlen(prefix));
        }
        line += length;
    }
    return NULL;
}
