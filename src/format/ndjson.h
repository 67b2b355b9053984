/* Records as lines of JSON, for `export` and for the plugin's live stream. */
#pragma once

#include "base/json_writer.h"
#include "format/fields.h"

/* Around the keys of a record that has no function below. */
struct rs_json_writer rs_ndjson_begin(struct rs_out *out, const char *type);
void rs_ndjson_end(struct rs_json_writer *json);

/* Each writes one whole line. */
void rs_ndjson_put_op(struct rs_out *out, const struct rs_op_record *record);
/* `who` may be NULL for a record about the job. */
void rs_ndjson_put_record(struct rs_out *out, const struct rs_identity *who, const struct rs_kind *kind,
                          const void *record);
void rs_ndjson_put_alive(struct rs_out *out, const struct rs_identity *who, int64_t ns);
void rs_ndjson_put_exit(struct rs_out *out, const struct rs_identity *who, int64_t ns);
/* A `rank` record: all of the identity, of which the other records repeat only a little. */
void rs_ndjson_put_identity(struct rs_out *out, const struct rs_identity *who);
/* A `comm` record, which shows a member even before it has taken part in anything. */
void rs_ndjson_put_membership(struct rs_out *out, const struct rs_identity *who, const struct rs_membership *comm);
