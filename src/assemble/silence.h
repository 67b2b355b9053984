/*
 * For how long a process has written nothing. The wall clock can be set, and differs between hosts, so it is asked only
 * at first sight. From then on this goes by the monotonic clock, and by how the process's records advance.
 */
#pragma once

#include "assemble/processes.h"

/* What an earlier follower knew of a rank, or NULL. */
typedef const struct rs_last_record *rs_last_record_finder(void *context, const struct rs_rank *rank);

/* Call it after each poll of the source. `find` may be NULL. */
void rs_time_last_records(const rs_processes *processes, rs_last_record_finder *find, void *context);

static inline const struct rs_last_record *rs_last_record_of(const struct rs_process *process)
{
    return &(*RS_VEC_LAST(&process->pieces))->last_record;
}

/* As of the last poll. RS_UNKNOWN if no record has a time. */
static inline int64_t rs_silence_of(const struct rs_process *process)
{
    const struct rs_last_record *last = rs_last_record_of(process);
    return last->looked_ns != 0 ? last->looked_ns - last->written_ns : RS_UNKNOWN;
}
