/* The stage that turns UTF-16, as PowerShell saves text, into UTF-8. */
#include "read/input/stage.h"
#include "read/unicode.h"

#include <string.h>

#define UNITS_AT_ONCE 8192

struct utf16 {
    struct rs_stage stage;
    bool big_endian;
    uint32_t high; /* a surrogate that waits for its other half, or 0 */
    size_t length;
    size_t taken;
    char text[(UNITS_AT_ONCE + 1) * RS_UTF8_MAX_BYTES];
};

static void append(struct utf16 *utf16, uint32_t code)
{
    utf16->length += rs_utf8_encode(utf16->text + utf16->length, code);
}

static void take_unit(struct utf16 *utf16, uint32_t unit)
{
    if (utf16->high != 0 && rs_is_low_surrogate(unit)) {
        unit = rs_join_surrogates(utf16->high, unit);
    } else if (utf16->high != 0) {
        append(utf16, utf16->high);
    }
    utf16->high = rs_is_high_surrogate(unit) ? unit : 0;
    if (utf16->high == 0) {
        append(utf16, unit);
    }
}

static size_t transcode(struct rs_stage *stage, char *buffer, size_t length)
{
    struct utf16 *utf16 = (struct utf16 *)stage;
    if (utf16->taken == utf16->length) {
        uint8_t units[UNITS_AT_ONCE][2];
        size_t count = rs_stage_read(stage->below, units, sizeof units) / sizeof units[0];
        utf16->length = 0;
        utf16->taken = 0;
        for (size_t i = 0; i < count; i++) {
            take_unit(utf16, (uint32_t)units[i][!utf16->big_endian] << 8 | units[i][utf16->big_endian]);
        }
    }
    length = RS_MIN(length, utf16->length - utf16->taken);
    memcpy(buffer, utf16->text + utf16->taken, length);
    utf16->taken += length;
    return length;
}

struct rs_stage *rs_stage_utf16(struct rs_stage *below, bool big_endian)
{
    struct utf16 *utf16 = rs_stage_new(sizeof *utf16, below, transcode);
    utf16->big_endian = big_endian;
    return &utf16->stage;
}
