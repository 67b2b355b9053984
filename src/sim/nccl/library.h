/* A stand-in for NCCL 2.30 that loads a real profiler plugin and calls it in NCCL's order, under NCCL's mask rules. */
#pragma once

#include "base/error.h"
#include "format/records.h"
#include "plugin/abi/nccl.h"

#define RS_FAKE_MAX_CHANNELS 64

struct rs_fake_nccl {
    void *library;
    const struct rs_nccl_profiler *plugin;
    int mask;
};

struct rs_fake_comm {
    struct rs_fake_nccl *nccl;
    void *context;
    int rank;
    int size;
};

/* A collective, a send or a receive. The caller fills in the first part. */
struct rs_fake_task {
    uint8_t kind;
    uint8_t dtype;
    uint8_t channels;
    int32_t peer;
    int64_t bytes; /* S */
    int64_t seq;

    int mask; /* as it was when the task was called */
    void *api_handle;
    void *handle;
    void *channel_handles[RS_FAKE_MAX_CHANNELS];
};

bool rs_fake_nccl_load(struct rs_fake_nccl *nccl, const char *path, struct rs_error *error);
void rs_fake_nccl_unload(struct rs_fake_nccl *nccl);
struct rs_fake_comm rs_fake_comm_init(struct rs_fake_nccl *nccl, uint64_t id, const char *name, int size, int rank);
void rs_fake_comm_destroy(const struct rs_fake_comm *comm);

/* The application's thread: the tasks are one group, and one launch. */
void rs_fake_enqueue(const struct rs_fake_comm *comm, struct rs_fake_task *tasks, size_t count);
/* The proxy's thread. */
void rs_fake_kernel_start(const struct rs_fake_comm *comm, struct rs_fake_task *task, uint64_t stamp);
void rs_fake_kernel_stop(const struct rs_fake_comm *comm, const struct rs_fake_task *task, uint64_t stamp);
/* One send of one step on channel 0, if the task's mask asks for it. */
void rs_fake_transfer(const struct rs_fake_comm *comm, const struct rs_fake_task *task);
