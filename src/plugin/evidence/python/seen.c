#include "plugin/evidence/python/seen.h"

#include "base/hash.h"

static uint32_t *slot_of(struct rs_seen_frames *seen, uint32_t hash)
{
    size_t slot = hash % RS_SEEN_SLOTS;
    while (seen->hashes[slot] != 0 && seen->hashes[slot] != hash) {
        slot = (slot + 1) % RS_SEEN_SLOTS;
    }
    return &seen->hashes[slot];
}

static void remember(struct rs_seen_frames *seen, const uint32_t *hashes, size_t count)
{
    if (seen->count > RS_SEEN_SLOTS / 2) {
        memset(seen, 0, sizeof *seen);
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t *slot = slot_of(seen, hashes[i]);
        seen->count += *slot == 0;
        *slot = hashes[i];
    }
}

size_t rs_seen_confirm(struct rs_seen_frames *seen, const struct rs_described_frames *described, size_t count,
                       size_t kept)
{
    uint32_t hashes[RS_MAX_FRAMES];
    size_t confirmed = 0;
    size_t end = described->text.length;
    uint64_t caller = 0;
    for (size_t i = 0; i < kept; i++) {
        size_t start = described->starts[count - 1 - i];
        uint64_t own = start < end ? rs_hash_bytes(described->text.data + start, end - start) : caller;
        hashes[i] = RS_MAX((uint32_t)rs_hash_mix(rs_hash_mix(0, caller), own), 1U);
        confirmed += confirmed == i && *slot_of(seen, hashes[i]) != 0;
        caller = own;
        end = start;
    }
    if (confirmed < kept) {
        remember(seen, hashes, kept);
    }
    return confirmed;
}
