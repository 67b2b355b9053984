/* Reads .rsc files: whole, through the reader, or a piece at a time, for long and for growing ones. */
#pragma once

#include "format/rsc/block.h"
#include "read/reader.h"

extern const struct rs_reader rs_reader_rsc;

/* A place in one uncompressed file. It holds no descriptor between calls, so there may be any number. */
struct rs_rsc_file;

/* Blocks that lie wholly before `since_ns` (or RS_NO_TIME) are passed over. */
struct rs_rsc_file *rs_rsc_open(const char *path, int64_t since_ns);
/* An export may hold any stretch of a trace, and this tells which, from the first read on. RS_NO_TIME for a segment. */
int64_t rs_rsc_export_begins(const struct rs_rsc_file *file);
/* Before the first read: one rank's operations and communicators are to go to `into`; other ranks' are skipped. */
void rs_rsc_divert(struct rs_rsc_file *file, int32_t local_rank, struct rs_rank *into);
/* Goes on under another name, after the file was renamed. */
void rs_rsc_move(struct rs_rsc_file *file, const char *path);
void rs_rsc_close(struct rs_rsc_file *file);

/*
 * Reads on to the end of the file, to the first block whose operations are all at or after `until_ns` (or
 * RS_NO_TIME), or until `enough` operations (or SIZE_MAX) have been added.
 * Operations come in whole blocks, in order of finishing, so some may lie on either side of a limit.
 * A block that is still being written is left for the next call. Damage becomes a gap, and a note in `notes`.
 */
bool rs_rsc_advance(struct rs_rsc_file *file, int64_t until_ns, size_t enough, struct rs_job *notes,
                    struct rs_error *error);
/* Whether the last call stopped at a limit rather than at the end. */
bool rs_rsc_has_more(const struct rs_rsc_file *file);
/* Says that the file will not grow, so that a partial last block is reported. */
void rs_rsc_finish(struct rs_rsc_file *file, struct rs_job *notes);

/*
 * The process's ranks, to which each call appends. They stay the file's. Between calls the caller may take away or
 * add operations, details, children and gaps, and may add to `comms`, but must not remove or reorder those.
 */
size_t rs_rsc_rank_count(const struct rs_rsc_file *file);
struct rs_rank *rs_rsc_rank(const struct rs_rsc_file *file, size_t index);
/* Hands a rank over to the caller, after which the file can only be closed or have its other ranks taken. */
struct rs_rank *rs_rsc_take_rank(struct rs_rsc_file *file, size_t index);
/* Appends to `into` (that rank, or any other) the operations that the rank had in flight at the place reached. */
void rs_rsc_add_in_flight(const struct rs_rsc_file *file, size_t index, struct rs_rank *into);
/* The rosters, notes and selection that have been read so far. It holds until the file is closed. */
const struct rs_job *rs_rsc_setting(const struct rs_rsc_file *file);

/*
 * Reads the rest of the file like rs_rsc_advance(), so the ranks get their identities, communicators, gaps and
 * heartbeats, but shows each block of operations to `visit` instead of decoding it.
 */
typedef void rs_rsc_visitor(void *context, const struct rs_block_head *head);
bool rs_rsc_scan(struct rs_rsc_file *file, rs_rsc_visitor *visit, void *context, struct rs_job *notes,
                 struct rs_error *error);
