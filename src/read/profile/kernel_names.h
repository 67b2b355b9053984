/* What the name of a GPU's kernel says about it. */
#pragma once

#include "model/job.h"
#include "read/pytorch.h"

/* Whether it is NCCL's or RCCL's. This runs for every kernel. */
static inline bool rs_is_nccl_kernel(const char *name)
{
#define RS_NAME_BEGINS(literal) (*name == *(literal) && strncmp(name, literal, sizeof(literal) - 1) == 0)
    name += RS_NAME_BEGINS("void ") ? strlen("void ") : 0;
    return RS_NAME_BEGINS("nccl") || RS_NAME_BEGINS("rccl") || RS_NAME_BEGINS("mscclKernel");
#undef RS_NAME_BEGINS
}

/* For one of those. */
struct rs_torch_name rs_parse_kernel_name(const char *name);
/* The mark in the name of a kernel that communicates without NCCL, or NULL. */
const char *rs_find_bypass(const char *name, size_t length);
/* The note names no file, so that a thousand ranks make one. */
void rs_note_bypass(struct rs_job *job, int64_t count, const char *mark);
