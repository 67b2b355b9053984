/* UTF-16 code units to UTF-8, for JSON's \u escapes. */
#pragma once

#include "base/common.h"

#define RS_BYTE_ORDER_MARK "\xef\xbb\xbf"
#define RS_UTF8_MAX_BYTES 4
#define RS_REPLACEMENT_CHARACTER 0xfffd

static inline bool rs_is_high_surrogate(uint32_t unit)
{
    return unit >= 0xd800 && unit < 0xdc00;
}

static inline bool rs_is_low_surrogate(uint32_t unit)
{
    return unit >= 0xdc00 && unit < 0xe000;
}

static inline uint32_t rs_join_surrogates(uint32_t high, uint32_t low)
{
    return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

/* Gives the bytes written. A lone surrogate becomes the replacement character. */
static inline size_t rs_utf8_encode(char *to, uint32_t code)
{
    static const uint8_t lead_bits[] = {0, 0, 0xc0, 0xe0, 0xf0};
    if (rs_is_high_surrogate(code) || rs_is_low_surrogate(code)) {
        code = RS_REPLACEMENT_CHARACTER;
    }
    size_t length = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = length - 1; i > 0; i--) {
        to[i] = (char)(0x80 | (code & 0x3f));
        code >>= 6;
    }
    to[0] = (char)(lead_bits[length] | code);
    return length;
}
