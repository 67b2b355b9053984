/* Works out, from all that a source has told of, which processes there were and which runs they make. */
#pragma once

#include "assemble/runs.h"

/* Zeroed but for its source, it is empty. Each list points into those before it. */
struct rs_assembler {
    struct rs_source *source; /* its own */
    rs_processes processes;
    rs_recordings recordings;
    rs_runs runs;
    RS_RECORD_LISTS; /* those about a job that belong to no run, such as the end of a command that recorded no rank */
    int64_t last_process_id;
    size_t origins_seen;   /* by the last update */
    uint64_t descriptions; /* a hash of all that the lists were made from */
};

/*
 * Brings the lists up to date with the source, and frees the origins that are no longer needed. If `has_changed` is
 * set, which it is even on failure, the lists are new. Fails if there are too many runs to tell apart.
 */
bool rs_assembler_update(struct rs_assembler *assembler, bool *has_changed, struct rs_error *error);
void rs_assembler_keep_strings(const struct rs_assembler *assembler);
void rs_assembler_free(struct rs_assembler *assembler);
