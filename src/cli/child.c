#include "cli/child.h"

#include "base/clock.h"
#include "cli/group_signals.h"
#include "cli/terminal.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define STATUS_FOR_SIGNAL 128

/* These stop and continue this process with the rest of its group. Every other signal is passed on. */
static const int job_control_signals[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT};

static bool asks_to_stop(int signal)
{
    return signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM || signal == SIGXCPU;
}

static void note_signal(struct rs_termination *termination, int signal)
{
    if (asks_to_stop(signal) && termination->parent_signal == RS_UNKNOWN) {
        termination->parent_signal = signal;
        termination->stopped_ns = rs_unix_ns();
    }
}

static void wait_and_pass_on(pid_t child, const struct rs_group_signals *group, const sigset_t *awaited,
                             struct rs_termination *termination)
{
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        siginfo_t signal;
        if (sigwaitinfo(awaited, &signal) < 0 || signal.si_signo == SIGCHLD) {
            continue;
        }
        note_signal(termination, signal.si_signo);
        bool has_it_already = rs_signal_reached_group(group, &signal) && getpgid(child) == getpgrp();
        if (!has_it_already) {
            kill(child, signal.si_signo);
        }
    }
    termination->pid = child;
    termination->status = WIFSIGNALED(status) ? RS_UNKNOWN : WEXITSTATUS(status);
    termination->signal = WIFSIGNALED(status) ? WTERMSIG(status) : RS_UNKNOWN;
}

static int say_cannot_run(const char *program)
{
    int status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    rs_say("cannot run %s: %s", program, strerror(errno));
    return status;
}

/* Not posix_spawnp(), which refuses a script that has no #! line. A shell and env run one. */
static pid_t start(char *const *arguments, const sigset_t *mask)
{
    pid_t child = fork();
    if (child == 0) {
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvp(arguments[0], arguments);
        _exit(say_cannot_run(arguments[0]));
    }
    return child;
}

int rs_run_child(char *const *arguments, struct rs_termination *termination)
{
    *termination = RS_BLANK(termination);
    termination->role = RS_PROCESS_COMMAND;
    termination->start_ns = rs_unix_ns();
    sigset_t awaited;
    sigset_t before;
    sigfillset(&awaited);
    for (size_t i = 0; i < RS_COUNT_OF(job_control_signals); i++) {
        sigdelset(&awaited, job_control_signals[i]);
    }
    /* Inherited as ignored, it would throw the child's status away. */
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &awaited, &before);
    struct rs_group_signals group = rs_group_signals_start(arguments);
    pid_t child = start(arguments, &before);
    if (child > 0) {
        wait_and_pass_on(child, &group, &awaited, termination);
    } else {
        termination->status = say_cannot_run(arguments[0]);
    }
    rs_group_signals_stop(&group);
    for (int signal = 0; (signal = sigtimedwait(&awaited, NULL, &(struct timespec){0})) > 0;) {
        note_signal(termination, signal);
    }
    termination->end_ns = rs_unix_ns();
    sigprocmask(SIG_SETMASK, &before, NULL);
    return (int)(termination->signal != RS_UNKNOWN ? STATUS_FOR_SIGNAL + termination->signal : termination->status);
}
