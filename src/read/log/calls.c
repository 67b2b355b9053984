#include "read/log/calls.h"

#include "base/hash.h"
#include "read/log/prefix.h"

/* A host runs some calls ahead of one that is stuck. A log of many ranks keeps only the last two of each. */
#define DEEP_RINGS 512
#define DEEP_RING_CALLS 32
#define SHALLOW_RING_CALLS 2
#define MAX_RINGS 16384

void rs_log_calls_add(struct rs_log_calls *calls, const struct rs_log_line *record, struct rs_slice line,
                      const char *message)
{
    struct rs_slice process = rs_log_nccl_process(line, message);
    if (process.begin == process.end || record->name == NULL || strcmp(record->name, "Send") == 0 ||
        strcmp(record->name, "Recv") == 0) {
        return;
    }
    struct rs_key key = {rs_hash_bytes(process.begin, rs_slice_length(process)), (uint64_t)record->handle};
    const int64_t *place = rs_map_find(&calls->places, key);
    if (place == NULL && calls->rings.count == MAX_RINGS) {
        return;
    }
    if (place == NULL) {
        int64_t capacity = calls->rings.count < DEEP_RINGS ? DEEP_RING_CALLS : SHALLOW_RING_CALLS;
        place = rs_map_put(&calls->places, key, (int64_t)calls->rings.count);
        RS_VEC_PUSH(&calls->rings, (struct rs_log_call_ring){rs_alloc(capacity, sizeof(struct rs_log_call)), capacity});
    }
    struct rs_log_call_ring *ring = &calls->rings.items[*place];
    struct rs_log_call *call = &ring->calls[ring->count & (ring->capacity - 1)];
    call->line = record->line;
    call->position = ++ring->count;
    call->length = (uint16_t)RS_MIN(line.end - process.begin, RS_LOG_CALL_BYTES);
    memcpy(call->text, process.begin, call->length);
}

void rs_log_calls_free(struct rs_log_calls *calls)
{
    RS_VEC_FOR (ring, &calls->rings) {
        free(ring->calls);
    }
    RS_VEC_FREE(&calls->rings);
    rs_map_free(&calls->places);
}
