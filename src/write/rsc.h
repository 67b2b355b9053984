/* A job as a folder of .rsc files, one for each rank. */
#pragma once

#include "base/out.h"
#include "model/job.h"

/* Creates the folder if need be, and refuses to overwrite a trace in it. */
bool rs_write_rsc(const struct rs_job *job, const char *folder, struct rs_error *error);
/* One rank's file, into memory. */
void rs_put_rsc(struct rs_out *out, const struct rs_rank *rank);
/* The same for one of a process's several ranks. */
void rs_put_rsc_stream(struct rs_out *out, const struct rs_rank *rank, uint16_t stream);
