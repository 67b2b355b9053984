#include "plugin/table/wakeup.h"

#include "base/clock.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void rs_wakeup_send(struct rs_wakeup *wakeup)
{
    int saved_errno = errno;
    atomic_fetch_add(&wakeup->sent, 1);
    syscall(SYS_futex, &wakeup->sent, FUTEX_WAKE_PRIVATE, INT32_MAX, NULL, NULL, 0);
    errno = saved_errno;
}

void rs_wakeup_wait(struct rs_wakeup *wakeup, uint32_t seen, int64_t until_monotonic_ns)
{
    struct timespec until = rs_timespec(until_monotonic_ns);
    syscall(SYS_futex, &wakeup->sent, FUTEX_WAIT_BITSET_PRIVATE, seen, until_monotonic_ns == INT64_MAX ? NULL : &until,
            NULL, FUTEX_BITSET_MATCH_ANY);
}
