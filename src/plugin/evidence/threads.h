/* What the kernel says of a thread, in /proc/PID/task/TID. */
#pragma once

#include "format/kinds.h"
#include "plugin/host/descriptor.h"

#include <sys/types.h>

#define RS_WCHAN_BYTES 64

struct rs_thread_files {
    pid_t tid;
    struct rs_descriptor stat;
    struct rs_descriptor wchan;
};

struct rs_thread_files rs_thread_files_open(pid_t pid, pid_t tid);
void rs_thread_files_close(struct rs_thread_files *files);
/* `wchan` is left empty unless the thread is blocked and the kernel says where. */
enum rs_thread_state rs_read_thread_state(const struct rs_thread_files *files, char wchan[RS_WCHAN_BYTES]);
/* The processes that the thread has started. Gives their number. */
size_t rs_thread_children(pid_t pid, pid_t tid, pid_t *children, size_t most);
