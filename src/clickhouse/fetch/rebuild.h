/* Writes pieces as files of the spool, in the format that each came from or else as NDJSON, a query at a time. */
#pragma once

#include "clickhouse/fetch/pieces.h"

/* Operations outside `window` may be left out. Either end may be RS_NO_TIME. */
bool rs_ch_rebuild(struct rs_ch_server *server, const char *job, rs_ch_pieces *pieces, struct rs_span window,
                   struct rs_job *notes, struct rs_error *error);
