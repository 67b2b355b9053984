#include "sim/program.h"

/* Bytes for each nanosecond of a layer's forward pass, at a traffic of 100%. */
#define ACTIVATION_RATE 100
#define WEIGHT_RATE 60
#define TOKEN_RATE 30
#define SIZE_GRAIN (64 * RS_KIB)
#define BATCH_BYTES (32 * RS_KIB)
#define BACKWARD_COST 2
#define REQUEST_BYTES (4 * RS_KIB)
#define WEIGHT_CHUNKS 3

struct builder {
    const struct rs_sim_spec *spec;
    rs_program program;
    enum rs_axis weights_axis; /* over which weights are gathered and gradients reduced */
    uint8_t variation;         /* of what is added next */
    int32_t microbatch;        /* likewise */
    bool has_previous;
    bool has_next;
    int32_t forwards; /* microbatches so far */
    int32_t backwards;
    int32_t latest[RS_STREAMS]; /* the place of each side stream's last operation, or RS_UNKNOWN */
};

static int64_t size_at(const struct builder *builder, double rate)
{
    double bytes = (double)builder->spec->layer_ns * builder->spec->traffic * rate;
    return ((int64_t)bytes / SIZE_GRAIN + 1) * SIZE_GRAIN;
}

static struct rs_instruction *add(struct builder *builder, struct rs_instruction instruction)
{
    instruction.variation = builder->variation;
    instruction.microbatch = builder->microbatch;
    return RS_VEC_PUSH(&builder->program, instruction);
}

static struct rs_instruction *compute(struct builder *builder, int64_t ns)
{
    return add(builder, (struct rs_instruction){.action = RS_DO_COMPUTE, .ns = ns});
}

static struct rs_instruction *communicate(struct builder *builder, enum rs_sim_stream stream, enum rs_axis axis,
                                          enum rs_op_kind kind, int64_t bytes)
{
    builder->latest[stream] = (int32_t)builder->program.count;
    struct rs_instruction instruction = {
        .action = RS_DO_COMMUNICATE,
        .stream = stream,
        .axis = axis,
        .kind = kind,
        .bytes = bytes,
        .dtype = RS_DTYPE_BFLOAT16,
    };
    return add(builder, instruction);
}

static void await(struct builder *builder, int32_t place)
{
    if (place != RS_UNKNOWN) {
        int32_t distance = (int32_t)builder->program.count - place;
        add(builder, (struct rs_instruction){.action = RS_DO_AWAIT, .distance = distance});
    }
}

static void sync_host(struct builder *builder)
{
    if (builder->spec->host_syncs) {
        add(builder, (struct rs_instruction){.action = RS_DO_SYNC});
    }
}

static void reduce_activations(struct builder *builder)
{
    if (builder->spec->tensor > 1) {
        communicate(builder, RS_STREAM_MAIN, RS_AXIS_TENSOR, RS_OP_ALL_REDUCE, size_at(builder, ACTIVATION_RATE));
    }
}

static void feed_forward(struct builder *builder, int64_t ns)
{
    if (builder->spec->expert == 1) {
        compute(builder, ns);
        return;
    }
    int64_t bytes = size_at(builder, TOKEN_RATE);
    communicate(builder, RS_STREAM_MAIN, RS_AXIS_EXPERT, RS_OP_ALL_TO_ALL, bytes)->variation = RS_VARY_DISPATCH;
    compute(builder, ns)->variation = RS_VARY_EXPERTS;
    communicate(builder, RS_STREAM_MAIN, RS_AXIS_EXPERT, RS_OP_ALL_TO_ALL, bytes)->variation = RS_VARY_COMBINE;
}

/* Ring attention passes each block of keys and values on while it works on it. */
static void attend(struct builder *builder, int64_t ns)
{
    int64_t blocks = builder->spec->context;
    for (int64_t i = 1; i < blocks; i++) {
        communicate(builder, RS_STREAM_RING, RS_AXIS_CONTEXT, RS_OP_SENDRECV,
                    size_at(builder, (double)TOKEN_RATE / (double)blocks));
        compute(builder, ns / blocks);
        await(builder, builder->latest[RS_STREAM_RING]);
    }
    compute(builder, ns / blocks);
}

static void layer(struct builder *builder, int64_t ns)
{
    int64_t attention_ns = ns * 2 / 5;
    attend(builder, attention_ns);
    reduce_activations(builder);
    feed_forward(builder, ns - attention_ns);
    reduce_activations(builder);
}

static bool is_sharded(const struct rs_sim_spec *spec)
{
    return spec->data > 1 && (spec->sharded || spec->shard > 1);
}

/* HSDP reduces each shard across the replicas once it has been scattered, on a stream of its own. */
static void reduce_gradients(struct builder *builder, bool has_slack)
{
    const struct rs_sim_spec *spec = builder->spec;
    enum rs_op_kind kind = is_sharded(spec) ? RS_OP_REDUCE_SCATTER : RS_OP_ALL_REDUCE;
    int64_t bytes = size_at(builder, WEIGHT_RATE);
    communicate(builder, RS_STREAM_GRADIENTS, builder->weights_axis, kind, bytes)->has_slack = has_slack;
    if (spec->shard > 1 && spec->shard < spec->data) {
        communicate(builder, RS_STREAM_REPLICAS, RS_AXIS_REPLICA, RS_OP_ALL_REDUCE, bytes / spec->shard)->distance = 1;
    }
}

static int32_t gather_weights(struct builder *builder, bool prefetched)
{
    int64_t bytes = size_at(builder, WEIGHT_RATE);
    communicate(builder, RS_STREAM_GRADIENTS, builder->weights_axis, RS_OP_ALL_GATHER, bytes)->has_slack = prefetched;
    return builder->latest[RS_STREAM_GRADIENTS];
}

/* One microbatch through the stage's layers. FSDP fetches each layer's weights while the one before it runs. */
static void pass(struct builder *builder, int64_t layer_ns, int32_t microbatch, bool gathers, bool reduces)
{
    const struct rs_sim_spec *spec = builder->spec;
    builder->microbatch = microbatch;
    int32_t weights = gathers ? gather_weights(builder, false) : RS_UNKNOWN;
    for (int64_t i = 0; i < spec->layers; i++) {
        await(builder, weights);
        if (gathers && i + 1 < spec->layers) {
            weights = gather_weights(builder, true);
        }
        layer(builder, layer_ns);
        if (reduces) {
            reduce_gradients(builder, i < spec->layers / 2);
        }
    }
}

static void forward(struct builder *builder)
{
    const struct rs_sim_spec *spec = builder->spec;
    bool gathers = is_sharded(spec) && (spec->pipeline == 1 || builder->forwards == 0);
    pass(builder, spec->layer_ns, builder->forwards++, gathers, false);
}

/* A pipeline keeps its weights gathered through the step, and gradients are reduced with the last microbatch. */
static void backward(struct builder *builder)
{
    const struct rs_sim_spec *spec = builder->spec;
    bool gathers = is_sharded(spec) && spec->pipeline == 1;
    bool reduces = spec->data > 1 && (gathers || builder->backwards + 1 == spec->microbatches);
    pass(builder, BACKWARD_COST * spec->layer_ns, builder->backwards++, gathers, reduces);
}

static void p2p(struct builder *builder, enum rs_axis axis, enum rs_op_kind kind)
{
    const struct rs_sim_spec *spec = builder->spec;
    if (axis == RS_AXIS_NEXT ? builder->has_next : builder->has_previous) {
        bool overlaps = kind == RS_OP_SEND && spec->p2p == RS_SIM_PAIRS && spec->schedule == RS_SIM_GPIPE;
        int64_t bytes = size_at(builder, (double)ACTIVATION_RATE / (double)spec->tensor);
        communicate(builder, overlaps ? RS_STREAM_SENDS : RS_STREAM_MAIN, axis, kind, bytes);
    }
}

/* Unfused, the activations go first on both sides, or the two would wait for each other. */
static void send_and_receive(struct builder *builder, enum rs_axis axis)
{
    if (builder->spec->p2p == RS_SIM_FUSED) {
        p2p(builder, axis, RS_OP_SENDRECV);
        sync_host(builder);
    } else {
        p2p(builder, axis, axis == RS_AXIS_NEXT ? RS_OP_SEND : RS_OP_RECV);
        p2p(builder, axis, axis == RS_AXIS_NEXT ? RS_OP_RECV : RS_OP_SEND);
    }
}

/* GPipe is 1F1B with every microbatch in the warm-up. */
static void run_microbatches(struct builder *builder, int32_t stage)
{
    const struct rs_sim_spec *spec = builder->spec;
    int64_t count = spec->microbatches;
    int64_t warm_up = spec->schedule == RS_SIM_GPIPE ? count : RS_MIN(spec->pipeline - stage - 1, count);
    for (int64_t i = 0; i < warm_up; i++) {
        p2p(builder, RS_AXIS_PREVIOUS, RS_OP_RECV);
        forward(builder);
        p2p(builder, RS_AXIS_NEXT, RS_OP_SEND);
    }
    await(builder, builder->latest[RS_STREAM_SENDS]);
    if (warm_up < count) {
        p2p(builder, RS_AXIS_PREVIOUS, RS_OP_RECV);
    }
    for (int64_t i = warm_up; i < count; i++) {
        forward(builder);
        send_and_receive(builder, RS_AXIS_NEXT);
        backward(builder);
        if (i + 1 < count) {
            send_and_receive(builder, RS_AXIS_PREVIOUS);
        } else {
            p2p(builder, RS_AXIS_PREVIOUS, RS_OP_SEND);
        }
    }
    for (int64_t i = 0; i < warm_up; i++) {
        p2p(builder, RS_AXIS_NEXT, RS_OP_RECV);
        backward(builder);
        p2p(builder, RS_AXIS_PREVIOUS, RS_OP_SEND);
    }
}

static void reduce_scalar(struct builder *builder, enum rs_axis axis)
{
    communicate(builder, RS_STREAM_MAIN, axis, RS_OP_ALL_REDUCE, sizeof(float))->dtype = RS_DTYPE_FLOAT32;
}

static void load(struct builder *builder)
{
    add(builder, (struct rs_instruction){.action = RS_DO_LOAD, .ns = builder->spec->layer_ns / 8});
}

static void await_side_streams(struct builder *builder)
{
    await(builder, builder->latest[RS_STREAM_SENDS]);
    await(builder, builder->latest[RS_STREAM_GRADIENTS]);
    await(builder, builder->latest[RS_STREAM_REPLICAS]);
}

static void optimise(struct builder *builder)
{
    builder->microbatch = RS_UNKNOWN;
    compute(builder, builder->spec->layer_ns * builder->spec->layers / 8);
    sync_host(builder);
}

static void train(struct builder *builder, int32_t stage)
{
    const struct rs_sim_spec *spec = builder->spec;
    enum rs_axis inner = spec->tensor > 1 ? RS_AXIS_TENSOR : RS_AXIS_DATA;
    bool has_inner = rs_sim_stage_ranks(spec) > 1;
    builder->has_previous = stage > 0;
    builder->has_next = stage + 1 < spec->pipeline;
    load(builder);
    if (spec->broadcasts && has_inner) {
        communicate(builder, RS_STREAM_MAIN, inner, RS_OP_BROADCAST, BATCH_BYTES)->dtype = RS_DTYPE_INT64;
    }
    run_microbatches(builder, stage);
    await_side_streams(builder);
    if (spec->world_reduce) {
        /* The gradient norm, then the loss. */
        if (has_inner) {
            reduce_scalar(builder, inner);
        }
        reduce_scalar(builder, RS_AXIS_WORLD);
    }
    optimise(builder);
}

/* One forward pass, after which the host samples from the gathered logits. */
static void generate_token(struct builder *builder, int32_t token)
{
    pass(builder, builder->spec->layer_ns, token, false, false);
    communicate(builder, RS_STREAM_MAIN, RS_AXIS_TENSOR, RS_OP_ALL_GATHER, size_at(builder, TOKEN_RATE));
    sync_host(builder);
}

/* The first rank of a replica takes the requests. The others wait for them in its broadcast. */
static void serve(struct builder *builder)
{
    load(builder);
    communicate(builder, RS_STREAM_MAIN, RS_AXIS_TENSOR, RS_OP_BROADCAST, REQUEST_BYTES)->dtype = RS_DTYPE_INT64;
    add(builder, (struct rs_instruction){.action = RS_DO_SYNC});
    builder->variation = RS_VARY_REQUESTS;
    generate_token(builder, 0);
}

static void await_controller(struct builder *builder)
{
    communicate(builder, RS_STREAM_MAIN, RS_AXIS_RPC, RS_OP_BARRIER, 0);
    add(builder, (struct rs_instruction){.action = RS_DO_SYNC});
}

static void roll_out(struct builder *builder)
{
    for (int32_t token = 0; token < 2 * RS_SHORTEST_ROLLOUT; token++) {
        builder->variation = token < RS_SHORTEST_ROLLOUT ? RS_VARY_NOTHING : RS_VARY_ROLLOUT;
        generate_token(builder, token);
    }
    builder->variation = RS_VARY_NOTHING;
}

static void train_policy(struct builder *builder)
{
    const struct rs_sim_spec *spec = builder->spec;
    struct rs_sim_spec trainers = *spec;
    trainers.tensor = 1;
    trainers.sharded = true;
    builder->spec = &trainers;
    builder->weights_axis = RS_AXIS_TRAINERS;
    run_microbatches(builder, 0);
    await_side_streams(builder);
    reduce_scalar(builder, RS_AXIS_TRAINERS);
    optimise(builder);
    builder->spec = spec;
}

/*
 * Trainers sit out the rollouts, and engines the training. Without `world_reduce` no controller holds the engines back
 * meanwhile, so they wait in the first broadcast of the new weights.
 */
static void reinforce(struct builder *builder, enum rs_sim_rl_role role)
{
    load(builder);
    if (role == RS_ROLE_ROLLOUT) {
        roll_out(builder);
    }
    await_controller(builder);
    if (role != RS_ROLE_ROLLOUT) {
        train_policy(builder);
    }
    if (builder->spec->world_reduce) {
        await_controller(builder);
    }
    int64_t bytes = size_at(builder, WEIGHT_RATE);
    for (int i = 0; i < WEIGHT_CHUNKS; i++) {
        if (role != RS_ROLE_ROLLOUT) {
            communicate(builder, RS_STREAM_MAIN, RS_AXIS_TRAINERS, RS_OP_ALL_GATHER, bytes);
        }
        if (role != RS_ROLE_TRAINER) {
            communicate(builder, RS_STREAM_MAIN, RS_AXIS_WEIGHTS, RS_OP_BROADCAST, bytes);
        }
    }
    sync_host(builder);
}

rs_program rs_program_of_role(const struct rs_sim_spec *spec, int32_t role)
{
    struct builder builder = {.spec = spec, .weights_axis = spec->shard > 1 ? RS_AXIS_SHARD : RS_AXIS_DATA};
    for (int stream = 0; stream < RS_STREAMS; stream++) {
        builder.latest[stream] = RS_UNKNOWN;
    }
    if (spec->workload == RS_SIM_SERVING) {
        serve(&builder);
    } else if (spec->workload == RS_SIM_RL) {
        reinforce(&builder, role);
    } else {
        train(&builder, role);
    }
    if (spec->fault == RS_SIM_EXTRA_CALL) {
        builder.variation = RS_VARY_EXTRA_CALL;
        reduce_scalar(&builder, RS_AXIS_WORLD);
    }
    return builder.program;
}
