#include "read/follow/lines.h"

#include "base/intern.h"
#include "read/follow/framing.h"
#include "read/ndjson/reader.h"

#define LONGEST_RECORD (16 * RS_MIB)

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
    struct rs_framing framing;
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

static void pass_on_ranks(struct rs_live_lines *lines, struct rs_live_window *window)
{
    rs_ndjson_feed_settle(lines->feed);
    for (size_t i = 0; i < lines->job.ranks.count; i++) {
        struct rs_rank *rank = lines->job.ranks.items[i];
        if (i == lines->speakers.count) {
            add_speaker(lines, rank);
        }
        struct speaker *speaker = &lines->speakers.items[i];
        bool has_beaten = rank->alive_ns != speaker->alive_ns || rank->exit_ns != speaker->exit_ns;
        if (has_beaten || rank->ops.count > 0 || !rs_records_are_empty(&rank->records)) {
            *speaker = (struct speaker){speaker->key, rank->alive_ns, rank->exit_ns};
            rs_live_window_take(window, speaker->key, rank, false);
        }
    }
}

/* Once passed on it is dropped, so that a note can expire. */
static void pass_on_job(struct rs_live_lines *lines, struct rs_live_window *window)
{
    if (lines->speakers.count > 0 && rs_live_window_learn(window, RS_VEC_LAST(&lines->speakers)->key, &lines->job)) {
        struct rs_job told = lines->job;
        lines->job = (struct rs_job){.ranks = told.ranks};
        memset(&told.ranks, 0, sizeof told.ranks);
        rs_job_free(&told);
    }
}

static void take_unfinished(struct rs_live_lines *lines, struct rs_live_window *window)
{
    int64_t invalid = rs_ndjson_feed_lines(lines->feed, rs_out_text(&lines->unfinished), lines->unfinished.length);
    rs_out_free(&lines->unfinished);
    pass_on_ranks(lines, window);
    pass_on_job(lines, window);
    if (invalid > 0) {
        rs_job_note(&window->job, RS_NOTE_DOUBT, "%s: skipped lines that are not valid records", lines->name);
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
    const char *cut = rs_framing_advance(&lines->framing, bytes, end - bytes);
    if (cut != NULL) {
        rs_put_bytes(&lines->unfinished, bytes, cut - bytes);
        take_unfinished(lines, window);
        bytes = cut;
    }
    if (bytes < end) {
        rs_put_bytes(&lines->unfinished, bytes, end - bytes);
    }
    if (lines->unfinished.length > LONGEST_RECORD) {
        rs_job_note(&window->job, RS_NOTE_DOUBT, "%s: skipped a line of over 16 MiB", lines->name);
        rs_out_free(&lines->unfinished);
        lines->framing = (struct rs_framing){0};
        lines->is_skipping = true;
    }
}
