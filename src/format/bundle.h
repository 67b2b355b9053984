/* A bundle is a POSIX tar archive whose first member is the manifest. See docs/diagnose/sharing.md. */
#pragma once

#include "base/common.h"

#define RS_BUNDLE_VERSION 1
#define RS_BUNDLE_FOLDER "rankscope-bundle/"
#define RS_BUNDLE_MANIFEST RS_BUNDLE_FOLDER "manifest.json"
#define RS_BUNDLE_RECORDS RS_BUNDLE_FOLDER "records/"

#define RS_TAR_BLOCK 512
#define RS_TAR_MAGIC "ustar"
#define RS_TAR_FILE '0'

/* Numbers are in octal. */
struct rs_tar_head {
    char name[100];
    char mode[8];
    char owner[8];
    char group[8];
    char size[12];
    char changed[12];
    char checksum[8];
    char type;
    char link[100];
    char magic[6];
    char version[2];
    char unused[247];
};

_Static_assert(sizeof(struct rs_tar_head) == RS_TAR_BLOCK, "part of the tar format");

/* The sum of its bytes, with those of the checksum taken as spaces. */
static inline unsigned rs_tar_checksum(const struct rs_tar_head *head)
{
    unsigned sum = ' ' * sizeof head->checksum;
    for (size_t i = 0; i < sizeof *head; i++) {
        bool is_checksum = i >= offsetof(struct rs_tar_head, checksum) && i < offsetof(struct rs_tar_head, type);
        sum += is_checksum ? 0 : ((const unsigned char *)head)[i];
    }
    return sum;
}

/* What fills a member up to a whole block. */
static inline size_t rs_tar_padding(uint64_t size)
{
    return (size_t)(-size % RS_TAR_BLOCK);
}
