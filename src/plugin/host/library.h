/* Looks among the libraries that the job has already loaded. Loads and starts nothing. */
#pragma once

#include "base/common.h"

struct rs_nccl_library {
    bool is_rccl;
    int version;   /* 22707 for 2.27.7; 0 if unknown */
    char name[32]; /* "NCCL 2.27.7" */
};

struct rs_addresses {
    uintptr_t first;
    uintptr_t end;
};

/* `code` is any address inside the library, or NULL. */
struct rs_nccl_library rs_identify_library(const void *code);
/* The read-only part of the library that holds `code`, which is then kept loaded. Empty if there is none. */
struct rs_addresses rs_pin_constants(const void *code);
/* A handle to a loaded library whose file name starts with `prefix`, or NULL. The caller closes it. */
void *rs_open_if_loaded(const char *prefix);
