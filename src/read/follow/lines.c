#include "read/follow/lines.h"

#include "base/intern.h"
#include "read/ndjson/reader.h"

#define LONGEST_LINE (16 * RS_MIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* What is known of one of the feed's ranks. */
struct speaker {
    struct rs_key key;
    int64_t alive_ns;
    int64_t exit_ns;
};

struct rs_live_lines {
    const char *name;
    struct rs_job job; /* never sealed, so its ranks stay in the order of `speakers` */
    struct rs_ndjson_feed *feed;
    RS_VEC(struct speaker) speakers;
    struct rs_map namesakes;
    struct rs_out unfinished;
    bool has_begun;
    bool is_skipping; /* the rest of a line that is too long */
};

struct rs_live_lines *rs_live_lines_new(const char *name)
{
    struct rs_live_lines *lines = rs_alloc(1, sizeof *lines);
    lines->name = rs_intern(name);
    lines->feed = rs_ndjson_feed_new(&lines->job);
    return lines;
}

void rs_live_lines_free(struct rs_live_lines *lines)
{
    rs_ndjson_feed_free(lines->feed);
    rs_job_free(&lines->job);
    RS_VEC_FREE(&lines->speakers);
    rs_map_free(&lines->namesakes);
    rs_out_free(&lines->unfinished);
    free(lines);
}

/* The feed can tell a restart of a rank that names no process, and its key must then differ. */
static void add_speaker(struct rs_live_lines *lines, struct rs_rank *rank)
{
    rank->path = lines->name;
    rank->source = rs_reader_ndjson.name;
    struct rs_key key = rs_live_process_key(rank);
    key.high += (*rs_map_put(&lines->namesakes, key, 0))++;
    RS_VEC_PUSH(&lines->speakers, (struct speaker){key, RS_NO_TIME, RS_NO_TIME});
}

static void pass_on(struct rs_live_lines *lines, struct rs_live_window *window)
{
    rs_ndjson_feed_settle(lines->feed);
    for (size_t i = 0; i < lines->job.ranks.count; i++) {
        struct rs_rank *rank = lines->job.ranks.items[i];
        if (i == lines->speakers.count) {
            add_speaker(lines, rank);
        }
        struct speaker *speaker = &lines->speakers.items[i];
        bool has_beaten = rank->alive_ns != speaker->alive_ns || rank->exit_ns != speaker->exit_ns;
        if (has_beaten || rank->ops.count > 0 || rank->gaps.count > 0) {
            *speaker = (struct speaker){speaker->key, rank->alive_ns, rank->exit_ns};
            rs_live_window_take(window, speaker->key, rank, false);
        }
    }
}

static void take_whole_lines(struct rs_live_lines *lines, const char *text, size_t length,
                             struct rs_live_window *window)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    size_t skipped = !lines->has_begun && length >= mark && memcmp(text, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
    lines->has_begun = true;
    if (rs_ndjson_feed_lines(lines->feed, text + skipped, length - skipped) > 0) {
        rs_job_note(&window->job, RS_NOTE_DOUBT, "%s: skipped lines that are not valid records", lines->name);
    }
    pass_on(lines, window);
}

/* A file may end without a line break, and must not wait for one. */
static bool closes_its_braces(const char *text, const char *end)
{
    int64_t depth = 0;
    bool in_string = false;
    for (; text < end; text++) {
        in_string ^= *text == '"';
        depth += in_string ? 0 : (*text == '{') - (*text == '}');
        text += *text == '\\' && text + 1 < end;
    }
    return depth == 0 && !in_string;
}

static void take_unfinished(struct rs_live_lines *lines, struct rs_live_window *window)
{
    take_whole_lines(lines, rs_out_text(&lines->unfinished), lines->unfinished.length, window);
    rs_out_free(&lines->unfinished);
}

void rs_live_lines_pause(struct rs_live_lines *lines, struct rs_live_window *window)
{
    const char *text = lines->unfinished.data;
    size_t length = lines->unfinished.length;
    if (length > 0 && text[length - 1] == '}' && closes_its_braces(text, text + length)) {
        take_unfinished(lines, window);
    }
}

void rs_live_lines_take(struct rs_live_lines *lines, const char *bytes, size_t length, struct rs_live_window *window)
{
    const char *end = bytes + length;
    if (lines->is_skipping) {
        bytes = memchr(bytes, '\n', length);
        lines->is_skipping = bytes == NULL;
        if (lines->is_skipping) {
            return;
        }
    }
    const char *last_break = memrchr(bytes, '\n', end - bytes);
    last_break = last_break != NULL ? last_break : memrchr(bytes, '\r', end - bytes);
    if (last_break != NULL) {
        rs_put_bytes(&lines->unfinished, bytes, last_break + 1 - bytes);
        take_unfinished(lines, window);
        bytes = last_break + 1;
    }
    if (bytes < end) {
        rs_put_bytes(&lines->unfinished, bytes, end - bytes);
    }
    if (lines->unfinished.length > LONGEST_LINE) {
        rs_job_note(&window->job, RS_NOTE_DOUBT, "%s: skipped a line of over 16 MiB", lines->name);
        rs_out_free(&lines->unfinished);
        lines->is_skipping = true;
    }
}
