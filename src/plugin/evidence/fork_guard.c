#include "plugin/evidence/fork_guard.h"

#include "base/clock.h"

#include <pthread.h>
#include <stdatomic.h>

/* Counted from the start of the call, so one that never returns delays only the forks of that time. */
#define LONGEST_CALL_NS (3 * RS_SECOND)
#define LOOK_EVERY_NS RS_MS

/* Each side raises its own count and then reads the other's, so at least one of them sees the other. */
static _Atomic int forks;
static _Atomic int calls;
static _Atomic int64_t first_call_ns;

static void before_fork(void)
{
    forks++;
    while (calls > 0 && rs_monotonic_ns() - first_call_ns < LONGEST_CALL_NS) {
        rs_sleep_ns(LOOK_EVERY_NS);
    }
}

static void after_fork_in_parent(void)
{
    forks--;
}

static void after_fork_in_child(void)
{
    forks = 0;
    calls = 0;
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

void rs_fork_guard_enter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    for (;;) {
        if (calls == 0) {
            first_call_ns = rs_monotonic_ns();
        }
        calls++;
        if (forks == 0) {
            return;
        }
        calls--;
        rs_sleep_ns(LOOK_EVERY_NS);
    }
}

void rs_fork_guard_leave(void)
{
    calls--;
}
