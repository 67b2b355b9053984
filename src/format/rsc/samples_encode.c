#include "base/hash.h"
#include "format/rsc/samples.h"

/* This bounds what a reader of a time window must look back over, and what one damaged block can spoil. */
#define TABLE_LASTS_NS (5 * RS_MINUTE)
#define MOST_FRAMES 512
/* A frame and its two texts, for each line of a sample's two texts. */
#define MOST_ENTRIES_OF_A_SAMPLE (3 * MOST_FRAMES * 2)
#define MOST_FIELDS 64

struct sample_block {
    struct rs_sample_coder *coder;
    struct rs_out entries;
    struct rs_out rows;
    int64_t last_row[MOST_FIELDS];
};

/* The slot that has the entry, or the empty one where it would go. */
static uint16_t *slot_of(struct rs_sample_coder *coder, uint64_t hash)
{
    size_t at = hash % RS_COUNT_OF(coder->slots);
    while (coder->slots[at] != 0 && coder->hashes[coder->slots[at] - 1] != hash) {
        at = (at + 1) % RS_COUNT_OF(coder->slots);
    }
    return &coder->slots[at];
}

static uint32_t add_entry(struct rs_sample_coder *coder, uint64_t hash)
{
    *slot_of(coder, hash) = (uint16_t)(coder->count + 1);
    coder->hashes[coder->count] = hash;
    return ++coder->count;
}

static uint32_t text_entry(struct sample_block *block, const char *text, size_t length)
{
    uint64_t hash = rs_hash_bytes(text, length);
    uint32_t known = *slot_of(block->coder, hash);
    if (known != 0) {
        return known;
    }
    rs_wire_put(&block->entries, 2 * length);
    rs_put_bytes(&block->entries, text, length);
    return add_entry(block->coder, hash);
}

/* A line is cut at its last colon, so that the frames of a file share its path. */
static uint32_t frame_entry(struct sample_block *block, uint32_t caller, const char *line, size_t length)
{
    uint64_t hash = rs_hash_mix(rs_hash_bytes(line, length), caller);
    uint32_t known = *slot_of(block->coder, hash);
    if (known != 0) {
        return known;
    }
    const char *colon = memrchr(line, ':', length);
    size_t cut = colon != NULL ? (size_t)(colon + 1 - line) : 0;
    uint32_t start = text_entry(block, line, cut);
    uint32_t rest = text_entry(block, line + cut, length - cut);
    uint32_t number = add_entry(block->coder, hash);
    rs_wire_put(&block->entries, 2 * (uint64_t)(caller != 0 ? number - caller : 0) + 1);
    rs_wire_put(&block->entries, number - start);
    rs_wire_put(&block->entries, number - rest);
    return number;
}

static uint32_t stack_entry(struct sample_block *block, const char *stack)
{
    const char *ends[MOST_FRAMES];
    size_t count = 0;
    for (const char *line = stack; line != NULL && count < MOST_FRAMES;) {
        const char *end = strchrnul(line, '\n');
        if (end - stack >= RS_LONGEST_CODED_STACK) {
            break;
        }
        ends[count++] = end;
        line = *end != '\0' ? end + 1 : NULL;
    }
    uint32_t entry = 0;
    while (count-- > 0) {
        const char *line = count > 0 ? ends[count - 1] + 1 : stack;
        entry = frame_entry(block, entry, line, ends[count] - line);
    }
    return entry;
}

static void put_row(struct sample_block *block, const struct rs_sample *sample)
{
    const struct rs_kind *kind = &rs_kinds[RS_KIND_sample];
    int64_t changes[MOST_FIELDS];
    uint64_t changed = 0;
    for (size_t i = 0; i < kind->field_count; i++) {
        const struct rs_kind_field *field = &kind->fields[i];
        int64_t value =
            rs_field_is_text(field) ? stack_entry(block, rs_field_text(field, sample)) : rs_field_number(field, sample);
        changes[i] = rs_wrapping_sub(value, block->last_row[i]);
        changed |= (uint64_t)(changes[i] != 0) << i;
        block->last_row[i] = value;
    }
    rs_wire_put(&block->rows, changed);
    for (; changed != 0; changed &= changed - 1) {
        rs_wire_put_signed(&block->rows, changes[__builtin_ctzll(changed)]);
    }
}

static bool can_take(const struct rs_sample_coder *coder, const struct rs_sample *sample)
{
    uint64_t age_ns = (uint64_t)rs_wrapping_sub(sample->ns, coder->began_ns);
    return coder->count + MOST_ENTRIES_OF_A_SAMPLE <= RS_MAX_FRAME_ENTRIES && age_ns < (uint64_t)TABLE_LASTS_NS;
}

static void begin_table(struct rs_sample_coder *coder, uint16_t stream, int64_t ns)
{
    memset(coder->slots, 0, sizeof coder->slots);
    coder->count = 0;
    coder->stream = stream;
    coder->began_ns = ns;
}

/* Gives how many of the samples it took, which is at least one. */
static size_t put_block(struct rs_out *out, struct rs_sample_coder *coder, const struct rs_sample *samples,
                        size_t count)
{
    struct sample_block block = {coder, .last_row = {samples->ns}};
    struct rs_block_head head = {
        .type = RS_BLOCK_CODED_SAMPLES, .stream = coder->stream, .first_ns = samples->ns, .last_ns = samples->ns};
    uint32_t entries_before = coder->count;
    while (head.count < count && samples[head.count].ns >= head.first_ns && can_take(coder, &samples[head.count])) {
        head.last_ns = RS_MAX(head.last_ns, samples[head.count].ns);
        put_row(&block, &samples[head.count++]);
    }
    size_t begin = rs_block_begin(out);
    rs_wire_put_signed(out, rs_wrapping_sub(head.first_ns, coder->began_ns));
    rs_wire_put(out, entries_before);
    rs_wire_put(out, coder->count - entries_before);
    rs_put_bytes(out, block.entries.data, block.entries.length);
    rs_put_bytes(out, block.rows.data, block.rows.length);
    out->error = RS_MAX(out->error, RS_MAX(block.entries.error, block.rows.error));
    rs_block_end(out, begin, head);
    rs_out_free(&block.entries);
    rs_out_free(&block.rows);
    return head.count;
}

void rs_rsc_put_coded_samples(struct rs_out *out, struct rs_sample_coder *coder, uint16_t stream,
                              const struct rs_sample *samples, size_t count)
{
    for (size_t done = 0; done < count;) {
        if (coder->count == 0 || coder->stream != stream || !can_take(coder, &samples[done])) {
            begin_table(coder, stream, samples[done].ns);
        }
        done += put_block(out, coder, samples + done, RS_MIN(count - done, RS_MAX_CODED_SAMPLES));
    }
}
