/*
 * Reads any text for the messages of a job. It leaves rs_log_line records and no rank, since who wrote a line may be
 * told in another file; see read/log/jobs.h. A text that is no job's log leaves nothing.
 */
#pragma once

#include "read/reader.h"

extern const struct rs_reader rs_reader_log;
