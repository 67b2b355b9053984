#include "assemble/cursor.h"

#include "base/intern.h"
#include "model/supersede.h"

/* A heartbeat may be written just after the exit. One that comes later shows that the process has gone on. */
#define EXIT_SLACK RS_SECOND
/* Room for the block that a fill ends in. */
#define SPARE_OPS 256

static void join_comms(struct rs_rank *rank, const struct rs_rank *other)
{
    RS_VEC_FOR (joined, &other->comms) {
        uint32_t place = rs_rank_join(rank, &joined->membership);
        rank->comms.items[place].finished_seq = RS_MAX(rank->comms.items[place].finished_seq, joined->finished_seq);
    }
}

/* Takes all that the piece's rank has, without copying it, and leaves the piece its description. */
static struct rs_rank *take_whole(struct rs_piece *piece)
{
    struct rs_rank *rank = rs_rank_new();
    struct rs_rank left = *rank;
    *rank = *piece->rank;
    left.who = rank->who;
    left.alive_ns = rank->alive_ns;
    left.exit_ns = rank->exit_ns;
    join_comms(&left, rank);
    *piece->rank = left;
    return rank;
}

/* A reader that gives a rank in one piece may have filled in more of it than is copied here. */
static struct rs_rank *new_rank(const struct rs_process *process, bool is_live)
{
    struct rs_piece *first = process->pieces.items[0];
    if (!is_live && process->origin->format->splitting != RS_SPLIT_IN_SEGMENTS) {
        return take_whole(first);
    }
    struct rs_rank *rank = rs_rank_new();
    rank->source = first->rank->source;
    rank->local_rank = first->rank->local_rank;
    rank->segment = first->rank->segment;
    return rank;
}

static void take_heartbeats(struct rs_rank *rank, const struct rs_process *process)
{
    rank->alive_ns = RS_NO_TIME;
    rank->exit_ns = RS_NO_TIME;
    RS_VEC_FOR (piece, &process->pieces) {
        rank->alive_ns = RS_MAX(rank->alive_ns, (*piece)->rank->alive_ns);
        rank->exit_ns = RS_MAX(rank->exit_ns, (*piece)->rank->exit_ns);
    }
    if (rank->exit_ns != RS_NO_TIME && rank->alive_ns > rank->exit_ns + EXIT_SLACK) {
        rank->exit_ns = RS_NO_TIME;
    }
}

void rs_cursor_take_comms(struct rs_cursor *cursor)
{
    cursor->op_count = 0;
    RS_VEC_FOR (piece, &cursor->process->pieces) {
        join_comms(cursor->rank, (*piece)->rank);
        cursor->op_count += (*piece)->has_unread || !(*piece)->op_count_is_estimated ? (*piece)->op_count : 0;
    }
}

void rs_cursor_describe(struct rs_cursor *cursor, bool is_live)
{
    const struct rs_process *process = cursor->process;
    bool is_new = cursor->rank == NULL;
    if (is_new) {
        cursor->rank = new_rank(process, is_live);
        cursor->rank->path = is_live ? NULL : rs_intern(process->origin->path);
        cursor->longest_ns = RS_MAX_TIME;
    }
    cursor->rank->who = process->who;
    RS_VEC_FOR (piece, &process->pieces) {
        (*piece)->is_wanted = true;
        (*piece)->has_news |= is_new;
    }
    rs_cursor_take_comms(cursor);
    take_heartbeats(cursor->rank, process);
}

static void take_ops(struct rs_rank *rank, struct rs_piece *piece, bool is_live)
{
    enum rs_splitting splitting = piece->origin->format->splitting;
    /* What was in flight at the end of a segment turns up again in the next. */
    if (splitting == RS_SPLIT_IN_SEGMENTS && !piece->is_last) {
        rs_rank_drop_in_flight(piece->rank);
    } else if (splitting == RS_SPLIT_ANYWHERE && is_live) {
        rs_piece_remember_seqs(piece);
    }
    rs_rank_copy_ops(rank, piece->rank);
    piece->taken_ops += piece->rank->ops.count;
    rs_rank_free_ops(piece->rank);
}

static void take_records(struct rs_rank *rank, struct rs_piece *piece)
{
    size_t gaps = rank->gaps.count;
    rs_records_take(&rank->records, &piece->rank->records);
    rs_rank_join_gaps(rank, gaps);
}

static void read_piece(struct rs_cursor *cursor, struct rs_piece *piece, size_t enough,
                       const struct rs_filling *filling)
{
    struct rs_rank *rank = cursor->rank;
    size_t first = rank->ops.count;
    if (piece->rank->ops.count > 0) {
        take_ops(rank, piece, filling->is_live);
    }
    if (piece->has_unread && rank->ops.count < enough) {
        if (!filling->is_live) {
            RS_VEC_RESERVE(&rank->ops, RS_MIN(enough - rank->ops.count + SPARE_OPS, piece->op_count));
        }
        filling->source->methods->read(piece, enough, rank);
    }
    if (piece->has_news || rank->ops.count > first) {
        if (filling->visit != NULL) {
            struct rs_rank news = *piece->rank;
            news.ops.count = rank->ops.count - first;
            news.ops.items = news.ops.count > 0 ? rank->ops.items + first : NULL;
            filling->visit(filling->context, cursor, &news);
        }
        take_records(rank, piece);
        cursor->has_news = true;
        piece->has_news = false;
    }
}

void rs_cursor_fill(struct rs_cursor *cursor, size_t enough, const struct rs_filling *filling)
{
    const struct rs_process *process = cursor->process;
    struct rs_rank *rank = cursor->rank;
    cursor->has_news = false;
    cursor->has_more = false;
    for (size_t i = 0; i < process->pieces.count && !cursor->has_more; i++) {
        struct rs_piece *piece = process->pieces.items[i];
        bool had_unread = piece->has_unread;
        read_piece(cursor, piece, enough, filling);
        /* The last block may bring far more than enough, which is then too much for one window. */
        cursor->has_more = piece->has_unread || (had_unread && rank->ops.count > enough);
    }
    if (!cursor->has_news) {
        return;
    }
    if (process->origin->format->splitting == RS_SPLIT_ANYWHERE && (filling->is_live || process->pieces.count > 1)) {
        rs_rank_drop_superseded(rank);
    }
    if (filling->is_live) {
        rs_rank_drop_overtaken(rank);
        take_heartbeats(rank, process);
    }
}

void rs_cursor_add_in_flight(struct rs_cursor *cursor)
{
    const struct rs_rank *in_flight = (*RS_VEC_LAST(&cursor->process->pieces))->in_flight;
    if (in_flight != NULL) {
        rs_rank_copy_ops(cursor->rank, in_flight);
    }
}

void rs_cursor_free(struct rs_cursor *cursor)
{
    if (cursor->history != NULL) {
        rs_rank_free_ops(cursor->history);
        free(cursor->history);
    }
}
