/* The seven exported structs. Each version is the same few functions, compiled with its layouts as constants. */
#include "plugin/abi/layout.h"
#include "plugin/chain/chain.h"
#include "plugin/lifecycle.h"
#include "plugin/record/channel.h"
#include "plugin/record/enqueue.h"
#include "plugin/record/kernel.h"
#include "plugin/record/kernel_launch.h"
#include "plugin/record/network.h"

#include <stdlib.h>

#define SUCCESS 0
#define SPECIALISED static RS_INLINE
#define AT(type, offset) RS_FIELD_AT(type, descriptor, offset)
#define NAME_AT(offset, v1_names) name_at(abi, descriptor, offset, v1_names, RS_COUNT_OF(v1_names))

SPECIALISED const char *name_at(int abi, const void *descriptor, int offset, const char *const *v1_names, size_t count)
{
    if (abi >= RS_ABI_NAMES_AS_TEXT || offset == 0) {
        return AT(const char *, offset);
    }
    uint8_t code = AT(uint8_t, offset);
    return code < count ? v1_names[code] : NULL;
}

SPECIALISED struct rs_task_event read_task(int abi, const void *descriptor, const struct rs_task_layout *layout)
{
    return (struct rs_task_event){
        .call =
            {
                .parent = AT(void *, RS_AT_PARENT),
                .func = NAME_AT(layout->func, rs_v1_funcs),
                .dtype = NAME_AT(layout->dtype, rs_v1_dtypes),
                .count = AT(uint64_t, layout->count),
                .peer = AT(int32_t, layout->peer),
                .user_tag = AT(uint64_t, layout->tag),
            },
        .group = AT(void *, layout->group),
        .seq = AT(uint64_t, layout->seq),
        .algo = NAME_AT(layout->algo, rs_v1_algos),
        .proto = NAME_AT(layout->proto, rs_v1_protos),
        .channels = AT(uint8_t, layout->channels),
    };
}

SPECIALISED void *start_task(int abi, void *context, const void *descriptor, bool is_p2p)
{
    const struct rs_task_layout *layout = is_p2p ? &rs_p2p_layouts[abi] : &rs_coll_layouts[abi];
    if (abi < RS_ABI_GPU_STAMPS) {
        rs_on_comm_identity(context, AT(uint64_t, layout->hash), AT(const char *, layout->name),
                            AT(int32_t, RS_AT_RANK));
    }
    struct rs_task_event event = read_task(abi, descriptor, layout);
    event.is_symmetric = !is_p2p && abi >= RS_ABI_KERNEL_PHASES && AT(uint8_t, RS_AT_COLL_IS_SYMMETRIC) != 0;
    return is_p2p ? rs_on_p2p(context, &event) : rs_on_coll(context, &event);
}

SPECIALISED void *start_coll_api(int abi, void *context, const void *descriptor)
{
    struct rs_call_event event = {
        .parent = AT(void *, RS_AT_PARENT),
        .func = AT(const char *, RS_AT_API_FUNC),
        .dtype = AT(const char *, RS_AT_API_DTYPE),
        .count = AT(uint64_t, RS_AT_API_COUNT),
        .peer = AT(int32_t, RS_AT_COLL_API_ROOT),
        .user_tag = abi >= RS_ABI_KERNEL_PHASES ? AT(uint64_t, RS_AT_COLL_API_TAG) : 0,
    };
    return rs_on_coll_api(context, &event, AT(uint8_t, RS_AT_COLL_API_CAPTURED) != 0);
}

static void *start_copy_engine(int abi, void *context, const void *descriptor)
{
    struct rs_call_event event = {
        .parent = AT(void *, RS_AT_PARENT),
        .func = AT(const char *, RS_AT_CE_FUNC),
        .dtype = AT(const char *, RS_AT_CE_DTYPE),
        .count = AT(uint64_t, RS_AT_CE_COUNT),
        .peer = AT(int32_t, RS_AT_CE_ROOT),
        .user_tag = abi >= RS_ABI_KERNEL_PHASES ? AT(uint64_t, RS_AT_CE_TAG) : 0,
    };
    return rs_on_copy_engine(context, &event, AT(void *, RS_AT_CE_STREAM));
}

static void *start_proxy_op(const void *descriptor)
{
    struct rs_transfer_event event = {
        .channel = AT(uint8_t, RS_AT_PROXY_CHANNEL),
        .peer = AT(int32_t, RS_AT_PROXY_PEER),
        .index = AT(int32_t, RS_AT_PROXY_STEPS),
        .is_send = AT(int32_t, RS_AT_PROXY_IS_SEND) != 0,
    };
    return rs_on_proxy_op(AT(void *, RS_AT_PARENT), AT(int32_t, RS_AT_PROXY_PID), &event);
}

static void *start_kernel_step(const void *descriptor)
{
    struct rs_transfer_event event = {
        .channel = AT(uint8_t, RS_AT_KERNEL_CHANNEL),
        .peer = AT(uint8_t, RS_AT_KERNEL_STEP_PEER),
        .index = AT(uint32_t, RS_AT_KERNEL_STEP_NUMBER),
        .is_send = AT(uint8_t, RS_AT_KERNEL_STEP_IS_SEND) != 0,
    };
    return rs_on_kernel_step(AT(void *, RS_AT_PARENT), &event, AT(uint32_t, RS_AT_KERNEL_STEP_BYTES),
                             AT(uint64_t, RS_AT_KERNEL_STEP_WAITING), AT(uint64_t, RS_AT_KERNEL_STEP_READY));
}

static RS_OUT_OF_LINE void *start_deep_event(int abi, void *context, const void *descriptor, uint64_t type)
{
    void *parent = AT(void *, RS_AT_PARENT);
    if (type != 0 && type == RS_LOAD(rs_tables.kernel_step_type)) {
        return start_kernel_step(descriptor);
    }
    switch (type) {
    case RS_NCCL_PROXY_OP:
        return start_proxy_op(descriptor);
    case RS_NCCL_PROXY_STEP:
        return rs_on_proxy_step(parent, AT(int32_t, RS_AT_STEP_NUMBER));
    case RS_NCCL_NET_PLUGIN:
        return rs_on_net_event(parent, AT(int64_t, RS_AT_NET_ID));
    case RS_NCCL_KERNEL_LAUNCH:
        return rs_on_kernel_launch(context, parent, AT(void *, RS_AT_LAUNCH_STREAM));
    case RS_NCCL_CE_COLL:
        return abi < RS_ABI_COPY_ENGINES ? NULL : start_copy_engine(abi, context, descriptor);
    case RS_NCCL_KERNEL_PHASE:
        return abi < RS_ABI_KERNEL_PHASES
                   ? NULL
                   : rs_on_kernel_phase(parent, AT(uint8_t, RS_AT_PHASE_NUMBER), AT(uint64_t, RS_AT_PHASE_STAMP));
    default:
        return NULL;
    }
}

SPECIALISED void *start_event(int abi, void *context, const void *descriptor)
{
    uint64_t type = rs_descriptor_type(abi, descriptor);
    if (type == RS_NCCL_KERNEL_CH && abi >= RS_ABI_KERNEL_EVENTS) {
        uint64_t stamp = abi >= RS_ABI_GPU_STAMPS ? AT(uint64_t, RS_AT_KERNEL_STAMP) : (uint64_t)rs_monotonic_ns();
        return rs_on_channel_start(AT(void *, RS_AT_PARENT), AT(uint8_t, RS_AT_KERNEL_CHANNEL), stamp);
    }
    switch (type) {
    case RS_NCCL_GROUP_API:
        return rs_on_api_group(context);
    case RS_NCCL_COLL_API:
        return start_coll_api(abi, context, descriptor);
    case RS_NCCL_P2P_API:
        return rs_on_p2p_api(context, AT(void *, RS_AT_PARENT), AT(const char *, RS_AT_API_FUNC),
                             AT(uint8_t, RS_AT_P2P_API_CAPTURED) != 0);
    case RS_NCCL_GROUP:
        return rs_on_launch(context);
    case RS_NCCL_COLL:
        return start_task(abi, context, descriptor, false);
    case RS_NCCL_P2P:
        return start_task(abi, context, descriptor, true);
    default:
        return start_deep_event(abi, context, descriptor, type);
    }
}

SPECIALISED void stop_event(int abi, void *handle)
{
    switch (rs_token_kind(handle)) {
    case RS_TOKEN_CHANNEL:
        rs_on_channel_stop(handle, abi >= RS_ABI_GPU_STAMPS ? RS_NO_STAMP : (uint64_t)rs_monotonic_ns());
        break;
    case RS_TOKEN_LAUNCH:
        rs_on_launch_end(handle);
        break;
    case RS_TOKEN_API_GROUP:
        rs_on_api_group_end(handle);
        break;
    case RS_TOKEN_COPY:
        rs_on_copy_engine_end(handle);
        break;
    case RS_TOKEN_CAPTURED_LAUNCH:
        rs_on_kernel_launch_end(handle);
        break;
    case RS_TOKEN_KERNEL_PART:
        rs_on_kernel_part_stop(handle, abi >= RS_ABI_GPU_STAMPS ? RS_NO_STAMP : (uint64_t)rs_monotonic_ns());
        break;
    case RS_TOKEN_NETWORK_PART:
        rs_on_network_part_stop(handle);
        break;
    default:
        break;
    }
}

/* Every state's argument that matters here is the first word. */
SPECIALISED void record_state(int abi, void *handle, int state, const void *arguments)
{
    uint64_t word = 0;
    enum rs_token_kind kind = rs_token_kind(handle);
    if (kind < RS_TOKEN_CHANNEL) {
        return;
    }
    if (arguments != NULL) {
        memcpy(&word, arguments, sizeof word);
    }
    if (kind == RS_TOKEN_NETWORK_PART) {
        rs_on_network_state(handle, state, arguments != NULL ? (int64_t)word : RS_UNKNOWN);
    } else if (abi < RS_ABI_GPU_STAMPS || arguments == NULL) {
        return;
    } else if (kind == RS_TOKEN_KERNEL_PART) {
        rs_on_kernel_part_stop(handle, word);
    } else if (state == RS_NCCL_KERNEL_CH_STOP) {
        rs_on_channel_stop(handle, word);
    }
}

SPECIALISED bool starts_quickly(int abi, void **handle, const void *descriptor)
{
    if (abi < RS_ABI_GPU_STAMPS || rs_descriptor_type(abi, descriptor) != RS_NCCL_KERNEL_CH) {
        return false;
    }
    return rs_quick_channel_start(AT(void *, RS_AT_PARENT), AT(uint8_t, RS_AT_KERNEL_CHANNEL),
                                  AT(uint64_t, RS_AT_KERNEL_STAMP), handle);
}

SPECIALISED bool takes_state_quickly(int abi, void *handle, int state, const void *arguments)
{
    uint64_t stamp = 0;
    if (abi < RS_ABI_GPU_STAMPS || state != RS_NCCL_KERNEL_CH_STOP || arguments == NULL) {
        return false;
    }
    memcpy(&stamp, arguments, sizeof stamp);
    return rs_quick_channel_stop(handle, stamp);
}

/* Failing would switch profiling off, or worse, so there is always a context and always success. */
static int init(void **context, struct rs_nccl_init arguments)
{
    void *opened = rs_plugin_open_comm(&arguments);
    if (context != NULL) {
        *context = opened;
    }
    return SUCCESS;
}

static int finalize(void *context)
{
    rs_plugin_close_comm(context);
    return SUCCESS;
}

/* The three forms of init, each of which gathers its arguments and hands them to `call`. */
#define DEFINE_INIT_v1(function, abi, call)                     \
    static int function(void **context, int *mask)              \
    {                                                           \
        return call(context, (struct rs_nccl_init){abi, mask}); \
    }

#define DEFINE_INIT_v4(function, abi, call)                                                                       \
    static int function(void **context, int *mask, const char *name, uint64_t id, int nodes, int ranks, int rank, \
                        rs_nccl_logger *log)                                                                      \
    {                                                                                                             \
        return call(context, (struct rs_nccl_init){abi, mask, id, name, nodes, ranks, rank, log});                \
    }

#define DEFINE_INIT_v5(function, abi, call)                                                                       \
    static int function(void **context, uint64_t id, int *mask, const char *name, int nodes, int ranks, int rank, \
                        rs_nccl_logger *log)                                                                      \
    {                                                                                                             \
        return call(context, (struct rs_nccl_init){abi, mask, id, name, nodes, ranks, rank, log});                \
    }

/* Each version, and the form of its init. */
#define VERSIONS(X) X(1, v1) X(2, v1) X(3, v1) X(4, v4) X(5, v5) X(6, v5) X(7, v5)

/* The general forms are out of line, so that the quick ones need no stack frame. */
#define DEFINE_GENERAL_CALLBACKS(abi, init_form)                                              \
    static RS_OUT_OF_LINE int start_any_##abi(void *context, void **handle, void *descriptor) \
    {                                                                                         \
        *handle = descriptor != NULL ? start_event(abi, context, descriptor) : NULL;          \
        return SUCCESS;                                                                       \
    }                                                                                         \
    static RS_OUT_OF_LINE int stop_any_##abi(void *handle)                                    \
    {                                                                                         \
        stop_event(abi, handle);                                                              \
        return SUCCESS;                                                                       \
    }                                                                                         \
    static RS_OUT_OF_LINE int state_any_##abi(void *handle, int state, void *arguments)       \
    {                                                                                         \
        record_state(abi, handle, state, arguments);                                          \
        return SUCCESS;                                                                       \
    }

VERSIONS(DEFINE_GENERAL_CALLBACKS)

#define DEFINE_INIT(abi, init_form) DEFINE_INIT_##init_form(init_##abi, abi, init)
VERSIONS(DEFINE_INIT)

#define EXPORT_VERSION(abi, init_form)                                                                         \
    static int start_##abi(void *context, void **handle, void *descriptor)                                     \
    {                                                                                                          \
        bool is_done = handle == NULL || (descriptor != NULL && starts_quickly(abi, handle, descriptor));      \
        return is_done ? SUCCESS : start_any_##abi(context, handle, descriptor);                               \
    }                                                                                                          \
    static int stop_##abi(void *handle)                                                                        \
    {                                                                                                          \
        return rs_channel_has_closed(handle) ? SUCCESS : stop_any_##abi(handle);                               \
    }                                                                                                          \
    static int state_##abi(void *handle, int state, void *arguments)                                           \
    {                                                                                                          \
        return takes_state_quickly(abi, handle, state, arguments) ? SUCCESS                                    \
                                                                  : state_any_##abi(handle, state, arguments); \
    }                                                                                                          \
    __attribute__((visibility("default"))) struct rs_nccl_profiler ncclProfiler_v##abi = {                     \
        RS_PROFILER_NAME, {.init_##init_form = init_##abi}, start_##abi, stop_##abi, state_##abi, finalize};

VERSIONS(EXPORT_VERSION)

/* The entry points above, once the chain's have taken their place. */
static struct rs_nccl_profiler own_versions[RS_NEWEST_ABI + 1];

static int chained_init(void **context, struct rs_nccl_init arguments)
{
    return rs_chain_init(&own_versions[arguments.abi], context, &arguments);
}

#define DEFINE_CHAINED_INIT(abi, init_form) DEFINE_INIT_##init_form(chained_init_##abi, abi, chained_init)
VERSIONS(DEFINE_CHAINED_INIT)

#define PUT_CHAIN_IN_FRONT(abi, init_form)                                                                      \
    own_versions[abi] = ncclProfiler_v##abi;                                                                    \
    ncclProfiler_v##abi = (struct rs_nccl_profiler){RS_PROFILER_NAME, {.init_##init_form = chained_init_##abi}, \
                                                    rs_chain_start,   rs_chain_stop,                            \
                                                    rs_chain_state,   rs_chain_finalize};

/* At load, because a caller may copy the struct before its first init. */
__attribute__((constructor)) static void choose_entry_points(void)
{
    if (getenv(RS_SETTING_PREFIX "CHAIN") != NULL) {
        VERSIONS(PUT_CHAIN_IN_FRONT)
    }
}
