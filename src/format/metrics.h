/*
 * What a `counter` record can measure. The list is part of the trace format: append, never reorder.
 *
 * An AMOUNT is how much was added between the record's two times, so amounts can be summed. A LEVEL is a value at one
 * moment, and holds until the next record of it. An amount of 0 and an unchanged level are recorded only at the first
 * reading and then once a minute. A metric with no record at all could not be read there.
 *
 * The host is read twice a second, and GPUs and ports every five seconds.
 */
#pragma once

#include "base/common.h"

#define RS_METRICS(X)                                                                                                \
    X(unknown, LEVEL)                                                                                                \
    /* The main thread: on a CPU, and ready to run but waiting for one. A spent CPU quota counts as waiting too. */  \
    X(cpu_ns, AMOUNT)                                                                                                \
    X(run_queue_ns, AMOUNT)                                                                                          \
    /* The process's page faults that had to wait for storage. */                                                    \
    X(major_faults, AMOUNT)                                                                                          \
    /* These are of the rank's cgroup, which ranks of one host often share. Throttling is summed over CPUs. */       \
    X(cpu_throttled_ns, AMOUNT)                                                                                      \
    X(oom_kills, AMOUNT)       /* processes killed for want of memory; a survivor records it */                      \
    X(memory_mib, LEVEL)       /* in use, the page cache included */                                                 \
    X(memory_limit_mib, LEVEL) /* only where there is one */                                                         \
    /* Pressure stall information: time in which some task of the cgroup, or else of the host, waited for these. */  \
    X(cpu_pressure_ns, AMOUNT)                                                                                       \
    X(memory_pressure_ns, AMOUNT)                                                                                    \
    X(io_pressure_ns, AMOUNT)                                                                                        \
    /* The rank's own GPU. The clock is that of its cores, and falls when it is idle too. */                         \
    X(gpu_clock_mhz, LEVEL)                                                                                          \
    X(gpu_max_clock_mhz, LEVEL)                                                                                      \
    X(gpu_temperature_c, LEVEL)                                                                                      \
    X(gpu_throttle_reasons, LEVEL) /* enum rs_throttle_reason; NVIDIA only */                                        \
    X(gpu_xid, LEVEL)              /* an event: one record for each Xid error, whose number is the value */          \
    X(gpu_ecc_errors, AMOUNT)      /* uncorrected ones */                                                            \
    X(gpu_remap_failed, LEVEL)     /* 1 if its memory has a bad row that could not be replaced */                    \
    X(gpu_lost, LEVEL)             /* 1 if it has fallen off the bus */                                              \
    X(gpu_pcie_lanes, LEVEL)                                                                                         \
    X(gpu_pcie_replays, AMOUNT)                                                                                      \
    X(gpu_nvlink_errors, AMOUNT) /* replays, recoveries and CRC errors */                                            \
    /* Each RDMA port of the host that has been up, whether this rank uses it or not. Other jobs' traffic counts. */ \
    X(port_up, LEVEL) /* 1 or 0 */                                                                                   \
    X(port_rate_mbps, LEVEL)                                                                                         \
    X(port_link_downs, AMOUNT)                                                                                       \
    X(port_link_errors, AMOUNT)     /* symbol errors, recoveries and bad packets: a cable or a transceiver */        \
    X(port_drops, AMOUNT)           /* packets discarded: congestion */                                              \
    X(port_retransmissions, AMOUNT) /* packets sent again or out of sequence */                                      \
    X(port_timeouts, AMOUNT)        /* for want of an answer, which a dead peer causes too */

#define RS_DECLARE_METRIC(name, form) RS_METRIC_##name,
enum rs_metric {
    RS_METRICS(RS_DECLARE_METRIC) RS_METRIC_COUNT
};

/* The bits are NVML's. */
enum rs_throttle_reason {
    RS_THROTTLE_IDLE = 0x1,
    RS_THROTTLE_CLOCK_SETTING = 0x2,
    RS_THROTTLE_POWER_CAP = 0x4, /* usual under load */
    RS_THROTTLE_HARDWARE_SLOWDOWN = 0x8,
    RS_THROTTLE_SOFTWARE_THERMAL = 0x20,
    RS_THROTTLE_HARDWARE_THERMAL = 0x40,
    RS_THROTTLE_POWER_BRAKE = 0x80,
};

/* NULL follows the last. */
extern const char *const rs_metric_names[];

bool rs_metric_is_amount(enum rs_metric metric);
