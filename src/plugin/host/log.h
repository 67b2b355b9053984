/* The plugin's lines on standard error. NCCL's own log is not used, since most jobs have it switched off. */
#pragma once

#include "base/common.h"

#include <stdatomic.h>

/* One whole line, or nothing if writing it would block or raise a signal. */
void rs_log(const char *format, ...) RS_PRINTF(1, 2);

/* Each place that warns does so once in a process. */
#define RS_WARN_ONCE(...)                                \
    do {                                                 \
        static atomic_flag rs_warned = ATOMIC_FLAG_INIT; \
        if (!atomic_flag_test_and_set(&rs_warned)) {     \
            rs_log("warning: " __VA_ARGS__);             \
        }                                                \
    } while (0)
