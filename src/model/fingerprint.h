/*
 * A hash of the traits that name something across processes, unlike the addresses of interned strings. It is stored,
 * in ClickHouse and in files, so it must never change, and does not use the hash of the tables.
 */
#pragma once

#include "base/common.h"

#include <string.h>

/* FNV-1a. */
#define RS_FINGERPRINT_BASIS UINT64_C(0xcbf29ce484222325)
#define RS_FINGERPRINT_PRIME UINT64_C(0x100000001b3)

static inline uint64_t rs_fingerprint(const void *data, size_t length)
{
    uint64_t hash = RS_FINGERPRINT_BASIS;
    for (size_t i = 0; i < length; i++) {
        hash = (hash ^ ((const unsigned char *)data)[i]) * RS_FINGERPRINT_PRIME;
    }
    return hash;
}

static inline uint64_t rs_fingerprint_text(const char *text)
{
    return text != NULL ? rs_fingerprint(text, strlen(text)) : 0;
}
