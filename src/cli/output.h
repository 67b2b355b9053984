/* Opens the file that a command writes, which must never be one that it reads. */
#pragma once

#include "base/out.h"
#include "cli/command.h"
#include "model/job.h"

/* Whether `output` is a file that one of the paths names too. */
bool rs_is_among_inputs(const char *output, struct rs_operands paths);
/* rs_out_open(), unless a rank was read from that file, as it can be when a folder was given. */
bool rs_open_output(struct rs_out *out, const char *path, const struct rs_job *job, struct rs_error *error);
