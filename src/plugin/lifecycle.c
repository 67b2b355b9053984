#include "plugin/lifecycle.h"

#include "plugin/collect/collector.h"
#include "plugin/control/details.h"
#include "plugin/control/fallbacks.h"
#include "plugin/control/listener.h"
#include "plugin/cuda_events/timing.h"
#include "plugin/facts/table.h"
#include "plugin/host/broadcasts.h"
#include "plugin/host/log.h"
#include "plugin/host/process.h"
#include "plugin/providers/function_probes.h"
#include "plugin/providers/providers.h"
#include "plugin/table/tables.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum phase {
    NOT_STARTED,
    RUNNING,
    FAILED
};

/* Guards the rest, and the opening and closing of communicators. No event callback takes it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic enum phase phase;
static int open_comms;
static bool has_handlers;
static bool knows_nccl;
/* The context of a communicator that is not recorded. It is no token, so its events are ignored. */
static char unrecorded;

/* A child has none of the threads. It records nothing of its parent's, and starts afresh if it makes a communicator. */
static void after_fork_in_child(void)
{
    rs_tables_disown();
    rs_fact_table_disown();
    rs_providers_close();
    pthread_mutex_init(&lock, NULL);
    phase = NOT_STARTED;
    open_comms = 0;
    knows_nccl = false;
}

/* NCCL's threads may still be calling in, so nothing is freed. */
__attribute__((destructor)) static void at_exit(void)
{
    if (phase == RUNNING && rs_this_process.pid == getpid()) {
        rs_collector_flush(true);
        rs_providers_close();
    }
}

static void note_exit_status(int status, void *argument RS_UNUSED)
{
    struct rs_program_fact fact = {RS_FACT_RECORD, &rs_kinds[RS_KIND_failure],
                                   .record.failure = {rs_to_unix(rs_monotonic_ns()), (uint8_t)status}};
    if (fact.record.failure.status != 0) {
        rs_fact_begin(&fact, RS_FACT_ENDED);
    }
}

static enum phase start(void)
{
    rs_process_discover();
    struct rs_error error;
    if (!rs_tables_create(rs_this_process.settings.level > RS_LEVEL_GPU) || !rs_fact_table_create(&rs_tables.wakeup)) {
        rs_log("warning: out of memory; nothing is recorded");
        return FAILED;
    }
    rs_details_begin();
    /* Handlers run in reverse, so this one gives a tracer the last events before that tracer shuts down. */
    if (rs_providers_open()) {
        atexit(at_exit);
    }
    if (!has_handlers) {
        has_handlers = pthread_atfork(NULL, NULL, after_fork_in_child) == 0;
        on_exit(note_exit_status, NULL);
    }
    if (!rs_collector_start(&error)) {
        rs_log("warning: %s; nothing is recorded", error.message);
        return FAILED;
    }
    if (!rs_listener_start(&error)) {
        rs_log("warning: %s; the level cannot be changed", error.message);
    }
    return RUNNING;
}

/* Even if nothing can be recorded, this rank has to agree with the others on how broadcasts run. */
static void meet_nccl(const struct rs_nccl_init *first_init)
{
    rs_process_identify_library(first_init);
    bool allows_kernel_events = rs_make_broadcasts_safe(first_init);
    if (phase == RUNNING) {
        rs_details_begin_nccl(allows_kernel_events);
        rs_timers_begin();
    }
}

static void *open_comm(const struct rs_nccl_init *init)
{
    RS_PROBE_FUNCTION();
    struct rs_gpu gpu = rs_current_gpu();
    void *context = rs_tables_open_comm(init, &gpu);
    if (context == NULL) {
        /* Entries that have been closed are free only once the collector has seen to them. */
        rs_collector_flush(false);
        context = rs_tables_open_comm(init, &gpu);
    }
    if (context == NULL) {
        RS_WARN_ONCE("more than %u communicators are open, or memory ran out; the rest are not recorded", RS_MAX_COMMS);
        return &unrecorded;
    }
    open_comms++;
    rs_prepare_fallbacks(rs_comm_of(context));
    rs_details_attach(init->mask);
    rs_wakeup_send(&rs_tables.wakeup);
    return context;
}

void rs_plugin_start(void)
{
    pthread_mutex_lock(&lock);
    if (phase == NOT_STARTED) {
        phase = start();
    }
    pthread_mutex_unlock(&lock);
}

bool rs_plugin_is_running(void)
{
    return phase == RUNNING;
}

void *rs_plugin_open_comm(const struct rs_nccl_init *init)
{
    int saved_errno = errno;
    rs_plugin_start();
    pthread_mutex_lock(&lock);
    if (!knows_nccl) {
        knows_nccl = true;
        meet_nccl(init);
    }
    void *context = phase == RUNNING ? open_comm(init) : &unrecorded;
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
    return context;
}

void rs_plugin_close_comm(void *context)
{
    RS_PROBE_FUNCTION();
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    struct rs_plugin_comm *comm = rs_comm_of(context);
    if (comm != NULL) {
        rs_timers_close_comm(rs_comm_index(context));
        rs_comm_close(comm);
        /* After the last one the library may be closed, the mask freed, and the process ended without warning. */
        if (--open_comms == 0) {
            rs_details_attach(NULL);
            rs_collector_flush(false);
        } else {
            rs_wakeup_send(&rs_tables.wakeup);
        }
    }
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}
