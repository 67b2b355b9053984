#include "read/log/traceback.h"

#include "model/log.h"
#include "read/log/prefix.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_WRITERS 16384
/* Tracebacks whose last frame is further back than this were cut off. Those that Rich draws have no known frames. */
#define MAX_LINES_AFTER_FRAME 1000
#define MAX_FRAME_BYTES 320
/* How far into a line a type is looked for, behind prefixes that are not known. */
#define MAX_UNKNOWN_PREFIX_BYTES 160

static const char *const type_endings[] = {"Error", "Exception", "Interrupt", "Iteration"};
static const char *const launcher_files[] = {
    "distributed/run", "distributed/launch",  "accelerate/commands",        "deepspeed/launcher/",
    "elastic/agent/",  "elastic/rendezvous/", "torch/multiprocessing/spawn"};

struct rs_traceback *rs_traceback_of(struct rs_tracebacks *tracebacks, const struct rs_log_line *writer)
{
    struct rs_key key = {.low = rs_log_writer_key(writer)};
    if (tracebacks->writers.count == MAX_WRITERS && rs_map_find(&tracebacks->places, key) == NULL) {
        rs_tracebacks_free(tracebacks);
    }
    size_t place = *rs_map_put(&tracebacks->places, key, (int64_t)tracebacks->writers.count);
    if (place == tracebacks->writers.count) {
        RS_VEC_PUSH(&tracebacks->writers, (struct rs_traceback){0});
    }
    return &tracebacks->writers.items[place];
}

void rs_traceback_begin(struct rs_tracebacks *tracebacks, const struct rs_log_line *writer)
{
    struct rs_traceback *traceback = rs_traceback_of(tracebacks, writer);
    traceback->is_mixed = traceback->open > 0 && writer->rank == RS_UNKNOWN;
    traceback->stack[0] = '\0';
    if (!traceback->is_chained) {
        traceback->owner = (struct rs_traceback_owner){0};
    }
    if (traceback->open == 0 || traceback->is_mixed) {
        traceback->is_launchers = false;
        traceback->open++;
        tracebacks->open++;
    }
    tracebacks->last_line = writer->line;
}

void rs_traceback_add_frame(struct rs_tracebacks *tracebacks, const struct rs_log_line *frame, struct rs_slice function)
{
    struct rs_traceback *traceback = rs_traceback_of(tracebacks, frame);
    if (traceback->open == 0) {
        rs_traceback_begin(tracebacks, frame);
    }
    tracebacks->last_line = frame->line;
    const char *file = frame->other != NULL ? frame->other : "";
    for (size_t i = 0; i < RS_COUNT_OF(launcher_files); i++) {
        traceback->is_launchers |= frame->rank == RS_UNKNOWN && strstr(file, launcher_files[i]) != NULL;
    }
    char text[MAX_FRAME_BYTES];
    const char *name_end = rs_word_end(function.begin + rs_slice_starts_with(function, "<"), function.end);
    name_end += name_end < function.end && *name_end == '>';
    snprintf(text, sizeof text, "%s.py:%" PRId64 " in %.*s", file, frame->seq, (int)(name_end - function.begin),
             function.begin);
    size_t length = strlen(text);
    char *stack = traceback->stack;
    while (strlen(stack) + length + 1 >= RS_LOG_STACK_BYTES) {
        char *outermost = strrchr(stack, '\n');
        *(outermost != NULL ? outermost : stack) = '\0';
    }
    bool has_frames = stack[0] != '\0';
    memmove(stack + length + has_frames, stack, strlen(stack) + 1);
    memcpy(stack, text, length);
    stack[length] = has_frames ? '\n' : '\0';
}

static bool ends_a_type(struct rs_slice word, const char *end)
{
    return word.begin < word.end && (word.end == end || *word.end == ':');
}

static bool has_type_ending(struct rs_slice word)
{
    for (size_t i = 0; i < RS_COUNT_OF(type_endings); i++) {
        size_t length = strlen(type_endings[i]);
        if (rs_slice_length(word) >= length && memcmp(word.end - length, type_endings[i], length) == 0) {
            return true;
        }
    }
    return false;
}

/* "module.CamelCase", unlike a logger's "WARNING" or "Note". */
static bool is_class_name(struct rs_slice word)
{
    const char *dot = memrchr(word.begin, '.', rs_slice_length(word));
    const char *name = dot != NULL ? dot + 1 : word.begin;
    int capitals = 0;
    int others = 0;
    for (const char *at = name; at < word.end; at++) {
        capitals += *at >= 'A' && *at <= 'Z';
        others += *at >= 'a' && *at <= 'z';
    }
    bool is_warning = rs_slice_find(word, "Warning") != NULL;
    return others > 0 && *name >= 'A' && *name <= 'Z' && (capitals > 1 || dot != NULL) && !is_warning;
}

/* Source lines are indented, unless the log was pasted somewhere that drops spaces. */
static struct rs_slice find_type(struct rs_slice body)
{
    struct rs_slice word = {body.begin, rs_word_end(body.begin, body.end)};
    if (ends_a_type(word, body.end) && (has_type_ending(word) || is_class_name(word))) {
        return word;
    }
    const char *limit = body.begin + RS_MIN(rs_slice_length(body), MAX_UNKNOWN_PREFIX_BYTES);
    struct rs_slice start = {body.begin, limit};
    if (rs_slice_find(start, "raise ") == NULL && rs_slice_find(start, "except ") == NULL) {
        for (; word.end < limit; word = (struct rs_slice){word.end + 1, rs_word_end(word.end + 1, body.end)}) {
            struct rs_slice next = {word.end + 1, rs_word_end(word.end + 1, body.end)};
            if (ends_a_type(next, body.end) && next.end < body.end && has_type_ending(next) && is_class_name(next)) {
                return next;
            }
        }
    }
    return (struct rs_slice){body.end, body.end};
}

static void close_all(struct rs_tracebacks *tracebacks)
{
    RS_VEC_FOR (traceback, &tracebacks->writers) {
        traceback->open = 0;
    }
    tracebacks->open = 0;
}

struct rs_slice rs_traceback_end(struct rs_tracebacks *tracebacks, struct rs_slice line, int64_t number,
                                 struct rs_log_capture *capture)
{
    struct rs_slice none = {line.end, line.end};
    if (tracebacks->open > 0 && number - tracebacks->last_line > MAX_LINES_AFTER_FRAME + tracebacks->open) {
        close_all(tracebacks);
    }
    rs_log_capture_clear(capture);
    struct rs_slice body = {rs_log_strip_prefixes(line, capture), line.end};
    struct rs_slice type = find_type(body);
    if (type.begin == type.end) {
        return none;
    }
    rs_log_capture_clear(capture);
    rs_log_read_writer(line, type.begin, capture);
    struct rs_traceback *traceback = rs_traceback_of(tracebacks, &capture->record);
    if (traceback->open > 0) {
        traceback->open--;
        tracebacks->open--;
    } else if (traceback->has_ended || type.begin != body.begin || !rs_traceback_has_prefix(line) ||
               !has_type_ending(type)) {
        return none;
    }
    traceback->has_ended = true;
    capture->record.traceback = 1;
    capture->record.name = rs_log_capture_text(capture, type);
    capture->record.stack = traceback->is_mixed ? "" : traceback->stack;
    return (struct rs_slice){type.begin, line.end};
}

bool rs_traceback_has_prefix(struct rs_slice line)
{
    if (!rs_slice_starts_with(line, "[rank")) {
        return false;
    }
    line.begin = rs_word_end(line.begin + 1, line.end);
    return rs_slice_starts_with(line, "]: ");
}

void rs_traceback_read_last_prefix(struct rs_slice line, const char *type, struct rs_log_line *record)
{
    struct rs_slice prefix = {memrchr(line.begin, '[', (size_t)(type - line.begin)), type};
    if (prefix.begin == NULL || !rs_slice_starts_with(prefix, "[rank")) {
        return;
    }
    if (rs_traceback_has_prefix(prefix)) {
        record->code = record->event == RS_LOG_EXCEPTION ? RS_LOG_UNCAUGHT_STATUS : record->code;
    } else if (type[-1] == ':' && record->local_rank == RS_UNKNOWN) {
        record->local_rank = record->rank;
        record->rank = RS_UNKNOWN;
    }
}

void rs_tracebacks_free(struct rs_tracebacks *tracebacks)
{
    RS_VEC_FREE(&tracebacks->writers);
    rs_map_free(&tracebacks->places);
    tracebacks->open = 0;
}
