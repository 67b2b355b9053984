/* Turns the lines of one file into rs_log_line records. Who wrote them is as far as each line itself says. */
#pragma once

#include "model/job.h"
#include "read/log/pattern.h"

struct rs_log_scanner;

struct rs_log_scanner *rs_log_scanner_new(void);
/* A line has no colours, and no newline or carriage return. The parts of a progress bar share a number. */
void rs_log_scan_line(struct rs_log_scanner *scanner, struct rs_slice line, int64_t number);
/* Says that the file is not whole. */
void rs_log_scanner_cut(struct rs_log_scanner *scanner, int64_t number);
/* Adds the records to the job, and frees the scanner. */
void rs_log_scanner_finish(struct rs_log_scanner *scanner, const char *file, struct rs_job *job);
