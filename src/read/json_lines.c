#include "read/json_lines.h"

#include "base/intern.h"
#include "base/units.h"

#include <inttypes.h>

/* Tools that keep numbers as doubles quote the large ones. */
static bool read_number(struct rs_json *json, enum rs_time_unit unit, int64_t *value)
{
    enum rs_json_type type = rs_json_peek(json);
    bool is_nan = type == RS_JSON_NUMBER && *json->at == 'N'; /* how a data frame says null */
    if (type == RS_JSON_NUMBER && !is_nan) {
        return rs_json_scaled(json, (int)unit, value) || rs_json_fail(json, "a number is out of range");
    }
    if (type == RS_JSON_NULL || is_nan) {
        rs_json_skip(json);
        return false;
    }
    const char *quoted = rs_json_c_string(json);
    return (quoted != NULL && rs_parse_int(quoted, value) &&
            !__builtin_mul_overflow(*value, unit == RS_MICROSECONDS ? RS_US : 1, value)) ||
           rs_json_fail(json, "expected a number");
}

int64_t rs_read_time(struct rs_json *json, enum rs_time_unit unit)
{
    int64_t ns = 0;
    bool fine = read_number(json, unit, &ns) &&
                ((ns > -RS_MAX_TIME && ns < RS_MAX_TIME) || rs_json_fail(json, "a time is out of range"));
    return fine ? ns : RS_NO_TIME;
}

int64_t rs_read_amount(struct rs_json *json, int64_t most)
{
    int64_t amount = 0;
    bool fine = read_number(json, RS_NANOSECONDS, &amount) &&
                (amount <= most || rs_json_fail(json, "a number is out of range"));
    return fine && amount >= 0 ? amount : RS_UNKNOWN;
}

int64_t rs_read_duration(struct rs_json *json, enum rs_time_unit unit)
{
    int64_t ns = rs_read_time(json, unit);
    return ns < 0 ? RS_UNKNOWN : ns;
}

int32_t rs_read_rank(struct rs_json *json)
{
    return (int32_t)rs_read_amount(json, RS_MAX_RANKS - 1);
}

const char *rs_read_id(struct rs_json *json)
{
    if (rs_json_peek(json) != RS_JSON_NUMBER) {
        return rs_json_interned(json);
    }
    int64_t negative = 0;
    uint64_t positive = 0;
    if (*json->at == 'N') {
        rs_json_skip(json);
    } else if (*json->at == '-' ? rs_json_int(json, &negative) : rs_json_uint(json, &positive)) {
        return negative < 0 ? rs_intern_format("%" PRId64, negative) : rs_intern_format("%" PRIu64, positive);
    } else {
        rs_json_fail(json, "expected a text or a whole number");
    }
    return NULL;
}

bool rs_check_place(struct rs_json *json, const struct rs_membership *comm)
{
    return comm->size == RS_UNKNOWN || comm->rank < comm->size ||
           rs_json_fail(json, "the rank is outside its communicator");
}

bool rs_some_json_line(const char *head, size_t length, bool (*test)(struct rs_json *json))
{
    struct rs_json json;
    bool found = false;
    rs_json_open_text(&json, head, length);
    while (!found && rs_json_next_record(&json)) {
        found = test(&json);
    }
    rs_json_close(&json);
    return found;
}

bool rs_finish_json_lines(struct rs_json *json, struct rs_document *document, struct rs_error *error)
{
    struct rs_json_damage damage = json->damage;
    rs_json_note_damage(json, document->job, document->path, "record");
    rs_json_close(json);
    if (document->job->ranks.count > 0 || !rs_records_are_empty(&document->job->records)) {
        return true;
    }
    if (damage.count > 0) {
        return rs_fail(error, "%s: no record is valid: at byte %lld, %s", document->path,
                       (long long)damage.first_offset, damage.first_cause);
    }
    return rs_fail(error, "%s: %s", document->path,
                   damage.cut_off ? "it is cut off in its first record" : "it holds no rank");
}
