/* What the readers of one JSON record a line have in common. */
#pragma once

#include "read/json/json.h"
#include "read/reader.h"

/* The decimal places that turn each into nanoseconds. */
enum rs_time_unit {
    RS_NANOSECONDS = 0,
    RS_MICROSECONDS = 3,
};

/* Whether `test`, which starts at a record, holds for any record in the head of a file. */
bool rs_some_json_line(const char *head, size_t length, bool (*test)(struct rs_json *json));
/* Notes the damage and closes the scanner. Fails, with the first cause, if no record gave a rank. */
bool rs_finish_json_lines(struct rs_json *json, struct rs_document *document, struct rs_error *error);

/* These fail the scanner on a value that is no number or is beyond the model's limits. */

/* RS_NO_TIME for null. */
int64_t rs_read_time(struct rs_json *json, enum rs_time_unit unit);
/* RS_UNKNOWN for null, and for a negative number, which other tools use to say the same. */
int64_t rs_read_amount(struct rs_json *json, int64_t most);
int64_t rs_read_duration(struct rs_json *json, enum rs_time_unit unit);
int32_t rs_read_rank(struct rs_json *json);
/* Interned, or NULL. Other tools give ids as numbers, and hashes as signed ones. */
const char *rs_read_id(struct rs_json *json);
bool rs_check_place(struct rs_json *json, const struct rs_membership *comm);
