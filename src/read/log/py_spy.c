#include "read/log/py_spy.h"

#include "read/log/prefix.h"

#include <stdio.h>

#define HEADING "Process "
/* The longest label of pdsh's or srun's that a heading is looked for behind. */
#define MAX_LABEL_BYTES 40
#define FRAME_INDENT 4
#define DECIMAL 10

/* The number after "rank", as in "=== rank 3 ===" or "RANK=3". */
static int64_t rank_in_title(struct rs_py_spy *spy)
{
    spy->title[spy->title_length] = '\0';
    const char *word = strcasestr(spy->title, "rank");
    if (word == NULL || strcasestr(spy->title, "local") != NULL) {
        return RS_UNKNOWN;
    }
    const char *digits = word + strlen("rank");
    digits += strspn(digits, " =:_");
    return rs_is_digit(*digits) ? strtoll(digits, NULL, DECIMAL) % RS_MAX_BYTES : RS_UNKNOWN;
}

static RS_OUT_OF_LINE void read_heading(struct rs_py_spy *spy, struct rs_slice line)
{
    struct rs_pattern pattern;
    struct rs_log_capture capture;
    rs_pattern_compile(&pattern, HEADING "{pid}: |--local_rank={local_rank}|--local-rank={local_rank}");
    rs_log_capture_clear(&capture);
    if (rs_pattern_match(&pattern, line, &capture) != NULL) {
        spy->has_heading = true;
        spy->pid = capture.record.pid;
        spy->rank = rank_in_title(spy);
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
    memcpy(spy->title, line.begin, spy->title_length);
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
    const char *body = line.begin = rs_log_strip_prefixes(line, &prefixes);
    while (line.begin < line.end && *line.begin == ' ') {
        line.begin++;
    }
    while (line.begin < line.end && line.end[-1] == ' ') {
        line.end--;
    }
    const char *open = rs_slice_find(line, " (");
    bool is_frame =
        open != NULL && line.begin - body <= FRAME_INDENT && line.end[-1] == ')' && rs_slice_find(line, ".py:") != NULL;
    if (is_frame) {
        const char *file = open + strlen(" (");
        size_t room = sizeof spy->stack - spy->length;
        size_t length = (size_t)snprintf(spy->stack + spy->length, room, "%.*s in %.*s\n", (int)(line.end - 1 - file),
                                         file, (int)(open - line.begin), line.begin);
        spy->length += length < room ? length : 0;
    } else if (line.begin - body < FRAME_INDENT) {
        end_stack(spy, kept);
    }
    return spy->is_in_stack;
}
