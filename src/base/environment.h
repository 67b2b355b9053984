/* The process's environment, in which an empty variable counts as unset. */
#pragma once

#include <stdlib.h>

/* NULL if it is unset. */
static inline const char *rs_variable(const char *name)
{
    const char *value = getenv(name);
    return value != NULL && *value != '\0' ? value : NULL;
}

static inline const char *rs_temporary_folder(void)
{
    const char *folder = rs_variable("TMPDIR");
    return folder != NULL ? folder : "/tmp";
}
