/*
 * A file descriptor that the job may close, as some do with all that they did not open, and then reuse for a file of
 * its own. It is checked before each use, and belongs to the thread that kept it.
 */
#pragma once

#include "base/common.h"

#include <sys/types.h>

struct rs_descriptor {
    int number;
    pid_t owner;
};

#define RS_NO_DESCRIPTOR ((struct rs_descriptor){-1})

/* Takes over what open() or the like gave. If that failed, it gives RS_NO_DESCRIPTOR and leaves errno as it is. */
struct rs_descriptor rs_descriptor_keep(int fd);
/* The number to use now. -1, which every call refuses, if there is none or the job has closed it. */
int rs_descriptor_fd(struct rs_descriptor descriptor);
bool rs_descriptor_is_open(struct rs_descriptor descriptor);
void rs_descriptor_close(struct rs_descriptor *descriptor);
