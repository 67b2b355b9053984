/* Going on after invalid JSON, from record to record, and saying what was lost. */
#include "base/text.h"
#include "base/units.h"
#include "model/job.h"
#include "read/json/window.h"
#include "read/log/prefix.h"
#include "read/unicode.h"

#include <inttypes.h>

#define MAX_PREFIX_BYTES 512
#define NOT_AN_OBJECT "it is not a JSON object"

void rs_json_count_damage(struct rs_json *json, int64_t offset, const char *cause)
{
    if (json->damage.count++ == 0) {
        json->damage.first_offset = offset;
        json->damage.first_cause = cause;
    }
}

/* Clears the failure, and moves back to just after the mark: a broken value may have swallowed good ones. */
static void step_back(struct rs_json *json)
{
    if (json->failure == rs_json_cut_off) {
        json->damage.cut_off = true;
    } else {
        rs_json_count_damage(json, json->failure_offset, json->failure);
    }
    json->failure = NULL;
    /* No byte is gone back over twice, which keeps the work linear. */
    if (json->mark >= RS_MAX(json->window_offset, json->rewound_from)) {
        json->rewound_from = rs_json_offset(json);
        json->at = json->window + (json->mark - json->window_offset);
    }
    rs_json_want(json, 1);
    json->at += json->at < json->end && rs_json_offset(json) == json->mark;
}

bool rs_json_recover(struct rs_json *json, bool (*fits)(const char *text))
{
    step_back(json);
    for (;; json->at++) {
        rs_json_mark(json);
        rs_json_want(json, RS_JSON_LOOKAHEAD);
        if (json->at == json->end || fits(json->at)) {
            return json->at < json->end;
        }
    }
}

void rs_json_resume(struct rs_json *json, const char *openers)
{
    for (json->depth = 0; openers[json->depth] != '\0'; json->depth++) {
        json->closers[json->depth] = openers[json->depth] == '{' ? '}' : ']';
    }
    json->at_first = true;
    json->value_due = false;
}

static bool is_line_break(char character)
{
    return character == '\n' || character == '\r';
}

/* At the start of a line: moves to its record, if only a launcher's prefixes come before that. */
static bool pass_prefixes(struct rs_json *json)
{
    rs_json_want(json, MAX_PREFIX_BYTES);
    const char *limit = json->at + RS_MIN(json->end - json->at, MAX_PREFIX_BYTES);
    const char *text = json->at;
    while (text < limit && *text == ' ') {
        text++;
    }
    const char *brace = text;
    while (brace < limit && *brace != '{' && !is_line_break(*brace)) {
        brace++;
    }
    if (brace == text || *brace != '{') {
        return false;
    }
    struct rs_log_capture capture;
    rs_log_prepare_prefixes();
    rs_log_capture_clear(&capture);
    const char *rest = rs_log_strip_prefixes((struct rs_slice){json->at, brace}, &capture);
    bool is_prefixed = rest + strspn(rest, " \t") == brace;
    json->at = is_prefixed ? brace : json->at;
    return is_prefixed;
}

/*
 * A record begins with a brace that follows another's directly, or begins a line no deeper than the last record. Any
 * other line that is no deeper, and cannot be the rest of the damaged record, is more damage.
 */
static void find_record_after_damage(struct rs_json *json)
{
    size_t indent = SIZE_MAX;
    char previous = '\0';
    step_back(json);
    for (; json->at < json->end || rs_json_refill(json); json->at++) {
        if (indent == 0 && !is_line_break(*json->at) && pass_prefixes(json)) {
            break;
        }
        char character = *json->at;
        if (character == '{' && (previous == '}' || indent <= json->record_indent)) {
            break;
        }
        if (is_line_break(character)) {
            indent = 0;
        } else if (character == ' ' || character == '\t') {
            indent += indent != SIZE_MAX;
        } else {
            if (indent <= json->record_indent && strchr("}]\",", character) == NULL) {
                rs_json_count_damage(json, rs_json_offset(json), NOT_AN_OBJECT);
                rs_json_count_record(json);
            }
            indent = SIZE_MAX;
            previous = character;
        }
    }
    rs_json_resume(json, "");
}

/* Passes the brackets and commas of an array of records, the marks of files that were joined, and prefixes. */
static void pass_separators(struct rs_json *json)
{
    size_t indent = SIZE_MAX;
    bool begins_line = rs_json_offset(json) == 0;
    while (*json->at != '{' && (json->at < json->end || rs_json_refill(json))) {
        if (begins_line && !is_line_break(*json->at) && pass_prefixes(json)) {
            break;
        }
        char character = *json->at;
        begins_line = is_line_break(character);
        if (character != '\0' && strchr("\n \t\r,[]", character) != NULL) {
            indent = begins_line ? 0 : indent + (indent != SIZE_MAX);
            json->at++;
        } else if (rs_json_take_word(json, RS_BYTE_ORDER_MARK)) {
            begins_line = true;
        } else {
            break;
        }
    }
    json->record_indent = indent != SIZE_MAX ? indent : json->record_indent;
}

bool rs_json_next_record(struct rs_json *json)
{
    if (json->value_due) {
        rs_json_skip(json);
    }
    while (json->depth > 0 && !rs_json_failed(json)) {
        rs_json_leave(json);
    }
    for (;;) {
        if (rs_json_failed(json)) {
            find_record_after_damage(json);
        }
        pass_separators(json);
        rs_json_mark(json);
        rs_json_count_record(json);
        json->value_due = *json->at == '{';
        if (json->value_due || json->at == json->end) {
            return json->value_due;
        }
        rs_json_fail(json, NOT_AN_OBJECT);
    }
}

void rs_json_note_damage(const struct rs_json *json, struct rs_job *job, const char *path, const char *unit)
{
    const struct rs_json_damage *damage = &json->damage;
    if (damage->count > 0) {
        rs_job_note(job, RS_NOTE_DOUBT, "%s: skipped %s invalid %s%s, %sat byte offset %" PRId64 ", where %s", path,
                    rs_show_count(damage->count).text, unit, rs_plural(damage->count),
                    damage->count > 1 ? "the first " : "", damage->first_offset, damage->first_cause);
    }
    int64_t length = json->window_offset + (json->end - json->window);
    const char *problem = json->input != NULL ? rs_input_problem(json->input) : NULL;
    if (problem != NULL) {
        rs_job_note(job, RS_NOTE_DOUBT, "%s: read up to byte offset %" PRId64 ", where %s", path, length, problem);
    } else if (damage->cut_off || json->failure == rs_json_cut_off) {
        rs_job_note(job, RS_NOTE_DOUBT, "%s: cut off at byte offset %" PRId64 "; skipped 1 incomplete %s", path, length,
                    unit);
    }
}
