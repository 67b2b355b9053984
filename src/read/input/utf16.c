/* The stage that turns UTF-16, as PowerShell saves text, into UTF-8. */
#include "read/input/stage.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

#define UNIT_BYTES 2
#define PIECE_BYTES (16 * RS_KIB)
#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"
#define NO_CONVERTER ((iconv_t)-1)

struct utf16 {
    struct rs_stage stage;
    iconv_t converter;
    size_t held; /* of `units`: half a character, between calls */
    size_t length;
    size_t taken;
    char units[PIECE_BYTES];
    char text[2 * PIECE_BYTES];
};

static void convert_piece(struct utf16 *utf16)
{
    char *from = utf16->units;
    char *to = utf16->text;
    size_t room = sizeof utf16->text;
    utf16->held += rs_stage_read(utf16->stage.below, from + utf16->held, sizeof utf16->units - utf16->held);
    while (iconv(utf16->converter, &from, &utf16->held, &to, &room) == (size_t)-1 && errno == EILSEQ) {
        to = mempcpy(to, REPLACEMENT_CHARACTER, strlen(REPLACEMENT_CHARACTER));
        room -= strlen(REPLACEMENT_CHARACTER);
        from += UNIT_BYTES;
        utf16->held -= UNIT_BYTES;
    }
    memmove(utf16->units, from, utf16->held);
    utf16->length = (size_t)(to - utf16->text);
    utf16->taken = 0;
}

static size_t transcode(struct rs_stage *stage, char *buffer, size_t length)
{
    struct utf16 *utf16 = (struct utf16 *)stage;
    if (utf16->taken == utf16->length) {
        convert_piece(utf16);
    }
    length = RS_MIN(length, utf16->length - utf16->taken);
    memcpy(buffer, utf16->text + utf16->taken, length);
    utf16->taken += length;
    return length;
}

static void release(struct rs_stage *stage)
{
    iconv_close(((struct utf16 *)stage)->converter);
}

struct rs_stage *rs_stage_utf16(struct rs_stage *below, bool big_endian)
{
    struct utf16 *utf16 = rs_stage_new(sizeof *utf16, below, transcode);
    utf16->converter = iconv_open("UTF-8", big_endian ? "UTF-16BE" : "UTF-16LE");
    if (utf16->converter != NO_CONVERTER) {
        utf16->stage.release = release;
    } else {
        rs_stage_fail(&utf16->stage, "it is in UTF-16, which this system's iconv cannot convert: %m");
    }
    return &utf16->stage;
}
