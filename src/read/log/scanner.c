#include "read/log/scanner.h"

#include "base/text.h"
#include "model/failure.h"
#include "read/log/calls.h"
#include "read/log/finder.h"
#include "read/log/kept.h"
#include "read/log/prefix.h"
#include "read/log/progress.h"
#include "read/log/py_spy.h"
#include "read/log/traceback.h"

#define MAX_ENTRIES 4096
#define MAX_HOST_BYTES 64
#define FIRST_LINES 5000
#define STEPS_OF_A_JOB 8

/* An entry of torchrun's summary that has yet to give its exit code. */
struct summary_entry {
    char host[MAX_HOST_BYTES];
    int64_t rank;
    int64_t local_rank;
};

struct rs_log_scanner {
    struct rs_kept_lines kept;
    struct rs_log_calls calls;
    struct rs_tracebacks tracebacks;
    struct rs_py_spy py_spy;
    struct rs_log_capture capture;
    struct summary_entry *entries;         /* by the launcher's task, since their summaries interleave */
    struct rs_traceback_owner last_worker; /* that a launcher named */
    bool has_once[UINT8_MAX];
    enum rs_log_event heading; /* of the table that the next line begins, or 0 */
    uint64_t step;             /* a hash of the last step that was seen */
    int64_t lines;             /* that were scanned, counting each state of a progress bar */
    bool names_a_rank;
    struct rs_log_line size; /* the first that the program states; its line is 0 if there is none */

    /* A launcher that fails and prints no summary is restarting its workers. */
    int64_t failed_line; /* of such a failure, or 0 */
    int64_t failed_parent;
    int64_t failed_progress;
};

struct rs_log_scanner *rs_log_scanner_new(void)
{
    rs_log_prepare_finder();
    rs_log_prepare_prefixes();
    return rs_alloc(1, sizeof(struct rs_log_scanner));
}

static struct rs_log_line bare_record(enum rs_log_event event, int64_t number)
{
    struct rs_log_line record = RS_BLANK(log_line);
    record.event = event;
    record.line = number;
    return record;
}

static void keep_bare(struct rs_log_scanner *scanner, enum rs_log_event event, int64_t number)
{
    struct rs_log_line record = bare_record(event, number);
    rs_kept_add(&scanner->kept, &record, (struct rs_slice){0});
}

static void restart(struct rs_log_scanner *scanner)
{
    keep_bare(scanner, RS_LOG_RESTART, scanner->failed_line);
    scanner->failed_line = 0;
}

/* A job may print nothing but its own lines. Many steps and a rank among its first show it to be one. */
static bool looks_for_a_job(const struct rs_log_scanner *scanner)
{
    return scanner->kept.lines.count == 0 && scanner->lines < FIRST_LINES;
}

static void count_progress(struct rs_log_scanner *scanner, struct rs_slice line, int64_t number)
{
    scanner->kept.progress += rs_log_is_new_step(line, &scanner->step);
    if (looks_for_a_job(scanner)) {
        scanner->names_a_rank |= rs_log_rank_in(line) != RS_UNKNOWN;
        if (scanner->names_a_rank && scanner->kept.progress >= STEPS_OF_A_JOB) {
            keep_bare(scanner, RS_LOG_RUNNING, number);
        }
    }
    if (scanner->failed_line != 0 && scanner->kept.progress - scanner->failed_progress >= RS_LOG_OUTLIVING_STEPS) {
        restart(scanner);
    }
}

static void follow_launcher(struct rs_log_scanner *scanner, const struct rs_log_line *record)
{
    rs_kept_settle(&scanner->kept);
    if (record->local_rank != RS_UNKNOWN && (record->event == RS_LOG_EXIT || record->pid == RS_UNKNOWN)) {
        scanner->last_worker = (struct rs_traceback_owner){record->line, record->rank, record->local_rank, record->pid};
    }
    bool ends_workers = record->event == RS_LOG_STOPPING || record->event == RS_LOG_FIRST_EXIT;
    if (ends_workers && scanner->failed_line != 0 && record->parent != RS_UNKNOWN &&
        record->parent == scanner->failed_parent && record->line > scanner->failed_line + 2) {
        restart(scanner);
    }
    if (record->event == RS_LOG_FIRST_EXIT && record->pid != RS_UNKNOWN) {
        scanner->failed_line = record->line;
        scanner->failed_parent = record->parent;
        scanner->failed_progress = scanner->kept.progress;
    } else if (!ends_workers) {
        scanner->failed_line = 0;
    }
    /* What follows may be another launcher's, and in containers have the very same pids. */
    scanner->kept.generation +=
        record->event == RS_LOG_FIRST_EXIT || record->event == RS_LOG_LAUNCHER_ERROR || record->event == RS_LOG_RESTART;
}

/* The words of these prove nothing, and a launcher's error may hold a command line. */
static bool is_quoted(enum rs_log_event event)
{
    return event != RS_LOG_JOINED && event != RS_LOG_ADDRESS && event != RS_LOG_RUNNING &&
           event != RS_LOG_LAUNCHER_ERROR;
}

static void keep(struct rs_log_scanner *scanner, struct rs_slice line, const char *message)
{
    struct rs_log_line *record = &scanner->capture.record;
    if (!rs_kept_wants(&scanner->kept, record)) {
        return;
    }
    rs_log_read_clock(line, message, record);
    if (rs_log_role_of(record->event) == RS_LOG_ROLE_LAUNCHER) {
        follow_launcher(scanner, record);
    }
    rs_kept_add(&scanner->kept, record, (struct rs_slice){is_quoted(record->event) ? message : line.end, line.end});
}

static void read_entry(struct rs_log_scanner *scanner, bool is_end)
{
    struct rs_log_line *record = &scanner->capture.record;
    scanner->entries = scanner->entries != NULL ? scanner->entries : rs_alloc(MAX_ENTRIES, sizeof *scanner->entries);
    struct summary_entry *entry = &scanner->entries[(record->task + 1) % MAX_ENTRIES];
    if (is_end) {
        record->host = entry->host[0] != '\0' ? entry->host : record->host;
        record->rank = entry->rank - 1;
        record->local_rank = entry->local_rank - 1;
        entry->rank = entry->local_rank = 0;
    } else if (record->local_rank == RS_UNKNOWN) {
        rs_text_copy(entry->host, sizeof entry->host, record->host);
    } else {
        /* Entries of two launchers that overlap cannot be told apart. */
        bool is_mixed = entry->local_rank != 0;
        entry->rank = is_mixed ? 0 : record->rank + 1;
        entry->local_rank = is_mixed ? 0 : record->local_rank + 1;
    }
}

/* torchrun's summary and spawn repeat a worker's traceback just after they name the worker. */
static void begin_traceback(struct rs_log_scanner *scanner, struct rs_slice line)
{
    const struct rs_log_line *record = &scanner->capture.record;
    const struct rs_traceback_owner *worker = &scanner->last_worker;
    rs_traceback_begin(&scanner->tracebacks, record);
    bool is_repeated = worker->pid == RS_UNKNOWN
                           ? record->line == worker->line + 1
                           : record->line == worker->line + 2 && rs_slice_find(line, "traceback :") != NULL;
    if (worker->line != 0 && is_repeated) {
        rs_traceback_of(&scanner->tracebacks, record)->owner = *worker;
    }
}

static void handle(struct rs_log_scanner *scanner, const struct rs_log_message *message, struct rs_slice line,
                   struct rs_slice match)
{
    struct rs_log_line *record = &scanner->capture.record;
    rs_log_read_writer(line, match.begin, &scanner->capture);
    switch (message->handling) {
    case RS_HANDLE_TRACEBACK:
        begin_traceback(scanner, line);
        break;
    case RS_HANDLE_FRAME:
        rs_traceback_add_frame(&scanner->tracebacks, record, (struct rs_slice){match.end, line.end});
        break;
    case RS_HANDLE_CHAINED:
        rs_traceback_of(&scanner->tracebacks, record)->is_chained = true;
        break;
    case RS_HANDLE_IGNORED_TRACEBACK:
        rs_traceback_of(&scanner->tracebacks, record)->is_ignored = true;
        break;
    case RS_HANDLE_HEADING:
        scanner->heading = message->event;
        break;
    case RS_HANDLE_SIZE:
        scanner->has_once[message - rs_log_messages] = scanner->names_a_rank = true;
        scanner->size = bare_record(message->event, record->line);
        scanner->size.count = record->count;
        break;
    case RS_HANDLE_ENTRY:
        read_entry(scanner, false);
        break;
    case RS_HANDLE_ENTRY_END:
        read_entry(scanner, true);
        keep(scanner, line, match.begin);
        break;
    default:
        scanner->has_once[message - rs_log_messages] = message->handling == RS_HANDLE_ONCE;
        if (message->event == RS_LOG_STACK) {
            rs_py_spy_begin_stack(&scanner->py_spy, record);
        } else {
            keep(scanner, line, match.begin);
        }
    }
}

static struct rs_slice match_hit(const struct rs_log_hit *hit, struct rs_slice line, struct rs_log_capture *capture)
{
    struct rs_slice match = rs_pattern_match_around(hit->pattern, line, hit->anchor, capture);
    if (match.begin != NULL) {
        capture->record.event = hit->message->event;
        capture->record.signal = hit->message->signal != 0 ? hit->message->signal : capture->record.signal;
    }
    return match;
}

/* An exception with no known message is read as a traced rank's is. */
static enum rs_log_event event_by_topic(struct rs_log_capture *capture, struct rs_slice text)
{
    static const enum rs_log_event events[] = {
        [RS_SAYS_INTERRUPT] = RS_LOG_CANCELLED,  [RS_SAYS_MEMORY] = RS_LOG_OUT_OF_MEMORY,
        [RS_SAYS_DEVICE] = RS_LOG_EXCEPTION,     [RS_SAYS_TIMEOUT] = RS_LOG_TIMEOUT,
        [RS_SAYS_CONNECTION] = RS_LOG_LOST_PEER, [RS_SAYS_COMMUNICATION] = RS_LOG_COMM_ERROR,
        [RS_FAILURE_TOPICS] = RS_LOG_EXCEPTION,
    };
    return events[rs_failure_main_topic(&(struct rs_failure){.message = rs_log_capture_text(capture, text)}, false)];
}

/* The first message in an exception's text says what kind it is. */
static void classify_exception(struct rs_log_scanner *scanner, struct rs_slice text, const struct rs_log_hit *hits,
                               size_t count)
{
    struct rs_log_line *record = &scanner->capture.record;
    const char *type = record->name;
    record->name = NULL;
    const char *message = NULL;
    for (size_t i = 0; message == NULL && i < count; i++) {
        enum rs_log_event event = hits[i].message->event;
        bool classifies = rs_log_is_error(event) || rs_log_role_of(event) == RS_LOG_ROLE_LAUNCHER;
        message =
            classifies && hits[i].anchor >= text.begin ? match_hit(&hits[i], text, &scanner->capture).begin : NULL;
    }
    if (message == NULL || record->event == RS_LOG_EXCEPTION) {
        enum rs_log_event event = event_by_topic(&scanner->capture, text);
        record->event = message == NULL || event == RS_LOG_OUT_OF_MEMORY ? event : record->event;
    } else if (record->event == RS_LOG_TIMEOUT) {
        rs_log_read_writer(text, message, &scanner->capture);
    }
    record->name = rs_log_role_of(record->event) == RS_LOG_ROLE_FAILURE ? type : record->name;
}

/* A launcher's exception only reports a worker's, unless it waited in vain for the other hosts. */
static bool is_launchers(const struct rs_traceback *traceback, const struct rs_log_line *record)
{
    if (traceback->owner.line != 0 || record->rank != RS_UNKNOWN || !rs_log_is_error(record->event)) {
        return false;
    }
    return traceback->is_launchers &&
           (record->event != RS_LOG_SETUP_TIMEOUT || strstr(traceback->stack, "/rendezvous/") == NULL);
}

static bool read_exception(struct rs_log_scanner *scanner, struct rs_slice line, int64_t number,
                           const struct rs_log_hit *hits, size_t count)
{
    struct rs_slice text = rs_traceback_end(&scanner->tracebacks, line, number, &scanner->capture);
    if (text.begin == text.end) {
        return false;
    }
    struct rs_log_line *record = &scanner->capture.record;
    struct rs_traceback *traceback = rs_traceback_of(&scanner->tracebacks, record);
    record->line = number;
    classify_exception(scanner, text, hits, count);
    record->event = is_launchers(traceback, record) ? RS_LOG_LAUNCHER_ERROR : record->event;
    rs_traceback_read_last_prefix(line, text.begin, record);
    if (traceback->owner.line != 0) {
        record->rank = traceback->owner.rank;
        record->local_rank = traceback->owner.local_rank;
        record->pid = traceback->owner.pid;
    }
    bool is_effect = traceback->is_chained && traceback->follows_victim;
    traceback->follows_victim = is_effect || rs_log_role_of(record->event) == RS_LOG_ROLE_VICTIM;
    /* A chain without a prefix is one process's, so its last exception takes the place of the one before. */
    scanner->kept.unnamed_errors -= traceback->is_chained && !is_effect && rs_kept_is_unnamed(record);
    if (!is_effect && !traceback->is_ignored) {
        keep(scanner, line, text.begin);
    }
    traceback->is_chained = traceback->is_ignored = false;
    return true;
}

static bool overlaps(const struct rs_log_hit *hit, const struct rs_slice *matches, size_t count)
{
    const char *end = hit->anchor + hit->pattern->tokens[hit->pattern->anchor].length;
    for (size_t i = 0; i < count; i++) {
        if (end > matches[i].begin && hit->anchor < matches[i].end) {
            return true;
        }
    }
    return false;
}

static bool is_spent(const struct rs_log_message *message, bool is_exception)
{
    return message->handling == RS_HANDLE_IN_EXCEPTION ||
           (is_exception && message->event != RS_LOG_ABSENT && message->event != RS_LOG_FOLDED);
}

/* Another writer may have put its message in the middle of the line, so there can be several. */
static bool read_messages(struct rs_log_scanner *scanner, struct rs_slice line, int64_t number,
                          const struct rs_log_hit *hits, size_t count, bool is_exception)
{
    struct rs_slice matches[RS_LOG_MAX_HITS];
    size_t matched = 0;
    bool has_call = false;
    for (const struct rs_log_hit *hit = hits; hit < hits + count; hit++) {
        if (is_spent(hit->message, is_exception) || overlaps(hit, matches, matched)) {
            continue;
        }
        if (hit->message->event == RS_LOG_CALLED) {
            has_call |= rs_log_calls_add(&scanner->calls, line, number, hit->anchor);
            continue;
        }
        rs_log_capture_clear(&scanner->capture);
        struct rs_slice match = match_hit(hit, line, &scanner->capture);
        if (match.begin == NULL) {
            continue;
        }
        matches[matched++] = match;
        scanner->capture.record.line = number;
        handle(scanner, hit->message, line, match);
    }
    return matched > 0 || has_call;
}

static void read_first_row(struct rs_log_scanner *scanner, struct rs_slice line, int64_t number)
{
    const int column = 5;
    struct rs_pattern pattern;
    rs_pattern_compile(&pattern, "{count}");
    rs_log_capture_clear(&scanner->capture);
    struct rs_slice cell = {.end = rs_log_strip_prefixes(line, &scanner->capture)};
    for (int i = 0; i < column; i++) {
        for (cell.begin = cell.end; cell.begin < line.end && *cell.begin == ' '; cell.begin++) {
        }
        cell.end = rs_word_end(cell.begin, line.end);
    }
    rs_pattern_match(&pattern, cell, &scanner->capture);
    scanner->capture.record.event = scanner->heading;
    scanner->capture.record.line = number;
    scanner->heading = 0;
    keep(scanner, line, line.end);
}

void rs_log_scan_line(struct rs_log_scanner *scanner, struct rs_slice line, int64_t number)
{
    if (scanner->py_spy.is_in_stack && rs_py_spy_read_frame(&scanner->py_spy, line, &scanner->kept)) {
        return;
    }
    if (scanner->heading != 0) {
        read_first_row(scanner, line, number);
    }
    struct rs_log_hit hits[RS_LOG_MAX_HITS];
    size_t count = rs_log_find(line, scanner->has_once, hits);
    bool is_frame = count > 0 && hits[0].message->handling == RS_HANDLE_FRAME;
    bool may_end = !is_frame && (scanner->tracebacks.open > 0 || rs_traceback_has_prefix(line));
    bool is_exception = may_end && read_exception(scanner, line, number, hits, count);
    bool is_known = (count > 0 && read_messages(scanner, line, number, hits, count, is_exception)) || is_exception;
    bool is_source_line = scanner->tracebacks.open > 0 && number == scanner->tracebacks.last_line + 1;
    bool needs_progress =
        rs_kept_awaits_progress(&scanner->kept) || scanner->failed_line != 0 || looks_for_a_job(scanner);
    if (!is_known && !is_source_line && needs_progress) {
        count_progress(scanner, line, number);
    }
    scanner->lines++;
    if (!is_known) {
        rs_py_spy_see_line(&scanner->py_spy, line);
    }
}

void rs_log_scanner_cut(struct rs_log_scanner *scanner, int64_t number)
{
    scanner->kept.overflow_line = scanner->kept.overflow_line != 0 ? scanner->kept.overflow_line : number;
}

static void keep_call(struct rs_log_scanner *scanner, const struct rs_log_call *call)
{
    struct rs_slice line = {call->text, call->text + call->length};
    struct rs_log_hit hits[RS_LOG_MAX_HITS];
    size_t count = rs_log_find(line, scanner->has_once, hits);
    for (size_t i = 0; i < count; i++) {
        rs_log_capture_clear(&scanner->capture);
        struct rs_slice match = match_hit(&hits[i], line, &scanner->capture);
        if (match.begin != NULL && hits[i].message->event == RS_LOG_CALLED) {
            scanner->capture.record.line = call->line;
            scanner->capture.record.seq = call->position;
            rs_log_read_writer(line, match.begin, &scanner->capture);
            keep(scanner, line, match.begin);
            return;
        }
    }
}

void rs_log_scanner_finish(struct rs_log_scanner *scanner, const char *file, struct rs_job *job)
{
    const char *empty = "";
    rs_log_scan_line(scanner, (struct rs_slice){empty, empty}, scanner->tracebacks.last_line);
    RS_VEC_FOR (ring, &scanner->calls.rings) {
        for (int64_t i = 0; i < RS_MIN(ring->count, ring->capacity); i++) {
            keep_call(scanner, &ring->calls[i]);
        }
    }
    if (scanner->size.line != 0 && scanner->kept.lines.count > 0) {
        rs_kept_add(&scanner->kept, &scanner->size, (struct rs_slice){0});
    }
    rs_log_calls_free(&scanner->calls);
    rs_tracebacks_free(&scanner->tracebacks);
    rs_kept_finish(&scanner->kept, file, job);
    if (scanner->kept.overflow_line != 0 && job->log_lines.count > 0) {
        struct rs_log_line cut = bare_record(RS_LOG_CUT, scanner->kept.overflow_line);
        cut.file = file;
        RS_VEC_PUSH(&job->log_lines, cut);
    }
    free(scanner->entries);
    free(scanner);
}
