#include "read/kineto/trace.h"

#include "base/hash.h"
#include "base/intern.h"
#include "base/units.h"
#include "read/kineto/frames.h"
#include "read/profile/annotations.h"
#include "read/profile/kernel_names.h"

#include <inttypes.h>

/* Unlike rs_hash_bytes(), the words do not wait for each other, and this runs for every kernel. */
static uint64_t hash_name(const char *name, size_t length)
{
    uint64_t hash = 0;
    uint64_t word;
    if (length < sizeof word) {
        return rs_hash_bytes(name, length);
    }
    for (size_t at = 0; at < length; at += sizeof word) {
        memcpy(&word, name + RS_MIN(at, length - sizeof word), sizeof word);
        hash += rs_hash_mix(at, word);
    }
    return hash;
}

static const struct rs_kineto_name *know_name(struct rs_kineto_trace *trace, const char *name, size_t length)
{
    struct rs_kineto_name *known = &trace->names[hash_name(name, length) % RS_KINETO_NAME_CACHE];
    if (known->interned == NULL || known->length != length || memcmp(known->interned, name, length) != 0) {
        *known = (struct rs_kineto_name){rs_intern_bytes(name, length), length, rs_find_bypass(name, length)};
    }
    return known;
}

static bool find_host_role(const char *name, enum rs_kineto_role *role)
{
    if (RS_NAME_BEGINS(name, "record_param_comms")) {
        *role = RS_KINETO_PARAMETERS;
    } else if (RS_NAME_BEGINS(name, "nccl:")) {
        *role = RS_KINETO_ANNOTATION;
    } else if (RS_NAME_BEGINS(name, "gloo:")) {
        *role = RS_KINETO_GLOO_WORK;
    } else if (RS_NAME_BEGINS(name, "c10d::")) {
        *role = RS_KINETO_CALL;
    } else {
        return false;
    }
    return true;
}

static bool is_communication(const struct rs_kineto_event *event)
{
    enum rs_kineto_role role;
    return (event->category == RS_KINETO_KERNEL && rs_is_nccl_kernel(event->name)) ||
           (rs_kineto_is_host_range(event->category) && find_host_role(event->name, &role));
}

static bool is_launch(const char *name, size_t length)
{
    for (size_t at = 0; at + strlen("Launch") <= length; at++) {
        if (memcmp(name + at, "Launch", strlen("Launch")) == 0) {
            return true;
        }
    }
    return false;
}

static bool wants(void *context, enum rs_kineto_category category, const char *name)
{
    struct rs_kineto_trace *trace = context;
    enum rs_kineto_role role;
    switch (category) {
    case RS_KINETO_OPERATOR:
        return find_host_role(name, &role) || rs_profile_names_an_annotation(name) || !trace->saw_host ||
               (trace->keep_compute == RS_KEEP_ALL_COMPUTE && !trace->saw_kernel);
    case RS_KINETO_RUNTIME:
        return is_launch(name, (size_t)(rs_json_find_special(name) - name));
    case RS_KINETO_KERNEL:
        return !trace->saw_kernel || trace->merged || trace->keep_compute || rs_is_nccl_kernel(name) ||
               know_name(trace, name, (size_t)(rs_json_find_special(name) - name))->bypass != NULL;
    case RS_KINETO_COPY:
    case RS_KINETO_PYTHON:
        return trace->keep_compute;
    default:
        return category == RS_KINETO_USER_ANNOTATION || category == RS_KINETO_WINDOW;
    }
}

static struct rs_kineto_thread new_thread(const struct rs_kineto_event *event)
{
    struct rs_kineto_thread thread = {.pid = event->pid.value, .tid = event->tid, .device = RS_UNKNOWN};
    thread.merged_rank = rs_kineto_as_rank(event->merged_rank);
    thread.on_gpu = rs_kineto_on_gpu(event->category);
    if (thread.on_gpu) {
        int64_t device = event->devices[RS_KINETO_DEVICE].value;
        thread.device = rs_kineto_as_rank(device != RS_UNKNOWN ? device : thread.pid);
        thread.label = rs_intern_format("stream %" PRId64, event->stream != RS_UNKNOWN ? event->stream : thread.tid);
    } else {
        thread.label = rs_intern_format("thread %" PRId64, thread.tid);
    }
    return thread;
}

static struct rs_key thread_key(const struct rs_kineto_event *event)
{
    uint64_t owner = (uint64_t)event->merged_rank * 2 + rs_kineto_on_gpu(event->category);
    return (struct rs_key){rs_hash_mix(rs_hash_mix(0, owner), (uint64_t)event->pid.value), (uint64_t)event->tid};
}

/* Those of all but communication only tell whose thread an event is on, which its first event has told already. */
static bool wants_arguments(void *context, const struct rs_kineto_event *event)
{
    const struct rs_kineto_trace *trace = context;
    if (event->category == RS_KINETO_PYTHON) {
        return false;
    }
    return is_communication(event) || trace->merged || !trace->saw_kernel ||
           (rs_kineto_on_gpu(event->category) && rs_map_find(&trace->thread_places, thread_key(event)) == NULL);
}

static uint32_t find_thread(struct rs_kineto_trace *trace, const struct rs_kineto_event *event)
{
    size_t place = (size_t)*rs_map_put(&trace->thread_places, thread_key(event), (int64_t)trace->threads.count);
    if (place == trace->threads.count) {
        RS_VEC_PUSH(&trace->threads, new_thread(event));
    }
    return (uint32_t)place;
}

static void describe_call(const struct rs_kineto_event *event, struct rs_kineto_comm *call)
{
    if (rs_kind_has_peer(call->named.kind) && strstr(event->name, "any_source") == NULL) {
        call->collective.subject = event->inputs.peer;
    } else if (RS_NAME_BEGINS(event->name, "c10d::alltoall_base")) {
        call->collective.out_elements = event->inputs.elements[0];
        call->collective.in_elements = event->inputs.elements[1];
        call->collective.out_splits = event->inputs.out_splits;
        call->collective.in_splits = event->inputs.in_splits;
    }
}

static void keep_comm(struct rs_kineto_trace *trace, const struct rs_kineto_event *event, enum rs_kineto_role role)
{
    /* Before 2024 record_param_comms did not say which collective it stood for. */
    bool nameless = role == RS_KINETO_PARAMETERS && event->collective.name == NULL;
    const char *name = role == RS_KINETO_PARAMETERS && !nameless ? event->collective.name : event->name;
    struct rs_kineto_comm comm = {
        .role = role,
        .thread = find_thread(trace, event),
        .offset = event->offset,
        .start_ns = event->start_ns,
        .end_ns = event->start_ns + event->duration_ns,
        .external_id = event->external_id,
        .correlation = event->correlation,
        .named = role == RS_KINETO_NCCL_KERNEL ? rs_parse_kernel_name(name) : rs_torch_parse_name(name),
        .inputs = event->inputs,
        .collective = event->collective,
        .launch_ns = RS_NO_TIME,
    };
    if (role == RS_KINETO_CALL) {
        describe_call(event, &comm);
    }
    if (role == RS_KINETO_NCCL_KERNEL || role == RS_KINETO_GLOO_WORK) {
        trace->threads.items[comm.thread].has_ops = true;
        trace->merged |= event->merged_rank != RS_UNKNOWN;
        RS_VEC_PUSH(&trace->ops, comm);
    } else if (comm.named.communicates || nameless) {
        RS_VEC_PUSH(&trace->calls, comm);
    }
}

static struct rs_kineto_work work_of(struct rs_kineto_trace *trace, const struct rs_kineto_event *event,
                                     const char *name)
{
    return (struct rs_kineto_work){event->start_ns, event->start_ns + event->duration_ns, name,
                                   find_thread(trace, event), RS_COMPUTE_OPERATOR};
}

static void keep_gpu_work(struct rs_kineto_trace *trace, const struct rs_kineto_event *event)
{
    const struct rs_kineto_name *name = know_name(trace, event->name, strlen(event->name));
    struct rs_kineto_work work = work_of(trace, event, name->interned);
    work.kind = event->category == RS_KINETO_COPY ? RS_COMPUTE_COPY
                : name->bypass != NULL            ? RS_COMPUTE_COMMUNICATION
                                                  : RS_COMPUTE_KERNEL;
    if (work.kind == RS_COMPUTE_COMMUNICATION && trace->bypass_count++ == 0) {
        trace->bypass_name = name->bypass;
    }
    if (trace->keep_compute) {
        RS_VEC_PUSH(&trace->work, work);
    }
}

static void keep_kernel(struct rs_kineto_trace *trace, const struct rs_kineto_event *event)
{
    trace->saw_kernel = true;
    trace->from_rocm |= event->from_rocm;
    trace->merged |= event->merged_rank != RS_UNKNOWN;
    if (rs_is_nccl_kernel(event->name)) {
        keep_comm(trace, event, RS_KINETO_NCCL_KERNEL);
        return;
    }
    keep_gpu_work(trace, event);
}

static void keep_launch(struct rs_kineto_trace *trace, const struct rs_kineto_event *event)
{
    trace->from_rocm |= RS_NAME_BEGINS(event->name, "hip");
    if (event->correlation != RS_UNKNOWN && is_launch(event->name, strlen(event->name))) {
        RS_VEC_PUSH(&trace->launches,
                    (struct rs_kineto_launch){event->correlation, event->start_ns, find_thread(trace, event),
                                              strstr(event->name, "Graph") != NULL});
    }
}

int32_t rs_kineto_gpu_of_label(const char *label)
{
    int64_t gpu;
    return RS_NAME_BEGINS(label, "GPU ") && rs_parse_int(label + strlen("GPU "), &gpu) ? rs_kineto_as_rank(gpu)
                                                                                       : RS_UNKNOWN;
}

/* Tools that merge traces name each process after its rank: "RANK 3 - GPU", "[rank3] python". */
static void keep_process_name(struct rs_kineto_trace *trace, const struct rs_kineto_event *event)
{
    int32_t rank = rs_torch_rank_in_name(event->label);
    if (rank != RS_UNKNOWN && RS_NAME_BEGINS(event->name, "process_")) {
        rs_map_put(&trace->named_ranks, (struct rs_key){.low = (uint64_t)event->pid.value}, rank);
    }
}

static void keep_earliest(int64_t *earliest_ns, int64_t ns)
{
    *earliest_ns = *earliest_ns == RS_NO_TIME ? ns : RS_MIN(*earliest_ns, ns);
}

static void keep_host_range(struct rs_kineto_trace *trace, const struct rs_kineto_event *event)
{
    enum rs_kineto_role role;
    trace->saw_host = true;
    if (find_host_role(event->name, &role)) {
        keep_comm(trace, event, role);
        return;
    }
    if (event->category == RS_KINETO_USER_ANNOTATION || rs_profile_names_an_annotation(event->name)) {
        RS_VEC_PUSH(&trace->annotations,
                    work_of(trace, event, know_name(trace, event->name, strlen(event->name))->interned));
    }
    /* Operators stand in for compute only in a trace without a GPU. A step's annotation would hide them all. */
    if (trace->keep_compute == RS_KEEP_ALL_COMPUTE && !trace->saw_kernel &&
        !RS_NAME_BEGINS(event->name, "ProfilerStep")) {
        RS_VEC_PUSH(&trace->operators, work_of(trace, event, rs_intern(event->name)));
    }
}

static void keep_frame(struct rs_kineto_trace *trace, const struct rs_kineto_event *event)
{
    const char *text = rs_kineto_frame_is_sampled(event) ? rs_kineto_frame_text(event->name) : NULL;
    if (text != NULL) {
        RS_VEC_PUSH(&trace->frames,
                    (struct rs_kineto_work){event->start_ns, event->start_ns + event->duration_ns, text});
    }
}

static void keep_timed(struct rs_kineto_trace *trace, const struct rs_kineto_event *event)
{
    trace->has_unix_times |= event->start_ns >= RS_EARLIEST_UNIX_NS;
    if (event->category == RS_KINETO_WINDOW) {
        keep_earliest(&trace->began_ns, event->start_ns);
    } else if (event->category == RS_KINETO_KERNEL) {
        keep_kernel(trace, event);
    } else if (event->category == RS_KINETO_RUNTIME) {
        keep_launch(trace, event);
    } else if (rs_kineto_is_host_range(event->category)) {
        keep_host_range(trace, event);
    } else if (event->category == RS_KINETO_COPY && trace->keep_compute) {
        keep_gpu_work(trace, event);
    } else if (event->category == RS_KINETO_PYTHON && trace->keep_compute) {
        keep_frame(trace, event);
    }
}

static const char *visit(void *context, const struct rs_kineto_event *event)
{
    struct rs_kineto_trace *trace = context;
    bool placed = event->start_ns >= 0 && event->start_ns < RS_MAX_TIME;
    bool timed = placed && event->duration_ns >= 0 && event->duration_ns < RS_MAX_TIME - event->start_ns;
    if (event->phase == 'M') {
        int32_t gpu = rs_kineto_gpu_of_label(event->label);
        trace->gpu_rows = RS_MAX(trace->gpu_rows, gpu + 1);
        keep_process_name(trace, event);
    } else if (event->phase == 'i' && placed && RS_NAME_BEGINS(event->name, "Iteration Start")) {
        keep_earliest(&trace->began_ns, event->start_ns);
    } else if (event->phase == 'X' && timed) {
        keep_timed(trace, event);
    } else if (event->phase == 'X' && is_communication(event)) {
        return "a communication has no usable time or duration";
    }
    return NULL;
}

/* A file is merged if its kernels state their ranks, or its operations lie in processes named after several. */
static void settle_thread_ranks(struct rs_kineto_trace *trace)
{
    int32_t first_named = RS_UNKNOWN;
    RS_VEC_FOR (thread, &trace->threads) {
        const int64_t *named = rs_map_find(&trace->named_ranks, (struct rs_key){.low = (uint64_t)thread->pid});
        if (thread->merged_rank == RS_UNKNOWN && named != NULL) {
            thread->merged_rank = (int32_t)*named;
        }
        if (thread->has_ops && thread->merged_rank != RS_UNKNOWN) {
            first_named = first_named == RS_UNKNOWN ? thread->merged_rank : first_named;
            trace->merged |= thread->merged_rank != first_named || trace->header.rank == RS_UNKNOWN;
        }
    }
    RS_VEC_FOR (thread, &trace->threads) {
        thread->merged_rank = trace->merged ? thread->merged_rank : RS_UNKNOWN;
    }
}

void rs_kineto_read_trace(struct rs_json *json, enum rs_kept_compute keep_compute, struct rs_kineto_trace *trace)
{
    *trace = (struct rs_kineto_trace){
        .header = rs_kineto_blank_header(),
        .keep_compute = keep_compute,
        .began_ns = RS_NO_TIME,
    };
    rs_kineto_walk(json, &trace->header, &(struct rs_kineto_visitor){trace, wants, visit, wants_arguments});
    trace->from_rocm |= trace->header.gpu_name != NULL && strstr(trace->header.gpu_name, "AMD") != NULL;
    settle_thread_ranks(trace);
    rs_kineto_link(trace);
}

int rs_kineto_work_order(const void *a, const void *b)
{
    const struct rs_kineto_work *left = a;
    const struct rs_kineto_work *right = b;
    if (left->thread != right->thread) {
        return RS_COMPARE(left->thread, right->thread);
    }
    return left->start_ns != right->start_ns ? RS_COMPARE(left->start_ns, right->start_ns)
                                             : RS_COMPARE(right->end_ns, left->end_ns);
}

void rs_kineto_free_trace(struct rs_kineto_trace *trace)
{
    rs_kineto_free_header(&trace->header);
    RS_VEC_FREE(&trace->threads);
    RS_VEC_FREE(&trace->ops);
    RS_VEC_FREE(&trace->calls);
    RS_VEC_FREE(&trace->launches);
    RS_VEC_FREE(&trace->work);
    RS_VEC_FREE(&trace->operators);
    RS_VEC_FREE(&trace->annotations);
    RS_VEC_FREE(&trace->frames);
    rs_map_free(&trace->thread_places);
    rs_map_free(&trace->named_ranks);
}

int64_t rs_kineto_unix_ns(const struct rs_kineto_trace *trace, int64_t ns)
{
    return rs_add_base(ns, trace->has_unix_times ? 0 : trace->header.base_ns);
}
