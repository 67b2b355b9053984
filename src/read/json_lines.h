/* What the readers of one JSON record a line have in common. */
#pragma once

#include "read/json/json.h"
#include "read/reader.h"

/* Whether `test`, which starts just inside a record, holds for any record in the head of a file. */
bool rs_some_json_line(const char *head, size_t length, bool (*test)(struct rs_json *json));
/* Notes the damage and closes the scanner. Fails, with the first cause, if no record gave a rank. */
bool rs_finish_json_lines(struct rs_json *json, struct rs_source *source, struct rs_error *error);

/* These two fail the scanner on a value that is no number or is beyond the model's limits. */

/* `decimals` is 0 for nanoseconds and 3 for microseconds. RS_NO_TIME for null. */
int64_t rs_read_time(struct rs_json *json, int decimals);
/* RS_UNKNOWN for null, and for a negative number, which other tools use to say the same. */
int64_t rs_read_amount(struct rs_json *json, int64_t most);
