/* Reads one process's scanned files, segment after segment, into its rank. Holds no descriptor between calls. */
#pragma once

#include "read/load/processes.h"

struct rs_cursor {
    const struct rs_process *process;
    size_t piece;              /* the one being read */
    struct rs_rsc_file *place; /* in it, or NULL before it is opened */
    struct rs_rank *held;      /* operations that were read but belong to a later window, or NULL */
    size_t sealed_ops;         /* how many of the window's first operations rs_rank_seal_ops() has seen */
    int64_t offset_ns;         /* how far its clock is ahead of the others' */
};

typedef RS_VEC(struct rs_cursor) rs_cursors;

/*
 * Reads the blocks that begin before `until_ns` (or RS_NO_TIME), stopping once it has `enough` operations. At the
 * end of the last segment it adds those that were in flight. The job gives the selection and takes the notes.
 */
void rs_cursor_read(struct rs_cursor *cursor, int64_t until_ns, size_t enough, struct rs_job *job);
/* Sets consecutive operations of the rank aside. The caller removes them from the rank. */
void rs_cursor_hold(struct rs_cursor *cursor, const struct rs_op *first, size_t count);
/* Empties the rank of operations, keeping its memory, and gives it those that were set aside. */
void rs_cursor_begin_window(struct rs_cursor *cursor);
void rs_cursor_free(struct rs_cursor *cursor);
