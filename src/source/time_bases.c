#include "source/time_bases.h"

#include "read/kineto/kineto.h"
#include "read/profile/times.h"
#include "read/rocprof/rocprof.h"

void rs_restore_time_bases(const rs_open_files *files)
{
    struct rs_map minutes = {0};
    RS_VEC(int64_t) samples = {0};
    RS_VEC(struct rs_piece *) traces = {0};
    RS_VEC_FOR (file, files) {
        const struct rs_origin *origin = (*file)->origin;
        for (size_t i = 0; i < origin->pieces.count && origin->format->reader == &rs_reader_kineto; i++) {
            int64_t ns = (*RS_VEC_PUSH(&traces, origin->pieces.items[i]))->span.first_ns;
            if (ns != RS_NO_TIME && ++*rs_map_put(&minutes, (struct rs_key){.low = ns / RS_MINUTE}, 0) == 1) {
                RS_VEC_PUSH(&samples, ns);
            }
        }
    }
    RS_VEC_FOR (piece, &traces) {
        RS_VEC_FOR (ns, &samples) {
            if (rs_kineto_restore_base((*piece)->rank, *ns)) {
                (*piece)->span = rs_rank_op_span((*piece)->rank);
                break;
            }
        }
    }
    RS_VEC_FREE(&traces);
    RS_VEC_FREE(&samples);
    rs_map_free(&minutes);
}

static int64_t *end_on_host(struct rs_map *ends, const struct rs_piece *piece)
{
    return rs_map_put(ends, (struct rs_key){.low = (uintptr_t)piece->rank->who.host}, piece->span.last_ns);
}

void rs_join_boot_clocks(const rs_open_files *files, struct rs_job *notes)
{
    RS_VEC(struct rs_piece *) pieces = {0};
    struct rs_map ends = {0};
    int64_t latest_ns = 0;
    RS_VEC_FOR (file, files) {
        RS_VEC_FOR (piece, &(*file)->origin->pieces) {
            if ((*file)->origin->format->reader == &rs_reader_rocprof && !rs_span_is_empty((*piece)->span)) {
                int64_t *end_ns = end_on_host(&ends, *RS_VEC_PUSH(&pieces, *piece));
                *end_ns = RS_MAX(*end_ns, (*piece)->span.last_ns);
                latest_ns = RS_MAX(latest_ns, *end_ns);
            }
        }
    }
    if (ends.count > 1) {
        RS_VEC_FOR (piece, &pieces) {
            rs_profile_shift_times((*piece)->rank, latest_ns - *end_on_host(&ends, *piece));
            (*piece)->span = rs_rank_op_span((*piece)->rank);
        }
        rs_job_note(notes, RS_NOTE_INFO,
                    "rocprofv3 counts time from each host's boot, so the %zu hosts are taken to be of one job, and to "
                    "have finished its last operation together",
                    ends.count);
    }
    RS_VEC_FREE(&pieces);
    rs_map_free(&ends);
}
