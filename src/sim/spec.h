/* What to simulate: a job's shape, its fault and how it is recorded. */
#pragma once

#include "base/json_writer.h"
#include "base/option.h"

#define RS_SIM_HOST_RANKS 8

/* Symbol, name, and the verdict and the kind of finding that it should bring. */
#define RS_SIM_FAULTS(X)                                                \
    X(NONE, "none", "healthy", NULL)                                    \
    X(HIDDEN, "hidden", "healthy", NULL)                                \
    X(STOPPED, "stopped", "healthy", NULL)                              \
    X(CANCELLED, "cancelled", "inconclusive", NULL)                     \
    X(IDLE, "idle", "healthy", NULL)                                    \
    X(LATE_ENQUEUE, "late_enqueue", "slow", "late_rank")                \
    X(LATE_DEVICE, "late_device", "slow", "late_rank")                  \
    X(LATE_HOST, "late_host", "slow", "late_rank")                      \
    X(SLOW_STAGE, "slow_stage", "slow", "slow_stage")                   \
    X(HOT_EXPERT, "hot_expert", "slow", "uneven_load")                  \
    X(UNEVEN_DATA, "uneven_data", "slow", "rotating")                   \
    X(GARBAGE, "garbage", "slow", "rotating")                           \
    X(SLOW_COMM, "slow_comm", "slow", "slow_transfer")                  \
    X(SLOW_NETWORK, "slow_network", "slow", "slow_transfer")            \
    X(CHANGED_ALGO, "changed_algo", "slow", "slow_transfer")            \
    X(SLOW_LINK, "slow_link", "slow", "slow_link")                      \
    X(SLOW_SENDER, "slow_sender", "slow", "slow_link")                  \
    X(SLOW_RECEIVER, "slow_receiver", "slow", "slow_link")              \
    X(NEVER_ENQUEUED, "never_enqueued", "hung", "never_enqueued")       \
    X(NEVER_STARTED, "never_started", "hung", "never_started")          \
    X(STALLED_TRANSFER, "stalled_transfer", "hung", "stalled_transfer") \
    X(DEADLOCK, "deadlock", "hung", "deadlock")                         \
    X(WRONG_OP, "wrong_op", "mismatch", "mismatch")                     \
    X(WRONG_SIZE, "wrong_size", "mismatch", "mismatch")                 \
    X(WRONG_TYPE, "wrong_type", "mismatch", "mismatch")                 \
    X(WRONG_ROOT, "wrong_root", "mismatch", "mismatch")                 \
    X(SKIPPED_CALL, "skipped_call", "mismatch", "mismatch")             \
    X(EXTRA_CALL, "extra_call", "mismatch", "mismatch")                 \
    X(SILENT, "silent", "inconclusive", "silent")                       \
    X(NEVER_JOINED, "never_joined", "hung", "never_joined")             \
    X(EXCEPTION, "exception", "dead", "dead_rank")                      \
    X(ALL_FAIL, "all_fail", "dead", NULL)                               \
    X(DEAD_RANK, "dead_rank", "dead", "dead_rank")                      \
    X(DEAD_HOST, "dead_host", "dead", "dead_rank")

#define RS_DECLARE_SIM_FAULT(symbol, name, verdict, kind) RS_SIM_##symbol,
enum rs_sim_fault {
    RS_SIM_FAULTS(RS_DECLARE_SIM_FAULT) RS_SIM_FAULT_COUNT
};

enum rs_sim_workload {
    RS_SIM_TRAINING,
    RS_SIM_SERVING, /* replicas that never meet, each of a tensor group */
    RS_SIM_RL       /* reinforcement learning: trainers and rollout engines take turns */
};

/* In which steps a slow fault acts, from its onset. */
enum rs_sim_pattern {
    RS_SIM_STEADY,
    RS_SIM_PERIODIC,     /* the last of each period */
    RS_SIM_INTERMITTENT, /* any one of each period */
    RS_SIM_EPISODE,      /* all of one period */
    RS_SIM_DRIFT         /* all, growing from nothing */
};

enum rs_sim_schedule {
    RS_SIM_1F1B,
    RS_SIM_GPIPE
};

enum rs_sim_p2p {
    RS_SIM_FUSED, /* a send and a receive share a kernel where the schedule allows */
    RS_SIM_LONE,  /* one at a time, on the pipeline's communicator */
    RS_SIM_PAIRS  /* one at a time, on a communicator for each pair of stages */
};

/* rs_sim_options says what each member means. */
struct rs_sim_spec {
    int64_t seed;

    int workload; /* enum rs_sim_workload */
    bool gloo;
    int64_t tensor;
    int64_t pipeline;
    int64_t data;
    int64_t expert;
    int64_t shard;
    int64_t context;
    int64_t trainers;
    int64_t layers;
    int64_t microbatches;
    int64_t steps;
    int schedule; /* enum rs_sim_schedule */
    int p2p;      /* enum rs_sim_p2p */
    bool sharded;
    bool broadcasts;
    bool world_reduce;
    bool host_syncs;
    int64_t layer_ns;
    double traffic;
    double jitter;
    double gpu_spread;
    double hot_expert;
    int64_t warm_up;
    int64_t lull_ns;

    int fault; /* enum rs_sim_fault */
    int64_t culprit;
    int64_t culprits;
    int64_t onset;
    int pattern; /* enum rs_sim_pattern */
    int64_t period;
    double others_severity;
    double cost;
    int64_t hang_ns;
    bool aborts;
    bool killed;
    bool no_file;

    bool enqueue_times;
    bool heartbeats;
    bool marks;
    bool endings;
    int64_t unrecorded;
    int64_t late_files_ns;
    bool other_disk;
    bool gaps;
    bool links;
    bool comm_names;
    bool renumber;
    int64_t clock_spread_ns;
    int64_t start_ns;
    const char *job;
    const char *host_prefix;
};

extern const struct rs_option rs_sim_options[];
/* NULL follows the last. */
extern const char *const rs_sim_fault_names[];

/* A small healthy job. */
struct rs_sim_spec rs_sim_default_spec(void);
bool rs_sim_check_spec(const struct rs_sim_spec *spec, struct rs_error *error);
/* An object with a member for each option. */
void rs_sim_put_spec(struct rs_json_writer *json, const char *key, const struct rs_sim_spec *spec);

static inline int32_t rs_sim_ranks(const struct rs_sim_spec *spec)
{
    return (int32_t)(spec->tensor * spec->data * spec->pipeline);
}

static inline bool rs_sim_slows(enum rs_sim_fault fault)
{
    return fault >= RS_SIM_LATE_ENQUEUE && fault <= RS_SIM_SLOW_RECEIVER;
}

static inline bool rs_sim_slows_links(enum rs_sim_fault fault)
{
    return fault >= RS_SIM_SLOW_LINK && fault <= RS_SIM_SLOW_RECEIVER;
}

/* Whether the job stops making progress before its last step. */
static inline bool rs_sim_hangs(enum rs_sim_fault fault)
{
    return fault >= RS_SIM_NEVER_ENQUEUED || fault == RS_SIM_IDLE;
}

/* Whether the job hangs at one of the culprit's kernels or calls. */
static inline bool rs_sim_blocks_a_call(enum rs_sim_fault fault)
{
    return fault >= RS_SIM_NEVER_STARTED && fault <= RS_SIM_WRONG_ROOT;
}

static inline bool rs_sim_mismatches(enum rs_sim_fault fault)
{
    return fault >= RS_SIM_WRONG_OP && fault <= RS_SIM_WRONG_ROOT;
}

static inline bool rs_sim_kills(enum rs_sim_fault fault)
{
    return fault == RS_SIM_DEAD_RANK || fault == RS_SIM_DEAD_HOST;
}

/* Whether every rank is killed while the job is making progress. */
static inline bool rs_sim_interrupts(enum rs_sim_fault fault)
{
    return fault == RS_SIM_STOPPED || fault == RS_SIM_CANCELLED;
}
