/*
 * Sampled q-gram filtering. An anchor of GRAM + STRIDE - 1 bytes covers a gram that starts at a multiple of STRIDE, so
 * only those grams of a line are looked up, among the first STRIDE grams of every anchor.
 */
#include "read/log/finder.h"

#include <assert.h>
#include <pthread.h>

#define GRAM sizeof(uint64_t)
#define STRIDE (RS_LOG_MIN_ANCHOR - GRAM + 1)
#define BUCKET_BITS 16
#define MAX_MESSAGES UINT8_MAX
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

struct gram_entry {
    uint64_t gram;
    uint16_t next; /* 1 plus an index, or 0 */
    uint8_t message;
    uint8_t offset; /* of the gram in the anchor */
};

static struct rs_pattern patterns[MAX_MESSAGES];
static struct gram_entry entries[MAX_MESSAGES * STRIDE];
static uint16_t buckets[1 << BUCKET_BITS];

static uint64_t gram_at(const char *at)
{
    uint64_t gram = 0;
    memcpy(&gram, at, sizeof gram);
    return gram;
}

static uint16_t *bucket_of(uint64_t gram)
{
    return &buckets[gram * GOLDEN_RATIO >> (64 - BUCKET_BITS)];
}

/* The end of a literal is indexed, since many messages begin alike. */
static void build(void)
{
    assert(rs_log_message_count <= MAX_MESSAGES);
    uint16_t count = 0;
    for (size_t message = 0; message < rs_log_message_count; message++) {
        rs_pattern_compile(&patterns[message], rs_log_messages[message].pattern);
        const struct rs_pattern_token *anchor = &patterns[message].tokens[patterns[message].anchor];
        assert(anchor->length >= RS_LOG_MIN_ANCHOR);
        for (size_t offset = anchor->length - RS_LOG_MIN_ANCHOR; offset + GRAM <= anchor->length; offset++) {
            uint64_t gram = gram_at(anchor->literal + offset);
            entries[count++] = (struct gram_entry){gram, *bucket_of(gram), (uint8_t)message, (uint8_t)offset};
            *bucket_of(gram) = count;
        }
    }
}

void rs_log_prepare_finder(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build);
}

static size_t insert(struct rs_log_hit *hits, size_t count, struct rs_log_hit hit)
{
    size_t at = count;
    for (; at > 0 && hits[at - 1].message > hit.message; at--) {
        hits[at] = hits[at - 1];
    }
    hits[at] = hit;
    return count + 1;
}

static RS_OUT_OF_LINE size_t add_hits(struct rs_slice line, const char *at, const bool *skipped,
                                      struct rs_log_hit *hits, size_t count)
{
    uint64_t gram = gram_at(at);
    for (uint16_t next = *bucket_of(gram); next != 0 && count < RS_LOG_MAX_HITS; next = entries[next - 1].next) {
        const struct gram_entry *entry = &entries[next - 1];
        if (entry->gram != gram || skipped[entry->message]) {
            continue;
        }
        const struct rs_pattern *pattern = &patterns[entry->message];
        const struct rs_pattern_token *anchor = &pattern->tokens[pattern->anchor];
        if (at - line.begin >= entry->offset && line.end - at >= anchor->length - entry->offset &&
            memcmp(at - entry->offset, anchor->literal, anchor->length) == 0) {
            count =
                insert(hits, count, (struct rs_log_hit){&rs_log_messages[entry->message], pattern, at - entry->offset});
        }
    }
    return count;
}

size_t rs_log_find(struct rs_slice line, const bool *skipped, struct rs_log_hit hits[RS_LOG_MAX_HITS])
{
    size_t count = 0;
    size_t length = rs_slice_length(line);
    for (size_t at = 0; at + GRAM <= length; at += STRIDE) {
        if (RS_UNLIKELY(*bucket_of(gram_at(line.begin + at)) != 0)) {
            count = add_hits(line, line.begin + at, skipped, hits, count);
        }
    }
    return count;
}
