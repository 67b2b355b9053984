#include "cli/child.h"

#include "cli/terminal.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define STATUS_FOR_SIGNAL 128

static const int passed_on[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

static int wait_and_pass_on(pid_t child, const sigset_t *awaited)
{
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        siginfo_t signal;
        /* The terminal signals the whole process group, so the child has those already. */
        if (sigwaitinfo(awaited, &signal) > 0 && signal.si_signo != SIGCHLD && signal.si_code != SI_KERNEL) {
            kill(child, signal.si_signo);
        }
    }
    return WIFSIGNALED(status) ? STATUS_FOR_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}

static int spawn(char *const *arguments, const sigset_t *mask, pid_t *child)
{
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int failure = posix_spawnp(child, arguments[0], NULL, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

int rs_run_child(char *const *arguments)
{
    sigset_t awaited;
    sigset_t before;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (size_t i = 0; i < RS_COUNT_OF(passed_on); i++) {
        sigaddset(&awaited, passed_on[i]);
    }
    /* Inherited as ignored, it would throw the child's status away. */
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &awaited, &before);
    pid_t child = 0;
    int failure = spawn(arguments, &before, &child);
    int status = failure == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    if (failure == 0) {
        status = wait_and_pass_on(child, &awaited);
    } else {
        rs_say("cannot run %s: %s", arguments[0], strerror(failure));
    }
    while (sigtimedwait(&awaited, NULL, &(struct timespec){0}) > 0) {
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}
