#include "assemble/silence.h"

#include "base/clock.h"

/* NULL at first sight. A new segment goes on from the one before. */
static const struct rs_last_record *known_of(const struct rs_process *process)
{
    for (size_t i = process->pieces.count; i-- > 0;) {
        if (process->pieces.items[i]->last_record.looked_ns != 0) {
            return &process->pieces.items[i]->last_record;
        }
    }
    return NULL;
}

/* A newer record was written as much later as its time says, but after the last look and before this one. */
static struct rs_last_record advance(struct rs_last_record known, int64_t newest_ns, int64_t now_ns)
{
    if (newest_ns <= known.ns) {
        return (struct rs_last_record){known.ns, known.written_ns, now_ns};
    }
    int64_t written_ns = known.written_ns + RS_MIN(newest_ns - known.ns, now_ns - known.written_ns);
    return (struct rs_last_record){newest_ns, RS_MAX(written_ns, known.looked_ns), now_ns};
}

void rs_time_last_records(const rs_processes *processes, rs_last_record_finder *find, void *context)
{
    int64_t now_ns = rs_monotonic_ns();
    int64_t unix_ns = rs_unix_ns();
    RS_VEC_FOR (process, processes) {
        struct rs_piece *last = *RS_VEC_LAST(&process->pieces);
        int64_t newest_ns = RS_MAX(RS_MAX(process->span.last_ns, last->span.last_ns), process->who.began_ns);
        if (newest_ns == RS_NO_TIME) {
            continue;
        }
        newest_ns = RS_MAX(newest_ns, 0);
        const struct rs_last_record *known = known_of(process);
        known = known != NULL || find == NULL ? known : find(context, last->rank);
        /* The monotonic clock starts again when the host does. */
        last->last_record = known != NULL && known->looked_ns != 0 && known->looked_ns <= now_ns
                                ? advance(*known, newest_ns, now_ns)
                                : (struct rs_last_record){newest_ns, now_ns - RS_MAX(unix_ns - newest_ns, 0), now_ns};
    }
}
