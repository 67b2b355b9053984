#include "read/log/prefix.h"

#include "base/hash.h"

#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>

/* A message after a progress bar has its own prefixes within this distance. */
#define MAX_PREFIX_BYTES 1024
#define CLOCK_FORM "00:00:00"
#define SECONDS_PER_MINUTE 60
#define SECONDS_PER_HOUR 3600
#define SECONDS_PER_DAY 86400
#define MONTHS 12
#define LONGEST_MONTH 31
#define DECIMAL 10

/* These may stand anywhere before a message. Of two that give the same field, the later is the more exact. */
static const char *const bracket_sources[] = {
    "[rank{rank}]:",
    "[1,{rank}]<std*>:",
    "[1,mpirank:{rank},*]<std*>:",
    "[*@1,{rank}]<std*>:",
    "[{rank}]<std*>:",
    "[pod/{host}/*]",
    "[Rank {comm_rank}]",
    "[PG ID {seq} PG GUID {comm}(*Rank {comm_rank}]",
    "[PG ID {seq} PG GUID {comm} Rank {comm_rank}]",
    "[PG {comm} *Rank {comm_rank}]",
    "[TC][rank={comm_rank}][name={comm}]",
    "(* rank={rank} pid={pid})",
    "(* pid={pid}, ip={host})",
    "(* pid={pid})",
};

static struct rs_pattern brackets[RS_COUNT_OF(bracket_sources)];
static struct rs_pattern role_number;
static struct rs_pattern srun_label;
static struct rs_pattern mpich_label;
static struct rs_pattern nccl_process;

static void compile(void)
{
    for (size_t i = 0; i < RS_COUNT_OF(brackets); i++) {
        rs_pattern_compile(&brackets[i], bracket_sources[i]);
    }
    rs_pattern_compile(&role_number, "{local_rank}]:");
    rs_pattern_compile(&srun_label, "{task}: ");
    rs_pattern_compile(&mpich_label, "[{task}] ");
    rs_pattern_compile(&nccl_process, "{host}:{pid}:* [{device}]");
}

void rs_log_prepare_prefixes(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compile);
}

/* torchrun's "[default5]:", under any role. */
static const char *match_role(struct rs_slice text, struct rs_log_capture *capture)
{
    const char *at = text.begin + 1;
    while (at < text.end && (isalpha((unsigned char)*at) || *at == '_')) {
        at++;
    }
    bool has_role = *text.begin == '[' && at > text.begin + 1;
    return has_role ? rs_pattern_match(&role_number, (struct rs_slice){at, text.end}, capture) : NULL;
}

/* No prefix has a bracket of its own kind inside it, so a pattern cannot run on into the message. */
static const char *match_bracket(struct rs_slice text, struct rs_log_capture *capture)
{
    if (text.begin == text.end || (*text.begin != '[' && *text.begin != '(')) {
        return NULL;
    }
    const char *close = memchr(text.begin, *text.begin == '[' ? ']' : ')', rs_slice_length(text));
    if (close == NULL) {
        return NULL;
    }
    if (!rs_slice_starts_with(text, "[TC]")) {
        bool has_stream = rs_slice_starts_with((struct rs_slice){close, text.end}, "]<std");
        text.end = close + RS_MIN((size_t)(text.end - close), strlen(has_stream ? "]<stderr>:" : "]:"));
    }
    int64_t outer_rank = capture->record.rank;
    const char *end = NULL;
    for (size_t i = 0; end == NULL && i < RS_COUNT_OF(brackets); i++) {
        end = rs_pattern_match(&brackets[i], text, capture);
    }
    /* A role can be named "rank" too. */
    if (end != NULL && outer_rank != RS_UNKNOWN && rs_slice_starts_with(text, "[rank")) {
        capture->record.local_rank = outer_rank;
    }
    return end != NULL ? end : match_role(text, capture);
}

/* pdsh's "host: ". A word without a digit is more likely a program's name. */
static const char *match_host_label(struct rs_slice text, struct rs_log_capture *capture)
{
    const char *end = rs_word_end(text.begin, text.end);
    bool has_digit = false;
    for (const char *at = text.begin; at < end; at++) {
        has_digit |= rs_is_digit(*at);
    }
    bool is_exception = rs_slice_find((struct rs_slice){text.begin, end}, "Error") != NULL;
    if (!has_digit || is_exception || !rs_slice_starts_with((struct rs_slice){end, text.end}, ": ")) {
        return NULL;
    }
    capture->record.host = rs_log_capture_text(capture, (struct rs_slice){text.begin, end});
    return end + strlen(": ");
}

static const char *read_label(struct rs_slice line, struct rs_log_capture *capture)
{
    struct rs_slice text = line;
    while (text.begin < text.end && *text.begin == ' ') {
        text.begin++;
    }
    const char *end = rs_pattern_match(&srun_label, text, capture);
    end = end != NULL ? end : rs_pattern_match(&mpich_label, line, capture);
    end = end != NULL ? end : match_host_label(line, capture);
    return end != NULL ? end : line.begin;
}

static const char *skip_digits_back(const char *limit, const char *at)
{
    while (at > limit && rs_is_digit(at[-1])) {
        at--;
    }
    return at;
}

/* Where "host:pid:tid" begins, if it ends just before " [device]" at `bracket`. */
static struct rs_slice process_before(const char *limit, const char *bracket)
{
    struct rs_slice process = {bracket - 1, bracket - 1};
    for (int numbers = 0; numbers < 2; numbers++) {
        const char *digits = skip_digits_back(limit, process.begin);
        if (digits == process.begin || digits == limit || digits[-1] != ':') {
            return (struct rs_slice){bracket, bracket};
        }
        process = (struct rs_slice){digits - 1, numbers == 0 ? digits - 1 : process.end};
    }
    process.begin = rs_word_begin(limit, process.begin);
    return process;
}

struct rs_slice rs_log_nccl_process(struct rs_slice line, const char *message)
{
    const char *limit = message - RS_MIN(message - line.begin, MAX_PREFIX_BYTES);
    for (const char *at = message; (at = memrchr(limit, '[', (size_t)(at - limit))) != NULL && at > limit;) {
        struct rs_slice process = process_before(limit, at);
        if (at[-1] == ' ' && process.begin < process.end) {
            return process;
        }
    }
    return (struct rs_slice){message, message};
}

static void learn(struct rs_log_capture *capture, const struct rs_log_line *prefix)
{
    struct rs_log_line *record = &capture->record;
#define LEARN_NUMBER(member) record->member = record->member != RS_UNKNOWN ? record->member : prefix->member
#define LEARN_TEXT(member) record->member = record->member != NULL ? record->member : prefix->member
    LEARN_NUMBER(rank);
    LEARN_NUMBER(local_rank);
    LEARN_NUMBER(task);
    LEARN_NUMBER(pid);
    LEARN_NUMBER(device);
    LEARN_NUMBER(comm_rank);
    LEARN_TEXT(host);
    LEARN_TEXT(comm);
}

void rs_log_read_writer(struct rs_slice line, const char *message, struct rs_log_capture *capture)
{
    struct rs_log_line own = capture->record;
    capture->record.rank = RS_UNKNOWN;
    read_label(line, capture);
    struct rs_slice before = {message - RS_MIN(message - line.begin, MAX_PREFIX_BYTES), message};
    for (const char *at = before.begin; at < message;) {
        const char *end = *at == '[' || *at == '(' ? match_bracket((struct rs_slice){at, message}, capture) : NULL;
        at = end != NULL ? end : at + 1;
    }
    struct rs_slice process = rs_log_nccl_process(line, message);
    if (process.begin < process.end) {
        rs_pattern_match(&nccl_process, (struct rs_slice){process.begin, message}, capture);
    }
    const char *kernel = rs_slice_find(before, " kernel: ");
    if (kernel != NULL) {
        capture->record.host =
            rs_log_capture_text(capture, (struct rs_slice){rs_word_begin(line.begin, kernel), kernel});
    }
    struct rs_log_line prefix = capture->record;
    capture->record = own;
    learn(capture, &prefix);
}

static bool has_form(struct rs_slice text, const char *form)
{
    size_t length = strlen(form);
    for (size_t i = 0; i < length; i++) {
        if (i == rs_slice_length(text) || (form[i] == '0' ? !rs_is_digit(text.begin[i]) : text.begin[i] != form[i])) {
            return false;
        }
    }
    return true;
}

const char *rs_log_strip_prefixes(struct rs_slice line, struct rs_log_capture *capture)
{
    line.begin = read_label(line, capture);
    for (;;) {
        const char *end = match_bracket(line, capture);
        if (end == NULL && has_form(line, "0000-00-00T" CLOCK_FORM)) {
            end = memchr(line.begin, ' ', rs_slice_length(line));
        }
        if (end == NULL) {
            return line.begin;
        }
        line.begin = end + (end < line.end && *end == ' ');
    }
}

static int64_t two_digits(const char *at)
{
    return (at[0] - '0') * DECIMAL + (at[1] - '0');
}

/* The day of a leap year, from 0, of the date that ends just before a clock: "E1225", "2026-12-25" or "Dec 25". */
static int64_t read_day(struct rs_slice text)
{
    static const char names[] = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec ";
    static const int days_before[MONTHS] = {0, 31, 60, 91, 121, 152, 182, 213, 244, 274, 305, 335};
    const size_t name_bytes = strlen("Jan ");
    if (rs_slice_length(text) < strlen("E101") || !rs_is_digit(text.end[-1])) {
        return RS_UNKNOWN;
    }
    const char *at = text.end - 2;
    int64_t day = rs_is_digit(*at) ? two_digits(at) : at[1] - '0';
    int64_t month = 0;
    const char *month_end = at - (at[-1] == '-');
    const char *digits = skip_digits_back(text.begin, month_end);
    if (digits < month_end) {
        month = month_end - digits == 1 ? *digits - '0' : two_digits(month_end - 2);
    } else if ((size_t)(at - text.begin) >= name_bytes) {
        const char *name = memmem(names, strlen(names), at - name_bytes, name_bytes);
        month = name != NULL ? (name - names) / (int64_t)name_bytes + 1 : 0;
    }
    bool is_date = month >= 1 && month <= MONTHS && day >= 1 && day <= LONGEST_MONTH;
    return is_date ? days_before[month - 1] + day - 1 : RS_UNKNOWN;
}

/* torchrun's "15:21:14.635000 13103 torch/distributed/...". */
static int64_t read_launcher_pid(struct rs_slice text)
{
    const char *end = rs_slice_find(text, " torch/");
    end = end != NULL ? end : rs_slice_find(text, " site-packages/");
    const char *digits = end != NULL ? skip_digits_back(text.begin, end) : NULL;
    return digits != end ? strtoll(digits, NULL, DECIMAL) % RS_MAX_BYTES : RS_UNKNOWN;
}

void rs_log_read_clock(struct rs_slice line, const char *message, struct rs_log_line *record)
{
    const char *limit = message - RS_MIN(message - line.begin, MAX_PREFIX_BYTES);
    for (const char *at = message; at > limit + 1; at--) {
        const char *clock = at - 1;
        int64_t day = has_form((struct rs_slice){clock, message}, CLOCK_FORM)
                          ? read_day((struct rs_slice){limit, clock - 1})
                          : RS_UNKNOWN;
        if (day != RS_UNKNOWN) {
            record->clock_s = day * SECONDS_PER_DAY + two_digits(clock) * SECONDS_PER_HOUR +
                              two_digits(clock + strlen("00:")) * SECONDS_PER_MINUTE +
                              two_digits(clock + strlen("00:00:"));
            record->parent = read_launcher_pid((struct rs_slice){clock, message});
            return;
        }
    }
}

uint64_t rs_log_writer_key(const struct rs_log_line *record)
{
    if (record->rank != RS_UNKNOWN) {
        return (uint64_t)record->rank + 1;
    }
    if (record->local_rank == RS_UNKNOWN && record->task == RS_UNKNOWN && record->pid == RS_UNKNOWN &&
        record->host == NULL) {
        return 0;
    }
    uint64_t key = record->host != NULL ? rs_hash_bytes(record->host, strlen(record->host)) : rs_hash_mix(0, 0);
    return rs_hash_mix(rs_hash_mix(rs_hash_mix(key, record->local_rank), record->task), record->pid);
}
