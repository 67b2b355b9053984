#include "read/load/processes.h"

#include "model/supersede.h"

/* Pieces come in order of time, so the one that a piece goes on from is among the latest. */
#define MAX_PROCESSES_TRIED 64

#define COMPARE_BY(member)                       \
    if (a->member != b->member) {                \
        return RS_COMPARE(a->member, b->member); \
    }

struct gathering {
    rs_processes *processes;
    struct rs_map highest; /* a process's series to the highest sequence number finished in it */
    struct rs_map rivals;  /* pairs of files that repeat a rank's numbers, and so are of different runs */
};

static int compare_texts(const char *a, const char *b)
{
    return a == NULL || b == NULL ? RS_COMPARE(a != NULL, b != NULL) : strcmp(a, b);
}

/* Zero for pieces that may belong together. */
static int compare_owners(const struct rs_piece *a, const struct rs_piece *b)
{
    COMPARE_BY(file->format)
    if (a->file->format->splitting != RS_SPLIT_IN_SEGMENTS) {
        return RS_COMPARE(a->rank->who.rank, b->rank->who.rank);
    }
    COMPARE_BY(rank->who.began_ns)
    COMPARE_BY(rank->who.pid)
    COMPARE_BY(rank->local_rank)
    return compare_texts(a->rank->who.host, b->rank->who.host);
}

static int by_owner_then_time(const void *left, const void *right)
{
    const struct rs_piece *a = *(struct rs_piece *const *)left;
    const struct rs_piece *b = *(struct rs_piece *const *)right;
    int order = compare_owners(a, b);
    if (order != 0) {
        return order;
    }
    COMPARE_BY(rank->segment)
    COMPARE_BY(span.first_ns)
    COMPARE_BY(file)
    return RS_COMPARE(a, b);
}

static bool is_next_segment(const struct rs_process *process, const struct rs_piece *piece)
{
    const struct rs_rank *previous = (*RS_VEC_LAST(&process->pieces))->rank;
    return previous->who.pid != RS_UNKNOWN && previous->segment < piece->rank->segment;
}

static struct rs_key series_of(size_t process, const struct rs_rank *rank, const struct rs_op *op)
{
    return (struct rs_key){(uintptr_t)rs_op_membership(rank, op)->id, (uint64_t)process << 32 | rs_op_series(op)};
}

static void learn_sequence_numbers(struct rs_map *highest, size_t process, const struct rs_rank *rank)
{
    RS_VEC_FOR (op, &rank->ops) {
        int64_t *seq = rs_map_put(highest, series_of(process, rank, op), RS_UNKNOWN);
        *seq = op->state == RS_STATE_DONE ? RS_MAX(*seq, op->seq) : *seq;
    }
}

static bool repeats_a_number(const struct gathering *gathering, size_t process, const struct rs_rank *rank)
{
    RS_VEC_FOR (op, &rank->ops) {
        const int64_t *seq = rs_map_find(&gathering->highest, series_of(process, rank, op));
        if (seq != NULL && op->state == RS_STATE_DONE && op->seq != RS_UNKNOWN && op->seq <= *seq) {
            return true;
        }
    }
    return false;
}

static struct rs_key pair_of(const struct rs_file *a, const struct rs_file *b)
{
    return (struct rs_key){(uintptr_t)RS_MIN(a, b), (uintptr_t)RS_MAX(a, b)};
}

/* Records go on from others if they repeat no sequence number and something ties the two together. */
static bool goes_on_from(struct gathering *gathering, size_t place, const struct rs_piece *piece)
{
    const struct rs_process *process = &gathering->processes->items[place];
    const struct rs_piece *last = *RS_VEC_LAST(&process->pieces);
    const struct rs_identity *who = &piece->rank->who;
    struct rs_key files = pair_of(process->file, piece->file);
    if (who->rank == RS_UNKNOWN || !rs_identities_agree(&process->who, who) || last->file == piece->file ||
        rs_map_find(&gathering->rivals, files) != NULL) {
        return false;
    }
    if (repeats_a_number(gathering, place, piece->rank)) {
        rs_map_put(&gathering->rivals, files, 0);
        return false;
    }
    return (who->pid != RS_UNKNOWN && process->who.pid != RS_UNKNOWN) || process->op_count == 0 ||
           piece->op_count == 0 || rs_span_distance(process->span, piece->span) == 0 ||
           rs_ranks_share_a_comm(last->rank, piece->rank);
}

static void add_piece(struct rs_process *process, struct rs_piece *piece)
{
    /* A process learns who it is as it goes, so the later word stands. */
    struct rs_identity earlier = process->who;
    process->who = piece->rank->who;
    rs_identity_learn(&process->who, &earlier);
    RS_VEC_PUSH(&process->pieces, piece);
    rs_span_join(&process->span, piece->span);
    process->op_count += piece->op_count;
}

/* The process, from `first` on, that the piece belongs to; a new one if there is none. */
static size_t process_for(struct gathering *gathering, size_t first, const struct rs_piece *piece)
{
    rs_processes *processes = gathering->processes;
    enum rs_splitting splitting = piece->file->format->splitting;
    if (splitting == RS_SPLIT_IN_SEGMENTS && processes->count > first &&
        is_next_segment(RS_VEC_LAST(processes), piece)) {
        return processes->count - 1;
    }
    first = RS_MAX(first, processes->count - RS_MIN(processes->count, MAX_PROCESSES_TRIED));
    for (size_t at = processes->count; splitting == RS_SPLIT_ANYWHERE && at-- > first;) {
        if (goes_on_from(gathering, at, piece)) {
            return at;
        }
    }
    RS_VEC_PUSH(processes, (struct rs_process){.file = piece->file, .who = rs_blank_identity(), .span = RS_NO_SPAN});
    return processes->count - 1;
}

/* The pieces are in the order of by_owner_then_time(). */
static void gather(struct gathering *gathering, struct rs_piece **pieces, size_t count)
{
    size_t first = 0;
    for (size_t i = 0; i < count; i++) {
        size_t place = process_for(gathering, first, pieces[i]);
        add_piece(&gathering->processes->items[place], pieces[i]);
        if (i + 1 == count || compare_owners(pieces[i], pieces[i + 1]) != 0) {
            first = gathering->processes->count;
            rs_map_free(&gathering->highest);
        } else if (pieces[i]->file->format->splitting == RS_SPLIT_ANYWHERE) {
            learn_sequence_numbers(&gathering->highest, place, pieces[i]->rank);
        }
    }
}

void rs_processes_gather(rs_files *files, rs_processes *processes)
{
    RS_VEC(struct rs_piece *) pieces = {0};
    RS_VEC_FOR (file, files) {
        RS_VEC_FOR (piece, &file->pieces) {
            RS_VEC_PUSH(&pieces, piece);
        }
    }
    RS_VEC_SORT(&pieces, by_owner_then_time);
    struct gathering gathering = {.processes = processes};
    gather(&gathering, pieces.items, pieces.count);
    /* What one rank showed of two files holds for the ranks that were gathered before it. */
    if (gathering.rivals.count > 0) {
        rs_processes_free(processes);
        gather(&gathering, pieces.items, pieces.count);
    }
    rs_map_free(&gathering.rivals);
    RS_VEC_FREE(&pieces);
}

/* What was in flight at the end of a segment turns up again in the next. */
static bool has_ended(const struct rs_op *op, const void *context RS_UNUSED)
{
    return op->state == RS_STATE_DONE || op->state == RS_STATE_ABORTED;
}

struct rs_rank *rs_process_take_rank(struct rs_process *process)
{
    enum rs_splitting splitting = process->file->format->splitting;
    struct rs_rank *merged = NULL;
    RS_VEC_FOR (place, &process->pieces) {
        struct rs_rank *rank = (*place)->rank;
        (*place)->rank = NULL;
        if (splitting == RS_SPLIT_IN_SEGMENTS && place != RS_VEC_LAST(&process->pieces)) {
            rs_rank_filter_ops(rank, has_ended, NULL);
        }
        if (merged == NULL) {
            merged = rank;
        } else {
            rs_rank_absorb(merged, rank);
        }
    }
    if (splitting == RS_SPLIT_ANYWHERE && process->pieces.count > 1) {
        rs_rank_drop_superseded(merged);
    }
    merged->who = process->who;
    return merged;
}

void rs_processes_free(rs_processes *processes)
{
    RS_VEC_FOR (process, processes) {
        RS_VEC_FREE(&process->pieces);
    }
    RS_VEC_FREE(processes);
}
