/* Writes compact JSON. `key` is NULL for an array's item and for the outermost value. */
#pragma once

#include "base/out.h"

struct rs_json_writer {
    struct rs_out *out;
    bool after_value;
};

void rs_json_begin_object(struct rs_json_writer *json, const char *key);
void rs_json_end_object(struct rs_json_writer *json);
void rs_json_begin_array(struct rs_json_writer *json, const char *key);
void rs_json_end_array(struct rs_json_writer *json);

void rs_json_put_null(struct rs_json_writer *json, const char *key);
void rs_json_put_bool(struct rs_json_writer *json, const char *key, bool value);
void rs_json_put_int(struct rs_json_writer *json, const char *key, int64_t value);
void rs_json_put_uint(struct rs_json_writer *json, const char *key, uint64_t value);
/* Null if the value equals `unknown`. */
void rs_json_put_int_or_null(struct rs_json_writer *json, const char *key, int64_t value, int64_t unknown);
/* Null unless finite. */
void rs_json_put_decimal(struct rs_json_writer *json, const char *key, double value, int decimals);
/* Null for NULL. */
void rs_json_put_string(struct rs_json_writer *json, const char *key, const char *value);
/* Each writes a whole array. */
void rs_json_put_ints(struct rs_json_writer *json, const char *key, const int32_t *values, size_t count);
void rs_json_put_strings(struct rs_json_writer *json, const char *key, const char *const *values, size_t count);

/* A quoted string that is valid UTF-8 and safe inside an HTML script element and on a terminal. */
void rs_put_json_string(struct rs_out *out, const char *text);
