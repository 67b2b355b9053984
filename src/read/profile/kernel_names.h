/* What the name of a GPU's kernel says about it. */
#pragma once

#include "model/job.h"
#include "read/pytorch.h"

/* rs_starts_with(), for what runs on every event. */
#define RS_NAME_BEGINS(name, literal) (*(name) == *(literal) && strncmp(name, literal, sizeof(literal) - 1) == 0)

/* Whether it is NCCL's or RCCL's. */
static inline bool rs_is_nccl_kernel(const char *name)
{
    name += RS_NAME_BEGINS(name, "void ") ? strlen("void ") : 0;
    return RS_NAME_BEGINS(name, "nccl") || RS_NAME_BEGINS(name, "rccl") || RS_NAME_BEGINS(name, "mscclKernel");
}

/* For one of those. */
struct rs_torch_name rs_parse_kernel_name(const char *name);
/* The mark in the name of a kernel that communicates without NCCL, or NULL. */
const char *rs_find_bypass(const char *name, size_t length);
/* The note names no file, so that a thousand ranks make one. */
void rs_note_bypass(struct rs_job *job, int64_t count, const char *mark);
