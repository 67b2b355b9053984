/* Other people's text: made safe for a terminal, measured and compared. */
#pragma once

#include "base/out.h"

/* The length of the valid UTF-8 character at `text`, or 0. */
size_t rs_utf8_length(const char *text);
/* Whether a valid character of this length is a control character or a direction override. */
bool rs_steers_terminal(const char *character, size_t length);
/* Writes text with '?' for each control character, direction override and invalid byte. */
void rs_put_printable(struct rs_out *out, const char *text);
/* Writes text with '?' for each invalid byte, for a format that takes only UTF-8. */
void rs_put_valid_utf8(struct rs_out *out, const char *text);
/* Characters, taken as one column each. */
size_t rs_text_width(const char *text);
/* The bytes of as many characters as fit. */
size_t rs_fitting_length(const char *text, int columns);
/* Copies as much as fits, and terminates it. NULL copies as "". */
void rs_text_copy(char *to, size_t size, const char *text);
bool rs_starts_with(const char *text, const char *prefix);
bool rs_ends_with(const char *text, const char *suffix);
/* Whether `typed` is near enough to `name` to suggest it. */
bool rs_looks_like(const char *typed, const char *name);

/* "" for one and "s" otherwise. */
static inline const char *rs_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}
