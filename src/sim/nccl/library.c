#include "sim/nccl/library.h"

#include "plugin/abi/layout.h"

#include <dlfcn.h>
#include <unistd.h>

#define ABI 6
#define RANKS_PER_HOST 8
#define TASK_OR_BELOW (RS_NCCL_COLL | RS_NCCL_P2P | RS_NCCL_PROXY_OP | RS_NCCL_PROXY_STEP | RS_NCCL_KERNEL_CH)

struct descriptor {
    _Alignas(uint64_t) char bytes[RS_LARGEST_DESCRIPTOR];
};

#define SET(descriptor, offset, type, value) \
    memcpy((descriptor).bytes + (offset), &(__typeof__(type)){value}, sizeof(type))

static struct descriptor describe(uint64_t type, void *parent)
{
    struct descriptor descriptor = {0};
    SET(descriptor, 0, uint64_t, type);
    SET(descriptor, RS_AT_PARENT, void *, parent);
    return descriptor;
}

static void *start(const struct rs_fake_comm *comm, struct descriptor *descriptor)
{
    void *handle = NULL;
    comm->nccl->plugin->start_event(comm->context, &handle, descriptor);
    return handle;
}

static void record_state(const struct rs_fake_comm *comm, void *handle, int state, uint64_t argument)
{
    if (handle != NULL) {
        comm->nccl->plugin->record_state(handle, state, &argument);
    }
}

static void stop(const struct rs_fake_comm *comm, void *handle)
{
    if (handle != NULL) {
        comm->nccl->plugin->stop_event(handle);
    }
}

bool rs_fake_nccl_load(struct rs_fake_nccl *nccl, const char *path, struct rs_error *error)
{
    *nccl = (struct rs_fake_nccl){.library = dlopen(path, RTLD_NOW | RTLD_LOCAL)};
    nccl->plugin = nccl->library != NULL ? dlsym(nccl->library, "ncclProfiler_v6") : NULL;
    return nccl->plugin != NULL || rs_fail(error, "cannot load the plugin: %s", dlerror());
}

void rs_fake_nccl_unload(struct rs_fake_nccl *nccl)
{
    dlclose(nccl->library);
    *nccl = (struct rs_fake_nccl){0};
}

struct rs_fake_comm rs_fake_comm_init(struct rs_fake_nccl *nccl, uint64_t id, const char *name, int size, int rank)
{
    struct rs_fake_comm comm = {.nccl = nccl, .rank = rank, .size = size};
    nccl->plugin->init_v5(&comm.context, id, &nccl->mask, name, (size + RANKS_PER_HOST - 1) / RANKS_PER_HOST, size,
                          rank, NULL);
    return comm;
}

void rs_fake_comm_destroy(const struct rs_fake_comm *comm)
{
    comm->nccl->plugin->finalize(comm->context);
}

static const char *spelling(enum rs_name_set set, uint8_t id, const char *const *spellings, size_t count)
{
    static _Thread_local const char *known[RS_NAME_SETS][RS_NAMES_PER_SET];
    for (size_t i = 0; i < count && known[set][id] == NULL; i++) {
        known[set][id] = rs_name_id(set, spellings[i]) == id ? spellings[i] : NULL;
    }
    return known[set][id] != NULL ? known[set][id] : rs_name_text(set, id);
}

/* What the API event and the task have in common, each at its own offsets. */
static void describe_call(struct descriptor *descriptor, const struct rs_fake_comm *comm,
                          const struct rs_fake_task *task, const struct rs_task_layout *layout)
{
    bool is_per_rank = task->kind == RS_OP_ALL_GATHER || task->kind == RS_OP_REDUCE_SCATTER;
    int64_t count = task->bytes / RS_MAX(rs_dtype_bytes(task->dtype), 1) / (is_per_rank ? comm->size : 1);
    SET(*descriptor, layout->func, const char *,
        spelling(RS_NAMES_OP, task->kind, rs_v1_funcs, RS_COUNT_OF(rs_v1_funcs)));
    SET(*descriptor, layout->dtype, const char *,
        spelling(RS_NAMES_DTYPE, task->dtype, rs_v1_dtypes, RS_COUNT_OF(rs_v1_dtypes)));
    SET(*descriptor, layout->count, int64_t, count);
    SET(*descriptor, layout->peer, int32_t, RS_MAX(task->peer, 0));
}

static void call_api(const struct rs_fake_comm *comm, struct rs_fake_task *task, void *api_group)
{
    static const struct rs_task_layout layout = {
        .func = RS_AT_API_FUNC, .count = RS_AT_API_COUNT, .dtype = RS_AT_API_DTYPE, .peer = RS_AT_COLL_API_ROOT};
    struct descriptor descriptor =
        describe(rs_kind_has_peer(task->kind) ? RS_NCCL_P2P_API : RS_NCCL_COLL_API, api_group);
    describe_call(&descriptor, comm, task, &layout);
    task->api_handle = start(comm, &descriptor);
    stop(comm, task->api_handle);
}

static void start_task(const struct rs_fake_comm *comm, struct rs_fake_task *task, void *launch)
{
    bool is_p2p = rs_kind_has_peer(task->kind);
    const struct rs_task_layout *layout = is_p2p ? &rs_p2p_layouts[ABI] : &rs_coll_layouts[ABI];
    struct descriptor descriptor = describe(is_p2p ? RS_NCCL_P2P : RS_NCCL_COLL, task->api_handle);
    describe_call(&descriptor, comm, task, layout);
    SET(descriptor, RS_AT_RANK, int32_t, comm->rank);
    SET(descriptor, layout->channels, uint8_t, task->channels);
    SET(descriptor, layout->group, void *, launch);
    if (!is_p2p) {
        SET(descriptor, layout->seq, int64_t, task->seq);
        SET(descriptor, layout->algo, const char *, "RING");
        SET(descriptor, layout->proto, const char *, "SIMPLE");
    }
    task->handle = start(comm, &descriptor);
}

void rs_fake_enqueue(const struct rs_fake_comm *comm, struct rs_fake_task *tasks, size_t count)
{
    int mask = __atomic_load_n(&comm->nccl->mask, __ATOMIC_RELAXED);
    for (size_t i = 0; i < count; i++) {
        tasks[i].mask = mask;
        tasks[i].handle = NULL;
    }
    if (!(mask & TASK_OR_BELOW)) {
        return;
    }
    struct descriptor descriptor = describe(RS_NCCL_GROUP_API, NULL);
    void *api_group = start(comm, &descriptor);
    for (size_t i = 0; i < count; i++) {
        call_api(comm, &tasks[i], api_group);
    }
    descriptor = describe(RS_NCCL_GROUP, NULL);
    void *launch = start(comm, &descriptor);
    for (size_t i = 0; i < count; i++) {
        start_task(comm, &tasks[i], launch);
    }
    for (size_t i = 0; i < count; i++) {
        stop(comm, tasks[i].handle);
    }
    stop(comm, launch);
    stop(comm, api_group);
}

static int reported_channels(const struct rs_fake_task *task)
{
    return task->mask & RS_NCCL_KERNEL_CH ? RS_MIN(task->channels, RS_FAKE_MAX_CHANNELS) : 0;
}

void rs_fake_kernel_start(const struct rs_fake_comm *comm, struct rs_fake_task *task, uint64_t stamp)
{
    struct descriptor descriptor = describe(RS_NCCL_KERNEL_CH, task->handle);
    SET(descriptor, RS_AT_KERNEL_STAMP, uint64_t, stamp);
    for (int channel = 0; channel < reported_channels(task); channel++) {
        SET(descriptor, RS_AT_KERNEL_CHANNEL, uint8_t, (uint8_t)channel);
        task->channel_handles[channel] = start(comm, &descriptor);
    }
}

void rs_fake_kernel_stop(const struct rs_fake_comm *comm, const struct rs_fake_task *task, uint64_t stamp)
{
    for (int channel = 0; channel < reported_channels(task); channel++) {
        record_state(comm, task->channel_handles[channel], RS_NCCL_KERNEL_CH_STOP, stamp);
        stop(comm, task->channel_handles[channel]);
    }
}

void rs_fake_transfer(const struct rs_fake_comm *comm, const struct rs_fake_task *task)
{
    static const int send_states[] = {RS_NCCL_STEP_SEND_GPU_WAIT, RS_NCCL_STEP_SEND_PEER_WAIT, RS_NCCL_STEP_SEND_WAIT};
    if (!(task->mask & (RS_NCCL_PROXY_OP | RS_NCCL_PROXY_STEP))) {
        return;
    }
    struct descriptor descriptor = describe(RS_NCCL_PROXY_OP, task->handle);
    SET(descriptor, RS_AT_PROXY_PID, int32_t, getpid());
    SET(descriptor, RS_AT_PROXY_PEER, int32_t, (comm->rank + 1) % comm->size);
    SET(descriptor, RS_AT_PROXY_STEPS, int32_t, 1);
    SET(descriptor, RS_AT_PROXY_IS_SEND, int32_t, 1);
    void *proxy = start(comm, &descriptor);
    descriptor = describe(RS_NCCL_PROXY_STEP, proxy);
    void *step = task->mask & RS_NCCL_PROXY_STEP ? start(comm, &descriptor) : NULL;
    for (size_t i = 0; i < RS_COUNT_OF(send_states); i++) {
        record_state(comm, step, send_states[i], (uint64_t)task->bytes);
    }
    stop(comm, step);
    stop(comm, proxy);
}
