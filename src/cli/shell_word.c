#include "cli/shell_word.h"

#include "base/intern.h"
#include "base/text.h"

/* Within single quotes. Gives the bytes taken. A control character is left to printf, as POSIX has no $'...'. */
static size_t put_quoted_character(struct rs_out *out, const char *text)
{
    size_t length = rs_utf8_length(text);
    if (*text == '\'') {
        rs_put(out, "'\\''");
    } else if (*text == '\n') {
        /* $(...) would drop it. The quotes show that the next line goes on with the word. */
        rs_put(out, "\n''");
    } else if (length > 0 && !rs_steers_terminal(text, length)) {
        rs_put_bytes(out, text, length);
    } else {
        rs_put(out, "'\"$(printf '");
        for (size_t i = 0; i < RS_MAX(length, 1); i++) {
            rs_printf(out, "\\%03o", (unsigned char)text[i]);
        }
        rs_put(out, "')\"'");
    }
    return RS_MAX(length, 1);
}

const char *rs_shell_word(const char *text)
{
    static const char harmless[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+/@%,";
    if (*text != '\0' && text[strspn(text, harmless)] == '\0') {
        return rs_intern(text);
    }
    struct rs_out quoted = {0};
    while (*text != '\0') {
        text += put_quoted_character(&quoted, text);
    }
    const char *word = rs_intern_format("'%s'", rs_out_text(&quoted));
    rs_out_free(&quoted);
    return word;
}
