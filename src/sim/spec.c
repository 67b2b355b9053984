#include "sim/spec.h"

#include "format/records.h"

#define NAME_OF_FAULT(symbol, name, verdict, kind) name,
const char *const rs_sim_fault_names[] = {RS_SIM_FAULTS(NAME_OF_FAULT) NULL};

static const char *const workload_names[] = {"training", "serving", "rl", NULL};
static const char *const pattern_names[] = {"steady", "periodic", "intermittent", "episode", "drift", NULL};
static const char *const schedule_names[] = {"1f1b", "gpipe", NULL};
static const char *const p2p_names[] = {"fused", "lone", "pairs", NULL};

#define OPTION(option, option_type, member, default_text, text, ...)                                       \
    {                                                                                                      \
        .name = (option), .type = RS_OPTION_##option_type, .offset = offsetof(struct rs_sim_spec, member), \
        .fallback = (default_text), .help = (text), __VA_ARGS__                                            \
    }

const struct rs_option rs_sim_options[] = {
    OPTION("seed", INT, seed, "1", "decides all that is random"),
    OPTION("workload", CHOICE, workload, "training", "what the job does", .choices = workload_names),
    OPTION("gloo", FLAG, gloo, "0", "the hosts compute, and operations are timed from the call"),
    OPTION("tensor", INT, tensor, "2", "ranks that share a layer"),
    OPTION("pipeline", INT, pipeline, "1", "stages"),
    OPTION("data", INT, data, "8", "replicas of the model"),
    OPTION("expert", INT, expert, "1", "replicas that exchange tokens; divides --data"),
    OPTION("shard", INT, shard, "1", "replicas that shard the weights, for HSDP; divides --data"),
    OPTION("context", INT, context, "1", "replicas in a context-parallel ring; divides --data"),
    OPTION("trainers", INT, trainers, "4", "ranks that train, in reinforcement learning"),
    OPTION("layers", INT, layers, "4", "layers in each stage"),
    OPTION("microbatches", INT, microbatches, "1", "microbatches in each step"),
    OPTION("steps", INT, steps, "50", "training steps"),
    OPTION("schedule", CHOICE, schedule, "1f1b", "the pipeline's schedule", .choices = schedule_names),
    OPTION("p2p", CHOICE, p2p, "fused", "how stages send and receive", .choices = p2p_names),
    OPTION("sharded", FLAG, sharded, "0", "FSDP in place of DDP"),
    OPTION("broadcasts", FLAG, broadcasts, "0", "begin each step with a small broadcast"),
    OPTION("world-reduce", FLAG, world_reduce, "1", "end each step with a small all-reduce of all ranks"),
    OPTION("host-syncs", FLAG, host_syncs, "1", "the host waits for its GPU after each step"),
    OPTION("layer-time", DURATION, layer_ns, "4ms", "one layer's forward pass"),
    OPTION("traffic", PERCENT, traffic, "20", "roughly, time in transfers over time in computing"),
    OPTION("jitter", PERCENT, jitter, "1", "standard deviation of each kernel's time"),
    OPTION("gpu-spread", PERCENT, gpu_spread, "0", "how far apart the fastest and the slowest GPU may be by nature"),
    OPTION("hot-expert", PERCENT, hot_expert, "0", "extra tokens for one expert of each group, beside any fault"),
    OPTION("warm-up", INT, warm_up, "0", "first steps, in which hosts stop to compile"),
    OPTION("lull-time", DURATION, lull_ns, "0", "the least time for which a server is idle after each period"),
    OPTION("fault", CHOICE, fault, "none", "what goes wrong", .choices = rs_sim_fault_names),
    OPTION("culprit", INT, culprit, "-1", "the rank that it affects, before renumbering; -1 for any"),
    OPTION("culprits", INT, culprits, "1", "how many are late, stuck or dead"),
    OPTION("onset", INT, onset, "-1", "the step in which it begins; -1 for the first, or the middle for a hang"),
    OPTION("pattern", CHOICE, pattern, "steady", "in which steps a slow fault acts", .choices = pattern_names),
    OPTION("period", INT, period, "10", "steps, for --pattern and --lull-time"),
    OPTION("others-severity", PERCENT, others_severity, "100", "of further slow culprits, against the first"),
    OPTION("cost", PERCENT, cost, "15", "the share of the whole run that a slow fault should waste"),
    OPTION("hang-time", DURATION, hang_ns, "2m", "how long a hung job is recorded for"),
    OPTION("aborts", FLAG, aborts, "0", "a hung job ends by timing out"),
    OPTION("killed", FLAG, killed, "0", "the launcher kills the rest, --hang-time after a failure"),
    OPTION("no-file", FLAG, no_file, "0", "the culprits of a hang leave no record"),
    OPTION("enqueue-times", FLAG, enqueue_times, "1", "record when operations were enqueued"),
    OPTION("heartbeats", FLAG, heartbeats, "1", "record heartbeats and exits"),
    OPTION("marks", FLAG, marks, "0", "record where steps begin and end"),
    OPTION("endings", FLAG, endings, "0", "record set-up, exceptions and how each process ended"),
    OPTION("unrecorded", INT, unrecorded, "0", "first steps, which run before recording begins"),
    OPTION("late-files", DURATION, late_files_ns, "0", "how much is missing from the end of an innocent host's files"),
    OPTION("other-disk", FLAG, other_disk, "0", "an innocent host's files are not among the others"),
    OPTION("gaps", FLAG, gaps, "0", "a few ranks lose some records"),
    OPTION("links", FLAG, links, "0", "record proxy operations and their steps"),
    OPTION("comm-names", FLAG, comm_names, "1", "name communicators for what they do"),
    OPTION("renumber", FLAG, renumber, "0", "shuffle the global ranks"),
    OPTION("clock-spread", DURATION, clock_spread_ns, "2ms", "how far apart hosts' clocks are; they drift unless 0"),
    OPTION("start-ns", INT, start_ns, "1766630000000000000", "Unix time at which the job begins"),
    OPTION("job", TEXT, job, "simulated", "the job's id"),
    OPTION("host-prefix", TEXT, host_prefix, "gpu-", "what comes before each host's number"),
    {0},
};

struct rs_sim_spec rs_sim_default_spec(void)
{
    struct rs_sim_spec spec = {0};
    rs_options_set_defaults(rs_sim_options, &spec);
    return spec;
}

static bool check_shape(const struct rs_sim_spec *spec, struct rs_error *error)
{
    const int64_t counts[] = {spec->tensor, spec->pipeline,     spec->data,  spec->expert,
                              spec->layers, spec->microbatches, spec->steps, spec->culprits,
                              spec->shard,  spec->context,      spec->period};
    for (size_t i = 0; i < RS_COUNT_OF(counts); i++) {
        if (counts[i] < 1 || counts[i] > RS_MAX_RANKS) {
            return rs_fail(error, "each count must be from 1 to %d", RS_MAX_RANKS);
        }
    }
    int64_t ranks = spec->tensor * spec->data * spec->pipeline;
    if (ranks < 2 || ranks > RS_MAX_RANKS) {
        return rs_fail(error, "a job has from 2 to %d ranks", RS_MAX_RANKS);
    }
    if (spec->data % spec->expert != 0 || spec->data % spec->shard != 0 || spec->data % spec->context != 0) {
        return rs_fail(error, "--expert, --shard and --context must divide --data");
    }
    if (spec->workload != RS_SIM_TRAINING && (spec->tensor < 2 || spec->pipeline > 1)) {
        return rs_fail(error, "a job that generates text needs tensor groups, and has no pipeline");
    }
    if (spec->workload == RS_SIM_RL &&
        (spec->trainers < 2 || spec->trainers >= ranks || spec->trainers % spec->tensor != 0)) {
        return rs_fail(error, "--trainers must be a multiple of --tensor that leaves ranks for the rollouts");
    }
    return true;
}

bool rs_sim_check_spec(const struct rs_sim_spec *spec, struct rs_error *error)
{
    if (!check_shape(spec, error)) {
        return false;
    }
    if (spec->culprit >= rs_sim_ranks(spec) || spec->culprits > spec->tensor * spec->data) {
        return rs_fail(error, "the job has too few ranks for those culprits");
    }
    if (spec->unrecorded < 0 || spec->unrecorded >= spec->steps) {
        return rs_fail(error, "at least one step must be recorded");
    }
    if (spec->onset >= spec->steps || spec->cost >= 1) {
        return rs_fail(error, "the fault must begin within the run, and cost less than all of it");
    }
    return true;
}

static void put_option(struct rs_json_writer *json, const struct rs_option *option, const void *value)
{
    const int decimals = 4;
    switch (option->type) {
    case RS_OPTION_FLAG:
        rs_json_put_bool(json, option->name, *(const bool *)value);
        break;
    case RS_OPTION_TEXT:
        rs_json_put_string(json, option->name, *(const char *const *)value);
        break;
    case RS_OPTION_PERCENT:
        rs_json_put_decimal(json, option->name, *(const double *)value, decimals);
        break;
    case RS_OPTION_CHOICE:
        rs_json_put_string(json, option->name, option->choices[*(const int *)value]);
        break;
    default:
        rs_json_put_int(json, option->name, *(const int64_t *)value);
    }
}

void rs_sim_put_spec(struct rs_json_writer *json, const char *key, const struct rs_sim_spec *spec)
{
    rs_json_begin_object(json, key);
    for (const struct rs_option *option = rs_sim_options; option->name != NULL; option++) {
        put_option(json, option, (const char *)spec + option->offset);
    }
    rs_json_end_object(json);
}
