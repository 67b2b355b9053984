/* Loading that holds all ranks up alike. No rank is late for it, so there is no finding to explain. */
#pragma once

#include "analyse/gpu/gpu.h"

struct rs_shared_loading {
    double share;       /* of the usual rank's time; NaN unless it is worth saying */
    const char *phrase; /* interned; NULL likewise */
};

struct rs_shared_loading rs_find_shared_loading(const struct rs_job *job, const struct rs_gpu_time *gpu);
