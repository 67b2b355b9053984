#include "format/rsc/block.h"

#include "base/crc32c.h"

#define MARKER_FIRST_BYTE 0x89
#define MARKER (MARKER_FIRST_BYTE | 'R' << 8 | 'S' << 16 | (uint32_t)'C' << 24)

static uint32_t crc_of_head(const struct rs_block_head *head)
{
    return rs_crc32c(head, offsetof(struct rs_block_head, head_crc));
}

size_t rs_block_begin(struct rs_out *out)
{
    size_t begin = out->length;
    struct rs_block_head room = {0};
    rs_put_bytes(out, &room, sizeof room);
    return begin;
}

void rs_block_end(struct rs_out *out, size_t begin, struct rs_block_head head)
{
    if (out->error != 0) {
        return;
    }
    head.marker = MARKER;
    head.version = RS_RSC_VERSION;
    head.length = (uint32_t)(out->length - begin - sizeof head);
    head.payload_crc = rs_crc32c(out->data + begin + sizeof head, head.length);
    head.head_crc = crc_of_head(&head);
    memcpy(out->data + begin, &head, sizeof head);
}

bool rs_block_read_head(const char *bytes, struct rs_block_head *head)
{
    memcpy(head, bytes, sizeof *head);
    return head->marker == MARKER && head->head_crc == crc_of_head(head) && head->length <= RS_RSC_MAX_PAYLOAD &&
           head->count <= RS_RSC_MAX_OPS && head->stream < RS_RSC_MAX_STREAMS && rs_time_is_sane(head->first_ns) &&
           rs_time_is_sane(head->last_ns);
}

bool rs_block_payload_is_intact(const struct rs_block_head *head, const char *payload)
{
    return head->payload_crc == rs_crc32c(payload, head->length);
}

size_t rs_block_find(const char *bytes, size_t length)
{
    struct rs_block_head head;
    if (length < sizeof head) {
        return 0;
    }
    size_t starts = length - sizeof head + 1;
    for (const char *at = bytes; (at = memchr(at, MARKER_FIRST_BYTE, bytes + starts - at)) != NULL; at++) {
        if (rs_block_read_head(at, &head)) {
            return at - bytes;
        }
    }
    return starts;
}
