/* Formats that people have, and that are not read. */
#pragma once

#include "base/common.h"

struct rs_unread_format {
    const char *title;  /* "an Nsight Systems report" */
    const char *advice; /* what to do about it */
    bool (*recognises)(const char *head, size_t length);
};

/* NULL if it is none of them. A NUL follows the head. */
const struct rs_unread_format *rs_unread_format_of(const char *head, size_t length);
