/* The small text files of /proc and /sys. One that is kept open gives fresh content at each read. */
#pragma once

#include "plugin/host/descriptor.h"

#include <limits.h>

/* None if it cannot be opened, and the others accept that. */
struct rs_descriptor rs_system_open(const char *format, ...) RS_PRINTF(1, 2);
/* Gives `text`, which is empty if the file cannot be read. */
char *rs_system_text(struct rs_descriptor file, char *text, size_t size);
/* The number that follows `key`, which may be empty. RS_UNKNOWN for none, "max" or a number that means no limit. */
int64_t rs_system_number(struct rs_descriptor file, const char *key);

/* These two open the file for one read. */
char *rs_system_text_in(const char *folder, const char *name, char *text, size_t size);
int64_t rs_system_number_in(const char *folder, const char *name, const char *key);

/* False if it is too long. */
bool rs_system_path(char path[PATH_MAX], const char *format, ...) RS_PRINTF(2, 3);
/* Not merely unreadable, as everything is while the process has no descriptor to spare. */
bool rs_system_is_gone(const char *path);
