/* A job as a folder of .rsc files, one for each rank. */
#pragma once

#include "base/out.h"
#include "model/job.h"

/* Creates the folder if need be, and refuses to overwrite a trace in it. */
bool rs_write_rsc(const struct rs_job *job, const char *folder, struct rs_error *error);
/* One of that folder's files, into memory, and its interned name. */
void rs_put_rsc_file(struct rs_out *out, const struct rs_job *job, size_t slot);
const char *rs_rsc_file_name(const struct rs_job *job, size_t slot);

/* The part of a file that is one of its process's ranks. */
void rs_put_rsc_stream(struct rs_out *out, const struct rs_rank *rank, uint16_t stream);
