/* The small text files of /proc and /sys. One that is kept open gives fresh content at each read. */
#pragma once

#include "base/common.h"

/* Negative if it cannot be opened, and the others accept that. */
int rs_system_open(const char *format, ...) RS_PRINTF(1, 2);
void rs_system_close(int fd);
/* Gives `text`, which is empty if the file cannot be read. */
char *rs_system_text(int fd, char *text, size_t size);
/* The number that follows `key`, which may be empty. RS_UNKNOWN for none, "max" or a number that means no limit. */
int64_t rs_system_number(int fd, const char *key);
/* The same, for a file that is opened for one read and holds nothing else. */
int64_t rs_system_number_in(const char *folder, const char *name);
