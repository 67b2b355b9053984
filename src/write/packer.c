#include "write/packer.h"

#include "base/alloc.h"

#include <errno.h>
#include <isa-l/igzip_lib.h>
#include <zstd.h>

#define PIECE_BYTES (256 * RS_KIB)
#define GZIP_LEVEL 2

struct rs_packer {
    struct rs_out *out;
    enum rs_compression compression;
    ZSTD_CStream *zstd;
    struct isal_zstream gzip;
    uint8_t gzip_tables[ISAL_DEF_LVL2_DEFAULT];
    size_t length;
    uint8_t plain[PIECE_BYTES];
    uint8_t packed[PIECE_BYTES];
};

struct rs_packer *rs_packer_new(struct rs_out *out, enum rs_compression compression)
{
    struct rs_packer *packer = rs_alloc(1, sizeof *packer);
    packer->out = out;
    packer->compression = compression;
    if (compression == RS_COMPRESSION_GZIP) {
        isal_deflate_init(&packer->gzip);
        packer->gzip.gzip_flag = IGZIP_GZIP;
        packer->gzip.level = GZIP_LEVEL;
        packer->gzip.level_buf = packer->gzip_tables;
        packer->gzip.level_buf_size = sizeof packer->gzip_tables;
    } else if (compression == RS_COMPRESSION_ZSTD) {
        packer->zstd = ZSTD_createCStream();
    }
    return packer;
}

static bool pack_gzip(struct rs_packer *packer, bool last)
{
    struct isal_zstream *stream = &packer->gzip;
    stream->next_in = packer->plain;
    stream->avail_in = (uint32_t)packer->length;
    stream->end_of_stream = last;
    do {
        stream->next_out = packer->packed;
        stream->avail_out = PIECE_BYTES;
        if (isal_deflate(stream) != COMP_OK) {
            return false;
        }
        rs_put_bytes(packer->out, packer->packed, PIECE_BYTES - stream->avail_out);
    } while (stream->avail_in > 0 || (last && stream->internal_state.state != ZSTATE_END));
    return true;
}

static bool pack_zstd(struct rs_packer *packer, bool last)
{
    ZSTD_inBuffer in = {.src = packer->plain, .size = packer->length};
    for (bool done = false; !done;) {
        ZSTD_outBuffer out = {.dst = packer->packed, .size = PIECE_BYTES};
        size_t left = ZSTD_compressStream2(packer->zstd, &out, &in, last ? ZSTD_e_end : ZSTD_e_continue);
        if (ZSTD_isError(left)) {
            return false;
        }
        rs_put_bytes(packer->out, packer->packed, out.pos);
        done = last ? left == 0 : in.pos == in.size;
    }
    return true;
}

static void pack(struct rs_packer *packer, bool last)
{
    bool packed = true;
    if (packer->compression == RS_COMPRESSION_GZIP) {
        packed = pack_gzip(packer, last);
    } else if (packer->compression == RS_COMPRESSION_ZSTD) {
        packed = packer->zstd != NULL && pack_zstd(packer, last);
    } else {
        rs_put_bytes(packer->out, packer->plain, packer->length);
    }
    if (!packed && packer->out->error == 0) {
        packer->out->error = ENOMEM;
    }
    packer->length = 0;
}

void rs_packer_write(struct rs_packer *packer, const char *data, size_t length)
{
    while (length > 0) {
        size_t taken = RS_MIN(length, PIECE_BYTES - packer->length);
        memcpy(packer->plain + packer->length, data, taken);
        packer->length += taken;
        data += taken;
        length -= taken;
        if (packer->length == PIECE_BYTES) {
            pack(packer, false);
        }
    }
}

void rs_packer_finish(struct rs_packer *packer)
{
    pack(packer, true);
    ZSTD_freeCStream(packer->zstd);
    free(packer);
}
