#include "read/load/plan.h"

#include "read/load/offsets.h"

#include <malloc.h>

/* A window must show each rank for several steps, and should be small enough for its memory to be reused often. */
#define LEAST_OPS_PER_RANK 256
#define LEAST_OPS_PER_WINDOW (1 << 20)
/* A hang is judged by the steps before it in the last window, so a short remainder joins the window before. */
#define LEAST_LAST_OPS_PER_RANK 96
#define LEAST_LAST_SHARE 4
/* Room in a rank for a block that straddles each end of a window, and for what was in flight. */
#define SPARE_BLOCKS 2
#define SPARE_OPS 64
#define HEAP_STEP (4 * RS_MIB)

static size_t scanned_ops(const struct rs_process *process)
{
    size_t count = 0;
    RS_VEC_FOR (piece, &process->pieces) {
        count += (*piece)->file->is_scanned ? (*piece)->op_count : 0;
    }
    return count;
}

static size_t largest_block(const struct rs_process *process)
{
    size_t largest = 0;
    RS_VEC_FOR (piece, &process->pieces) {
        RS_VEC_FOR (mark, &(*piece)->marks) {
            largest = RS_MAX(largest, mark->op_count);
        }
    }
    return largest;
}

/* Blocks are read whole, so a window smaller than one block of each rank would save nothing. */
static size_t least_window(const rs_cursors *cursors)
{
    size_t count = 0;
    RS_VEC_FOR (cursor, cursors) {
        count += largest_block(cursor->process);
    }
    return RS_MAX(count, 1);
}

/* Faulting memory in costs more than decoding into it, so the heap keeps what one window frees for the next. */
static void keep_freed_memory(void)
{
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, INT32_MAX);
    mallopt(M_TOP_PAD, HEAP_STEP);
}

/* Room that is never used costs nothing, whereas a rank that outgrows its room touches both the old and the new. */
static void reserve_room(rs_cursors *cursors, double share)
{
    RS_VEC_FOR (cursor, cursors) {
        size_t usual = (size_t)(share * (double)scanned_ops(cursor->process));
        size_t room = usual + usual / LEAST_LAST_SHARE + SPARE_BLOCKS * largest_block(cursor->process);
        RS_VEC_RESERVE(&cursor->process->rank->ops, RS_MIN(room, scanned_ops(cursor->process) + SPARE_OPS));
    }
}

static int by_time(const void *a, const void *b)
{
    return RS_COMPARE(((const struct rs_mark *)a)->ns, ((const struct rs_mark *)b)->ns);
}

static bool is_selected(const struct rs_selection *selection, int64_t ns)
{
    return ns != RS_NO_TIME && !(selection->has_since && ns < selection->since_ns) &&
           !(selection->has_until && ns > selection->until_ns);
}

static size_t least_last_window(const rs_cursors *cursors, size_t window_ops)
{
    return RS_MAX(window_ops / LEAST_LAST_SHARE, LEAST_LAST_OPS_PER_RANK * cursors->count);
}

/* A window ends just before the block that would overfill it. */
static void place_cuts(const rs_cursors *cursors, size_t window_ops, const struct rs_selection *selection,
                       rs_cuts *cuts)
{
    RS_VEC(struct rs_mark) marks = {0};
    size_t left = 0;
    RS_VEC_FOR (cursor, cursors) {
        RS_VEC_FOR (piece, &cursor->process->pieces) {
            RS_VEC_FOR (mark, &(*piece)->marks) {
                if (is_selected(selection, mark->ns)) {
                    RS_VEC_PUSH(&marks, (struct rs_mark){mark->ns - cursor->offset_ns, mark->op_count});
                    left += mark->op_count;
                }
            }
        }
    }
    RS_VEC_SORT(&marks, by_time);
    size_t filled = 0;
    RS_VEC_FOR (mark, &marks) {
        if (filled + mark->op_count > window_ops && left >= least_last_window(cursors, window_ops)) {
            RS_VEC_PUSH(cuts, mark->ns - 1);
            filled = 0;
        }
        filled += mark->op_count;
        left -= mark->op_count;
    }
    RS_VEC_FREE(&marks);
}

void rs_plan_windows(rs_cursors *cursors, size_t window_ops, struct rs_job *job, rs_cuts *cuts)
{
    size_t total = 0;
    RS_VEC_FOR (cursor, cursors) {
        total += scanned_ops(cursor->process);
    }
    size_t suited = RS_MAX(LEAST_OPS_PER_WINDOW, LEAST_OPS_PER_RANK * cursors->count);
    size_t least = least_window(cursors);
    window_ops = RS_MAX(window_ops > 0 ? window_ops : suited, least);
    if (total <= window_ops + least_last_window(cursors, window_ops)) {
        reserve_room(cursors, 1);
        return;
    }
    keep_freed_memory();
    reserve_room(cursors, (double)window_ops / (double)total);
    RS_VEC_FOR (cursor, cursors) {
        rs_cursor_read(cursor, RS_NO_TIME, 1, job);
    }
    rs_estimate_offsets(cursors->items, cursors->count);
    place_cuts(cursors, window_ops, &job->selection, cuts);
}
