/* Quick hashes for tables. Not for checksums. */
#pragma once

#include "base/common.h"

#include <string.h>

static inline uint64_t rs_hash_mix(uint64_t hash, uint64_t word)
{
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    unsigned __int128 product = (unsigned __int128)(hash ^ word ^ golden_ratio) * UINT64_C(0xd6e8feb86659fd93);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t rs_hash_bytes(const void *data, size_t length)
{
    const char *at = data;
    uint64_t hash = rs_hash_mix(0, length);
    uint64_t word = 0;
    for (; length >= sizeof word; at += sizeof word, length -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = rs_hash_mix(hash, word);
    }
    word = 0;
    if (length > 0) {
        memcpy(&word, at, length);
    }
    return rs_hash_mix(hash, word);
}
