/* What a whole run teaches about each of its traces: inferred sequence numbers and device offsets. */
#pragma once

#include "base/map.h"
#include "model/job.h"
#include "read/kineto/trace.h"

/* Zeroed at first. */
struct rs_kineto_corrections {
    struct rs_map seqs;    /* by a kernel's times, stream and device */
    struct rs_map offsets; /* by a file's path */
};

/* Takes a job that has been aligned. May be called for several runs. */
void rs_kineto_learn_corrections(struct rs_kineto_corrections *corrections, const struct rs_job *job);
void rs_kineto_free_corrections(struct rs_kineto_corrections *corrections);
/* RS_UNKNOWN if none was inferred. */
int64_t rs_kineto_inferred_seq(const struct rs_kineto_corrections *corrections, const struct rs_kineto_trace *trace,
                               const struct rs_kineto_comm *kernel);
/* What is still to be taken from the device ids of the trace at an interned path. */
int32_t rs_kineto_device_offset(const struct rs_kineto_corrections *corrections, const struct rs_kineto_trace *trace,
                                const char *path);
