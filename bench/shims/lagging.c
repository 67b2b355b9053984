/*
 * Stands before the plugin that LAGGING_PLUGIN names, and begins each communicator with a send to self, so that CUDA
 * events time all that follows. Built as libcuda.so.1, it is also a driver whose calls do nothing.
 */
#include "plugin/abi/layout.h"

#include <dlfcn.h>
#include <stdlib.h>

#pragma GCC visibility push(default)
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

struct rs_nccl_profiler ncclProfiler_v6;
static const struct rs_nccl_profiler *plugin;

static int init(void **context, uint64_t id, int *mask, const char *name, int nodes, int ranks, int rank,
                rs_nccl_logger *log)
{
    plugin->init_v5(context, id, mask, name, nodes, ranks, rank, log);
    uint64_t send[RS_LARGEST_DESCRIPTOR / sizeof(uint64_t)] = {RS_NCCL_P2P};
    memcpy((char *)send + rs_p2p_layouts[RS_ABI_COPY_ENGINES].peer, &rank, sizeof rank);
    void *handle = NULL;
    return plugin->start_event(*context, &handle, send);
}

__attribute__((constructor)) static void stand_before_plugin(void)
{
    plugin = dlsym(dlopen(getenv("LAGGING_PLUGIN"), RTLD_NOW), "ncclProfiler_v6");
    ncclProfiler_v6 = *plugin;
    ncclProfiler_v6.init_v5 = init;
}

#define DOES_NOTHING(function) \
    int function(void)         \
    {                          \
        return 0;              \
    }
DOES_NOTHING(cuCtxSetCurrent)
DOES_NOTHING(cuStreamIsCapturing)
DOES_NOTHING(cuThreadExchangeStreamCaptureMode)
DOES_NOTHING(cuEventRecord)
DOES_NOTHING(cuEventQuery)
DOES_NOTHING(cuEventDestroy_v2)

int cuCtxGetCurrent(void **context)
{
    *context = &plugin;
    return 0;
}

int cuEventCreate(void **event)
{
    return cuCtxGetCurrent(event);
}

int cuEventElapsedTime(float *milliseconds)
{
    *milliseconds = 0;
    return 0;
}
