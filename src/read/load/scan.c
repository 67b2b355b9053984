#include "read/load/scan.h"

#include "read/rsc.h"
#include "read/rsc_setting.h"

/* Small blocks share a mark, so that the marks take far less memory than the operations would. */
#define OPS_PER_MARK 128

struct scan {
    struct rs_file *file;
    struct rs_rsc_file *place;
};

static struct rs_piece *piece_of_stream(struct scan *scan, int32_t stream)
{
    struct rs_file *file = scan->file;
    while (file->pieces.count < rs_rsc_rank_count(scan->place)) {
        RS_VEC_PUSH(&file->pieces, (struct rs_piece){.file = file, .span = RS_NO_SPAN});
    }
    size_t at = 0;
    while (rs_rsc_rank(scan->place, at)->local_rank != stream) {
        at++;
    }
    return &file->pieces.items[at];
}

static void count_block(void *context, const struct rs_block_head *head)
{
    struct rs_piece *piece = piece_of_stream(context, head->stream);
    piece->op_count += head->count;
    rs_span_join(&piece->span, (struct rs_span){head->first_ns, head->last_ns});
    if (piece->marks.count == 0 || RS_VEC_LAST(&piece->marks)->op_count >= OPS_PER_MARK) {
        RS_VEC_PUSH(&piece->marks, (struct rs_mark){head->first_ns});
    }
    RS_VEC_LAST(&piece->marks)->op_count += head->count;
}

bool rs_scan_file(struct rs_file *file, struct rs_error *error)
{
    /* Other records and damage are met again when the operations are read, and are reported then. */
    struct rs_job unheard = {0};
    struct scan scan = {file, rs_rsc_open(file->path, RS_NO_TIME)};
    bool scanned = rs_rsc_scan(scan.place, count_block, &scan, &unheard, error);
    size_t count = scanned ? rs_rsc_rank_count(scan.place) : 0;
    if (count > 0) {
        piece_of_stream(&scan, rs_rsc_rank(scan.place, 0)->local_rank);
    }
    for (size_t i = 0; i < count; i++) {
        struct rs_piece *piece = &file->pieces.items[i];
        piece->rank = rs_rsc_take_rank(scan.place, i);
        rs_records_free(&piece->rank->records);
        piece->local_rank = piece->rank->local_rank;
        if (rs_span_is_empty(piece->span)) {
            rs_span_cover(&piece->span, piece->rank->who.began_ns);
        }
    }
    rs_rsc_setting_pass_on(rs_rsc_setting(scan.place), &file->job);
    rs_rsc_close(scan.place);
    rs_job_free(&unheard);
    return scanned;
}
