#include "plugin/evidence/system_file.h"

#include "format/records.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NO_LIMIT (INT64_C(1) << 60)

struct rs_descriptor rs_system_open(const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    return length < (int)sizeof path ? rs_descriptor_keep(open(path, O_RDONLY | O_CLOEXEC)) : RS_NO_DESCRIPTOR;
}

char *rs_system_text(struct rs_descriptor file, char *text, size_t size)
{
    ssize_t length = pread(rs_descriptor_fd(file), text, size - 1, 0);
    text[RS_MAX(length, 0)] = '\0';
    return text;
}

int64_t rs_system_number(struct rs_descriptor file, const char *key)
{
    char text[RS_KIB];
    const char *found = strstr(rs_system_text(file, text, sizeof text), key);
    if (found == NULL) {
        return RS_UNKNOWN;
    }
    char *end = NULL;
    int64_t number = strtoll(found + strlen(key), &end, 10);
    return end > found + strlen(key) && number >= 0 && number < NO_LIMIT ? number : RS_UNKNOWN;
}

char *rs_system_text_in(const char *folder, const char *name, char *text, size_t size)
{
    struct rs_descriptor file = rs_system_open("%s/%s", folder, name);
    rs_system_text(file, text, size);
    rs_descriptor_close(&file);
    return text;
}

int64_t rs_system_number_in(const char *folder, const char *name, const char *key)
{
    struct rs_descriptor file = rs_system_open("%s/%s", folder, name);
    int64_t number = rs_system_number(file, key);
    rs_descriptor_close(&file);
    return number;
}

bool rs_system_path(char path[PATH_MAX], const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, PATH_MAX, format, arguments);
    va_end(arguments);
    return length < PATH_MAX;
}

bool rs_system_is_gone(const char *path)
{
    return access(path, F_OK) != 0 && errno == ENOENT;
}
