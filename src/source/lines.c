#include "source/lines.h"

#include "read/ndjson/reader.h"
#include "source/framing.h"

#define LONGEST_RECORD (16 * RS_MIB)

struct rs_lines {
    struct rs_origin *origin;
    struct rs_ndjson_feed *feed;
    struct rs_out unfinished;
    struct rs_framing framing;
    bool is_skipping; /* the rest of a line that is too long */
};

struct rs_lines *rs_lines_new(struct rs_origin *origin)
{
    struct rs_lines *lines = rs_alloc(1, sizeof *lines);
    lines->origin = origin;
    lines->feed = rs_ndjson_feed_new(&origin->job);
    origin->format = rs_format_named("ndjson");
    return lines;
}

void rs_lines_free(struct rs_lines *lines)
{
    if (lines != NULL) {
        rs_ndjson_feed_free(lines->feed);
        rs_out_free(&lines->unfinished);
        free(lines);
    }
}

void rs_lines_settle(struct rs_lines *lines)
{
    rs_ndjson_feed_settle(lines->feed);
}

static void note(struct rs_lines *lines, const char *trouble)
{
    rs_job_note(&lines->origin->job, RS_NOTE_DOUBT, "%s: %s", lines->origin->path, trouble);
}

static void take_unfinished(struct rs_lines *lines)
{
    if (rs_ndjson_feed_lines(lines->feed, rs_out_text(&lines->unfinished), lines->unfinished.length) > 0) {
        note(lines, "skipped lines that are not valid records");
    }
    rs_out_free(&lines->unfinished);
}

void rs_lines_take(struct rs_lines *lines, const char *bytes, size_t length)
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
        take_unfinished(lines);
        bytes = cut;
    }
    if (bytes < end) {
        rs_put_bytes(&lines->unfinished, bytes, end - bytes);
    }
    if (lines->unfinished.length > LONGEST_RECORD) {
        note(lines, "skipped a line of over 16 MiB");
        rs_out_free(&lines->unfinished);
        lines->framing = (struct rs_framing){0};
        lines->is_skipping = true;
    }
}
