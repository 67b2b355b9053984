/* Reads .rsc files: whole, through the reader, or bit by bit, for long and for growing ones. */
#pragma once

#include "read/reader.h"

extern const struct rs_reader rs_reader_rsc;

/* A position in one uncompressed file. It holds no descriptor between calls, so there may be any number. */
struct rs_rsc_file;

/* What a scan has seen of one rank's operations. */
struct rs_rsc_contents {
    struct rs_span span;
    size_t op_count;
    bool op_count_is_estimated;
    bool has_unread; /* by rs_rsc_read_ops() */
};

/*
 * `job` receives a rank for each of the file's streams, and what the file says of the whole job. Between calls the
 * caller may take away a rank's operations and records, but not its communicators.
 */
struct rs_rsc_file *rs_rsc_open(const char *path, struct rs_job *job);
/* Goes on under another name, after the file was renamed. */
void rs_rsc_move(struct rs_rsc_file *file, const char *path);
void rs_rsc_close(struct rs_rsc_file *file);
/* Frees its tables of Python frames, which are read again if the file grows. */
void rs_rsc_forget_frames(struct rs_rsc_file *file);
/* Those that are not its job's. See base/intern.h. */
void rs_rsc_keep_strings(const struct rs_rsc_file *file);

/*
 * Reads on to the end of the file, or until `enough` operations (or SIZE_MAX) have been added, in whole blocks. A block
 * that is still being written is left for the next call. Damage becomes a gap, and a note in `notes`.
 */
bool rs_rsc_advance(struct rs_rsc_file *file, size_t enough, struct rs_job *notes, struct rs_error *error);
/* Whether the last call stopped before the end. */
bool rs_rsc_has_more(const struct rs_rsc_file *file);
/* Says that the file will not grow, so that a partial last block is reported. */
void rs_rsc_finish(struct rs_rsc_file *file, struct rs_job *notes);
/* Appends to `into` the operations that the rank at `index` had in flight at the position reached. */
void rs_rsc_add_in_flight(const struct rs_rsc_file *file, size_t index, struct rs_rank *into);
/* An export may hold any stretch of a trace, and this tells which, from the first read on. RS_NO_TIME for a segment. */
int64_t rs_rsc_export_begins(const struct rs_rsc_file *file);

/* Like rs_rsc_advance(), but leaves the finished operations for rs_rsc_read_ops(). Notes go to the file's job. */
bool rs_rsc_scan(struct rs_rsc_file *file, struct rs_error *error);
struct rs_rsc_contents rs_rsc_contents(const struct rs_rsc_file *file, size_t index);
/*
 * Appends scanned blocks until `into` has `enough` operations. What cannot be read becomes a gap, and fails the call.
 * Different ranks may be read by different threads.
 */
bool rs_rsc_read_ops(struct rs_rsc_file *file, size_t index, size_t enough, struct rs_rank *into,
                     struct rs_error *error);

/* Learns whose the file is and what time it covers from its two ends, or scans it where those do not tell. */
bool rs_rsc_skim(struct rs_rsc_file *file, int64_t size, struct rs_error *error);
/*
 * Leaves for rs_rsc_read_ops() little more than the wanted time, of which either end may be RS_NO_TIME. It finds the
 * start by bisection, and scans a skimmed file from there.
 */
bool rs_rsc_select(struct rs_rsc_file *file, int64_t size, struct rs_span wanted, struct rs_error *error);
/* Looks for communicators in more of the part before that. False if none of it was left. */
bool rs_rsc_scan_skipped(struct rs_rsc_file *file);
