/* What a rank's host was doing at each moment: its activities, which nest, laid out flat. */
#pragma once

#include "analyse/gpu/split.h"
#include "model/rank.h"

struct rs_host_stretch {
    int64_t from_ns;
    int64_t to_ns;
    const char *name;      /* of the innermost activity; may be NULL */
    enum rs_gpu_part part; /* that idle time counts as here */
};

typedef RS_VEC(struct rs_host_stretch) rs_host_stretches;

/* In order of time. Where there is no activity there is no stretch. The caller frees them. */
rs_host_stretches rs_host_flatten(const struct rs_rank *rank);
/* The place of the first stretch that ends after a time. */
size_t rs_host_seek(const rs_host_stretches *stretches, int64_t ns);
/* The innermost activity's name at a time, or NULL. */
const char *rs_host_name_at(const rs_host_stretches *stretches, int64_t ns);
