/* Learns what a library is from the constant strings in its file, without loading it. */
#pragma once

#include "base/error.h"

/* As ncclGetVersion gives it. */
#define RS_RELEASE_NUMBER(major, minor, patch) ((major)*10000 + (minor)*100 + (patch))

struct rs_inspected {
    const char *path;
    bool is_nccl_or_rccl; /* by its banner, or else by its name */
    bool is_rccl;
    int version; /* as RS_RELEASE_NUMBER gives it; 0 if it does not say */
    int abi;     /* the newest profiler interface that it asks a plugin for; 0 if none */
};

/* Fails if the file cannot be read, or is no 64-bit ELF file. */
bool rs_inspect_library(const char *path, struct rs_inspected *library, struct rs_error *error);
/* "NCCL 2.28.9", interned. */
const char *rs_show_release(const struct rs_inspected *library);
