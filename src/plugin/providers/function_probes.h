/* `RS_PROBE_FUNCTION();` at the top of a function gives it USDT probes on entry and on every return. */
#pragma once

#include "base/common.h"

#if RS_HAS_USDT

/* A tracer raises these while it is attached. <sys/sdt.h> fixes their names. */
extern volatile unsigned short rankscope_function_entry_semaphore __attribute__((visibility("hidden")));
extern volatile unsigned short rankscope_function_exit_semaphore __attribute__((visibility("hidden")));

__attribute__((cold)) void rs_probe_function_entry(const char *function);
__attribute__((cold)) void rs_probe_function_exit(const char *function);

static inline const char *rs_function_entered(const char *function)
{
    if (RS_UNLIKELY(rankscope_function_entry_semaphore != 0)) {
        rs_probe_function_entry(function);
    }
    return function;
}

static inline void rs_function_left(const char *const *function)
{
    if (RS_UNLIKELY(rankscope_function_exit_semaphore != 0)) {
        rs_probe_function_exit(*function);
    }
}

#define RS_PROBE_FUNCTION()                                                                   \
    const char *const rs_probed_function __attribute__((cleanup(rs_function_left), unused)) = \
        rs_function_entered(__func__)

#else

#define RS_PROBE_FUNCTION() (void)0

#endif
