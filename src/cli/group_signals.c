#include "cli/group_signals.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Slurm and systemd signal a job's processes one after another. */
#define SIGNAL_SPREAD_NS (100 * RS_MS)
#define ANSWER_TIMEOUT_S 5

static _Noreturn void answer(int socket)
{
    siginfo_t asked;
    while (recv(socket, &asked, sizeof asked, 0) == sizeof asked) {
        sigset_t wanted;
        siginfo_t got;
        sigemptyset(&wanted);
        sigaddset(&wanted, asked.si_signo);
        bool has_it = sigtimedwait(&wanted, &got, &(struct timespec){.tv_nsec = SIGNAL_SPREAD_NS}) > 0 &&
                      got.si_pid == asked.si_pid;
        send(socket, &has_it, sizeof has_it, MSG_NOSIGNAL);
    }
    _exit(0);
}

/* So that `pkill` matches this process when it matches the job, and not when it matches `rankscope` alone. */
static void drop_own_name(char *const *command)
{
    prctl(PR_SET_NAME, "group-signals");
    memset(program_invocation_name, ' ', (size_t)(command[0] - program_invocation_name));
}

struct rs_group_signals rs_group_signals_start(char *const *command)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        return (struct rs_group_signals){-1, -1};
    }
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        drop_own_name(command);
        answer(ends[1]);
    }
    close(ends[1]);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ANSWER_TIMEOUT_S}, sizeof(struct timeval));
    return (struct rs_group_signals){pid, ends[0]};
}

bool rs_signal_reached_group(const struct rs_group_signals *group, const siginfo_t *signal)
{
    bool has_it = false;
    if (send(group->socket, signal, sizeof *signal, MSG_NOSIGNAL) > 0 &&
        recv(group->socket, &has_it, sizeof has_it, 0) <= 0) {
        /* A late answer must not pass for the next one. */
        shutdown(group->socket, SHUT_RDWR);
    }
    return has_it;
}

void rs_group_signals_stop(const struct rs_group_signals *group)
{
    if (group->pid > 0) {
        kill(group->pid, SIGKILL);
        waitpid(group->pid, NULL, 0);
    }
    close(group->socket);
}
