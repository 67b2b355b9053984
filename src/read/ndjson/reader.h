/* Reads NDJSON records, ours or another tool's, from a file or as they arrive. See docs/reference/records.md. */
#pragma once

#include "read/reader.h"

extern const struct rs_reader rs_reader_ndjson;

/* Adds records to a job, which may be sealed between calls but must keep its ranks. */
struct rs_ndjson_feed;
struct rs_json;

struct rs_ndjson_feed *rs_ndjson_feed_new(struct rs_job *job);
/* Takes any number of whole lines, and gives how many were not valid. */
int64_t rs_ndjson_feed_lines(struct rs_ndjson_feed *feed, const char *text, size_t length);
/* Takes up to `most` records, and gives whether there may be more. */
bool rs_ndjson_feed_records(struct rs_ndjson_feed *feed, struct rs_json *json, size_t most);
/* Drops superseded operations, and the strings that it has cached. Call it before sealing the job or a sweep. */
void rs_ndjson_feed_settle(struct rs_ndjson_feed *feed);
void rs_ndjson_feed_free(struct rs_ndjson_feed *feed);
