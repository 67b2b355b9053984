/* Finds a profiler plugin the ways NCCL does. */
#pragma once

#include "base/error.h"
#include "plugin/abi/nccl.h"

struct rs_guest_library {
    void *handle; /* for dlclose */
    const struct rs_nccl_profiler *plugin;
    int abi; /* the newest that it has, up to NCCL's */
};

bool rs_guest_open(const char *name, int nccl_abi, struct rs_guest_library *library, struct rs_error *error);
