#include "read/json/skim.h"

#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define BLOCK_BYTES 64
#define INLINE static inline __attribute__((always_inline))

/* One bit for each byte of a block. */
struct classes {
    uint64_t quote;
    uint64_t opener;
    uint64_t closer;
    uint64_t separator;
    uint64_t space;
    uint64_t numeric;
    uint64_t special; /* backslashes and control characters, which a plain string does not hold */
};

/* What one block hands to the next. */
struct carry {
    uint64_t in_string; /* all ones or none */
    uint64_t numeric;
    uint64_t after_value;
    uint64_t after_separator;
};

/* The first byte after each of `tokens` that is not a space. The addition ripples through each run of spaces. */
INLINE uint64_t next_token(uint64_t tokens, uint64_t space, uint64_t *carry)
{
    uint64_t rippled;
    bool overflowed = __builtin_add_overflow(tokens << 1 | *carry, space, &rippled);
    *carry = tokens >> 63 | overflowed;
    return rippled & ~space;
}

/* The bytes that break the rule that values and separators take turns, or that need the exact scanner. */
INLINE uint64_t find_doubts(const struct classes *is, uint64_t in_string, struct carry *carry)
{
    uint64_t outside = ~(in_string | is->quote);
    uint64_t numeric = is->numeric & outside;
    uint64_t separator = is->separator & outside;
    uint64_t within_number = numeric & (numeric << 1 | carry->numeric);
    uint64_t begins_value = (is->quote & in_string) | (is->opener & outside) | (numeric & ~within_number);
    uint64_t in_value_end = (is->quote & ~in_string) | (is->closer & outside) | numeric;
    uint64_t after_value = next_token(in_value_end, is->space, &carry->after_value);
    uint64_t after_separator = next_token(separator, is->space, &carry->after_separator);
    uint64_t known = is->opener | is->closer | is->separator | is->space | is->numeric;
    carry->numeric = numeric >> 63;
    return (after_value & begins_value) | (separator & ~after_value) | (after_separator & ~begins_value) |
           (outside & ~known) | (in_string & is->special);
}

/* The bit of the closer that brings `depth` to zero, or 0. */
INLINE uint64_t find_last_closer(uint64_t openers, uint64_t closers, int depth)
{
    for (; closers != 0; closers &= closers - 1) {
        uint64_t closer = closers & -closers;
        if (--depth + __builtin_popcountll(openers & (closer - 1)) == 0) {
            return closer;
        }
    }
    return 0;
}

/* Inlined into each variant, with its two functions. */
INLINE size_t skim(const char *text, int max_depth, size_t *doubt_at, struct classes (*classify)(const char *),
                   uint64_t (*prefix_xor)(uint64_t))
{
    struct carry carry = {0};
    int depth = 0;
    for (size_t at = 0;; at += BLOCK_BYTES) {
        struct classes is = classify(text + at);
        uint64_t in_string = prefix_xor(is.quote) ^ carry.in_string;
        carry.in_string = (uint64_t)((int64_t)in_string >> 63);
        uint64_t doubts = find_doubts(&is, in_string, &carry);
        uint64_t openers = is.opener & ~in_string;
        uint64_t closers = is.closer & ~in_string;
        int deepest = depth + __builtin_popcountll(openers);
        int closed = __builtin_popcountll(closers);
        uint64_t last = closed >= depth ? find_last_closer(openers, closers, depth) : 0;
        if (RS_UNLIKELY((doubts & (last ^ (last - 1))) != 0 || deepest > max_depth)) {
            *doubt_at = at + (doubts != 0 ? (size_t)__builtin_ctzll(doubts) : 0);
            return 0;
        }
        if (last != 0) {
            return at + (size_t)__builtin_ctzll(last) + 1;
        }
        depth = deepest - closed;
    }
}

/* The portable variant uses the compiler's own vectors, which become SSE2, NEON or plain words. */

typedef uint8_t bytes16 __attribute__((vector_size(16)));
typedef int8_t truths16 __attribute__((vector_size(16)));

INLINE uint64_t bits_of(truths16 truths)
{
    const uint64_t one_bit_each = UINT64_C(0x8040201008040201);
    const uint64_t sum_of_bytes = UINT64_C(0x0101010101010101);
    uint64_t halves[2];
    memcpy(halves, &truths, sizeof halves);
    return (halves[0] & one_bit_each) * sum_of_bytes >> 56 | (halves[1] & one_bit_each) * sum_of_bytes >> 56 << 8;
}

/* Setting bit 5 turns square brackets into braces. '/' lies among the numeric characters, and does no harm there. */
INLINE struct classes classify_portable(const char *block)
{
    struct classes is = {0};
    for (size_t at = 0; at < BLOCK_BYTES; at += sizeof(bytes16)) {
        bytes16 bytes;
        memcpy(&bytes, block + at, sizeof bytes);
        is.quote |= bits_of(bytes == '"') << at;
        is.opener |= bits_of((bytes | 0x20) == '{') << at;
        is.closer |= bits_of((bytes | 0x20) == '}') << at;
        is.separator |= bits_of((bytes == ',') | (bytes == ':')) << at;
        is.space |= bits_of((bytes == ' ') | (bytes == '\n') | (bytes == '\r') | (bytes == '\t')) << at;
        is.numeric |= bits_of((bytes >= '-') & (bytes <= '9')) << at;
        is.special |= bits_of((bytes < ' ') | (bytes == '\\')) << at;
    }
    return is;
}

INLINE uint64_t prefix_xor_portable(uint64_t bits)
{
    for (int shift = 1; shift < BLOCK_BYTES; shift *= 2) {
        bits ^= bits << shift;
    }
    return bits;
}

size_t rs_json_skim_portable(const char *text, int max_depth, size_t *doubt_at)
{
    return skim(text, max_depth, doubt_at, classify_portable, prefix_xor_portable);
}

#ifdef __x86_64__

#define AVX2 __attribute__((target("avx2,bmi,bmi2,pclmul,popcnt")))

typedef uint8_t bytes32 __attribute__((vector_size(32)));
typedef int8_t truths32 __attribute__((vector_size(32)));

AVX2 INLINE uint64_t mask_of(truths32 truths)
{
    return (uint32_t)_mm256_movemask_epi8((__m256i)truths);
}

/* Whether each byte is the one that the table holds for its low four bits. */
AVX2 INLINE truths32 in_table(bytes32 bytes, const uint8_t table[16])
{
    __m256i both_lanes = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table));
    return (bytes32)_mm256_shuffle_epi8(both_lanes, (__m256i)bytes) == bytes;
}

AVX2 INLINE void classify_half(const char *block, int at, struct classes *is)
{
    static const uint8_t spaces[16] = {[' ' & 15] = ' ', ['\t'] = '\t', ['\n'] = '\n', ['\r'] = '\r'};
    static const uint8_t separators[16] = {[0] = 1, [',' & 15] = ',', [':' & 15] = ':'};
    bytes32 bytes = (bytes32)_mm256_loadu_si256((const __m256i *)(block + at));
    /* AVX2 compares signed bytes, so each range is first moved to end at the highest. */
    truths32 numeric = (truths32)(bytes + (INT8_MAX - '9')) > INT8_MAX - ('9' - '-') - 1;
    truths32 control = (truths32)(bytes + (INT8_MAX - ' ' + 1)) > INT8_MAX - ' ';
    is->quote |= mask_of(bytes == '"') << at;
    is->opener |= mask_of((bytes | 0x20) == '{') << at;
    is->closer |= mask_of((bytes | 0x20) == '}') << at;
    is->separator |= mask_of(in_table(bytes, separators)) << at;
    is->space |= mask_of(in_table(bytes, spaces)) << at;
    is->numeric |= mask_of(numeric) << at;
    is->special |= mask_of(control | (bytes == '\\')) << at;
}

AVX2 INLINE struct classes classify_avx2(const char *block)
{
    struct classes is = {0};
    classify_half(block, 0, &is);
    classify_half(block, sizeof(bytes32), &is);
    return is;
}

AVX2 INLINE uint64_t prefix_xor_clmul(uint64_t bits)
{
    return (uint64_t)_mm_cvtsi128_si64(_mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)bits), _mm_set1_epi8(-1), 0));
}

AVX2 static size_t skim_avx2(const char *text, int max_depth, size_t *doubt_at)
{
    return skim(text, max_depth, doubt_at, classify_avx2, prefix_xor_clmul);
}

#endif

rs_json_skimmer *rs_json_best_skimmer(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("pclmul")) {
        return skim_avx2;
    }
#endif
    return rs_json_skim_portable;
}
