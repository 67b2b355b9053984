/* The plugin itself, loaded in a child process and called as NCCL would call it. */
#include "base/clock.h"
#include "base/intern.h"
#include "base/text.h"
#include "cli/doctor/capture.h"
#include "cli/doctor/checks.h"
#include "cli/scratch.h"
#include "library/runs.h"
#include "sim/nccl/library.h"

#include <stdio.h>
#include <unistd.h>

#define OPERATIONS 8
#define OPERATION_NS RS_MS
#define CHANNELS 2
#define RANKS 2

struct trial {
    const char *plugin;
    const char *folder;
};

/* No made-up operation may reach the job's folder, its socket or another plugin. */
static void use_default_settings(const char *folder)
{
    for (char **variable = environ; *variable != NULL;) {
        if (rs_starts_with(*variable, RS_SETTING_PREFIX) && strchr(*variable, '=') != NULL) {
            unsetenv(rs_intern_bytes(*variable, strcspn(*variable, "=")));
            variable = environ;
        } else {
            variable++;
        }
    }
    setenv("RANKSCOPE_DIR", folder, true);
}

static int trace_operations(const void *context)
{
    const struct trial *trial = context;
    use_default_settings(trial->folder);
    struct rs_fake_nccl nccl;
    struct rs_error error;
    if (!rs_fake_nccl_load(&nccl, trial->plugin, &error)) {
        dprintf(STDERR_FILENO, "%s\n", error.message);
        return EXIT_FAILURE;
    }
    struct rs_fake_comm comm = rs_fake_comm_init(&nccl, 1, "doctor", RANKS, 0);
    for (int seq = 0; seq < OPERATIONS; seq++) {
        struct rs_fake_task task = {RS_OP_ALL_REDUCE, RS_DTYPE_FLOAT32, CHANNELS, RS_UNKNOWN, RS_MIB, seq};
        rs_fake_enqueue(&comm, &task, 1);
        rs_fake_kernel_start(&comm, &task, (uint64_t)rs_unix_ns());
        rs_sleep_ns(OPERATION_NS);
        rs_fake_kernel_stop(&comm, &task, (uint64_t)rs_unix_ns());
    }
    rs_fake_comm_destroy(&comm);
    return EXIT_SUCCESS;
}

static bool read_back(const char *folder, struct rs_error *error)
{
    struct rs_job job = {0};
    struct rs_load_request request = {.paths = (char *[]){(char *)folder}, .path_count = 1};
    if (!rs_load_input(request, NULL, NULL, &job, error)) {
        return false;
    }
    int timed = 0;
    RS_VEC_FOR (rank, &job.ranks) {
        RS_VEC_FOR (op, &(*rank)->ops) {
            timed += op->state == RS_STATE_DONE && op->timing == RS_TIMING_GPU;
        }
    }
    rs_job_free(&job);
    return timed == OPERATIONS || rs_fail(error, "the trace has the times of %d of %d operations", timed, OPERATIONS);
}

void rs_check_by_trial(struct rs_checkup *checkup, const char *plugin)
{
    checkup->topic = "trial";
    struct rs_error error;
    struct trial trial = {plugin, rs_make_scratch("doctor", &error)};
    if (trial.folder == NULL) {
        rs_check_fix(rs_check(checkup, RS_CHECK_WARNING, "the plugin was not tried: %s", error.message),
                     "set TMPDIR to a folder that can be written");
        return;
    }
    struct rs_out output = {0};
    if (rs_capture(trace_operations, &trial, &output, &error) && read_back(trial.folder, &error)) {
        rs_check(checkup, RS_CHECK_OK, "the plugin traced %d simulated operations, and they read back", OPERATIONS);
    } else {
        const char *logged = rs_captured_line(&output, "rankscope: ");
        rs_check_fix(rs_check(checkup, RS_CHECK_PROBLEM, "the plugin does not work here: %s",
                              logged != NULL ? logged : error.message),
                     "install rankscope again inside the job's own image; the wheel suits the most systems");
    }
    rs_out_free(&output);
    rs_remove_scratch(trial.folder);
}
