#include "analyse/hang/history.h"

#include "analyse/hang/difference.h"
#include "analyse/hang/thresholds.h"
#include "base/hash.h"

/* Several steps of the largest models. */
#define MAX_HISTORY 32768
#define HASH_BASE UINT64_C(0x9e3779b97f4a7c15)

static uint64_t signature(const struct rs_op *op, enum rs_likeness likeness)
{
    bool exact = likeness == RS_LIKE_EXACTLY;
    uint64_t hash = rs_hash_mix(rs_hash_mix(0, op->comm), op->kind);
    if (exact || rs_kind_has_peer(op->kind)) {
        hash = rs_hash_mix(hash, (uint64_t)op->peer);
    }
    if (exact && (rs_kind_has_one_size(op->kind) || rs_kind_has_peer(op->kind))) {
        hash = rs_hash_mix(rs_hash_mix(hash, (uint64_t)op->bytes), op->dtype);
    }
    return hash;
}

/* The signatures of the calls before a position, latest first. The caller frees them. */
static uint64_t *list_past(const struct rs_rank_state *state, uint32_t position, uint32_t count,
                           enum rs_likeness likeness)
{
    uint64_t *past = rs_alloc(count, sizeof *past);
    for (uint32_t back = 0; back < count; back++) {
        past[back] = signature(state->program.items[position - 1 - back], likeness);
    }
    return past;
}

/* The Z algorithm: for each shift, how far the list agrees with itself. The caller frees the result. */
static uint32_t *self_agreement(const uint64_t *items, uint32_t count)
{
    uint32_t *lengths = rs_alloc(count, sizeof *lengths);
    uint32_t box_start = 0;
    uint32_t box_end = 0;
    for (uint32_t shift = 1; shift < count; shift++) {
        uint32_t length = shift < box_end ? RS_MIN(box_end - shift, lengths[shift - box_start]) : 0;
        while (shift + length < count && items[length] == items[shift + length]) {
            length++;
        }
        lengths[shift] = length;
        if (shift + length > box_end) {
            box_start = shift;
            box_end = shift + length;
        }
    }
    return lengths;
}

struct rs_call_period rs_call_period_at(const struct rs_rank_state *state, uint32_t position, enum rs_likeness likeness)
{
    uint32_t count = RS_MIN(position, MAX_HISTORY);
    uint64_t *past = list_past(state, position, count, likeness);
    uint32_t *lengths = self_agreement(past, count);
    bool has_called = position < state->program.count;
    uint64_t called = has_called ? signature(state->program.items[position], likeness) : 0;
    struct rs_call_period repeat = {0};
    uint32_t longest = 0;
    for (uint32_t period = 1; period < count; period++) {
        bool differs = has_called && past[period - 1] != called;
        if (lengths[period] > longest || (lengths[period] == longest && repeat.broken && !differs)) {
            longest = lengths[period];
            repeat = (struct rs_call_period){.period = period, .broken = differs};
        }
    }
    /* A short match is chance, unless it covers a whole period or the whole history. */
    bool is_repeat = longest >= RS_MIN(repeat.period, RS_REPEAT_CALLS) || repeat.period + longest == count;
    if (repeat.period > 0 && (!is_repeat || state->program.items[position - repeat.period]->state != RS_STATE_DONE)) {
        repeat = (struct rs_call_period){0};
    }
    free(lengths);
    free(past);
    return repeat;
}

/* A polynomial rolling hash, which compares any two stretches of a list in constant time. */
struct prefix_hash {
    uint64_t hash;  /* of the items before this one */
    uint64_t power; /* the base, to the power of their count */
};

static struct prefix_hash *hash_prefixes(const uint64_t *items, uint32_t count)
{
    struct prefix_hash *prefixes = rs_alloc(count + 1, sizeof *prefixes);
    prefixes[0].power = 1;
    for (uint32_t i = 0; i < count; i++) {
        prefixes[i + 1] = (struct prefix_hash){prefixes[i].hash * HASH_BASE + items[i], prefixes[i].power * HASH_BASE};
    }
    return prefixes;
}

static uint64_t hash_of(const struct prefix_hash *prefixes, uint32_t first, uint32_t length)
{
    return prefixes[first + length].hash - prefixes[first].hash * prefixes[length].power;
}

/*
 * Read backwards, the calls since a skip repeat with a period that is one too short, and those before it with the
 * true one. The skip is accepted if that explains a whole earlier period, and more than any period does without it.
 */
static const struct rs_op *find_skip(const struct rs_rank_state *state, uint32_t end, enum rs_likeness likeness)
{
    uint32_t count = RS_MIN(end, MAX_HISTORY);
    uint64_t *past = list_past(state, end, count, likeness);
    uint32_t *lengths = self_agreement(past, count);
    struct prefix_hash *prefixes = hash_prefixes(past, count);
    uint32_t longest = 0;
    for (uint32_t shift = 1; shift < count; shift++) {
        longest = RS_MAX(longest, lengths[shift]);
    }
    const struct rs_op *skipped = NULL;
    for (uint32_t period = 2; period < count && skipped == NULL; period++) {
        uint32_t since = lengths[period - 1];
        uint32_t needed = RS_MAX(period, longest + 1 - since);
        if (since > 0 && since + period + needed <= count &&
            hash_of(prefixes, since, needed) == hash_of(prefixes, since + period, needed)) {
            skipped = state->program.items[end - since - period];
        }
    }
    free(prefixes);
    free(lengths);
    free(past);
    return skipped;
}

static const struct rs_op *find_skip_before(const struct rs_rank_state *state, uint32_t end)
{
    const struct rs_op *skipped = find_skip(state, end, RS_LIKE_EXACTLY);
    return skipped != NULL ? skipped : find_skip(state, end, RS_LIKE_IN_SHAPE);
}

/* A host can enqueue more than a period beyond the call in which its GPU is stuck. */
const struct rs_op *rs_find_skipped_call(const struct rs_rank_state *state)
{
    const struct rs_op *skipped = find_skip_before(state, (uint32_t)state->program.count);
    return skipped != NULL || state->unfinished.count < 2
               ? skipped
               : find_skip_before(state, state->unfinished.items[0].position + 1);
}

static bool is_same_point(const struct rs_rank_state *state, size_t a, size_t b)
{
    const struct rs_op *const *calls = state->program.items;
    return signature(calls[a], RS_LIKE_IN_SHAPE) == signature(calls[b], RS_LIKE_IN_SHAPE) &&
           signature(calls[a - 1], RS_LIKE_IN_SHAPE) == signature(calls[b - 1], RS_LIKE_IN_SHAPE);
}

int64_t rs_usual_duration(const struct rs_rank_state *state, uint32_t position)
{
    int64_t longest_ns = 0;
    for (size_t earlier = rs_warm_up_calls(state->rank); earlier < position; earlier++) {
        const struct rs_op *op = state->program.items[earlier];
        bool is_unfinished = state->unfinished.count > 0 && earlier >= state->unfinished.items[0].position;
        if (op->state == RS_STATE_DONE && !is_unfinished && is_same_point(state, earlier, position)) {
            longest_ns = RS_MAX(longest_ns, rs_op_duration(op));
        }
    }
    return longest_ns;
}

int64_t rs_usual_pause(const struct rs_rank_state *state, uint32_t comm, uint8_t kind)
{
    int64_t longest_ns = 0;
    for (size_t earlier = rs_warm_up_calls(state->rank); earlier + 1 < state->program.count; earlier++) {
        const struct rs_op *op = state->program.items[earlier];
        const struct rs_op *next = state->program.items[earlier + 1];
        bool is_awaited = rs_op_comm(state->rank, next) == comm && (next->kind == kind || next->kind == RS_OP_SENDRECV);
        if (is_awaited && rs_op_is_placed(op) && rs_op_is_dated(next) &&
            is_same_point(state, earlier, state->program.count - 1)) {
            longest_ns = RS_MAX(longest_ns, rs_op_time(next) - op->end_ns);
        }
    }
    return longest_ns;
}
