/* What a line of a log can say. The events are part of the trace format: append, never reorder. */
#pragma once

#include "base/common.h"

/* What an event shows of the process that it is about. */
enum rs_log_role {
    RS_LOG_ROLE_FACT,     /* nothing is wrong, as far as this line goes */
    RS_LOG_ROLE_VICTIM,   /* it failed in communication */
    RS_LOG_ROLE_FAILURE,  /* it failed, and nothing points to another rank */
    RS_LOG_ROLE_LAUNCHER, /* its launcher or scheduler tells how it ended */
    RS_LOG_ROLE_KERNEL,   /* a host's kernel wrote it, and it may be about any job */
};

/* Symbol, name and role. The comments name the fields of rs_log_line that the event uses. */
#define RS_LOG_EVENTS(X)                                                                                              \
    X(RUNNING, "running", FACT) /* only that a job wrote this log; count: ranks that it has at least */               \
    X(LAUNCHED, "launched", FACT)                                                                                     \
    X(ADDRESS, "address", FACT) /* other: the writer's own */                                                         \
    X(JOINED, "joined", FACT)   /* handle, count: the communicator's pointer and size; name: the PCI bus */           \
    X(DESTROYED, "destroyed", FACT)                                                                                   \
    X(CALLED, "called", FACT)           /* handle; name, count, code: operation, elements, type; seq: its position */ \
    X(COUNTERS, "counters", FACT)       /* seq timed out; count was enqueued last, and code completed last */         \
    X(DUMP_SIGNAL, "dump_signal", FACT) /* count and code as above, of the default group */                           \
    X(WATCHDOG_STUCK, "watchdog_stuck", FACT)                                                                         \
    X(ABSENT, "absent", FACT)     /* it never came; at first, other lists all such */                                 \
    X(FOLDED, "folded", FACT)     /* it stands for the lines of several ranks */                                      \
    X(CUT, "cut", FACT)           /* later lines were not read, or not kept */                                        \
    X(STACK, "stack", FACT)       /* of the main thread, from py-spy */                                               \
    X(TIMEOUT, "timeout", VICTIM) /* seq, name; count, total: its elements in and out; code: the wait in ms */        \
    X(SETUP_TIMEOUT, "setup_timeout", VICTIM) /* other: the rank that was awaited */                                  \
    X(LOST_PEER, "lost_peer", VICTIM)         /* other: its host or address */                                        \
    X(LOST_STORE, "lost_store", VICTIM)       /* other: the store's host */                                           \
    X(COMM_ERROR, "comm_error", VICTIM)                                                                               \
    X(WRONG_SIZE, "wrong_size", VICTIM)   /* it received more than it expected */                                     \
    X(FINGERPRINT, "fingerprint", VICTIM) /* seq, name, other: its operation and shape, which others' differ from */  \
    X(RETRIES_EXHAUSTED, "retries_exhausted", VICTIM) /* other: the address that does not answer; name: the NIC */    \
    X(PORT_ERROR, "port_error", FACT)                 /* name: the NIC */                                             \
    X(EXCEPTION, "exception", FAILURE)                /* for these three, name is the exception's type */             \
    X(OUT_OF_MEMORY, "out_of_memory", FAILURE)                                                                        \
    X(GPU_ERROR, "gpu_error", FAILURE)                                                                                \
    X(STOPPING, "stopping", LAUNCHER)     /* it was alive, and is being stopped */                                    \
    X(FIRST_EXIT, "first_exit", LAUNCHER) /* code or signal; the first failure that this launcher saw */              \
    X(EXIT, "exit", LAUNCHER)             /* code or signal */                                                        \
    X(TASKS_EXIT, "tasks_exit", LAUNCHER) /* code or signal; other lists the scheduler's tasks */                     \
    X(LAUNCHER_ERROR, "launcher_error", LAUNCHER)                                                                     \
    X(RESTART, "restart", LAUNCHER)                                                                                   \
    X(FINISHED, "finished", LAUNCHER)                                                                                 \
    X(CANCELLED, "cancelled", LAUNCHER)                                                                               \
    X(NODE_FAILURE, "node_failure", LAUNCHER) /* other: the host */                                                   \
    X(HOST_OUT_OF_MEMORY, "host_out_of_memory", LAUNCHER)                                                             \
    X(OOM_KILL, "oom_kill", KERNEL)                                                                                   \
    X(XID, "xid", KERNEL)                     /* code; name: the PCI address */                                       \
    X(RAS_JOB, "ras_job", FACT)               /* the rest are from NCCL's RAS; count: the job's ranks */              \
    X(RAS_REPORT, "ras_report", FACT)         /* begins a report; count: the size of its largest communicator */      \
    X(RAS_OPERATION, "ras_operation", FACT)   /* name: the operation whose counts on a communicator follow */         \
    X(RAS_COUNT, "ras_count", FACT)           /* count ranks, or comm_rank alone, have launched up to seq */          \
    X(RAS_INCOMPLETE, "ras_incomplete", FACT) /* those that follow did not answer */                                  \
    X(RAS_DEAD, "ras_dead", FACT)             /* those that follow are dead */                                        \
    X(RAS_LISTED, "ras_listed", FACT)         /* a rank or a process, under one of the last three */

#define RS_DECLARE_LOG_EVENT(symbol, name, role) RS_LOG_##symbol,
enum rs_log_event {
    RS_LOG_EVENTS(RS_DECLARE_LOG_EVENT) RS_LOG_EVENT_COUNT
};

extern const char *const rs_log_event_names[];

static inline enum rs_log_role rs_log_role_of(uint8_t event)
{
#define RS_DECLARE_LOG_ROLE(symbol, name, role) RS_LOG_ROLE_##role,
    static const enum rs_log_role roles[] = {RS_LOG_EVENTS(RS_DECLARE_LOG_ROLE)};
    return roles[event];
}

static inline bool rs_log_is_error(uint8_t event)
{
    return rs_log_role_of(event) == RS_LOG_ROLE_VICTIM || rs_log_role_of(event) == RS_LOG_ROLE_FAILURE;
}
