/* rankscope run: a job with the plugin switched on, and then its verdict. */
#include "base/files.h"
#include "base/intern.h"
#include "cli/child.h"
#include "cli/diagnosis.h"
#include "cli/job_variables.h"
#include "cli/plugin_path.h"
#include "cli/terminal.h"
#include "format/launcher.h"
#include "format/rsc/rows.h"
#include "library/runs.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct settings {
    const char *folder;
    const char *log;
    struct rs_diagnose_options diagnose;
};

static const struct rs_option options[] = {
    {"output", RS_OPTION_PATH, offsetof(struct settings, folder),
     "the folder for the traces, in place of RANKSCOPE_DIR", "DIR", .letter = 'o'},
    {"log", RS_OPTION_PATH, offsetof(struct settings, log), "the file that the job's output goes to, as more evidence",
     "FILE"},
    {0},
};

static void set_variables(const char *plugin, bool speaks)
{
    rs_job_variables variables = rs_variables_for_tracing(plugin);
    RS_VEC_FOR (variable, &variables) {
        setenv(variable->name, rs_job_variable_value(variable), true);
        if (variable->why != NULL && speaks) {
            rs_say("setting %s=%s: %s", variable->name, variable->value, variable->why);
        }
    }
    RS_VEC_FREE(&variables);
}

/* The plugin will say so in every rank. */
static void ignore_complaint(void *context RS_UNUSED, const char *message RS_UNUSED)
{
}

/* Traces of earlier runs may be in the folder, and their verdict must not pass for this one's. */
static bool is_new(const struct rs_run *run, int64_t began_ns)
{
    RS_VEC_FOR (process, &run->recordings.items[0]->processes) {
        if ((*process)->who.began_ns >= began_ns) {
            return true;
        }
    }
    return false;
}

static void print_verdict(const struct settings *settings, struct rs_assembler *input, size_t index)
{
    struct rs_load_request request = {.read.device_offset = RS_UNKNOWN, .run = rs_intern_format("%zu", index + 1)};
    struct rs_diagnosis diagnosis;
    struct rs_error error;
    if (!rs_diagnose_run(input, &request, &settings->diagnose, &diagnosis, &error)) {
        rs_failure(&error);
        return;
    }
    struct rs_out out = rs_out_to_fd(STDERR_FILENO, "standard error");
    rs_put_verdict_text(&out, &diagnosis, rs_verdict_style_for(STDERR_FILENO));
    rs_finish(&out, RS_EXIT_OK);
    rs_diagnosis_free(&diagnosis);
}

static bool can_use_log(const char *path, int64_t began_ns)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        rs_say("cannot read %s: %s; the verdict is without it", path, strerror(errno));
        return false;
    }
    /* A file system's clock is coarser than this one. */
    bool is_written = S_ISREG(status.st_mode) && status.st_mtime + 2 >= began_ns / RS_SECOND;
    if (!is_written) {
        rs_say("%s is no file that the job wrote to; the verdict is without it", path);
    }
    return is_written;
}

/* Runs that only a log shows come first. */
static size_t count_logged_runs(const rs_runs *runs)
{
    size_t count = 0;
    while (count < runs->count && rs_is_log(runs->items[count].recordings.items[0]->format)) {
        count++;
    }
    return count;
}

/* One for each run that the command made, such as the attempts of an elastic job. */
static void print_verdicts(const struct settings *settings, char *folder, int64_t began_ns)
{
    struct rs_assembler input;
    struct rs_error error;
    char *paths[] = {folder, (char *)settings->log};
    bool has_log = settings->log != NULL && can_use_log(settings->log, began_ns);
    struct rs_load_request request = {paths, 1 + has_log,
                                      .read = {.bounds_samples = true, .device_offset = RS_UNKNOWN}};
    rs_runs_open(&input, &request, &error);
    const rs_runs *runs = &input.runs;
    size_t count = 0;
    RS_VEC_FOR (run, runs) {
        count += is_new(run, began_ns);
    }
    if (count == 0 && has_log && count_logged_runs(runs) > 0) {
        rs_say("the job wrote no trace to %s, so the verdict is from %s alone", folder, settings->log);
        print_verdict(settings, &input, count_logged_runs(runs) - 1);
    } else if (count == 0) {
        rs_say("no verdict: the job wrote no trace to %s. It needs PyTorch, NCCL 2.23 or later, or RCCL; 'rankscope "
               "doctor' checks",
               folder);
    } else {
        rs_say("the traces are in %s", folder);
    }
    for (size_t i = 0; i < runs->count; i++) {
        if (!is_new(&runs->items[i], began_ns)) {
            continue;
        }
        if (count > 1) {
            int32_t attempt = runs->items[i].recordings.items[0]->attempt;
            rs_say("%s--run %zu:", attempt != RS_UNKNOWN ? rs_intern_format("attempt %d, ", attempt) : "", i + 1);
        }
        print_verdict(settings, &input, i);
    }
    rs_assembler_free(&input);
}

static void record_termination(const char *folder, const char *stated_host, struct rs_termination termination)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    termination.host = rs_intern(stated_host != NULL ? stated_host : host);
    rs_file_name_part(host, sizeof host, termination.host);
    const char *path = rs_intern_format("%s/%s-%" PRId64 "-%" PRIx64 ".run.rsc", folder, host, termination.pid,
                                        (uint64_t)(termination.start_ns / RS_US));
    struct rs_out block = {0};
    struct rs_error error;
    rs_rsc_put_records(&block, 0, &rs_kinds[RS_KIND_termination], &termination, 1);
    if (!rs_replace_file(path, block.data, block.length, &error)) {
        rs_say("%s; the verdict will not know how the command ended", error.message);
    }
    rs_out_free(&block);
}

static void wait_for(pid_t pid)
{
    while (pid > 0 && waitpid(pid, NULL, 0) < 0 && errno == EINTR) {
    }
}

static int run(const void *given, struct rs_operands command)
{
    const struct settings *settings = given;
    struct rs_settings plugin_settings;
    rs_settings_read(&plugin_settings, ignore_complaint, NULL);
    plugin_settings.dir = settings->folder != NULL ? settings->folder : plugin_settings.dir;
    struct rs_launcher launcher = rs_launcher_read(&plugin_settings);
    char folder[PATH_MAX];
    rs_trace_folder(&plugin_settings, &launcher, folder, sizeof folder);

    struct rs_error error;
    struct rs_termination termination;
    char absolute[PATH_MAX];
    const char *plugin = rs_find_plugin(&error);
    if (plugin == NULL || !rs_make_folder(folder, &error) ||
        (realpath(folder, absolute) == NULL && !rs_fail_errno(&error, "cannot use %s", folder))) {
        rs_say("%s; running the job untraced", error.message);
        return rs_run_child(command.items, &termination);
    }
    /* Under srun or mpirun there is one of these for each task, and one verdict is enough. */
    bool speaks = launcher.rank <= 0;
    setenv("RANKSCOPE_DIR", absolute, true);
    set_variables(plugin, speaks);
    int status = rs_run_child(command.items, &termination);
    /* In a process of its own, so that nothing that befalls the rest can change the job's status. */
    pid_t pid = fork();
    if (pid == 0) {
        record_termination(absolute, plugin_settings.host, termination);
        if (speaks) {
            print_verdicts(settings, folder, termination.start_ns);
        }
        _exit(RS_EXIT_OK);
    }
    wait_for(pid);
    return status;
}

const struct rs_command rs_command_run = {
    .name = "run",
    .topic = RS_TOPIC_TRACE,
    .leads_topic = true,
    .summary = "trace a job, then print its verdict",
    .description =
        "Runs the command with the plugin and the PyTorch recorder switched on, prints the verdict to standard error, "
        "and exits with the command's own status. Signals are passed on to it. If tracing cannot be set up, it runs "
        "all the same.",
    .operands = "-- COMMAND...",
    .min_operands = 1,
    .max_operands = RS_ANY_NUMBER,
    .operands_end_options = true,
    .groups = {{options, 0}, {rs_diagnose_option_table, offsetof(struct settings, diagnose)}},
    .examples = {{"rankscope run -o trace -- torchrun --nproc-per-node 8 train.py", "one host"},
                 {"rankscope run -- srun python train.py", "a Slurm job, into ./rankscope-JOB on a shared disk"}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
