#include "sim/program.h"

/* Bytes for each nanosecond of a layer's forward pass, at a traffic of 100%. */
#define ACTIVATION_RATE 100
#define WEIGHT_RATE 60
#define TOKEN_RATE 30
#define SIZE_GRAIN (64 * RS_KIB)
#define BATCH_BYTES (32 * RS_KIB)
#define BACKWARD_COST 2

struct builder {
    const struct rs_sim_spec *spec;
    rs_program program;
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

static void compute(struct builder *builder, int64_t ns, int32_t microbatch)
{
    RS_VEC_PUSH(&builder->program,
                (struct rs_instruction){.action = RS_DO_COMPUTE, .ns = ns, .microbatch = microbatch});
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
    return RS_VEC_PUSH(&builder->program, instruction);
}

static void await(struct builder *builder, int32_t place)
{
    if (place != RS_UNKNOWN) {
        int32_t distance = (int32_t)builder->program.count - place;
        RS_VEC_PUSH(&builder->program, (struct rs_instruction){.action = RS_DO_AWAIT, .distance = distance});
    }
}

static void sync_host(struct builder *builder)
{
    if (builder->spec->host_syncs) {
        RS_VEC_PUSH(&builder->program, (struct rs_instruction){.action = RS_DO_SYNC});
    }
}

static void reduce_activations(struct builder *builder)
{
    if (builder->spec->tensor > 1) {
        communicate(builder, RS_STREAM_MAIN, RS_AXIS_TENSOR, RS_OP_ALL_REDUCE, size_at(builder, ACTIVATION_RATE));
    }
}

static void exchange_tokens(struct builder *builder)
{
    if (builder->spec->expert > 1) {
        communicate(builder, RS_STREAM_MAIN, RS_AXIS_EXPERT, RS_OP_ALL_TO_ALL, size_at(builder, TOKEN_RATE));
    }
}

/* Attention, then the feed-forward part or the experts. */
static void layer(struct builder *builder, int64_t ns, int32_t microbatch)
{
    int64_t attention_ns = ns * 2 / 5;
    compute(builder, attention_ns, microbatch);
    reduce_activations(builder);
    exchange_tokens(builder);
    compute(builder, ns - attention_ns, microbatch);
    exchange_tokens(builder);
    reduce_activations(builder);
}

static int32_t gather_weights(struct builder *builder, bool prefetched)
{
    int64_t bytes = size_at(builder, WEIGHT_RATE);
    communicate(builder, RS_STREAM_GRADIENTS, RS_AXIS_DATA, RS_OP_ALL_GATHER, bytes)->has_slack = prefetched;
    return builder->latest[RS_STREAM_GRADIENTS];
}

/* One microbatch through the stage's layers. FSDP fetches each layer's weights while the one before it runs. */
static void pass(struct builder *builder, int64_t layer_ns, int32_t microbatch, bool gathers, bool reduces)
{
    const struct rs_sim_spec *spec = builder->spec;
    int32_t weights = gathers ? gather_weights(builder, false) : RS_UNKNOWN;
    for (int64_t i = 0; i < spec->layers; i++) {
        await(builder, weights);
        if (gathers && i + 1 < spec->layers) {
            weights = gather_weights(builder, true);
        }
        layer(builder, layer_ns, microbatch);
        if (reduces) {
            enum rs_op_kind kind = spec->sharded ? RS_OP_REDUCE_SCATTER : RS_OP_ALL_REDUCE;
            int64_t bytes = size_at(builder, WEIGHT_RATE);
            communicate(builder, RS_STREAM_GRADIENTS, RS_AXIS_DATA, kind, bytes)->has_slack = i < spec->layers / 2;
        }
    }
}

static void forward(struct builder *builder)
{
    const struct rs_sim_spec *spec = builder->spec;
    bool gathers = spec->sharded && spec->data > 1 && (spec->pipeline == 1 || builder->forwards == 0);
    pass(builder, spec->layer_ns, builder->forwards++, gathers, false);
}

/* A pipeline keeps its weights gathered through the step, and gradients are reduced with the last microbatch. */
static void backward(struct builder *builder)
{
    const struct rs_sim_spec *spec = builder->spec;
    bool gathers = spec->sharded && spec->data > 1 && spec->pipeline == 1;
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

rs_program rs_program_of_stage(const struct rs_sim_spec *spec, int32_t stage)
{
    struct builder builder = {
        .spec = spec,
        .has_previous = stage > 0,
        .has_next = stage + 1 < spec->pipeline,
        .latest = {RS_UNKNOWN, RS_UNKNOWN, RS_UNKNOWN},
    };
    enum rs_axis inner = spec->tensor > 1 ? RS_AXIS_TENSOR : RS_AXIS_DATA;
    bool has_inner = rs_sim_stage_ranks(spec) > 1;
    RS_VEC_PUSH(&builder.program, (struct rs_instruction){.action = RS_DO_LOAD, .ns = spec->layer_ns / 8});
    if (spec->broadcasts && has_inner) {
        communicate(&builder, RS_STREAM_MAIN, inner, RS_OP_BROADCAST, BATCH_BYTES)->dtype = RS_DTYPE_INT64;
    }
    run_microbatches(&builder, stage);
    await(&builder, builder.latest[RS_STREAM_SENDS]);
    await(&builder, builder.latest[RS_STREAM_GRADIENTS]);
    if (spec->world_reduce) {
        /* The gradient norm, then the loss. */
        if (has_inner) {
            reduce_scalar(&builder, inner);
        }
        reduce_scalar(&builder, RS_AXIS_WORLD);
    }
    compute(&builder, spec->layer_ns * spec->layers / 8, RS_UNKNOWN);
    sync_host(&builder);
    return builder.program;
}
