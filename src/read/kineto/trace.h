/* All that is kept of one Kineto trace while it streams by. Events come in any order, so they are linked at the end. */
#pragma once

#include "base/map.h"
#include "read/kineto/walk.h"
#include "read/profile/times.h"
#include "read/reader.h"

#define RS_KINETO_NAME_CACHE 1024

/* A host thread or a GPU stream. */
struct rs_kineto_thread {
    int64_t pid;
    int64_t tid;
    int32_t merged_rank; /* RS_UNKNOWN outside a merged file */
    int32_t device;      /* RS_UNKNOWN for a host thread */
    bool on_gpu;
    bool has_ops;
    const char *label; /* "stream 7" */
};

enum rs_kineto_role {
    RS_KINETO_NCCL_KERNEL,
    RS_KINETO_GLOO_WORK,
    RS_KINETO_PARAMETERS, /* record_param_comms */
    RS_KINETO_ANNOTATION, /* nccl:all_reduce and the like */
    RS_KINETO_CALL,       /* c10d::allreduce_ and the like */
};

/* An event that is a communication, or describes one. */
struct rs_kineto_comm {
    enum rs_kineto_role role;
    uint32_t thread;
    int64_t offset;
    int64_t start_ns;
    int64_t end_ns;
    int64_t external_id;
    int64_t correlation;
    struct rs_torch_name named; /* by the event's own name */
    struct rs_kineto_inputs inputs;
    struct rs_kineto_collective collective;

    /* Filled in by linking. */
    int64_t launch_ns; /* for gloo, of the call */
    uint32_t launch_thread;
    bool from_graph;
    bool linked;        /* an operation has its call, or a call its operation */
    size_t batch_first; /* the sends and receives that one kernel carries out: a range of the calls */
    size_t batch_end;
};

struct rs_kineto_launch {
    int64_t correlation;
    int64_t start_ns;
    uint32_t thread;
    bool of_graph;
};

struct rs_kineto_work {
    int64_t start_ns;
    int64_t end_ns;
    const char *name;
    uint32_t thread;
    uint8_t kind; /* enum rs_compute_kind */
};

/* Events' names are few and long, so what is known of the recent ones is kept. */
struct rs_kineto_name {
    const char *interned;
    size_t length;
    const char *bypass; /* the mark in it of a kernel that communicates without NCCL, or NULL */
};

struct rs_kineto_trace {
    struct rs_kineto_header header;
    RS_VEC(struct rs_kineto_thread) threads;
    RS_VEC(struct rs_kineto_comm) ops; /* NCCL kernels and gloo's work, in the order of the file */
    RS_VEC(struct rs_kineto_comm) calls;
    RS_VEC(struct rs_kineto_launch) launches;
    RS_VEC(struct rs_kineto_work) work; /* on the GPU; this and the next are as `keep_compute` says */
    RS_VEC(struct rs_kineto_work) operators;
    RS_VEC(struct rs_kineto_work) annotations;
    RS_VEC(struct rs_kineto_work) frames; /* see frames.h; kept with any compute */
    enum rs_kept_compute keep_compute;
    bool from_rocm;
    bool merged;
    bool saw_kernel;
    bool saw_host;
    bool has_unix_times;
    int64_t began_ns;     /* of the profiling window; RS_NO_TIME if the trace does not say */
    int64_t bypass_count; /* kernels that communicate without NCCL */
    const char *bypass_name;
    int32_t gpu_rows; /* the pids that are labelled as GPUs lie below this */

    struct rs_map thread_places;
    struct rs_map named_ranks; /* pid to the rank in its process's name */
    struct rs_kineto_name names[RS_KINETO_NAME_CACHE];
};

/* Reads and links. */
void rs_kineto_read_trace(struct rs_json *json, enum rs_kept_compute keep_compute, struct rs_kineto_trace *trace);
/* Gives each operation what its launch and the calls around that know. Part of reading. */
void rs_kineto_link(struct rs_kineto_trace *trace);
/* Part of linking, once the calls are in order. */
void rs_kineto_link_gloo(struct rs_kineto_trace *trace);
void rs_kineto_free_trace(struct rs_kineto_trace *trace);
/* For sorting rs_kineto_work: by thread and time, outer ranges before those inside them. */
int rs_kineto_work_order(const void *a, const void *b);
/* The number in "GPU 3", or RS_UNKNOWN. */
int32_t rs_kineto_gpu_of_label(const char *label);
/* A time of the file as Unix time, or RS_NO_TIME. */
int64_t rs_kineto_unix_ns(const struct rs_kineto_trace *trace, int64_t ns);

/* RS_UNKNOWN unless the number could be a rank, or a count of them. */
static inline int32_t rs_kineto_as_rank(int64_t number)
{
    return number >= 0 && number < RS_MAX_RANKS ? (int32_t)number : RS_UNKNOWN;
}

/* Whether it is PyTorch 2.16's one event for a batch of sends and receives, which names no peer. */
static inline bool rs_kineto_is_batch(const struct rs_kineto_comm *comm)
{
    return comm->collective.name != NULL && rs_torch_parse_name(comm->collective.name).kind == RS_OP_SENDRECV;
}

/* Whether the call at this place has one of NCCL's inside it. */
static inline bool rs_kineto_calls_nccl(const struct rs_kineto_trace *trace, size_t place)
{
    const struct rs_kineto_comm *call = &trace->calls.items[place];
    return place + 1 < trace->calls.count && call[1].thread == call->thread && call[1].role != RS_KINETO_CALL &&
           call[1].start_ns < call->end_ns;
}

static inline int32_t rs_kineto_rank_of(const struct rs_kineto_trace *trace, uint32_t thread)
{
    return trace->threads.items[thread].merged_rank;
}
