#include "analyse/cause/doing.h"

#include "analyse/stack.h"
#include "base/intern.h"
#include "base/text.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
/* A program may be installed as a library itself, so only so many frames say what a thread waits in. */
#define INNER_FRAMES 6
#define BUILT_IN "<built-in "

#define DESCRIBE_DOING(symbol, cause, words) {RS_CAUSE_##cause, words},
static const struct {
    enum rs_cause_kind cause;
    const char *words;
} doings[] = {RS_DOINGS(DESCRIBE_DOING)};

/* Parts of paths. */
static const char *const loader_files[] = {"/torch/utils/data/",
                                           "/torchdata/",
                                           "/webdataset/",
                                           "/nvidia/dali/",
                                           "-packages/datasets/",
                                           "-packages/streaming/",
                                           "-packages/litdata/",
                                           "/ray/data/",
                                           "/accelerate/data_loader.py",
                                           NULL};
static const char *const checkpoint_files[] = {"/torch/distributed/checkpoint/", "/dist_checkpointing/", NULL};
static const char *const serialiser_files[] = {"/torch/serialization.py", "/safetensors/", NULL};
static const char *const communication_files[] = {"/torch/distributed/distributed_c10d.py",
                                                  "/torch/distributed/_functional_collectives.py",
                                                  "/torch/distributed/rendezvous.py",
                                                  "/torch/distributed/_symmetric_memory/",
                                                  "/device_communicators/",
                                                  "/deep_ep/",
                                                  "/mpi4py/",
                                                  NULL};
static const char *const gpu_files[] = {"/torch/cuda/", "/torch/accelerator/", NULL};
static const char *const lock_files[] = {
    "/threading.py",  "/queue.py", "/concurrent/futures/", "/multiprocessing/synchronize.py", "/filelock/",
    "/file_baton.py", NULL};
static const char *const io_files[] = {"/socket.py",      "/ssl.py",  "/selectors.py",
                                       "/http/client.py", "/zmq/",    "/multiprocessing/connection.py",
                                       "/shutil.py",      "/fsspec/", NULL};
static const char *const input_files[] = {"/queue.py",         "/queues.py",    "/asyncio/",
                                          "/selectors.py",     "/socket.py",    "/zmq/",
                                          "/connection.py",    "/threading.py", "/concurrent/futures/",
                                          "/shm_broadcast.py", "/bdb.py",       NULL};

/* Parts of names, in any case. */
static const char *const collective_names[] = {"barrier",        "all_reduce", "allreduce", "all_gather", "allgather",
                                               "reduce_scatter", "all_to_all", "alltoall",  NULL};
static const char *const input_names[] = {"broadcast", "recv", NULL};
static const char *const checkpoint_names[] = {"checkpoint", "ckpt", NULL};
static const char *const saving_names[] = {"save", "saving", "write", "store", "dump", NULL};
static const char *const recomputing_names[] = {"activation", "gradient", "recomput", "function", "wrapper", NULL};
static const char *const loader_names[] = {"dataload",   "data_load", "data load",       "load_data", "load_batch",
                                           "next_batch", "get_batch", "batch-generator", NULL};
static const char *const collector_names[] = {"garbage", "gc.collect", "python gc", NULL};
static const char *const pytorch_names[] = {
    "::", "Optimizer.", "DistributedDataParallel.", "FullyShardedDataParallel.", "CompiledF", "Torch-Compiled", NULL};

/* Parts of the names of the kernel's functions. */
static const char *const lock_waits[] = {"futex", "locks_lock", "fcntl_setlk", "semtimedop", NULL};
static const char *const timer_waits[] = {"nanosleep", "do_wait", "pause", "sigsuspend", NULL};
static const char *const storage_waits[] = {"pipe_",
                                            "fifo_",
                                            "wait_for_partner",
                                            "folio_",
                                            "_page",
                                            "io_schedule",
                                            "blk_",
                                            "submit_bio",
                                            "dirty",
                                            "jbd2",
                                            "ext4",
                                            "xfs_",
                                            "nfs",
                                            "rpc_",
                                            "fuse_",
                                            "request_wait_answer",
                                            "ceph_",
                                            "cl_sync_io",
                                            "osc_",
                                            "cxiWait",
                                            NULL};
static const char *const socket_waits[] = {"sk_", "skb_", "unix_", "tcp_", "inet_", "wait_woken", "tty_", NULL};

static bool has_any(const char *text, const char *const *parts)
{
    for (; text != NULL && *parts != NULL; parts++) {
        if (strcasestr(text, *parts) != NULL) {
            return true;
        }
    }
    return false;
}

/* "Checkpoint" alone may name activation checkpointing, or a function that runs the whole training. */
static bool names_a_save(const char *name)
{
    return has_any(name, checkpoint_names) && has_any(name, saving_names) && !has_any(name, recomputing_names);
}

static enum rs_doing purpose_of(const char *path, const char *function)
{
    if (has_any(path, loader_files)) {
        return RS_DOING_LOADING;
    }
    bool saves = has_any(path, checkpoint_files) || names_a_save(function) ||
                 strcmp(function, "save_pretrained") == 0 ||
                 (has_any(path, serialiser_files) && has_any(function, saving_names));
    return saves ? RS_DOING_CHECKPOINT : RS_DOING_UNKNOWN;
}

/* A profile names the C function that was running, where a sample has the thread's state. */
static enum rs_doing doing_in_built_in(const char *name)
{
    if (has_any(name, WORDS("_thread.lock", "_thread.RLock", "SemLock"))) {
        return RS_DOING_LOCK;
    }
    if (has_any(name, WORDS("function read", "function write", "function fsync", " of _io.", " of socket"))) {
        return RS_DOING_IO;
    }
    if (has_any(name, WORDS("function collect>"))) {
        return RS_DOING_COLLECTING;
    }
    if (has_any(name, WORDS("function sleep>"))) {
        return RS_DOING_USER_CODE;
    }
    return has_any(name, WORDS("method wait ", "run_backward")) ? RS_DOING_NATIVE : RS_DOING_UNKNOWN;
}

static bool is_in_threading(const char *path, const char *function, const char *name)
{
    return has_any(path, WORDS("/threading.py")) && strcmp(function, name) == 0;
}

/* Of threading's classes only Barrier has this method, and multiprocessing's Barrier inherits it. */
static bool is_in_barrier(const char *path, const char *function)
{
    return is_in_threading(path, function, "_wait");
}

static enum rs_doing doing_in(const char *path, const char *function)
{
    if (has_any(path, communication_files) || is_in_barrier(path, function) || has_any(function, collective_names)) {
        return RS_DOING_COMMUNICATION;
    }
    if (rs_starts_with(function, BUILT_IN)) {
        return doing_in_built_in(function);
    }
    if (has_any(path, gpu_files)) {
        return RS_DOING_NATIVE;
    }
    return has_any(path, io_files) ? RS_DOING_IO : has_any(path, lock_files) ? RS_DOING_LOCK : RS_DOING_UNKNOWN;
}

struct rs_stack_signs rs_stack_signs(const char *stack)
{
    struct rs_stack_signs signs = {0};
    struct rs_stack_frame frame;
    bool is_inner = true;
    bool has_barrier = false;
    for (size_t depth = 0; rs_stack_pop(&stack, &frame); depth++) {
        /* A profile's paths begin at the package. */
        const char *path = frame.file != NULL ? rs_intern_format("/%s", frame.file) : NULL;
        enum rs_doing purpose = purpose_of(path, frame.function);
        signs.purpose = purpose != RS_DOING_UNKNOWN ? purpose : signs.purpose;
        signs.ends_in_library |= depth == 0 && rs_frame_is_in_library(&frame);
        if (is_inner) {
            enum rs_doing inner = doing_in(path, frame.function);
            signs.inner = signs.inner == RS_DOING_UNKNOWN || inner == RS_DOING_COMMUNICATION ? inner : signs.inner;
            signs.awaits_input |= has_any(path, input_files) || has_any(frame.function, input_names);
            signs.starts_thread |= is_in_threading(path, frame.function, "start");
            has_barrier |= is_in_barrier(path, frame.function);
        }
        is_inner &= rs_frame_is_in_library(&frame) && depth + 1 < INNER_FRAMES;
    }
    signs.awaits_input &= !has_barrier;
    return signs;
}

static enum rs_doing doing_asleep(const struct rs_sample *sample, const struct rs_stack_signs *signs, bool has_gpu)
{
    if (signs->inner != RS_DOING_UNKNOWN) {
        return signs->inner;
    }
    if (has_any(sample->wchan, lock_waits)) {
        /* PyTorch waits for its own threads, and for communication, on futexes. */
        return signs->ends_in_library ? RS_DOING_NATIVE : RS_DOING_LOCK;
    }
    if (has_any(sample->wchan, timer_waits)) {
        return RS_DOING_USER_CODE;
    }
    if (has_any(sample->wchan, storage_waits) || has_any(sample->wchan, socket_waits)) {
        return RS_DOING_IO;
    }
    if (sample->thread_state == RS_THREAD_UNINTERRUPTIBLE) {
        return has_gpu ? RS_DOING_NATIVE : RS_DOING_IO;
    }
    return signs->ends_in_library || (has_gpu && sample->wchan != NULL) ? RS_DOING_NATIVE : RS_DOING_USER_CODE;
}

enum rs_doing rs_doing_of(const struct rs_sample *sample, const struct rs_stack_signs *signs, bool has_gpu)
{
    if (sample->stack == NULL) {
        return RS_DOING_UNKNOWN;
    }
    if (signs->inner == RS_DOING_COMMUNICATION || signs->purpose != RS_DOING_UNKNOWN) {
        return signs->inner == RS_DOING_COMMUNICATION ? signs->inner : signs->purpose;
    }
    if (sample->thread_state == RS_THREAD_RUNNING) {
        /* A wait for CUDA spins, without the GIL. */
        return has_gpu && sample->gil != RS_GIL_HELD ? RS_DOING_NATIVE : RS_DOING_USER_CODE;
    }
    if (sample->thread_state != RS_THREAD_UNSTATED) {
        return doing_asleep(sample, signs, has_gpu);
    }
    if (signs->inner != RS_DOING_UNKNOWN) {
        return signs->inner;
    }
    return has_gpu && signs->ends_in_library ? RS_DOING_NATIVE : RS_DOING_USER_CODE;
}

bool rs_may_await_gil(const struct rs_sample *sample)
{
    return sample->gil == RS_GIL_ELSEWHERE && has_any(sample->wchan, WORDS("futex"));
}

bool rs_is_blocked(const struct rs_sample *sample)
{
    return sample->thread_state == RS_THREAD_UNINTERRUPTIBLE || has_any(sample->wchan, lock_waits) ||
           has_any(sample->wchan, storage_waits);
}

enum rs_doing rs_doing_named(const char *name)
{
    if (has_any(name, checkpoint_names) && !has_any(name, recomputing_names)) {
        return RS_DOING_CHECKPOINT;
    }
    if (has_any(name, loader_names)) {
        return RS_DOING_LOADING;
    }
    if (has_any(name, collector_names)) {
        return RS_DOING_COLLECTING;
    }
    return has_any(name, pytorch_names) || has_any(name, collective_names) ? RS_DOING_NATIVE : RS_DOING_USER_CODE;
}

/* Only gloo's operations are timed on the host. */
bool rs_rank_has_gpu(const struct rs_rank *rank)
{
    RS_VEC_FOR (op, &rank->ops) {
        if (op->timing != RS_TIMING_HOST) {
            return true;
        }
    }
    return rank->who.device != RS_UNKNOWN;
}

enum rs_cause_kind rs_doing_cause(enum rs_doing doing)
{
    return doings[doing].cause;
}

const char *rs_doing_words(enum rs_doing doing, bool has_gpu)
{
    return doing == RS_DOING_NATIVE && has_gpu ? "in native code, perhaps waiting for the GPU" : doings[doing].words;
}
