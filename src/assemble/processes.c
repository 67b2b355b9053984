#include "assemble/processes.h"

/* Pieces come in order of time, so the one that a piece goes on from is among the latest. */
#define MAX_PROCESSES_TRIED 64

#define COMPARE_BY(member)                       \
    if (a->member != b->member) {                \
        return RS_COMPARE(a->member, b->member); \
    }

struct gathering {
    rs_processes *processes;
    struct rs_map highest; /* a process's series to the highest sequence number finished in it */
    struct rs_map rivals;  /* pairs of origins that repeat a rank's numbers, and so are of different runs */
};

static int compare_texts(const char *a, const char *b)
{
    return a == NULL || b == NULL ? RS_COMPARE(a != NULL, b != NULL) : strcmp(a, b);
}

/* Zero for pieces that may belong together. */
static int compare_owners(const struct rs_piece *a, const struct rs_piece *b)
{
    COMPARE_BY(origin->format)
    if (a->origin->format->splitting != RS_SPLIT_IN_SEGMENTS) {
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
    COMPARE_BY(origin->number)
    return RS_COMPARE(a->index, b->index);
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

static void raise_seq(struct rs_map *highest, struct rs_key series, int64_t seq)
{
    int64_t *known = rs_map_put(highest, series, RS_UNKNOWN);
    *known = RS_MAX(*known, seq);
}

static void learn_seqs(struct rs_map *highest, size_t process, const struct rs_rank *rank)
{
    RS_VEC_FOR (op, &rank->ops) {
        raise_seq(highest, series_of(process, rank, op), op->state == RS_STATE_DONE ? op->seq : RS_UNKNOWN);
    }
}

void rs_piece_remember_seqs(struct rs_piece *piece)
{
    learn_seqs(&piece->taken_seqs, 0, piece->rank);
}

static void learn_piece(struct rs_map *highest, size_t process, const struct rs_piece *piece)
{
    learn_seqs(highest, process, piece->rank);
    for (size_t i = 0; i < piece->taken_seqs.capacity; i++) {
        const struct rs_map_entry *entry = &piece->taken_seqs.entries[i];
        if (entry->used) {
            raise_seq(highest, (struct rs_key){entry->key.high, (uint64_t)process << 32 | entry->key.low},
                      entry->value);
        }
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

static struct rs_key pair_of(const struct rs_origin *a, const struct rs_origin *b)
{
    return (struct rs_key){(uintptr_t)RS_MIN(a, b), (uintptr_t)RS_MAX(a, b)};
}

/* Records go on from others if they repeat no sequence number and something ties the two together. */
static bool goes_on_from(struct gathering *gathering, size_t place, const struct rs_piece *piece)
{
    const struct rs_process *process = &gathering->processes->items[place];
    const struct rs_piece *last = *RS_VEC_LAST(&process->pieces);
    const struct rs_identity *who = &piece->rank->who;
    struct rs_key origins = pair_of(process->origin, piece->origin);
    if (piece->process_id != 0 && process->id != 0) {
        return piece->process_id == process->id;
    }
    if (who->rank == RS_UNKNOWN || !rs_identities_agree(&process->who, who) || last->origin == piece->origin ||
        rs_map_find(&gathering->rivals, origins) != NULL) {
        return false;
    }
    if (repeats_a_number(gathering, place, piece->rank)) {
        rs_map_put(&gathering->rivals, origins, 0);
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
    process->id = process->id != 0 ? process->id : piece->process_id;
}

/* The process, from `first` on, that the piece belongs to; a new one if there is none. */
static size_t process_for(struct gathering *gathering, size_t first, const struct rs_piece *piece)
{
    rs_processes *processes = gathering->processes;
    enum rs_splitting splitting = piece->origin->format->splitting;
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
    RS_VEC_PUSH(processes,
                (struct rs_process){.origin = piece->origin, .who = rs_blank_identity(), .span = RS_NO_SPAN});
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
        } else if (pieces[i]->origin->format->splitting == RS_SPLIT_ANYWHERE) {
            learn_piece(&gathering->highest, place, pieces[i]);
        }
    }
}

static void give_ids(rs_processes *processes, int64_t *last_id)
{
    struct rs_map given = {0};
    RS_VEC_FOR (process, processes) {
        if (process->id == 0 || ++*rs_map_put(&given, (struct rs_key){.low = process->id}, 0) > 1) {
            process->id = ++*last_id;
        }
        RS_VEC_FOR (piece, &process->pieces) {
            (*piece)->process_id = process->id;
            (*piece)->is_last = piece == RS_VEC_LAST(&process->pieces);
        }
    }
    rs_map_free(&given);
}

void rs_processes_gather(const struct rs_source *source, rs_processes *processes, int64_t *last_id)
{
    RS_VEC(struct rs_piece *) pieces = {0};
    RS_VEC_FOR (origin, &source->origins) {
        RS_VEC_APPEND(&pieces, (*origin)->pieces.items, (*origin)->pieces.count);
    }
    RS_VEC_SORT(&pieces, by_owner_then_time);
    struct gathering gathering = {.processes = processes};
    gather(&gathering, pieces.items, pieces.count);
    /* What one rank showed of two origins holds for the ranks that were gathered before it. */
    if (gathering.rivals.count > 0) {
        rs_processes_free(processes);
        gather(&gathering, pieces.items, pieces.count);
    }
    give_ids(processes, last_id);
    rs_map_free(&gathering.rivals);
    RS_VEC_FREE(&pieces);
}

void rs_processes_free(rs_processes *processes)
{
    RS_VEC_FOR (process, processes) {
        RS_VEC_FREE(&process->pieces);
    }
    RS_VEC_FREE(processes);
}
