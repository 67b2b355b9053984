/* The few functions of CUDA's driver that timing needs. None loads the driver, makes a context or waits for the GPU. */
#pragma once

#include "base/common.h"

enum {
    RS_CUDA_SUCCESS = 0,
    RS_CUDA_NOT_READY = 600,
    RS_CUDA_NOT_CAPTURING = 0,
    RS_CUDA_CAPTURING = 1,
    RS_CUDA_RELAXED_CAPTURE = 2,
    RS_CUDA_RECORD_EXTERNAL = 1, /* in a capture, this makes the record a node that every replay runs */
};

/* Member, symbol and parameters. Contexts, streams and events are opaque pointers. */
#define RS_CUDA_FUNCTIONS(X)                                                                        \
    X(get_context, "cuCtxGetCurrent", void **context)                                               \
    X(set_context, "cuCtxSetCurrent", void *context)                                                \
    X(is_capturing, "cuStreamIsCapturing", void *stream, int *status)                               \
    X(exchange_capture_mode, "cuThreadExchangeStreamCaptureMode", int *mode)                        \
    X(create_event, "cuEventCreate", void **event, unsigned flags)                                  \
    X(record_event, "cuEventRecord", void *event, void *stream)                                     \
    X(record_event_with_flags, "cuEventRecordWithFlags", void *event, void *stream, unsigned flags) \
    X(query_event, "cuEventQuery", void *event)                                                     \
    X(elapsed_ms, "cuEventElapsedTime", float *milliseconds, void *from, void *to)                  \
    X(destroy_event, "cuEventDestroy_v2", void *event)

#define RS_DECLARE_CUDA_FUNCTION(member, symbol, ...) int (*(member))(__VA_ARGS__);
struct rs_cuda {
    RS_CUDA_FUNCTIONS(RS_DECLARE_CUDA_FUNCTION)
};

extern struct rs_cuda rs_cuda;

/* Whether the job has loaded a driver that has them all. Only `record_event_with_flags` may be NULL. */
bool rs_cuda_find(void);
