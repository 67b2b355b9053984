/* The part of NVIDIA's management library that is used. The tests' stand-in is compiled against the real header. */
#pragma once

#include "base/common.h"

#define RS_NVML_LIBRARY "libnvidia-ml.so.1"

enum {
    RS_NVML_SUCCESS = 0,
    RS_NVML_GPU_IS_LOST = 15,
    RS_NVML_CLOCK_SM = 1,
    RS_NVML_TEMPERATURE_GPU = 0,
    RS_NVML_EVENT_XID = 8,
};

enum rs_nvml_field_id {
    RS_NVML_ECC_UNCORRECTED = 4,
    RS_NVML_PCIE_REPLAYS = 94,
    RS_NVML_REMAP_FAILED = 145,
    RS_NVML_NVLINK_REPLAYS = 161, /* the scope of these three is a link */
    RS_NVML_NVLINK_RECOVERIES = 162,
    RS_NVML_NVLINK_CRC_ERRORS = 163,
};

/* The other types, which these fields never have, are not read. */
enum rs_nvml_value_type {
    RS_NVML_UINT = 1,
    RS_NVML_ULONG = 2,
    RS_NVML_ULONG_LONG = 3,
};

struct rs_nvml_field {
    uint32_t id;
    uint32_t scope;
    int64_t times[2];
    uint32_t type;
    uint32_t result;
    uint64_t value;
};

struct rs_nvml_event {
    void *device;
    uint64_t type;
    uint64_t xid;
    uint32_t instances[2];
};

/* A function that the driver lacks is NULL. */
struct rs_nvml {
    int (*init)(void);
    int (*by_uuid)(const char *uuid, void **device);
    int (*by_pci)(const char *address, void **device);
    int (*clock)(void *device, int which, unsigned *mhz);
    int (*max_clock)(void *device, int which, unsigned *mhz);
    int (*temperature)(void *device, int which, unsigned *celsius);
    int (*reasons)(void *device, uint64_t *reasons);
    int (*lanes)(void *device, unsigned *lanes);
    int (*fields)(void *device, int count, struct rs_nvml_field *fields);
    int (*create_events)(void **set);
    int (*register_events)(void *device, uint64_t types, void *set);
    int (*wait_for_event)(void *set, struct rs_nvml_event *event, unsigned timeout_ms);
};

/* False if there is no such library. It is never unloaded or shut down, since the job may be using it too. */
bool rs_nvml_load(struct rs_nvml *nvml);
