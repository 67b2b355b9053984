#include "cli/doctor/releases.h"

#include "base/environment.h"
#include "base/intern.h"
#include "cli/plugin_path.h"
#include "plugin/abi/nccl.h"

#define FIRST(minor) RS_RELEASE_NUMBER(2, minor, 0)
#define LAST(minor) RS_RELEASE_NUMBER(2, minor, 99)
#define STILL INT32_MAX

enum vendor {
    NCCL = 1,
    RCCL = 2,
    BOTH = NCCL | RCCL,
};

enum setter {
    NOBODY,
    RUN_AND_ENV,
    THE_PLUGIN,
};

/* By the newest profiler interface that the library has. */
static const struct interface {
    const char *nccl;
    const char *rccl;
    const char *shows;
} interfaces[RS_NEWEST_ABI + 1] = {
    {"up to 2.22", "ROCm 6.4 and older", "nothing: it cannot load a profiler plugin"},
    {"2.23", "", "calls, and durations of network work"},
    {"2.24, 2.25", "", "calls, and durations of network work"},
    {"2.26", "ROCm 7.0", "calls, and each kernel's start and end as the host noticed them"},
    {"2.27", "ROCm 7.1, 7.2", "calls, communicators' names and sizes, and kernels by the GPU's clock"},
    {"2.28", "ROCm 7.11 to 7.13", "calls, communicators, kernels by the GPU's clock, and which are graph replays"},
    {"2.29, 2.30", "ROCm 7.14", "calls, communicators, kernels by the GPU's clock, graph replays and copy engines"},
    {"2.31, 2.32", "RCCL 2.31",
     "calls, communicators, kernels by the GPU's clock, graph replays, copy engines, symmetric kernels and user tags"},
};

#define SPOILT_FOR_GOOD                                                                                              \
    "an all-to-all, or a direct call among graph replays, costs its communicator its GPU times, so the verdict can " \
    "be "                                                                                                            \
    "inconclusive"

static const struct trap {
    enum vendor vendor;
    int first;
    int last;
    enum rs_check_status status;
    const char *text;
    const char *fix;      /* or NULL */
    const char *variable; /* that avoids the trap when it has one of these values; or NULL */
    const char *values[2];
    enum setter set_by; /* when the user leaves it unset */
} traps[] = {
    {BOTH, FIRST(23), LAST(25), RS_CHECK_WARNING,
     "there are no kernel events, so operations within one host have no duration, and a GPU that never started cannot "
     "be told from one that is stuck",
     "use 2.27 or later"},
    {BOTH, FIRST(26), LAST(26), RS_CHECK_NOTE,
     "times are the host's, so short operations are inexact, and communicators' sizes are inferred"},
    {NCCL, FIRST(27), LAST(30), RS_CHECK_NOTE, "collectives that run as symmetric-memory kernels have no GPU times"},
    {NCCL, FIRST(26), LAST(27), RS_CHECK_NOTE, SPOILT_FOR_GOOD, "use 2.28 or later"},
    {RCCL, FIRST(26), LAST(30), RS_CHECK_NOTE, SPOILT_FOR_GOOD, "use 2.31 or later"},
    {NCCL,
     FIRST(28),
     LAST(30),
     RS_CHECK_WARNING,
     "with RANKSCOPE_CUDA_EVENTS=off, an all-to-all costs its communicator its GPU times, so the verdict on a "
     "mixture-of-experts job can be inconclusive",
     "unset it, or use 2.31 or later",
     "RANKSCOPE_CUDA_EVENTS",
     {"direct", "graphs"},
     THE_PLUGIN},
    {NCCL,
     FIRST(28),
     LAST(30),
     RS_CHECK_NOTE,
     "a direct call among CUDA graph replays costs the later replays their GPU times, so the verdict on an inference "
     "job can be inconclusive",
     "set RANKSCOPE_CUDA_EVENTS=graphs, which adds two nodes for each captured collective, or use 2.31 or later",
     "RANKSCOPE_CUDA_EVENTS",
     {"graphs"}},
    {NCCL, FIRST(28), LAST(28), RS_CHECK_NOTE, "collectives that run on copy engines have no times"},
    {NCCL,
     FIRST(29),
     LAST(31),
     RS_CHECK_WARNING,
     "with NCCL_ALLGATHERV_ENABLE=1 the plugin asks for no kernel events, since a broadcast could then crash or block "
     "ncclCommDestroy; only direct calls other than broadcasts are timed, by CUDA events",
     "unset it, and the plugin sets NCCL_ALLGATHERV_ENABLE=0",
     "NCCL_ALLGATHERV_ENABLE",
     {"0"},
     THE_PLUGIN},
    {RCCL,
     RS_RELEASE_NUMBER(2, 29, 2),
     LAST(30),
     RS_CHECK_WARNING,
     "broadcasts have no GPU times",
     "set NCCL_ALLGATHERV_ENABLE=0, as 'rankscope run' and 'rankscope env' do",
     "NCCL_ALLGATHERV_ENABLE",
     {"0"},
     RUN_AND_ENV},
    {NCCL, FIRST(31), LAST(31), RS_CHECK_NOTE, "symmetric-memory kernels inside a graph have no GPU times"},
    {NCCL, FIRST(31), STILL, RS_CHECK_NOTE,
     "kernel events slow NCCL itself on messages of 128 KB to 4 MB within a host, with any plugin; "
     "RANKSCOPE_LEVEL=enqueue asks for none"},
    {BOTH, FIRST(31), STILL, RS_CHECK_NOTE, "a job that starts below level gpu cannot be raised to it while it runs"},
    {RCCL, FIRST(27), STILL, RS_CHECK_NOTE,
     "collectives on the DDA path, in builds that have it, are not reported; RCCL_DDA_ENABLE=0 turns that path off",
     .variable = "RCCL_DDA_ENABLE", .values = {"0"}},
};

/* While NCCL_PROFILER_PLUGIN is not ours, the job is going to get its variables from `run` or `env`. */
static bool is_avoided(const struct trap *trap)
{
    const char *value = trap->variable != NULL ? rs_variable(trap->variable) : NULL;
    if (value == NULL) {
        return trap->set_by == THE_PLUGIN || (trap->set_by == RUN_AND_ENV && rs_our_plugin_name() == NULL);
    }
    return strcasecmp(value, trap->values[0]) == 0 ||
           (trap->values[1] != NULL && strcasecmp(value, trap->values[1]) == 0);
}

static void check_interface(struct rs_checkup *checkup, const struct rs_inspected *library)
{
    if (library->abi == 0 && library->version == 0) {
        rs_check_fix(rs_check(checkup, RS_CHECK_WARNING, "its file does not show whether it can load a plugin"),
                     "try a short job under 'rankscope run', with NCCL_DEBUG=INFO");
        return;
    }
    if (library->abi == 0) {
        rs_check_fix(rs_check(checkup, RS_CHECK_PROBLEM, "%s cannot load a profiler plugin", rs_show_release(library)),
                     "use %s, or give 'rankscope why' PyTorch's profiler traces or Flight Recorder dumps",
                     library->is_rccl ? "ROCm 7.0 or later" : "NCCL 2.23 or later (best 2.27 or later)");
        return;
    }
    int abi = RS_MIN(library->abi, RS_NEWEST_ABI);
    rs_check(checkup, RS_CHECK_OK, "profiler ABI v%d shows %s", abi, interfaces[abi].shows);
    if (library->abi > abi) {
        rs_check(checkup, RS_CHECK_NOTE, "it also has ABI v%d, which is newer than this rankscope", library->abi);
    }
}

void rs_check_release(struct rs_checkup *checkup, const struct rs_inspected *library)
{
    check_interface(checkup, library);
    for (const struct trap *trap = traps; trap < traps + RS_COUNT_OF(traps); trap++) {
        bool applies = (trap->vendor & (library->is_rccl ? RCCL : NCCL)) && library->version >= trap->first &&
                       library->version <= trap->last;
        if (applies && !is_avoided(trap)) {
            rs_check(checkup, trap->status, "%s", trap->text)->fix = trap->fix;
        }
    }
}

static void put_range(struct rs_out *out, const struct trap *trap)
{
    static const char *const vendors[] = {[NCCL] = "NCCL", [RCCL] = "RCCL", [BOTH] = "both"};
    int first_minor = trap->first / 100 % 100;
    int last_minor = trap->last / 100 % 100;
    rs_printf(out, "| %s | 2.%d", vendors[trap->vendor], first_minor);
    if (trap->first != FIRST(first_minor)) {
        rs_printf(out, ".%d", trap->first % 100);
    }
    if (trap->last == STILL) {
        rs_put(out, " and later");
    } else if (last_minor != first_minor) {
        rs_printf(out, " to 2.%d", last_minor);
    }
}

void rs_put_releases(struct rs_out *out)
{
    rs_put(out, "| NCCL | RCCL in | Profiler ABI | Shows |\n|---|---|---|---|\n");
    for (int abi = 0; abi <= RS_NEWEST_ABI; abi++) {
        rs_printf(out, "| %s | %s | %s | %s |\n", interfaces[abi].nccl, interfaces[abi].rccl,
                  abi > 0 ? rs_intern_format("v%d", abi) : "none", interfaces[abi].shows);
    }
    rs_put(out, "\n| Library | Releases | Limit | Fix |\n|---|---|---|---|\n");
    for (const struct trap *trap = traps; trap < traps + RS_COUNT_OF(traps); trap++) {
        put_range(out, trap);
        rs_printf(out, " | %s | %s |\n", trap->text, trap->fix != NULL ? trap->fix : "");
    }
}
