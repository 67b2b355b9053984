/* Samples the main thread's Python stack, and dumps every thread's when the rank makes no progress. */
#include "base/clock.h"
#include "base/hash.h"
#include "plugin/evidence/python/reader.h"
#include "plugin/evidence/sampler.h"
#include "plugin/evidence/threads.h"
#include "plugin/facts/table.h"
#include "plugin/host/log.h"
#include "plugin/host/process.h"
#include "plugin/table/atomics.h"

#include <stdlib.h>
#include <string.h>

#define SAMPLE_EVERY_NS (50 * RS_MS)
/* Short timeouts kill a job early, so the first dump is soon. The time between dumps then doubles. */
#define FIRST_DUMP_AFTER_NS RS_SECOND
#define LEAST_BETWEEN_DUMPS_NS (2 * RS_SECOND)
#define MOST_BETWEEN_DUMPS_NS (30 * RS_SECOND)
#define MOST_CHILDREN 32
#define SAMPLE_A_WORKER_EVERY_NS (250 * RS_MS)
/* The frame in which a DataLoader waits for its workers. */
#define AWAITING_WORKERS " in _try_get_data\n"

struct stack_sampling {
    struct rs_python_thread main;
    struct rs_thread_files main_files;
    int64_t dumped_ns;
    int64_t worker_sampled_ns;
    size_t workers_sampled;
    struct rs_python_reader own;
    struct rs_python_reader child;
};

/* What the samples that are taken together share. */
struct moment {
    int64_t ns;
    enum rs_sample_reason reason;
    uint64_t gil_holder;
};

static struct moment moment_of(struct rs_python_reader *reader, int64_t ns, enum rs_sample_reason reason)
{
    return (struct moment){ns, reason, reader->python.is_free_threaded ? 0 : rs_python_gil_holder(reader)};
}

static enum rs_gil_state gil_state(const struct rs_python *python, uint64_t holder, uint64_t thread)
{
    if (python->is_free_threaded) {
        return RS_GIL_UNSTATED;
    }
    return holder == 0 ? RS_GIL_FREE : holder == thread ? RS_GIL_HELD : RS_GIL_ELSEWHERE;
}

static const char *stack_of(struct rs_python_reader *reader, struct rs_python_thread thread)
{
    return thread.address != 0 ? rs_python_stack(reader, thread.address) : NULL;
}

static void record(const struct rs_python_reader *reader, const struct moment *moment, struct rs_python_thread thread,
                   enum rs_thread_role role, const struct rs_thread_files *files, const char *stack)
{
    char wchan[RS_WCHAN_BYTES];
    enum rs_thread_state state = rs_read_thread_state(files, wchan);
    if (stack == NULL && role == RS_THREAD_OTHER) {
        return;
    }
    struct rs_sample sample = {.ns = rs_to_unix(moment->ns),
                               .reason = moment->reason,
                               .role = role,
                               .thread_state = state,
                               .gil = gil_state(&reader->python, moment->gil_holder, thread.address),
                               .thread = files->tid,
                               /* NOLINTBEGIN(clang-analyzer-unix.Malloc): the fact's union takes these */
                               .wchan = *wchan != '\0' ? strdup(wchan) : NULL,
                               .stack = stack != NULL ? strdup(stack) : NULL};
    rs_fact_begin(&(struct rs_program_fact){RS_FACT_EVIDENCE, &rs_kinds[RS_KIND_sample], .record.sample = sample},
                  RS_FACT_ENDED);
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

static void record_once(struct rs_python_reader *reader, const struct moment *moment, struct rs_python_thread thread,
                        enum rs_thread_role role)
{
    if (thread.tid > 0) {
        struct rs_thread_files files = rs_thread_files_open(reader->memory.pid, thread.tid);
        record(reader, moment, thread, role, &files, stack_of(reader, thread));
        rs_thread_files_close(&files);
    }
}

static void record_child(struct stack_sampling *sampling, pid_t pid, int64_t now_ns, enum rs_sample_reason reason)
{
    struct rs_python_reader *child = &sampling->child;
    if (rs_python_open(child, &sampling->own.python, pid)) {
        struct moment moment = moment_of(child, now_ns, reason);
        record_once(child, &moment, rs_python_main_thread(child), RS_THREAD_CHILD);
        rs_python_close(child);
    }
}

/* The line that makes a loader slow is in its workers, so they are sampled in turn while the rank waits for them. */
static void sample_a_worker(struct stack_sampling *sampling, int64_t now_ns)
{
    if (now_ns - sampling->worker_sampled_ns < SAMPLE_A_WORKER_EVERY_NS) {
        return;
    }
    sampling->worker_sampled_ns = now_ns;
    pid_t children[MOST_CHILDREN];
    size_t count = rs_thread_children(rs_this_process.pid, rs_this_process.pid, children, MOST_CHILDREN);
    if (count > 0) {
        record_child(sampling, children[sampling->workers_sampled++ % count], now_ns, RS_SAMPLE_PERIODIC);
    }
}

static void sample(struct stack_sampling *sampling, int64_t now_ns)
{
    struct rs_python_reader *own = &sampling->own;
    if (rs_python_thread_at(own, sampling->main.address).tid != rs_this_process.pid) {
        sampling->main = rs_python_main_thread(own);
    }
    struct moment moment = moment_of(own, now_ns, RS_SAMPLE_PERIODIC);
    const char *stack = stack_of(own, sampling->main);
    record(own, &moment, sampling->main, RS_THREAD_MAIN, &sampling->main_files, stack);
    bool awaits_workers = stack != NULL && strstr(stack, AWAITING_WORKERS) != NULL;
    if (moment.gil_holder != 0 && moment.gil_holder != sampling->main.address) {
        record_once(own, &moment, rs_python_thread_at(own, moment.gil_holder), RS_THREAD_OTHER);
    }
    if (awaits_workers) {
        sample_a_worker(sampling, now_ns);
    }
}

static void dump(struct stack_sampling *sampling, int64_t now_ns)
{
    struct rs_python_thread threads[RS_MAX_PYTHON_THREADS];
    size_t count = rs_python_threads(&sampling->own, threads);
    struct moment moment = moment_of(&sampling->own, now_ns, RS_SAMPLE_DUMP);
    pid_t pid = rs_this_process.pid;
    pid_t children[MOST_CHILDREN];
    size_t child_count = 0;
    for (size_t i = 0; i < count; i++) {
        record_once(&sampling->own, &moment, threads[i], threads[i].tid == pid ? RS_THREAD_MAIN : RS_THREAD_OTHER);
        child_count += rs_thread_children(pid, threads[i].tid, children + child_count, MOST_CHILDREN - child_count);
    }
    /* The workers of a fork server are its children, so the list grows as it is gone through. */
    for (size_t i = 0; i < child_count; i++) {
        record_child(sampling, children[i], now_ns, RS_SAMPLE_DUMP);
        child_count +=
            rs_thread_children(children[i], children[i], children + child_count, MOST_CHILDREN - child_count);
    }
    sampling->dumped_ns = now_ns;
}

static int64_t next_dump_ns(int64_t progress_ns, int64_t dumped_ns)
{
    int64_t between_ns = RS_MIN(RS_MAX(dumped_ns - progress_ns, LEAST_BETWEEN_DUMPS_NS), MOST_BETWEEN_DUMPS_NS);
    return RS_MAX(progress_ns + FIRST_DUMP_AFTER_NS, dumped_ns + between_ns);
}

/* Random, so that samples cannot fall in with the job's steps. */
static int64_t interval_after(int64_t now_ns)
{
    return SAMPLE_EVERY_NS / 2 + (int64_t)(rs_hash_mix((uint64_t)now_ns, 1) % SAMPLE_EVERY_NS);
}

static void reopen_if_closed(struct stack_sampling *sampling)
{
    if (!rs_memory_is_open(&sampling->own.memory)) {
        rs_memory_close(&sampling->own.memory);
        rs_thread_files_close(&sampling->main_files);
        rs_memory_open(&sampling->own.memory, rs_this_process.pid);
        sampling->main_files = rs_thread_files_open(rs_this_process.pid, rs_this_process.pid);
    }
}

static _Noreturn void run(struct stack_sampling *sampling, struct rs_sampler *sampler)
{
    sampling->main_files = rs_thread_files_open(rs_this_process.pid, rs_this_process.pid);
    for (;;) {
        reopen_if_closed(sampling);
        int64_t now_ns = rs_monotonic_ns();
        sample(sampling, now_ns);
        if (now_ns >= next_dump_ns(RS_LOAD(sampler->status->progress_ns), sampling->dumped_ns)) {
            dump(sampling, rs_monotonic_ns());
        }
        rs_sampler_pause(sampler, interval_after(now_ns), RS_SHARE_OF_STACKS);
    }
}

void *rs_sample_stacks(void *argument)
{
    struct rs_python python;
    struct rs_error error;
    if (!rs_python_is_loaded()) {
        return NULL;
    }
    struct stack_sampling *sampling = calloc(1, sizeof *sampling);
    if (!rs_python_find(&python, &error)) {
        rs_log("warning: %s; its stacks are not sampled", error.message);
    } else if (sampling == NULL || !rs_python_open(&sampling->own, &python, rs_this_process.pid)) {
        rs_log("warning: cannot read Python's memory; its stacks are not sampled");
    } else {
        run(sampling, argument);
    }
    free(sampling);
    return NULL;
}
