#include "read/input/packing.h"

#include "format/bundle.h"

#include <string.h>

#define MARK(packing, offset, bytes)                           \
    {                                                          \
        RS_PACKING_##packing, offset, bytes, sizeof(bytes) - 1 \
    }

static const struct {
    enum rs_packing packing;
    size_t offset;
    const char *bytes;
    size_t length;
} marks[] = {
    MARK(GZIP, 0, "\x1f\x8b"),
    MARK(ZSTD, 0, "\x28\xb5\x2f\xfd"),
    MARK(ZSTD, 0, "\x50\x2a\x4d\x18"), /* pzstd begins with a skippable frame */
    MARK(XZ, 0, "\3757zXZ\0"),
    MARK(BZIP2, 4, "1AY&SY"),
    MARK(BZIP2, 4, "\x17\x72\x45\x38\x50\x90"), /* an empty one */
    MARK(ZIP, 0, "PK\3\4"),
    MARK(ZIP, 0, "PK\5\6"), /* an empty one */
    MARK(TAR, offsetof(struct rs_tar_head, magic), RS_TAR_MAGIC "\0"),
    MARK(TAR, offsetof(struct rs_tar_head, magic), RS_TAR_MAGIC "  \0"), /* GNU's */
};

enum rs_packing rs_packing_of(const char *head, size_t length)
{
    for (size_t i = 0; i < RS_COUNT_OF(marks); i++) {
        if (length >= marks[i].offset + marks[i].length &&
            memcmp(head + marks[i].offset, marks[i].bytes, marks[i].length) == 0) {
            return marks[i].packing;
        }
    }
    return RS_PACKING_NONE;
}
