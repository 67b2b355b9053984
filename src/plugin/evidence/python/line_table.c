#include "plugin/evidence/python/line_table.h"

#define NO_LINE_IN_3_10 (-128)

/* The forms of an entry since 3.11. Those below the first stay on the line. */
enum form {
    SAME_LINE = 10,
    NEXT_LINE,
    LINE_AFTER_NEXT,
    WITHOUT_COLUMNS,
    LONG_FORM,
};

#define BEGINS_ENTRY 0x80
#define VARINT_GOES_ON 0x40
#define VARINT_BITS 6

/* Pairs of bytes: how far the code goes before the line changes, and by how much. The last line has no end. */
static int64_t line_in_3_9(struct rs_line_table table, int64_t offset)
{
    int64_t line = table.first_line;
    for (; table.end - table.at >= 2 && (offset -= table.at[0]) >= 0; table.at += 2) {
        line += (int8_t)table.at[1];
    }
    return line;
}

/* Pairs of bytes: the length of a stretch of code, and the change of line at its start. */
static int64_t line_in_3_10(struct rs_line_table table, int64_t offset)
{
    for (int64_t line = table.first_line; table.end - table.at >= 2; table.at += 2) {
        int8_t change = (int8_t)table.at[1];
        line += change != NO_LINE_IN_3_10 ? change : 0;
        if ((offset -= table.at[0]) < 0) {
            return line;
        }
    }
    return RS_NO_LINE;
}

/* Six bits a byte, the lowest first, and the lowest of all is the sign. */
static int64_t signed_varint(const uint8_t *at, const uint8_t *end)
{
    int64_t value = 0;
    for (int shift = 0; at < end && shift < 32; shift += VARINT_BITS) {
        value |= (int64_t)(*at % VARINT_GOES_ON) << shift;
        if (!(*at++ & VARINT_GOES_ON)) {
            break;
        }
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* An entry's first byte has its form and its length in code units. The columns that follow are passed over. */
static int64_t line_since_3_11(struct rs_line_table table, int64_t instruction)
{
    for (int64_t line = table.first_line; table.at < table.end;) {
        uint8_t first = *table.at++;
        if (!(first & BEGINS_ENTRY)) {
            continue;
        }
        int form = first >> 3 & 0xf;
        if (form == WITHOUT_COLUMNS || form == LONG_FORM) {
            line += signed_varint(table.at, table.end);
        } else if (form == NEXT_LINE || form == LINE_AFTER_NEXT) {
            line += form - SAME_LINE;
        }
        if ((instruction -= (first & 7) + 1) < 0) {
            return line;
        }
    }
    return RS_NO_LINE;
}

int64_t rs_line_of(int python_minor, struct rs_line_table table, int64_t instruction)
{
    switch (python_minor) {
    case 9:
        return line_in_3_9(table, instruction * RS_CODE_UNIT_BYTES);
    case 10:
        return line_in_3_10(table, instruction * RS_CODE_UNIT_BYTES);
    default:
        return line_since_3_11(table, instruction);
    }
}
