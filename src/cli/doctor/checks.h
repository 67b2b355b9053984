/* The checks of `doctor`, one file each. */
#pragma once

#include "cli/doctor/checkup.h"
#include "cli/doctor/inspect.h"
#include "format/settings.h"

/* What a job's Python has. The texts are interned, and NULL where it has no such thing. */
struct rs_job_python {
    const char *torch_folder;
    const char *nccl_package; /* the library of the package nvidia-nccl */
};

/* Whether the PyTorch recorder would run in the job's Python, which is the one on PATH if `program` is NULL. */
struct rs_job_python rs_check_python(struct rs_checkup *checkup, const char *program);
/*
 * Which NCCL or RCCL a job would load. `file` (the library, or a program that uses it) may be NULL.
 * The result's version is 0 if there is none, or it does not say.
 */
struct rs_inspected rs_check_library(struct rs_checkup *checkup, const char *file, const struct rs_job_python *python);
/* Gives the settings as the plugin would read them. */
struct rs_settings rs_check_settings(struct rs_checkup *checkup);
/* Gives the plugin that the job would load, or else this installation's; NULL if there is neither. */
const char *rs_check_plugin(struct rs_checkup *checkup, const struct rs_inspected *library,
                            const struct rs_settings *settings);
void rs_check_gpu(struct rs_checkup *checkup);
void rs_check_folder(struct rs_checkup *checkup, const struct rs_settings *settings);
void rs_check_shared_memory(struct rs_checkup *checkup);
void rs_check_readers(struct rs_checkup *checkup);
/* Traces a few operations with the plugin, in a child process, and reads them back. */
void rs_check_by_trial(struct rs_checkup *checkup, const char *plugin);
