/* rankscope demo: a simulated job through the real plugin. */
#include "base/files.h"
#include "base/units.h"
#include "cli/diagnosis.h"
#include "cli/plugin_path.h"
#include "cli/scratch.h"
#include "cli/terminal.h"
#include "sim/nccl/processes.h"
#include "sim/sim.h"

#include <unistd.h>

#define TENSOR_RANKS 2
#define MOST_RANKS 64
#define FEWEST_STEPS 12
#define LONGEST_RUN (600 * RS_SECOND)
#define FAULT_COST 0.25

/* Name, the simulator's fault, and what it does to the rank that it strikes (or, without "%d", to the job). */
#define FAULTS(X)                                                                            \
    X("late_rank", LATE_DEVICE, "rank %d's GPU is slow")                                     \
    X("late_enqueue", LATE_ENQUEUE, "rank %d's host is late with each step")                 \
    X("slow_stage", SLOW_STAGE, "one pipeline stage has more work, and no rank is at fault") \
    X("never_enqueued", NEVER_ENQUEUED, "rank %d stops calling NCCL")                        \
    X("never_started", NEVER_STARTED, "rank %d's GPU stops")                                 \
    X("mismatch", WRONG_OP, "rank %d calls the wrong collective")                            \
    X("dead_rank", DEAD_RANK, "rank %d is killed")                                           \
    X("none", NONE, "nothing is wrong")

#define NAME_OF(name, fault, effect) name,
#define DESCRIBE(name, fault, effect) {RS_SIM_##fault, effect},
static const char *const fault_names[] = {FAULTS(NAME_OF) NULL};
static const struct {
    enum rs_sim_fault fault;
    const char *effect;
} faults[] = {FAULTS(DESCRIBE)};

struct settings {
    int fault;
    int64_t rank;
    int64_t ranks;
    int64_t duration_ns;
    int64_t hang_ns;
    const char *folder;
    bool json;
};

#define AT(member) offsetof(struct settings, member)
static const struct rs_option options[] = {
    {"fault", RS_OPTION_CHOICE, AT(fault), "what goes wrong", "FAULT", "late_rank", fault_names},
    {"rank", RS_OPTION_INT, AT(rank), "the rank that it strikes", "N", "2"},
    {"ranks", RS_OPTION_INT, AT(ranks), "how many processes; a multiple of 4", "N", "8"},
    {"duration", RS_OPTION_DURATION, AT(duration_ns), "roughly how long the job trains", "TIME", "2s"},
    {"hang-time", RS_OPTION_DURATION, AT(hang_ns), "how long a hung job is left before it is killed", "TIME", "3s"},
    {"output", RS_OPTION_PATH, AT(folder), "keep the traces in this folder", "DIR", .letter = 'o'},
    {"json", RS_OPTION_FLAG, AT(json), "print the verdict as JSON"},
    {0},
};

static struct rs_sim_spec spec_for(const struct settings *settings)
{
    struct rs_sim_spec spec = rs_sim_default_spec();
    spec.fault = faults[settings->fault].fault;
    spec.tensor = TENSOR_RANKS;
    spec.pipeline = spec.fault == RS_SIM_SLOW_STAGE ? 2 : 1;
    spec.microbatches = spec.pipeline * spec.pipeline;
    spec.data = settings->ranks / spec.tensor / spec.pipeline;
    spec.layer_ns = 2 * RS_MS / spec.microbatches;
    spec.culprit = settings->rank;
    spec.cost = FAULT_COST;
    spec.hang_ns = settings->hang_ns;
    spec.clock_spread_ns = 0;
    spec.job = "demo";
    spec.host_prefix = "simulated-";
    /* A backward pass takes twice a forward one, and transfers and the fault add about as much again. */
    int64_t step_ns = 5 * spec.layer_ns * spec.layers * spec.microbatches;
    spec.steps = RS_MAX(settings->duration_ns / step_ns, FEWEST_STEPS);
    spec.onset = rs_sim_hangs(spec.fault) ? spec.steps - 2 : spec.onset;
    return spec;
}

static void say_what_is_simulated(const struct settings *settings)
{
    char *effect = rs_format(faults[settings->fault].effect, (int)settings->rank);
    rs_say("SIMULATED job, with no GPU and no NCCL: %d processes call the real plugin, and %s", (int)settings->ranks,
           effect);
    free(effect);
}

static bool run_job(const struct settings *settings, const char *folder, struct rs_error *error)
{
    struct rs_sim_spec spec = spec_for(settings);
    struct rs_job job = {0};
    struct rs_sim_truth truth = {0};
    const char *plugin = rs_find_plugin(error);
    bool is_ready = plugin != NULL && rs_make_folder(folder, error) && rs_simulate(&spec, &job, &truth, error);
    if (is_ready) {
        say_what_is_simulated(settings);
    }
    bool succeeded = is_ready && rs_sim_replay_job(&job, plugin, folder, error);
    rs_sim_truth_free(&truth);
    rs_job_free(&job);
    return succeeded;
}

static int print_verdict(const struct settings *settings, const char *folder)
{
    struct rs_diagnose_options limits = RS_DEFAULT_DIAGNOSE_OPTIONS;
    limits.hang_after_ns = RS_MIN(limits.hang_after_ns, settings->hang_ns / 2);
    struct rs_diagnosis diagnosis;
    struct rs_operands paths = {(char *[]){(char *)folder, NULL}, 1};
    int status = rs_diagnose_paths(&(struct rs_job_input){0}, &limits, "demo", paths, &diagnosis);
    if (status != RS_EXIT_OK) {
        return status;
    }
    if (settings->folder != NULL && rs_sim_hangs(faults[settings->fault].fault)) {
        rs_say("the same again: rankscope why --hang-after %dms %s", (int)(limits.hang_after_ns / RS_MS), folder);
    }
    struct rs_out out = rs_stdout();
    if (settings->json) {
        rs_put_verdict_json(&out, &diagnosis);
    } else {
        rs_put_verdict_text(&out, &diagnosis, rs_verdict_style_for(STDOUT_FILENO));
    }
    rs_diagnosis_free(&diagnosis);
    return rs_finish(&out, RS_EXIT_OK);
}

static int run_in(const struct settings *settings, const char *folder)
{
    struct rs_error error;
    return run_job(settings, folder, &error) ? print_verdict(settings, folder) : rs_failure(&error);
}

static int run_in_scratch(const struct settings *settings)
{
    struct rs_error error;
    const char *folder = rs_make_scratch("demo", &error);
    if (folder == NULL) {
        return rs_failure(&error);
    }
    int status = run_in(settings, folder);
    rs_remove_scratch(folder);
    return status;
}

static int run(const void *given, struct rs_operands operands RS_UNUSED)
{
    const struct settings *settings = given;
    if (settings->ranks < 4 || settings->ranks > MOST_RANKS || settings->ranks % 4 != 0) {
        return rs_usage_error("demo", "--ranks must be a multiple of 4, up to %d", MOST_RANKS);
    }
    if (settings->rank < 0 || settings->rank >= settings->ranks) {
        return rs_usage_error("demo", "--rank must be from 0 to %d", (int)settings->ranks - 1);
    }
    if (settings->duration_ns > LONGEST_RUN || settings->hang_ns < RS_SECOND) {
        return rs_usage_error("demo", "--duration can be up to %s, and --hang-time at least 1 s",
                              rs_show_duration(LONGEST_RUN).text);
    }
    return settings->folder != NULL ? run_in(settings, settings->folder) : run_in_scratch(settings);
}

const struct rs_command rs_command_demo = {
    .name = "demo",
    .topic = RS_TOPIC_TRACE,
    .summary = "run a simulated job through the real plugin",
    .description =
        "Needs no GPU and no NCCL. Several processes load the real plugin and call it as NCCL would, acting out a "
        "simulated training job with one fault. The verdict comes from their traces alone.",
    .groups = {{options, 0}},
    .examples = {{"rankscope demo", "a job with one slow GPU"},
                 {"rankscope demo --fault never_enqueued --rank 5", "a hang, diagnosed after SIGKILL"},
                 {"rankscope demo --duration 1m -o trace", "a job to try top, watch and ctl on"}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
