/* Numbers, read from their digits so that no integer passes through a double. */
#include "base/alloc.h"
#include "read/json/window.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>

/* So many digits always fit 64 bits. */
#define SAFE_DIGITS 19
#define MAX_EXPONENT (4 * RS_JSON_MAX_TOKEN)

struct number {
    const char *text; /* NULL for NaN and the infinities, which are in `special` */
    const char *digits;
    int64_t whole_digits;
    int64_t fraction_digits;
    int64_t exponent;
    uint64_t mantissa; /* all the digits; wrapped if there are more than SAFE_DIGITS */
    double special;
    bool negative;
};

static inline bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/* Neighbouring digits are joined within one word, first into pairs and then into the whole. */
static inline bool take_four_digits(const char *at, uint32_t *value)
{
    uint32_t word;
    memcpy(&word, at, sizeof word);
    uint32_t digits = word - 0x30303030;
    uint32_t pairs = (digits * 10 + (digits >> 8)) & 0x00ff00ff;
    *value = (pairs * 100 + (pairs >> 16)) & 0xffff;
    return ((digits | (word + 0x46464646)) & 0x80808080) == 0;
}

static inline const char *take_digits(const char *at, uint64_t *mantissa)
{
    uint64_t value = *mantissa;
    for (uint32_t four; take_four_digits(at, &four); at += sizeof four) {
        value = value * 10000 + four;
    }
    for (; is_digit(*at); at++) {
        value = value * 10 + (uint64_t)(*at - '0');
    }
    *mantissa = value;
    return at;
}

static const char *take_exponent(const char *at, struct number *number, bool *valid)
{
    bool negative = *at == '-';
    at += negative || *at == '+';
    *valid &= is_digit(*at);
    for (; is_digit(*at); at++) {
        number->exponent = RS_MIN(number->exponent * 10 + (*at - '0'), MAX_EXPONENT);
    }
    number->exponent = negative ? -number->exponent : number->exponent;
    return at;
}

/* Gives the end of the number. */
static inline const char *take_apart(const char *at, struct number *number, bool *valid)
{
    *number = (struct number){.text = at, .negative = *at == '-'};
    number->digits = at + number->negative;
    at = take_digits(number->digits, &number->mantissa);
    number->whole_digits = at - number->digits;
    *valid = number->whole_digits == 1 || (number->whole_digits > 1 && *number->digits != '0');
    if (*at == '.') {
        const char *fraction = at + 1;
        at = take_digits(fraction, &number->mantissa);
        number->fraction_digits = at - fraction;
        *valid &= at > fraction;
    }
    return RS_UNLIKELY(*at == 'e' || *at == 'E') ? take_exponent(at + 1, number, valid) : at;
}

static bool scan_special(struct rs_json *json, struct number *number)
{
    *number = (struct number){0};
    if (rs_json_take_word(json, "NaN")) {
        number->special = NAN;
    } else if (rs_json_take_word(json, "Infinity")) {
        number->special = INFINITY;
    } else if (rs_json_take_word(json, "-Infinity")) {
        number->special = -INFINITY;
    } else {
        return rs_json_fail(json, "a number is malformed");
    }
    return true;
}

static inline __attribute__((always_inline)) bool scan(struct rs_json *json, struct number *number)
{
    for (;;) {
        bool valid;
        const char *end = take_apart(json->at, number, &valid);
        if (RS_UNLIKELY(end == json->end && !json->input_ended)) {
            rs_json_refill(json);
            if (rs_json_failed(json)) {
                return false;
            }
        } else if (RS_LIKELY(valid)) {
            json->at = end;
            return true;
        } else {
            return end == json->end ? rs_json_fail(json, rs_json_cut_off) : scan_special(json, number);
        }
    }
}

void rs_json_skip_number(struct rs_json *json)
{
    struct number number;
    scan(json, &number);
}

static unsigned digit_at(const struct number *number, int64_t place)
{
    if (place < 0 || place >= number->whole_digits + number->fraction_digits) {
        return 0;
    }
    return (unsigned)(number->digits[place + (place >= number->whole_digits)] - '0');
}

static bool scale_digit_by_digit(const struct number *number, int decimals, bool exact, uint64_t *magnitude)
{
    int64_t count = number->whole_digits + number->fraction_digits;
    int64_t kept = number->whole_digits + number->exponent + decimals;
    *magnitude = 0;
    for (int64_t place = 0; place < kept && (place < count || *magnitude != 0); place++) {
        if (__builtin_mul_overflow(*magnitude, 10, magnitude) ||
            __builtin_add_overflow(*magnitude, digit_at(number, place), magnitude)) {
            return false;
        }
    }
    for (int64_t place = RS_MAX(kept, 0); exact && place < count; place++) {
        if (digit_at(number, place) != 0) {
            return false;
        }
    }
    return !__builtin_add_overflow(*magnitude, digit_at(number, kept) >= 5, magnitude);
}

static inline bool read_magnitude(struct rs_json *json, int decimals, bool exact, uint64_t *magnitude, bool *negative)
{
    struct number number;
    if (!rs_json_expect(json, RS_JSON_NUMBER) || !scan(json, &number) || number.text == NULL) {
        return false;
    }
    *negative = number.negative;
    *magnitude = number.mantissa;
    if (number.exponent == 0 && number.fraction_digits == decimals && number.whole_digits + decimals <= SAFE_DIGITS) {
        return true;
    }
    return scale_digit_by_digit(&number, decimals, exact, magnitude);
}

static inline bool read_signed(struct rs_json *json, int decimals, bool exact, int64_t *value)
{
    uint64_t magnitude;
    bool negative;
    if (!read_magnitude(json, decimals, exact, &magnitude, &negative) || magnitude > (uint64_t)INT64_MAX + negative) {
        return false;
    }
    *value = (int64_t)(negative ? 0 - magnitude : magnitude);
    return true;
}

bool rs_json_int(struct rs_json *json, int64_t *value)
{
    return read_signed(json, 0, true, value);
}

bool rs_json_scaled(struct rs_json *json, int decimals, int64_t *value)
{
    return read_signed(json, decimals, false, value);
}

bool rs_json_uint(struct rs_json *json, uint64_t *value)
{
    uint64_t magnitude;
    bool negative;
    if (!read_magnitude(json, 0, true, &magnitude, &negative) || (negative && magnitude != 0)) {
        return false;
    }
    *value = magnitude;
    return true;
}

/* A program that has loaded the library may have set a locale with a decimal comma. */
static double parse_with_point(const char *text)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (plain == NULL) {
        rs_out_of_memory();
    }
    double value = strtod_l(text, NULL, plain);
    freelocale(plain);
    return value;
}

bool rs_json_double(struct rs_json *json, double *value)
{
    struct number number;
    if (!rs_json_expect(json, RS_JSON_NUMBER) || !scan(json, &number)) {
        return false;
    }
    *value = number.text != NULL ? parse_with_point(number.text) : number.special;
    return true;
}
