/* Fetches the operations and records of stored pieces, many pieces in a query. */
#pragma once

#include "clickhouse/fetch/stored.h"

/*
 * Fetches up to `most` more rows of a list for each. Records go to the piece's rank or its origin's job, and operations
 * to `fetched`. Rows that the server has lost become a note, and operations a gap too.
 */
bool rs_ch_fetch_list(struct rs_ch_server *server, const rs_ch_stored_list *chosen, size_t list, uint64_t most,
                      struct rs_error *error);
/* Leaves to be fetched of a list little more than a time, of which either end may be RS_NO_TIME. */
bool rs_ch_narrow_list(struct rs_ch_server *server, const rs_ch_stored_list *chosen, size_t list, struct rs_span wanted,
                       struct rs_error *error);
/* Moves fetched operations to `into` until it has `enough`. After the last finished one come the unfinished. */
void rs_ch_hand_over_ops(struct rs_ch_stored *stored, size_t enough, struct rs_rank *into);
