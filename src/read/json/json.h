/*
 * The JSON scanner: streaming, and pulled by its caller.
 *
 *     while (rs_json_next_record(&json)) {           // at a '{'; recovers from a record that failed
 *         RS_JSON_FOR_KEYS (key, &json) {            // a value that is not read is skipped
 *             if (RS_JSON_IS(key, "rank")) {
 *                 rs_json_int(&json, &rank);
 *             }
 *         }
 *         if (!rs_json_failed(&json)) { ...keep the record... }
 *     }
 *     rs_json_note_damage(&json, job, path, "record");
 *
 * Reading a value consumes it whatever its type, and gives false, leaving the result alone, if the type is another
 * (null included). Invalid JSON makes the scanner fail: every call then gives false until it is recovered.
 * NaN and Infinity are numbers, as Python writes them. Text is not checked for valid UTF-8.
 */
#pragma once

#include "base/out.h"
#include "read/input.h"
#include "read/json/text.h"

#define RS_JSON_MAX_DEPTH 128
#define RS_JSON_MAX_TOKEN (16 * RS_MIB)

enum rs_json_type {
    RS_JSON_NONE, /* the end of the input, or a failure */
    RS_JSON_OBJECT,
    RS_JSON_ARRAY,
    RS_JSON_STRING,
    RS_JSON_NUMBER,
    RS_JSON_BOOL,
    RS_JSON_NULL,
};

/* With escapes undone and no terminator. It holds until the next call on the scanner. */
struct rs_json_text {
    const char *data;
    size_t length;
};

#define RS_JSON_IS(text, literal) \
    ((text).length == sizeof(literal) - 1 && memcmp((text).data, "" literal, sizeof(literal) - 1) == 0)

/* Each runs its body for every member of the next value, which is skipped if it is of another type. */
#define RS_JSON_FOR_KEYS(key, json)                                                         \
    for (struct rs_json_text key, *rs_entered = rs_json_enter_object(json) ? &(key) : NULL; \
         rs_entered != NULL && rs_json_next_key(json, &(key));)
#define RS_JSON_FOR_ITEMS(json) \
    for (bool rs_in_array = rs_json_enter_array(json); rs_in_array && rs_json_next_item(json);)

/* What was passed over to recover from failures. */
struct rs_json_damage {
    int64_t count;
    int64_t first_offset;
    const char *first_cause;
    bool cut_off; /* the content ends inside a value, which is not in `count` */
};

/* Callers may read `damage`, and the text at the cursor, `at`. */
struct rs_json {
    const char *at;
    const char *end; /* of the window, where a NUL stands */
    const char *failure;
    bool value_due;
    bool at_first; /* of a container */
    int depth;
    size_t (*skim)(const char *text, int max_depth, size_t *doubt_at);
    int64_t skim_from; /* the offset before which skimming is known to fail */

    struct rs_input *input;
    char *window;
    size_t capacity;
    size_t read_size;
    int64_t window_offset;
    int64_t mark; /* an offset that the window holds on to, within reason */
    bool input_ended;

    int64_t failure_offset;
    int64_t rewound_from;
    size_t record_indent;
    struct rs_json_damage damage;
    struct rs_out unescaped;
    char closers[RS_JSON_MAX_DEPTH];
};

void rs_json_open(struct rs_json *json, struct rs_input *input);
/* Scans a copy of the text, such as the head of a file. */
void rs_json_open_text(struct rs_json *json, const char *text, size_t length);
/* Leaves the input open. */
void rs_json_close(struct rs_json *json);

/* Structure. */

/* The type of the next value. Moves to its first byte. */
enum rs_json_type rs_json_peek(struct rs_json *json);
bool rs_json_at_end(struct rs_json *json);
bool rs_json_enter_object(struct rs_json *json);
bool rs_json_enter_array(struct rs_json *json);
/* Each leaves the container when it gives false. */
bool rs_json_next_key(struct rs_json *json, struct rs_json_text *key);
bool rs_json_next_item(struct rs_json *json);
/* Skips the rest of the innermost container. */
void rs_json_leave(struct rs_json *json);
/* Containers go by at vector speed, checked for the order of their tokens but not for the whole grammar. */
void rs_json_skip(struct rs_json *json);
/*
 * The source of the next value if it is a container that can be vouched for at vector speed, else no text.
 * Consumes nothing; rs_json_pass() does. 64 bytes after the text may be read.
 */
struct rs_json_text rs_json_preview(struct rs_json *json);

static inline void rs_json_pass(struct rs_json *json, struct rs_json_text previewed)
{
    json->at += previewed.length;
    json->value_due = false;
}

/* Values. */

bool rs_json_string(struct rs_json *json, struct rs_json_text *text);
/* NULL unless it is a string. The first holds until the next call on the scanner. */
const char *rs_json_c_string(struct rs_json *json);
const char *rs_json_interned(struct rs_json *json);
bool rs_json_bool(struct rs_json *json, bool *value);
/* Exact. 12.0 and 1.2e1 are whole numbers too; a fraction, or a number out of range, gives false. */
bool rs_json_int(struct rs_json *json, int64_t *value);
bool rs_json_uint(struct rs_json *json, uint64_t *value);
/* The number times ten to the power `decimals`, rounded to the nearest: 3 turns microseconds into nanoseconds. */
bool rs_json_scaled(struct rs_json *json, int decimals, int64_t *value);
bool rs_json_double(struct rs_json *json, double *value);

/* Failure and recovery. */

static inline bool rs_json_failed(const struct rs_json *json)
{
    return json->failure != NULL;
}

static inline int64_t rs_json_offset(const struct rs_json *json)
{
    return json->window_offset + (json->at - json->window);
}

/* Also for callers, to have a valid record that makes no sense counted as damage. `cause` must outlive the scanner. */
bool rs_json_fail(struct rs_json *json, const char *cause);
/* Counts a value that was valid JSON, and has been read, as skipped. */
void rs_json_count_damage(struct rs_json *json, int64_t offset, const char *cause);
/*
 * Moves to the next object at the top level, whether they are one a line, run together, pretty-printed, the items
 * of an array or behind a launcher's prefixes. What is left of the last one is skipped; if it failed, it is counted as
 * damage.
 */
bool rs_json_next_record(struct rs_json *json);

/* Marks the next value as the place that a recovery searches from. */
static inline void rs_json_mark(struct rs_json *json)
{
    json->mark = rs_json_offset(json);
}

/* Counts towards the input's limits. rs_json_next_record() does so itself. */
static inline void rs_json_count_record(struct rs_json *json)
{
    if (json->input != NULL) {
        rs_input_count_record(json->input);
    }
}

#define RS_JSON_LOOKAHEAD 256
/*
 * Counts the failure as damage, and moves to the first place after the mark that `fits`, which may look at
 * RS_JSON_LOOKAHEAD bytes or up to a NUL. Gives false at the end of the input. Follow it with rs_json_resume().
 */
bool rs_json_recover(struct rs_json *json, bool (*fits)(const char *text));
/* Goes on as if just inside these containers, outermost first, such as "{[". */
void rs_json_resume(struct rs_json *json, const char *openers);

struct rs_job;
/* Notes what was skipped, and where and why the content ended early. `unit` is a singular such as "record". */
void rs_json_note_damage(const struct rs_json *json, struct rs_job *job, const char *path, const char *unit);
