/* Copies a Kineto trace byte for byte, but for Seq on its kernels and true device numbers. */
#pragma once

#include "read/kineto/corrections.h"

struct rs_kineto_amendment {
    const char *path; /* interned; the file is read three times */
    const struct rs_kineto_corrections *corrections;
    void (*write)(void *context, const char *data, size_t length);
    void *context;

    /* What was done. */
    int64_t stated_seqs;
    int64_t inferred_seqs;
    int32_t device_offset;
};

bool rs_kineto_amend(struct rs_kineto_amendment *amendment, struct rs_error *error);
