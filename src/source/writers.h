/* Which processes have written to a trace folder lately, found without reading their operations. */
#pragma once

#include "base/error.h"
#include "model/rank.h"

#include <sys/types.h>

struct rs_writer {
    struct rs_identity who;
    uid_t owner;
    bool has_exited;
};

typedef RS_VEC(struct rs_writer) rs_writers;

/* One for each rank, from the files directly in `folder` that were modified since a Unix time. */
bool rs_find_writers(const char *folder, int64_t since_ns, rs_writers *writers, struct rs_error *error);
