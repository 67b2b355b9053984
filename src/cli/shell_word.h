/* Quoting for a line that a user will paste into a shell. */
#pragma once

/* Text as one word of a POSIX shell; interned. */
const char *rs_shell_word(const char *text);
