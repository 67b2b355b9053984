#include "cli/hook.h"

#include "base/clock.h"
#include "base/units.h"
#include "cli/terminal.h"

#include <linux/memfd.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_WAITING 256
#define FINISH_POLL_NS (10 * RS_MS)

/* Its output goes to standard error, to keep ours clean, and it has a process group that a time-out can end whole. */
static int spawn(struct rs_hook *hook, int input)
{
    char *command = (char *)hook->command;
    char *as_program[] = {command, NULL};
    char *through_shell[] = {"/bin/sh", "-c", command, NULL};
    bool is_program = strchr(command, '/') != NULL && strchr(command, ' ') != NULL && access(command, X_OK) == 0;
    char **arguments = is_program ? as_program : through_shell;

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    int failure = posix_spawn(&hook->running, arguments[0], &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

/* A file in memory, unlike a pipe, cannot fill up when the command does not read. */
static void start(struct rs_hook *hook, const char *line)
{
    int input = (int)syscall(SYS_memfd_create, "finding", MFD_CLOEXEC); /* old glibc has no wrapper */
    bool is_ready = input >= 0 && rs_write_all(input, line, strlen(line)) && lseek(input, 0, SEEK_SET) == 0;
    int failure = is_ready ? spawn(hook, input) : errno;
    if (failure != 0) {
        hook->running = 0;
        rs_say("cannot run '%s': %s", hook->command, strerror(failure));
    }
    if (input >= 0) {
        close(input);
    }
    hook->started_ns = rs_monotonic_ns();
}

static void reap(struct rs_hook *hook)
{
    int status = 0;
    if (waitpid(hook->running, &status, WNOHANG) == 0) {
        if (rs_monotonic_ns() - hook->started_ns < hook->limit_ns) {
            return;
        }
        kill(-hook->running, SIGKILL);
        waitpid(hook->running, &status, 0);
        rs_say("'%s' was ended after %s", hook->command, rs_show_duration(hook->limit_ns).text);
    } else if (WIFSIGNALED(status)) {
        rs_say("'%s' was ended by signal %d", hook->command, WTERMSIG(status));
    } else if (WEXITSTATUS(status) != 0) {
        rs_say("'%s' failed with status %d", hook->command, WEXITSTATUS(status));
    }
    hook->running = 0;
}

void rs_hook_tend(struct rs_hook *hook)
{
    if (hook->running != 0) {
        reap(hook);
    }
    if (hook->running == 0 && hook->waiting.count > 0) {
        char *line = hook->waiting.items[0];
        memmove(hook->waiting.items, hook->waiting.items + 1, --hook->waiting.count * sizeof line);
        start(hook, line);
        free(line);
    }
}

void rs_hook_send(struct rs_hook *hook, const char *line)
{
    if (hook->waiting.count < MOST_WAITING) {
        RS_VEC_PUSH(&hook->waiting, rs_format("%s", line));
    } else {
        rs_say("'%s' is %d findings behind, and is not told of this one", hook->command, MOST_WAITING);
    }
    rs_hook_tend(hook);
}

void rs_hook_finish(struct rs_hook *hook)
{
    while (hook->running != 0 || hook->waiting.count > 0) {
        rs_sleep_ns(FINISH_POLL_NS);
        rs_hook_tend(hook);
    }
    RS_VEC_FREE(&hook->waiting);
}
