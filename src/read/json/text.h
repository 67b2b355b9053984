/* Quick looks at the scanner's own text, which a NUL and padding always follow. */
#pragma once

#include "base/common.h"

#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* The first byte that is not white space. Indentation repeats itself, so branches beat vectors here. */
static inline const char *rs_json_after_space(const char *text)
{
    while ((unsigned char)*text <= ' ') {
        if (memcmp(text, "\n    ", strlen("\n    ")) == 0) {
            text += strlen("\n    ");
        } else if (*text == ' ' || *text == '\n' || *text == '\r' || *text == '\t') {
            text++;
        } else {
            break;
        }
    }
    return text;
}

/* The first quote, backslash or control character. */
static inline const char *rs_json_find_special(const char *text)
{
#ifdef __SSE2__
    for (;; text += sizeof(__m128i)) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)text);
        __m128i control = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(' ' - 1)), bytes);
        __m128i quote = _mm_cmpeq_epi8(bytes, _mm_set1_epi8('"'));
        __m128i backslash = _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'));
        int found = _mm_movemask_epi8(_mm_or_si128(control, _mm_or_si128(quote, backslash)));
        if (found != 0) {
            return text + __builtin_ctz((unsigned)found);
        }
    }
#else
    while (*text != '"' && *text != '\\' && (unsigned char)*text >= ' ') {
        text++;
    }
    return text;
#endif
}
