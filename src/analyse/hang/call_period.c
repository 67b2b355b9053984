#include "analyse/hang/call_period.h"

#include "analyse/hang/difference.h"
#include "base/hash.h"

/* Several steps of the largest models. */
#define MAX_HISTORY 32768
#define ENOUGH_LIKENESS 16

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
    uint64_t *past = rs_alloc(count, sizeof *past);
    for (uint32_t back = 0; back < count; back++) {
        past[back] = signature(state->program.items[position - 1 - back], likeness);
    }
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
    /* A short likeness is chance, unless it is all that there could be. */
    bool is_repeat = longest >= RS_MIN(repeat.period, ENOUGH_LIKENESS) || repeat.period + longest == count;
    if (repeat.period > 0 && (!is_repeat || state->program.items[position - repeat.period]->state != RS_STATE_DONE)) {
        repeat = (struct rs_call_period){0};
    }
    free(lengths);
    free(past);
    return repeat;
}
