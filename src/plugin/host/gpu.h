/* Asks the driver, if the job has loaded one, which GPU this is. */
#pragma once

#include "base/common.h"

/* Texts are empty where unknown. */
struct rs_gpu {
    int32_t ordinal; /* in this process; negative if unknown */
    bool is_amd;
    char pci[32];
    char uuid[48];
    char name[96];
};

/* The calling thread's current device, which during `init` is the communicator's. */
struct rs_gpu rs_current_gpu(void);
