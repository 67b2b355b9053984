#include "plugin/evidence/threads.h"

#include "plugin/evidence/system_file.h"

#include <stdlib.h>
#include <string.h>

struct rs_thread_files rs_thread_files_open(pid_t pid, pid_t tid)
{
    return (struct rs_thread_files){tid, rs_system_open("/proc/%d/task/%d/stat", pid, tid),
                                    rs_system_open("/proc/%d/task/%d/wchan", pid, tid)};
}

void rs_thread_files_close(struct rs_thread_files *files)
{
    rs_descriptor_close(&files->stat);
    rs_descriptor_close(&files->wchan);
}

static enum rs_thread_state state_of(char letter)
{
    switch (letter) {
    case 'R':
        return RS_THREAD_RUNNING;
    case 'S':
        return RS_THREAD_SLEEPING;
    case 'D':
        return RS_THREAD_UNINTERRUPTIBLE;
    case 'T':
    case 't':
        return RS_THREAD_STOPPED;
    default:
        return RS_THREAD_UNSTATED;
    }
}

enum rs_thread_state rs_read_thread_state(const struct rs_thread_files *files, char wchan[RS_WCHAN_BYTES])
{
    /* The line begins "TID (NAME) STATE", and the name may have brackets of its own. */
    char line[64];
    const char *name_end = strrchr(rs_system_text(files->stat, line, sizeof line), ')');
    enum rs_thread_state state = name_end != NULL && name_end[1] == ' ' ? state_of(name_end[2]) : RS_THREAD_UNSTATED;
    if (state == RS_THREAD_RUNNING || strcmp(rs_system_text(files->wchan, wchan, RS_WCHAN_BYTES), "0") == 0) {
        *wchan = '\0';
    }
    return state;
}

size_t rs_thread_children(pid_t pid, pid_t tid, pid_t *children, size_t most)
{
    char list[RS_KIB];
    struct rs_descriptor file = rs_system_open("/proc/%d/task/%d/children", pid, tid);
    char *at = rs_system_text(file, list, sizeof list);
    rs_descriptor_close(&file);
    size_t count = 0;
    while (count < most && (children[count] = (pid_t)strtol(at, &at, 10)) > 0) {
        count++;
    }
    return count;
}
