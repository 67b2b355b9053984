/* What launchers and loggers put before a message: who wrote it, and when. */
#pragma once

#include "read/log/pattern.h"

/* Call it before the rest, from any thread. */
void rs_log_prepare_prefixes(void);
/* Fills in what the text before `message` says of the writer, and the capture does not know yet. */
void rs_log_read_writer(struct rs_slice line, const char *message, struct rs_log_capture *capture);
/* The same for the time, and for the pid of a launcher that gives its own. */
void rs_log_read_clock(struct rs_slice line, const char *message, struct rs_log_line *record);
/* Reads only the prefixes that a line begins with, and gives what follows them. */
const char *rs_log_strip_prefixes(struct rs_slice line, struct rs_log_capture *capture);
/* NCCL's "host:pid" before the message; empty if it is not there. */
struct rs_slice rs_log_nccl_process(struct rs_slice line, const char *message);
/* Equal for the lines of one writer, and 0 if the record names none. */
uint64_t rs_log_writer_key(const struct rs_log_line *record);
