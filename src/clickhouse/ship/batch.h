/*
 * Sends the news of many pieces together, each row exactly once. Operations and records go first, and then each piece's
 * row in `ranks`, which is its checkpoint. Whatever lies past a checkpoint may or may not have arrived, so for a piece
 * that is new to this process, and after any failure, the server is asked which rows it has.
 */
#pragma once

#include "clickhouse/ship/piece.h"

struct rs_ch_batch {
    struct rs_ch_server *server;
    int64_t retention_ns;
    RS_VEC(struct rs_ch_piece *) pieces;
    int64_t rows_sent[RS_CH_LISTS];
    struct rs_ch_block blocks[RS_CH_LISTS];
    struct rs_ch_block ranks;
};

void rs_ch_batch_open(struct rs_ch_batch *batch, struct rs_ch_server *server, int64_t retention_ns);
void rs_ch_batch_close(struct rs_ch_batch *batch);

/* The piece must have been identified, and must last until the batch is empty again. */
void rs_ch_batch_add(struct rs_ch_batch *batch, struct rs_ch_piece *piece);
void rs_ch_batch_empty(struct rs_ch_batch *batch);
/* Each makes one attempt, and may be repeated after a failure. */
bool rs_ch_batch_look_up(struct rs_ch_batch *batch, struct rs_error *error);
/* Empties the batch if it succeeds. */
bool rs_ch_batch_send(struct rs_ch_batch *batch, struct rs_error *error);
