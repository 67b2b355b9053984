#include "read/log/py_spy.h"

#include <stdio.h>

void rs_py_spy_read_heading(struct rs_py_spy *spy, struct rs_slice line)
{
    struct rs_pattern pattern;
    struct rs_log_capture capture;
    rs_pattern_compile(&pattern, "Process {pid}: |--local_rank={local_rank}|--local-rank={local_rank}");
    rs_log_capture_clear(&capture);
    if (rs_pattern_match(&pattern, line, &capture) != NULL) {
        spy->pid = capture.record.pid;
        spy->local_rank = capture.record.local_rank;
    }
}

void rs_py_spy_begin_stack(struct rs_py_spy *spy, const struct rs_log_line *record)
{
    spy->record = RS_BLANK(log_line);
    spy->record.event = RS_LOG_STACK;
    spy->record.line = record->line;
    spy->record.rank = record->rank;
    spy->record.pid = spy->pid > 0 ? spy->pid : RS_UNKNOWN;
    spy->record.local_rank = spy->pid > 0 ? spy->local_rank : RS_UNKNOWN;
    spy->is_in_stack = true;
    spy->length = 0;
}

static void end_stack(struct rs_py_spy *spy, struct rs_kept_lines *kept)
{
    static const char heading[] = "Thread \"MainThread\"";
    spy->is_in_stack = false;
    if (spy->length > 0) {
        spy->stack[spy->length - 1] = '\0';
        spy->record.stack = spy->stack;
        rs_kept_add(kept, &spy->record, (struct rs_slice){heading, heading + strlen(heading)});
    }
}

/* "    function (file.py:12)". With --locals, the values between frames are indented further, and are left out. */
bool rs_py_spy_read_frame(struct rs_py_spy *spy, struct rs_slice line, struct rs_kept_lines *kept)
{
    const char *indent = "    ";
    if (!rs_slice_starts_with(line, indent)) {
        end_stack(spy, kept);
        return false;
    }
    line.begin += strlen(indent);
    const char *open = rs_slice_find(line, " (");
    if (open != NULL && *line.begin != ' ' && line.end[-1] == ')' && rs_slice_find(line, ".py:") != NULL) {
        const char *file = open + strlen(" (");
        size_t room = sizeof spy->stack - spy->length;
        size_t length = (size_t)snprintf(spy->stack + spy->length, room, "%.*s in %.*s\n", (int)(line.end - 1 - file),
                                         file, (int)(open - line.begin), line.begin);
        spy->length += length < room ? length : 0;
    }
    return true;
}
