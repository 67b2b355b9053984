#include "plugin/table/bell.h"

#include "base/clock.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void rs_bell_ring(struct rs_bell *bell)
{
    int saved_errno = errno;
    atomic_fetch_add(&bell->rings, 1);
    syscall(SYS_futex, &bell->rings, FUTEX_WAKE_PRIVATE, INT32_MAX, NULL, NULL, 0);
    errno = saved_errno;
}

void rs_bell_wait(struct rs_bell *bell, uint32_t heard, int64_t until_monotonic_ns)
{
    struct timespec until = rs_timespec(until_monotonic_ns);
    syscall(SYS_futex, &bell->rings, FUTEX_WAIT_BITSET_PRIVATE, heard, until_monotonic_ns == INT64_MAX ? NULL : &until,
            NULL, FUTEX_BITSET_MATCH_ANY);
}
