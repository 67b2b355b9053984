#include "read/log/reader.h"

#include "base/units.h"
#include "read/input.h"
#include "read/log/scanner.h"

#include <inttypes.h>

/* Of a longer line, messages that lie across a multiple of this are missed. */
#define BUFFER_BYTES ((size_t)(256 * RS_KIB))
#define MAX_LINE_BYTES (64 * RS_MIB)
#define ESCAPE '\033'
/* Text has fewer control characters than one in this many bytes. */
#define CONTROL_DIVISOR 32

/* A job's first error may come after any amount of other output, so the start shows only whether it is text. */
static bool recognises(const char *head, size_t length)
{
    size_t controls = 0;
    for (size_t i = 0; i < length; i++) {
        controls += (unsigned char)head[i] < '\a';
    }
    return length > 0 && controls <= length / CONTROL_DIVISOR;
}

/* Removes ANSI control sequences in place, and gives the new end. */
static char *strip_colours(char *begin, char *end)
{
    char *to = memchr(begin, ESCAPE, (size_t)(end - begin));
    for (char *from = to; from != NULL;) {
        from++;
        if (from < end && *from == '[') {
            for (from++; from < end && *from >= ' ' && *from <= '?'; from++) {
            }
            from += from < end && *from >= '@' && *from <= '~';
        }
        char *next = memchr(from, ESCAPE, (size_t)(end - from));
        size_t length = (size_t)((next != NULL ? next : end) - from);
        memmove(to, from, length);
        to += length;
        from = next;
    }
    return to != NULL ? to : end;
}

static const char *find_or_end(const char *begin, const char *end, char wanted)
{
    const char *found = memchr(begin, wanted, (size_t)(end - begin));
    return found != NULL ? found : end;
}

/* Gives the number of the line that follows. */
static int64_t scan_lines(struct rs_log_scanner *scanner, const char *at, const char *end, int64_t number)
{
    const char *carriage = find_or_end(at, end, '\r');
    while (at < end) {
        const char *newline = find_or_end(at, end, '\n');
        while (carriage < newline) {
            rs_log_scan_line(scanner, (struct rs_slice){at, carriage}, number);
            at = carriage + 1;
            carriage = find_or_end(at, end, '\r');
        }
        if (at < newline) {
            rs_log_scan_line(scanner, (struct rs_slice){at, newline}, number);
        }
        number += newline < end;
        at = newline + (newline < end);
    }
    return number;
}

/* How much of a full buffer is whole lines; 0 if no line ends in it. */
static size_t whole_lines(const char *buffer)
{
    const char *last = memrchr(buffer, '\n', BUFFER_BYTES);
    last = last != NULL ? last : memrchr(buffer, '\r', BUFFER_BYTES);
    return last != NULL ? (size_t)(last + 1 - buffer) : 0;
}

/* False at a line that is too long. */
static bool scan(struct rs_input *input, struct rs_log_scanner *scanner, int64_t *number)
{
    char *buffer = rs_realloc(NULL, BUFFER_BYTES, 1);
    size_t held = 0;
    int64_t line_bytes = 0;
    for (bool is_full = true; is_full && line_bytes < MAX_LINE_BYTES;) {
        held += rs_input_read(input, buffer + held, BUFFER_BYTES - held);
        is_full = held == BUFFER_BYTES;
        size_t whole = is_full ? whole_lines(buffer) : held;
        line_bytes = whole == 0 ? line_bytes + (int64_t)held : 0;
        whole = whole == 0 ? held : whole;
        *number = scan_lines(scanner, buffer, strip_colours(buffer, buffer + whole), *number);
        held -= whole;
        memmove(buffer, buffer + whole, held);
    }
    free(buffer);
    return line_bytes < MAX_LINE_BYTES;
}

/* Any Python program can print a traceback with no rank, or be interrupted. */
static bool is_of_a_job(const struct rs_job *job)
{
    RS_VEC_FOR (line, &job->log_lines) {
        bool is_plain_python = line->traceback == 1 && line->rank == RS_UNKNOWN && line->local_rank == RS_UNKNOWN &&
                               (line->event == RS_LOG_EXCEPTION || line->event == RS_LOG_CANCELLED);
        if (!is_plain_python && line->event != RS_LOG_CUT) {
            return true;
        }
    }
    return false;
}

static bool read_log(struct rs_document *document, struct rs_error *error)
{
    struct rs_log_scanner *scanner = rs_log_scanner_new();
    int64_t number = 1;
    bool is_whole = scan(document->input, scanner, &number);
    const char *problem = rs_input_problem(document->input);
    if (!is_whole || problem != NULL) {
        rs_log_scanner_cut(scanner, number);
    }
    rs_log_scanner_finish(scanner, document->path, document->job);
    if (!is_whole) {
        return rs_fail(error, "%s: line %" PRId64 " is longer than %s, so this is no log", document->path, number,
                       rs_show_bytes(MAX_LINE_BYTES).text);
    }
    if (!is_of_a_job(document->job)) {
        RS_VEC_FREE(&document->job->log_lines);
        document->is_foreign = true;
        return problem == NULL || rs_fail(error, "%s: %s", document->path, problem);
    }
    const struct rs_log_line *last = RS_VEC_LAST(&document->job->log_lines);
    if (last->event == RS_LOG_CUT) {
        rs_job_note(document->job, RS_NOTE_DOUBT, "%s: %s, from line %" PRId64, document->path,
                    problem != NULL ? problem : "it has too many different messages to keep them all", last->line);
    }
    return true;
}

const struct rs_reader rs_reader_log = {.name = "log", .recognises = recognises, .read = read_log};
