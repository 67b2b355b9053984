#include "clickhouse/ship/batch.h"

#include "clickhouse/checkpoint.h"

void rs_ch_batch_open(struct rs_ch_batch *batch, struct rs_ch_server *server, int64_t retention_ns)
{
    *batch = (struct rs_ch_batch){.server = server, .retention_ns = retention_ns};
    for (size_t list = 0; list < RS_CH_LISTS; list++) {
        rs_ch_block_open(&batch->blocks[list], server, rs_ch_table_of_list(list));
    }
    rs_ch_block_open(&batch->ranks, server, &rs_ch_ranks);
}

void rs_ch_batch_close(struct rs_ch_batch *batch)
{
    for (size_t list = 0; list < RS_CH_LISTS; list++) {
        rs_ch_block_close(&batch->blocks[list]);
    }
    rs_ch_block_close(&batch->ranks);
    RS_VEC_FREE(&batch->pieces);
}

void rs_ch_batch_add(struct rs_ch_batch *batch, struct rs_ch_piece *piece)
{
    if (!piece->is_in_batch) {
        piece->is_in_batch = true;
        RS_VEC_PUSH(&batch->pieces, piece);
    }
}

void rs_ch_batch_empty(struct rs_ch_batch *batch)
{
    RS_VEC_FOR (piece, &batch->pieces) {
        (*piece)->is_in_batch = false;
    }
    batch->pieces.count = 0;
}

static void take_checkpoint(void *context RS_UNUSED, void *owner, struct rs_ch_rows *rows)
{
    struct rs_ch_piece *piece = owner;
    piece->stored_bytes = rs_ch_get_number(rows);
    piece->shipped_ns = (int64_t)(rs_ch_get_number(rows) % RS_MAX_TIME);
    uint64_t counts[RS_CH_LISTS];
    piece->has_every_kind = rs_ch_get_counts(rows, counts);
    for (size_t list = 0; list < RS_CH_LISTS; list++) {
        piece->positions[list].stored = counts[list];
    }
}

bool rs_ch_batch_look_up(struct rs_ch_batch *batch, struct rs_error *error)
{
    rs_ch_ranges ranges = {0};
    RS_VEC_FOR (piece, &batch->pieces) {
        if (!(*piece)->is_looked_up) {
            RS_VEC_PUSH(&ranges, (struct rs_ch_range){*piece, (*piece)->job, (*piece)->id});
        }
    }
    bool answered =
        rs_ch_ask_latest_states(batch->server, "file_bytes, shipped_ns", take_checkpoint, NULL, &ranges, error);
    RS_VEC_FOR (range, &ranges) {
        ((struct rs_ch_piece *)range->owner)->is_looked_up = answered;
    }
    RS_VEC_FREE(&ranges);
    return answered;
}

/* What the server turns out to have of one list, past the checkpoints. */
struct doubted_rows {
    size_t list;
    struct rs_map stored;
};

static void take_highest_ordinal(void *context, void *owner, struct rs_ch_rows *rows)
{
    const struct doubted_rows *doubts = context;
    ((struct rs_ch_piece *)owner)->positions[doubts->list].doubted = rs_ch_get_number(rows) + 1;
}

static bool ask_highest_ordinals(struct rs_ch_batch *batch, struct doubted_rows *doubts, struct rs_error *error)
{
    rs_ch_ranges ranges = {0};
    RS_VEC_FOR (piece, &batch->pieces) {
        bool *is_known = &(*piece)->positions[doubts->list].is_doubt_known;
        if (!*is_known && rs_ch_piece_held(*piece, doubts->list) > 0) {
            RS_VEC_PUSH(&ranges, (struct rs_ch_range){*piece, (*piece)->job, (*piece)->id});
            *is_known = true;
        }
    }
    struct rs_ch_range_query query = {rs_ch_table_of_list(doubts->list)->name, "max(ordinal)", "GROUP BY source",
                                      take_highest_ordinal, doubts};
    bool answered = rs_ch_ask_ranges(batch->server, &query, &ranges, error);
    RS_VEC_FREE(&ranges);
    return answered;
}

static void take_stored_row(void *context, void *owner, struct rs_ch_rows *rows)
{
    struct doubted_rows *doubts = context;
    rs_map_put(&doubts->stored, rs_ch_row_key(((struct rs_ch_piece *)owner)->id, rs_ch_get_number(rows)), 0);
}

static bool ask_stored_rows(struct rs_ch_batch *batch, struct doubted_rows *doubts, struct rs_error *error)
{
    rs_ch_ranges ranges = {0};
    RS_VEC_FOR (piece, &batch->pieces) {
        const struct rs_ch_position *position = &(*piece)->positions[doubts->list];
        uint64_t first = RS_MAX(position->stored, position->next);
        uint64_t end = RS_MIN(position->doubted, position->next + rs_ch_piece_held(*piece, doubts->list));
        if (first < end) {
            RS_VEC_PUSH(&ranges, (struct rs_ch_range){*piece, (*piece)->job, (*piece)->id, first, end});
        }
    }
    struct rs_ch_range_query query = {rs_ch_table_of_list(doubts->list)->name, "ordinal", "", take_stored_row, doubts};
    bool answered = rs_ch_ask_ranges(batch->server, &query, &ranges, error);
    RS_VEC_FREE(&ranges);
    return answered;
}

static int by_table_key(const void *left, const void *right)
{
    const struct rs_ch_piece *a = *(struct rs_ch_piece *const *)left;
    const struct rs_ch_piece *b = *(struct rs_ch_piece *const *)right;
    return a->job != b->job ? strcmp(a->job, b->job) : RS_COMPARE(a->id, b->id);
}

static bool send_list(struct rs_ch_batch *batch, size_t list, struct rs_error *error)
{
    struct doubted_rows doubts = {list};
    bool fine = ask_highest_ordinals(batch, &doubts, error) && ask_stored_rows(batch, &doubts, error);
    size_t count = 0;
    for (size_t i = 0; fine && i < batch->pieces.count; i++) {
        count += rs_ch_piece_put_rows(batch->pieces.items[i], list, &doubts.stored, batch->retention_ns,
                                      &batch->blocks[list]);
    }
    rs_map_free(&doubts.stored);
    fine = fine && rs_ch_block_insert(&batch->blocks[list], error);
    batch->rows_sent[list] += fine ? (int64_t)count : 0;
    return fine;
}

bool rs_ch_batch_send(struct rs_ch_batch *batch, struct rs_error *error)
{
    /* The server need not sort rows that come in order. */
    RS_VEC_SORT(&batch->pieces, by_table_key);
    bool fine = rs_ch_batch_look_up(batch, error);
    for (size_t list = 0; fine && list < RS_CH_LISTS; list++) {
        fine = send_list(batch, list, error);
    }
    RS_VEC_FOR (piece, &batch->pieces) {
        for (size_t list = 0; !fine && list < RS_CH_LISTS; list++) {
            (*piece)->positions[list].is_doubt_known = false;
        }
        if (fine) {
            rs_ch_piece_move_on(*piece);
            rs_ch_piece_put_state(*piece, batch->retention_ns, &batch->ranks);
        }
    }
    if (!fine || !rs_ch_block_insert(&batch->ranks, error)) {
        return false;
    }
    rs_ch_batch_empty(batch);
    return true;
}
