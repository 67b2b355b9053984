/* rankscope doctor: what would go wrong, before a job is spent on finding out. */
#include "cli/diagnosis.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/releases.h"
#include "cli/terminal.h"

#include <unistd.h>

struct settings {
    const char *folder;
    const char *python;
    const char *library;
    bool json;
    bool releases;
};

#define AT(member) offsetof(struct settings, member)
static const struct rs_option options[] = {
    {"output", RS_OPTION_PATH, AT(folder), "the folder for the traces, in place of RANKSCOPE_DIR", "DIR",
     .letter = 'o'},
    {"python", RS_OPTION_PATH, AT(python), "the job's Python, in place of the one on PATH", "FILE"},
    {"library", RS_OPTION_PATH, AT(library), "check this NCCL or RCCL, or the one that this program uses", "FILE"},
    {"json", RS_OPTION_FLAG, AT(json), "print the checks as JSON"},
    {"releases", RS_OPTION_FLAG, AT(releases), "only list what each NCCL and RCCL release can and cannot show"},
    {0},
};

static void examine(const struct settings *settings, struct rs_checkup *checkup)
{
    bool may_be_python = settings->library == NULL || settings->python != NULL;
    struct rs_job_python python =
        may_be_python ? rs_check_python(checkup, settings->python) : (struct rs_job_python){0};
    struct rs_inspected library = rs_check_library(checkup, settings->library, &python);
    rs_check_gpu(checkup);
    struct rs_settings plugin_settings = rs_check_settings(checkup);
    plugin_settings.dir = settings->folder != NULL ? settings->folder : plugin_settings.dir;
    const char *plugin = rs_check_plugin(checkup, &library, &plugin_settings);
    rs_check_folder(checkup, &plugin_settings);
    rs_check_shared_memory(checkup);
    rs_check_readers(checkup);
    if (plugin != NULL) {
        rs_check_by_trial(checkup, plugin);
    }
}

static int run(const void *given, struct rs_operands operands RS_UNUSED)
{
    const struct settings *settings = given;
    struct rs_out out = rs_stdout();
    if (settings->releases) {
        rs_put_releases(&out);
        return rs_finish(&out, RS_EXIT_OK);
    }
    struct rs_checkup checkup = {0};
    examine(settings, &checkup);
    if (settings->json) {
        rs_put_checkup_json(&out, &checkup);
    } else {
        rs_put_checkup_text(&out, &checkup, rs_verdict_style_for(STDOUT_FILENO));
    }
    int status = rs_checkup_count(&checkup, RS_CHECK_PROBLEM) > 0 ? RS_EXIT_FAILURE : RS_EXIT_OK;
    RS_VEC_FREE(&checkup.checks);
    return rs_finish(&out, status);
}

const struct rs_command rs_command_doctor = {
    .name = "doctor",
    .topic = RS_TOPIC_SET_UP,
    .summary = "check that a job started from here would be traced",
    .description = "Finds the NCCL or RCCL that a job would load, PyTorch's own included, and says what that release "
                   "can show. Checks Python, the GPU, the settings, other profiler plugins, the folder and /dev/shm, "
                   "then traces a few "
                   "simulated operations with the plugin. Needs no GPU. Run it in the job's own environment.\n\n"
                   "Each problem comes with its fix. The exit status is 1 if there is a problem, and 0 if there are "
                   "only warnings.",
    .groups = {{options, 0}},
    .examples = {{"rankscope doctor", "this shell's environment"},
                 {"srun -N1 rankscope doctor -o /scratch/traces", "a compute node, and the folder to be used"},
                 {"rankscope doctor --library ./all_reduce_perf", "a program that is not Python"}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
