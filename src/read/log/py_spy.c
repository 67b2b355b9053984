#include "read/log/py_spy.h"

#include "read/log/prefix.h"
#include "read/log/progress.h"

#include <stdio.h>

#define HEADING "Process "
/* The longest label of pdsh's or srun's that a heading is looked for behind. */
#define MAX_LABEL_BYTES 40
#define FRAME_INDENT 4

static RS_OUT_OF_LINE void read_heading(struct rs_py_spy *spy, struct rs_slice line)
{
    struct rs_pattern pattern;
    struct rs_log_capture capture;
    rs_pattern_compile(&pattern, HEADING "{pid}: |--local_rank={local_rank}|--local-rank={local_rank}");
    rs_log_capture_clear(&capture);
    if (rs_pattern_match(&pattern, line, &capture) != NULL) {
        spy->has_heading = true;
        spy->pid = capture.record.pid;
        spy->rank = rs_log_rank_in((struct rs_slice){spy->title, spy->title + spy->title_length});
        spy->local_rank = capture.record.local_rank;
    }
}

void rs_py_spy_see_line(struct rs_py_spy *spy, struct rs_slice line)
{
    size_t length = rs_slice_length(line);
    const char *start = memchr(line.begin, HEADING[0], RS_MIN(length, MAX_LABEL_BYTES));
    if (start != NULL && rs_slice_starts_with((struct rs_slice){start, line.end}, HEADING)) {
        read_heading(spy, (struct rs_slice){start, line.end});
    }
    spy->title_length = length < sizeof spy->title ? length : 0;
    if (spy->title_length > 0) {
        memcpy(spy->title, line.begin, length);
    }
}

void rs_py_spy_begin_stack(struct rs_py_spy *spy, const struct rs_log_line *record)
{
    struct rs_log_line *own = &spy->capture.record;
    rs_log_capture_clear(&spy->capture);
    own->event = RS_LOG_STACK;
    own->line = record->line;
    own->rank = record->rank;
    if (record->host != NULL) {
        own->host = rs_log_capture_text(&spy->capture, (struct rs_slice){record->host, strchr(record->host, '\0')});
    }
    if (spy->has_heading) {
        own->pid = spy->pid;
        own->rank = spy->rank != RS_UNKNOWN ? spy->rank : own->rank;
        own->local_rank = spy->local_rank;
    }
    spy->has_heading = false;
    spy->is_in_stack = true;
    spy->length = 0;
}

static void end_stack(struct rs_py_spy *spy, struct rs_kept_lines *kept)
{
    static const char heading[] = "Thread \"MainThread\"";
    spy->is_in_stack = false;
    if (spy->length > 0) {
        spy->stack[spy->length - 1] = '\0';
        spy->capture.record.stack = spy->stack;
        rs_kept_add(kept, &spy->capture.record, (struct rs_slice){heading, heading + strlen(heading)});
    }
}

/* "    function (file.py:12)". With --locals, the values between frames are indented further, and are left out. */
bool rs_py_spy_read_frame(struct rs_py_spy *spy, struct rs_slice line, struct rs_kept_lines *kept)
{
    struct rs_log_capture prefixes;
    rs_log_capture_clear(&prefixes);
    line.begin = rs_log_strip_prefixes(line, &prefixes);
    size_t indent = 0;
    while (indent < rs_slice_length(line) && line.begin[indent] == ' ') {
        indent++;
    }
    const char *function = line.begin + indent;
    const char *open = rs_slice_find(line, " (");
    const char *close = open != NULL ? memrchr(open, ')', (size_t)(line.end - open)) : NULL;
    if (close != NULL && indent <= FRAME_INDENT && open >= function && rs_slice_find(line, ".py:") != NULL) {
        const char *file = open + strlen(" (");
        size_t room = sizeof spy->stack - spy->length;
        size_t length = (size_t)snprintf(spy->stack + spy->length, room, "%.*s in %.*s\n", (int)(close - file), file,
                                         (int)(open - function), function);
        spy->length += length < room ? length : 0;
    } else if (indent < FRAME_INDENT) {
        end_stack(spy, kept);
    }
    return spy->is_in_stack;
}
