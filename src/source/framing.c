#include "source/framing.h"

#include <ctype.h>
#include <string.h>

/* An unindented brace begins a record whatever came before, so plain NDJSON is scanned only from its last line. */
static const char *last_unindented_brace(const char *bytes, size_t length)
{
    const char *line_break = length > 0 ? memrchr(bytes, '\n', length - 1) : NULL;
    return line_break != NULL && line_break[1] == '{' ? line_break + 1 : NULL;
}

/* As in the scanner, a brace that begins a line no deeper than the last record's gives that record up as damaged. */
static bool begins_record(struct rs_framing *framing, char character)
{
    bool begins_line = !framing->is_past_indent;
    if (character != '{' || !begins_line || (framing->depth > 0 && framing->indent > framing->record_indent)) {
        return false;
    }
    framing->depth = 0;
    framing->record_indent = framing->indent;
    return true;
}

/* Gives whether a record, or a line outside any, ends with this character. */
static bool take_character(struct rs_framing *framing, char character)
{
    if (character == '\n' || character == '\r') {
        /* A record behind a prefix ends with its line, even if it is broken. */
        *framing = (struct rs_framing){.depth = framing->is_prefixed ? 0 : framing->depth,
                                       .record_indent = framing->record_indent};
        return framing->depth == 0;
    }
    framing->is_past_indent |= character != ' ' && character != '\t';
    framing->indent += !framing->is_past_indent;
    if (framing->in_string) {
        framing->in_string = framing->is_escaped || character != '"';
        framing->is_escaped = !framing->is_escaped && character == '\\';
        return false;
    }
    framing->is_prefixed |= framing->depth == 0 && isalnum((unsigned char)character);
    framing->in_string = character == '"';
    framing->depth += character == '{';
    return character == '}' && framing->depth > 0 && --framing->depth == 0;
}

const char *rs_framing_advance(struct rs_framing *framing, const char *bytes, size_t length)
{
    const char *cut = last_unindented_brace(bytes, length);
    if (cut != NULL) {
        *framing = (struct rs_framing){0};
    }
    for (const char *at = cut != NULL ? cut : bytes; at < bytes + length; at++) {
        cut = begins_record(framing, *at) ? at : cut;
        cut = take_character(framing, *at) ? at + 1 : cut;
    }
    return cut;
}
