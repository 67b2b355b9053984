/* What rocprofv3's JSON says of one process. Records name things by number, in any order, so all are kept first. */
#pragma once

#include "base/map.h"
#include "read/json_lines.h"

struct rs_rocprof_agent {
    int64_t handle;
    int64_t node;  /* counts the CPUs too */
    int64_t index; /* among the GPUs */
    int64_t pci_domain;
    int64_t pci_location;
    const char *name;
    bool is_gpu;
};

enum rs_rocprof_list {
    RS_ROCPROF_DISPATCHES,
    RS_ROCPROF_COPIES,
    RS_ROCPROF_HIP_CALLS,
    RS_ROCPROF_RCCL_CALLS,
    RS_ROCPROF_MARKERS,
    RS_ROCPROF_LISTS
};

/* Numbers are RS_UNKNOWN where its list has no such thing. */
struct rs_rocprof_record {
    int64_t start_ns; /* since the host booted */
    int64_t end_ns;
    int64_t thread;
    int64_t correlation;
    int64_t agent; /* of a copy, its destination */
    int64_t source_agent;
    int64_t stream;
    int64_t kernel;
    int32_t kind; /* these two name a call */
    int32_t operation;
};

/* The maps give interned texts. */
struct rs_rocprof_process {
    const char *host;
    int64_t pid;
    RS_VEC(struct rs_rocprof_agent) agents;
    struct rs_map kernel_names;
    struct rs_map call_names;   /* by kind and operation */
    struct rs_map marker_texts; /* by correlation */
    RS_VEC(struct rs_rocprof_record) lists[RS_ROCPROF_LISTS];
};

/* Keeps what comes before any damage. */
void rs_rocprof_read_process(struct rs_json *json, struct rs_rocprof_process *process);
void rs_rocprof_free_process(struct rs_rocprof_process *process);
