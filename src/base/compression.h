/* The ways in which a file may be compressed. */
#pragma once

enum rs_compression {
    RS_COMPRESSION_NONE,
    RS_COMPRESSION_GZIP,
    RS_COMPRESSION_ZSTD,
    RS_COMPRESSION_OTHER, /* one that is only read */
};
