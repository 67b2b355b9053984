/*
 * The JSON scanner, under decompression and decoding. What it reads must not depend on where its window ends, nor on
 * which skimmer passes over what is not wanted.
 */
#include "read/json/json.h"
#include "../target.h"
#include "base/crc32c.h"
#include "base/hash.h"
#include "model/job.h"
#include "read/json/skim.h"

#define LONGEST_SMALL_READ 97
#define MICROSECOND_DECIMALS 3

/* A key's length chooses how its value is read. */
enum manner {
    AS_DOUBLE,
    AS_INT,
    AS_UINT,
    AS_SCALED,
    UNREAD,
    MANNERS
};

static uint64_t hash_number(struct rs_json *json, enum manner manner)
{
    union {
        double real;
        int64_t integer;
        uint64_t natural;
    } number = {0};
    if (manner == AS_INT) {
        rs_json_int(json, &number.integer);
    } else if (manner == AS_UINT) {
        rs_json_uint(json, &number.natural);
    } else if (manner == AS_SCALED) {
        rs_json_scaled(json, MICROSECOND_DECIMALS, &number.integer);
    } else {
        rs_json_double(json, &number.real);
    }
    return number.natural;
}

static uint64_t hash_value(struct rs_json *json, enum manner manner)
{
    struct rs_json_text text = {""};
    bool truth = false;
    enum rs_json_type type = rs_json_peek(json);
    uint64_t hash = type;
    if (manner == UNREAD) {
        rs_json_skip(json);
    } else if (type == RS_JSON_OBJECT) {
        for (rs_json_enter_object(json); rs_json_next_key(json, &text);) {
            hash = rs_hash_mix(hash, rs_hash_bytes(text.data, text.length));
            hash = rs_hash_mix(hash, hash_value(json, text.length % MANNERS));
        }
    } else if (type == RS_JSON_ARRAY) {
        for (rs_json_enter_array(json); rs_json_next_item(json);) {
            hash = rs_hash_mix(hash, hash_value(json, manner));
        }
    } else if (type == RS_JSON_STRING) {
        rs_json_string(json, &text);
        hash = rs_hash_bytes(text.data, text.length);
    } else if (type == RS_JSON_NUMBER) {
        hash = hash_number(json, manner);
    } else {
        hash = rs_json_bool(json, &truth) ? truth : hash;
    }
    return hash;
}

struct reading {
    uint64_t hash;
    bool is_clean;
};

static struct reading read_records(const char *data, size_t size, size_t read_size, rs_json_skimmer *skim)
{
    struct reading reading = {0};
    struct rs_json json;
    struct rs_job notes = {0};
    struct rs_input *input = rs_input_from_memory(data, size);
    rs_json_open(&json, input);
    json.read_size = read_size;
    json.skim = skim;
    while (rs_json_next_record(&json)) {
        uint64_t hash = hash_value(&json, AS_DOUBLE);
        reading.hash = rs_json_failed(&json) ? reading.hash : rs_hash_mix(reading.hash, hash);
    }
    rs_json_note_damage(&json, &notes, "input", "record");
    reading.is_clean = notes.notes.count == 0;
    rs_job_free(&notes);
    rs_json_close(&json);
    rs_input_close(input);
    return reading;
}

static size_t never_skim(const char *text RS_UNUSED, int max_depth RS_UNUSED, size_t *doubt_at)
{
    *doubt_at = 0;
    return 0;
}

/* A skimmer lets some faults by, so readings are compared only where the exact scanner finds none. */
void rs_fuzz_json(char *data, size_t size)
{
    size_t small_read = 1 + rs_crc32c(data, size) % LONGEST_SMALL_READ;
    struct reading exact = read_records(data, size, size + 1, never_skim);
    struct reading whole = read_records(data, size, size + 1, rs_json_best_skimmer());
    struct reading pieces = read_records(data, size, small_read, rs_json_skim_portable);
    RS_FUZZ_CHECK(!exact.is_clean || (whole.is_clean && whole.hash == exact.hash));
    RS_FUZZ_CHECK(!exact.is_clean || (pieces.is_clean && pieces.hash == exact.hash));
}
