/* The gzip and zstd stages. Both take any number of members, one after another. */
#include "read/input/stage.h"

#include <isa-l/igzip_lib.h>
#include <zstd.h>

#define PACKED_BYTES (128 * RS_KIB)
/* Keeps lengths within ISA-L's 32 bits, and the check for a bomb frequent. */
#define MAX_PIECE_BYTES ((size_t)(4 * RS_MIB))
#define GZIP_FIRST_BYTE 0x1f
/* That of zstd --long=31. Only as much of the window as the content fills takes memory. */
#ifndef RS_ZSTD_WINDOW_LOG /* a fuzzer takes asking for it as a fault */
#define RS_ZSTD_WINDOW_LOG 31
#endif

struct gzip {
    struct rs_stage stage;
    int64_t fetched;
    struct inflate_state state;
    uint8_t packed[PACKED_BYTES];
};

struct zstd {
    struct rs_stage stage;
    int64_t fetched;
    ZSTD_DStream *stream;
    ZSTD_inBuffer in;
    bool inside_frame;
    char packed[PACKED_BYTES];
};

static bool gzip_has_input(struct gzip *gzip)
{
    if (gzip->state.avail_in == 0) {
        gzip->state.next_in = gzip->packed;
        gzip->state.avail_in = (uint32_t)rs_stage_read(gzip->stage.below, gzip->packed, sizeof gzip->packed);
        gzip->fetched += gzip->state.avail_in;
    }
    return gzip->state.avail_in > 0;
}

/* Zeros may pad a member, as on tape. */
static bool begin_next_member(struct gzip *gzip)
{
    struct inflate_state *state = &gzip->state;
    while (gzip_has_input(gzip) && *state->next_in == 0) {
        state->next_in++;
        state->avail_in--;
    }
    if (state->avail_in == 0) {
        return false;
    }
    if (*state->next_in != GZIP_FIRST_BYTE) {
        rs_stage_fail(&gzip->stage, "other data follows the gzip stream");
        return false;
    }
    isal_inflate_reset(state);
    state->crc_flag = ISAL_GZIP;
    return true;
}

static size_t inflate_some(struct rs_stage *stage, char *buffer, size_t length)
{
    struct gzip *gzip = (struct gzip *)stage;
    struct inflate_state *state = &gzip->state;
    size_t produced = 0;
    length = RS_MIN(length, MAX_PIECE_BYTES);
    while (produced == 0 && !stage->ended) {
        if (state->block_state == ISAL_BLOCK_FINISH && !begin_next_member(gzip)) {
            break;
        }
        bool starved = !gzip_has_input(gzip);
        state->next_out = (uint8_t *)buffer;
        state->avail_out = (uint32_t)length;
        int result = isal_inflate(state);
        produced = length - RS_MIN(length, state->avail_out);
        if (result == ISAL_INCORRECT_CHECKSUM) {
            rs_stage_fail(stage, "the gzip checksum is wrong, so any of the content may be");
        } else if (result != ISAL_DECOMP_OK) {
            rs_stage_fail(stage, "the gzip stream is corrupt");
        } else if (starved && produced == 0 && state->block_state != ISAL_BLOCK_FINISH) {
            rs_stage_fail(stage, "the gzip stream is cut off");
        }
    }
    rs_stage_count(stage, gzip->fetched - state->avail_in, produced);
    return produced;
}

struct rs_stage *rs_stage_gzip(struct rs_stage *below)
{
    struct gzip *gzip = rs_stage_new_layer(sizeof *gzip, below, inflate_some);
    isal_inflate_init(&gzip->state);
    gzip->state.crc_flag = ISAL_GZIP;
    return &gzip->stage;
}

static size_t unpack_some(struct rs_stage *stage, char *buffer, size_t length)
{
    struct zstd *zstd = (struct zstd *)stage;
    ZSTD_outBuffer out = {.dst = buffer, .size = RS_MIN(length, MAX_PIECE_BYTES)};
    while (out.pos == 0 && !stage->ended) {
        if (zstd->in.pos == zstd->in.size) {
            size_t got = rs_stage_read(stage->below, zstd->packed, sizeof zstd->packed);
            zstd->in = (ZSTD_inBuffer){.src = zstd->packed, .size = got};
            zstd->fetched += (int64_t)got;
        }
        if (zstd->in.size == 0 && !zstd->inside_frame) {
            break;
        }
        size_t result = ZSTD_decompressStream(zstd->stream, &out, &zstd->in);
        zstd->inside_frame = result != 0;
        if (ZSTD_isError(result)) {
            rs_stage_fail(stage, "the zstd stream cannot be unpacked: %s", ZSTD_getErrorName(result));
        } else if (zstd->in.size == 0 && out.pos == 0 && zstd->inside_frame) {
            rs_stage_fail(stage, "the zstd stream is cut off");
        }
    }
    rs_stage_count(stage, zstd->fetched - (int64_t)(zstd->in.size - zstd->in.pos), out.pos);
    return out.pos;
}

static void release_zstd(struct rs_stage *stage)
{
    ZSTD_freeDStream(((struct zstd *)stage)->stream);
}

struct rs_stage *rs_stage_zstd(struct rs_stage *below)
{
    struct zstd *zstd = rs_stage_new_layer(sizeof *zstd, below, unpack_some);
    zstd->stage.release = release_zstd;
    zstd->stream = ZSTD_createDStream();
    if (zstd->stream == NULL) {
        rs_stage_fail(&zstd->stage, "there is no memory to unpack it");
    } else {
        ZSTD_DCtx_setParameter(zstd->stream, ZSTD_d_windowLogMax, RS_ZSTD_WINDOW_LOG);
    }
    return &zstd->stage;
}
