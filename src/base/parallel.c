#include "base/parallel.h"

#include "base/alloc.h"
#include "base/intern.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#define MAX_THREADS 32
/* Indices are taken in runs, so that threads seldom write to one cache line, and yet finish together. */
#define RUNS_PER_THREAD 32

struct loop {
    rs_loop_body *body;
    void *context;
    size_t count;
    size_t run_length;
    struct rs_strings *strings;
    _Atomic size_t next;
    _Atomic bool is_out_of_memory;
};

static _Thread_local bool is_inside_a_loop;

size_t rs_parallel_width(void)
{
    cpu_set_t allowed;
    if (is_inside_a_loop) {
        return 1;
    }
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? RS_MIN(CPU_COUNT(&allowed), MAX_THREADS) : MAX_THREADS;
}

static void take_runs(void *argument)
{
    struct loop *loop = argument;
    for (size_t first;
         !loop->is_out_of_memory && (first = atomic_fetch_add(&loop->next, loop->run_length)) < loop->count;) {
        for (size_t index = first; index < RS_MIN(first + loop->run_length, loop->count); index++) {
            loop->body(loop->context, index);
        }
    }
}

static void *work(void *argument)
{
    struct loop *loop = argument;
    rs_strings_use(loop->strings);
    is_inside_a_loop = true;
    if (!rs_try(take_runs, loop)) {
        loop->is_out_of_memory = true;
    }
    is_inside_a_loop = false;
    return NULL;
}

void rs_parallel_for(size_t count, rs_loop_body *body, void *context)
{
    size_t width = count > 1 ? rs_parallel_width() : 1;
    struct loop loop = {body, context, count, count / (width * RUNS_PER_THREAD) + 1, rs_strings_in_use()};
    if (width == 1) {
        take_runs(&loop);
        return;
    }
    pthread_t threads[MAX_THREADS];
    size_t started = 0;
    while (started + 1 < RS_MIN(width, count) && pthread_create(&threads[started], NULL, work, &loop) == 0) {
        started++;
    }
    work(&loop);
    while (started > 0) {
        pthread_join(threads[--started], NULL);
    }
    if (loop.is_out_of_memory) {
        rs_out_of_memory();
    }
}
