#include "sim/nccl/processes.h"

#include "base/clock.h"
#include "sim/nccl/replay.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Time for each process to start and load the plugin before the job's first operation. */
#define START_UP_NS (200 * RS_MS)
#define START_UP_PER_RANK_NS (25 * RS_MS)

struct launch {
    const struct rs_job *job;
    const char *plugin_path;
    const char *folder;
    int64_t job_ns;
    int64_t monotonic_ns;
};

static void set_number(const char *name, int32_t value)
{
    char text[sizeof "-2147483648"];
    snprintf(text, sizeof text, "%d", value);
    setenv(name, text, true);
}

static _Noreturn void run_rank(const struct launch *launch, const struct rs_rank *rank)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    set_number("RANK", rank->who.rank);
    set_number("WORLD_SIZE", launch->job->world_size);
    setenv("RANKSCOPE_DIR", launch->folder, true);
    setenv("RANKSCOPE_HOST", rank->who.host, true);
    setenv("RANKSCOPE_JOB", rank->who.job, false);
    struct rs_fake_nccl nccl;
    struct rs_error error;
    if (!rs_fake_nccl_load(&nccl, launch->plugin_path, &error)) {
        fprintf(stderr, "rankscope: %s\n", error.message);
        _exit(EXIT_FAILURE);
    }
    rs_sim_replay_rank(&nccl, rank, launch->job_ns, launch->monotonic_ns);
    if (rank->exit_ns == RS_NO_TIME) {
        rs_sleep_until(RS_MAX(rank->alive_ns, launch->job_ns) - launch->job_ns + launch->monotonic_ns);
        raise(SIGKILL);
    }
    _exit(EXIT_SUCCESS);
}

static int64_t first_enqueue(const struct rs_job *job)
{
    int64_t first_ns = job->first_ns;
    RS_VEC_FOR (rank, &job->ranks) {
        RS_VEC_FOR (op, &(*rank)->ops) {
            first_ns = RS_MIN(first_ns, op->enqueue_ns);
        }
    }
    return first_ns;
}

static bool wait_for_rank(pid_t pid, const struct rs_rank *rank, struct rs_error *error)
{
    int status = 0;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
    }
    bool was_killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    bool ended_as_planned = rank->exit_ns == RS_NO_TIME ? was_killed : status == 0;
    return ended_as_planned || rs_fail(error, "the process of simulated rank %d failed", rank->who.rank);
}

bool rs_sim_replay_job(const struct rs_job *job, const char *plugin_path, const char *folder, struct rs_error *error)
{
    int64_t start_up_ns = START_UP_NS + START_UP_PER_RANK_NS * (int64_t)job->ranks.count;
    struct launch launch = {job, plugin_path, folder, first_enqueue(job), rs_monotonic_ns() + start_up_ns};
    RS_VEC(pid_t) pids = {0};
    bool succeeded = true;
    for (size_t slot = 0; succeeded && slot < job->ranks.count; slot++) {
        pid_t pid = fork();
        if (pid == 0) {
            run_rank(&launch, job->ranks.items[slot]);
        }
        succeeded = pid > 0 || rs_fail_errno(error, "cannot start a process");
        if (succeeded) {
            RS_VEC_PUSH(&pids, pid);
        }
    }
    for (size_t slot = 0; slot < pids.count; slot++) {
        struct rs_error later;
        succeeded &= wait_for_rank(pids.items[slot], job->ranks.items[slot], succeeded ? error : &later);
    }
    RS_VEC_FREE(&pids);
    return succeeded;
}
