/* Asks the libraries that the job has already loaded which GPU and which NCCL this is. Loads and starts nothing. */
#pragma once

#include "base/common.h"

/* Texts are empty where unknown. */
struct rs_gpu {
    int32_t ordinal; /* in this process; negative if unknown */
    char pci[32];
    char uuid[48];
    char name[96];
};

struct rs_library {
    bool is_rccl;
    int version;   /* 22707 for 2.27.7; 0 if unknown */
    char name[32]; /* "NCCL 2.27.7" */
};

struct rs_addresses {
    uintptr_t first;
    uintptr_t end;
};

/* The calling thread's current device, which during `init` is the communicator's. */
struct rs_gpu rs_current_gpu(void);
/* `code` is any address inside the library, or NULL. */
struct rs_library rs_identify_library(const void *code);
/* The read-only part of the library that holds `code`, which is then kept loaded. Empty if there is none. */
struct rs_addresses rs_pin_constants(const void *code);
/* A handle to a loaded library whose file name starts with `prefix`, or NULL. The caller closes it. */
void *rs_open_if_loaded(const char *prefix);
