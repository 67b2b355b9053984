/* What the kernel says of a thread, in /proc/PID/task/TID. */
#pragma once

#include "format/kinds.h"
#include "plugin/host/descriptor.h"

#include <sys/types.h>

#define RS_WCHAN_BYTES 64

struct rs_task {
    pid_t tid;
    struct rs_descriptor stat;
    struct rs_descriptor wchan;
};

struct rs_task rs_task_open(pid_t pid, pid_t tid);
void rs_task_close(struct rs_task *task);
/* `wchan` is left empty unless the thread is blocked and the kernel says where. */
enum rs_thread_state rs_task_state(const struct rs_task *task, char wchan[RS_WCHAN_BYTES]);
/* The processes that the thread has started. Gives their number. */
size_t rs_task_children(pid_t pid, pid_t tid, pid_t *children, size_t most);
