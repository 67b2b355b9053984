/* What the plugin knows of its process. Filled in before its threads start, and then constant unless atomic. */
#pragma once

#include "format/launcher.h"
#include "plugin/abi/nccl.h"
#include "plugin/host/library.h"

#include <limits.h>

#define RS_HOST_BYTES 256

struct rs_this_process {
    struct rs_settings settings; /* with its own copies of the texts */
    struct rs_launcher launcher;
    struct rs_nccl_library library;
    struct rs_addresses constants; /* NCCL's, where a text can never change */
    _Atomic int32_t world_size;    /* the largest that the collector has seen */
    int abi;
    int32_t pid;
    int64_t began_ns;
    /* Fixed at the start, so that a step of the wall clock cannot bend a trace. */
    int64_t unix_minus_monotonic_ns;
    char host[RS_HOST_BYTES];
    char folder[PATH_MAX];              /* absolute */
    char file_stem[RS_HOST_BYTES + 48]; /* unique to this process, and safe in a file name */
};

extern struct rs_this_process rs_this_process;

void rs_process_discover(void);
/* Fills in `library`, `constants` and `abi`, which no thread reads before NCCL's first communicator is open. */
void rs_process_identify_library(const struct rs_nccl_init *first_init);

static inline int64_t rs_to_unix(int64_t monotonic_ns)
{
    return monotonic_ns + rs_this_process.unix_minus_monotonic_ns;
}
