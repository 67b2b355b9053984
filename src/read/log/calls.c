#include "read/log/calls.h"

#include "base/hash.h"
#include "read/log/prefix.h"

/* A host runs some calls ahead of one that is stuck. A log of many ranks keeps only the last two of each. */
#define DEEP_RINGS 512
#define DEEP_RING_CALLS 32
#define SHALLOW_RING_CALLS 2
#define MAX_RINGS 16384
#define COUNT_LABEL ": opCount "

/* In "AllReduce: opCount 4b0", which ends at the anchor. */
static struct rs_slice find_operation(struct rs_slice line, const char *anchor)
{
    const char *count = rs_word_begin(line.begin, anchor);
    const char *end = count - RS_MIN((size_t)(count - line.begin), strlen(COUNT_LABEL));
    bool is_there = rs_slice_starts_with((struct rs_slice){end, count}, COUNT_LABEL);
    return (struct rs_slice){is_there ? rs_word_begin(line.begin, end) : end, end};
}

/* In "comm 0x55aa [nranks=8]", which follows the anchor. */
static struct rs_slice find_handle(struct rs_slice line, const char *anchor)
{
    const char *bracket = memchr(anchor, '[', (size_t)(line.end - anchor));
    if (bracket == NULL || !rs_slice_starts_with((struct rs_slice){bracket - 1, line.end}, " [nranks=")) {
        return (struct rs_slice){anchor, anchor};
    }
    return (struct rs_slice){rs_word_begin(anchor, bracket - 1), bracket - 1};
}

bool rs_log_calls_add(struct rs_log_calls *calls, struct rs_slice line, int64_t number, const char *anchor)
{
    struct rs_slice operation = find_operation(line, anchor);
    struct rs_slice handle = find_handle(line, anchor);
    struct rs_slice process = rs_log_nccl_process(line, operation.begin);
    if (operation.begin == operation.end || handle.begin == handle.end || process.begin == process.end) {
        return false;
    }
    if (rs_slice_starts_with(operation, "Send") || rs_slice_starts_with(operation, "Recv")) {
        return true;
    }
    struct rs_key key = {rs_hash_bytes(process.begin, rs_slice_length(process)),
                         rs_hash_bytes(handle.begin, rs_slice_length(handle))};
    const int64_t *place = rs_map_find(&calls->places, key);
    if (place == NULL && calls->rings.count == MAX_RINGS) {
        return true;
    }
    if (place == NULL) {
        int64_t capacity = calls->rings.count < DEEP_RINGS ? DEEP_RING_CALLS : SHALLOW_RING_CALLS;
        place = rs_map_put(&calls->places, key, (int64_t)calls->rings.count);
        RS_VEC_PUSH(&calls->rings, (struct rs_log_call_ring){rs_alloc(capacity, sizeof(struct rs_log_call)), capacity});
    }
    struct rs_log_call_ring *ring = &calls->rings.items[*place];
    struct rs_log_call *call = &ring->calls[ring->count & (ring->capacity - 1)];
    call->line = number;
    call->position = ++ring->count;
    call->length = (uint16_t)RS_MIN(line.end - process.begin, RS_LOG_CALL_BYTES);
    memcpy(call->text, process.begin, call->length);
    return true;
}

void rs_log_calls_free(struct rs_log_calls *calls)
{
    RS_VEC_FOR (ring, &calls->rings) {
        free(ring->calls);
    }
    RS_VEC_FREE(&calls->rings);
    rs_map_free(&calls->places);
}
