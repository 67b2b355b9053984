#include "format/rsc/wire.h"

struct rs_wire_number rs_wire_read(const char *at, const char *end)
{
    char padded[RS_WIRE_MAX_NUMBER] = {0};
    size_t left = RS_MIN((size_t)(end - at), sizeof padded);
    const char *from = left == sizeof padded ? at : memcpy(padded, at, left);
    bool is_whole_word = from[0] == 0;
    uint64_t word = 0;
    memcpy(&word, from + is_whole_word, sizeof word);
    struct rs_wire_number number = is_whole_word ? (struct rs_wire_number){word, sizeof padded} : rs_wire_unpack(word);
    return number.length <= left ? number : (struct rs_wire_number){0};
}
