/* What the samplers share. Each has a thread that nothing waits for, so one that sticks loses only itself. */
#pragma once

#include "plugin/host/gpu.h"
#include "plugin/table/wakeup.h"

/* A driver may hold a lock that the job needs while it answers, so it is asked seldom. */
#define RS_READ_DEVICES_EVERY_NS (5 * RS_SECOND)

/* What the collector tells the samplers. */
struct rs_rank_status {
    _Atomic bool is_recorded;
    struct rs_wakeup resumed;
    _Atomic int64_t progress_ns; /* when an operation or a step was last seen, on the monotonic clock */
    void (*flush_soon)(void);    /* for evidence that the process may not outlive by much */
};

struct rs_sampler {
    struct rs_rank_status *status;
    struct rs_gpu gpu; /* these two are for a sampler that reads a GPU */
    uint16_t local_rank;
    int64_t cpu_ns;  /* its thread's, at the last pause */
    int64_t owed_ns; /* of pausing, to come back within its share */
};

/* The threads' functions. Each takes its rs_sampler, and returns if there is nothing for it to read. */
void *rs_sample_stacks(void *argument);
void *rs_sample_host(void *argument);
void *rs_sample_amd_gpu(void *argument);
void *rs_sample_nvidia_gpu(void *argument);
void *rs_sample_ports(void *argument);

/* Shares of a core, in millionths. They add up to 0.26%, which leaves some of 0.3% for writing the records. */
enum rs_cpu_share {
    RS_SHARE_OF_STACKS = 1800,
    RS_SHARE_OF_HOST = 300,
    RS_SHARE_OF_GPU = 200,
    RS_SHARE_OF_PORTS = 300,
};

/* How long to pause before the next reading: `usual_ns`, or more while the thread has used more than its share. */
int64_t rs_sampler_next_pause(struct rs_sampler *sampler, int64_t usual_ns, enum rs_cpu_share share);
/* Returns once the rank is being recorded. */
void rs_sampler_await_recording(const struct rs_sampler *sampler);
/* Both of these, with the pause between them. */
void rs_sampler_pause(struct rs_sampler *sampler, int64_t usual_ns, enum rs_cpu_share share);
