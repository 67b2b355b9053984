/* The ways in which files are compressed or put together, as their first bytes show them. */
#pragma once

#include "base/common.h"

enum rs_packing {
    RS_PACKING_NONE,
    RS_PACKING_GZIP,
    RS_PACKING_ZSTD,
    RS_PACKING_XZ,
    RS_PACKING_BZIP2,
    RS_PACKING_ZIP,
    RS_PACKING_TAR,
};

enum rs_packing rs_packing_of(const char *head, size_t length);

static inline bool rs_packing_has_members(enum rs_packing packing)
{
    return packing == RS_PACKING_ZIP || packing == RS_PACKING_TAR;
}
