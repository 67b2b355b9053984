#include "base/crc32c.h"

#include <pthread.h>
#include <string.h>

#define POLYNOMIAL UINT32_C(0x82f63b78)

static uint32_t table[256];

static void fill_table(void)
{
    for (uint32_t byte = 0; byte < RS_COUNT_OF(table); byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++) {
            crc = (crc >> 1) ^ (crc & 1 ? POLYNOMIAL : 0);
        }
        table[byte] = crc;
    }
}

uint32_t rs_crc32c_portable(const void *data, size_t length)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_table);
    const uint8_t *bytes = data;
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < length; i++) {
        crc = (crc >> 8) ^ table[(uint8_t)crc ^ bytes[i]];
    }
    return ~crc;
}

#ifdef __x86_64__
__attribute__((target("sse4.2"))) static uint32_t crc32c_sse42(const uint8_t *bytes, size_t length)
{
    uint64_t crc = UINT32_MAX;
    for (uint64_t word = 0; length >= sizeof word; bytes += sizeof word, length -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        crc = __builtin_ia32_crc32di(crc, word);
    }
    for (size_t i = 0; i < length; i++) {
        crc = __builtin_ia32_crc32qi((uint32_t)crc, bytes[i]);
    }
    return ~(uint32_t)crc;
}
#endif

uint32_t rs_crc32c(const void *data, size_t length)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("sse4.2")) {
        return crc32c_sse42(data, length);
    }
#endif
    return rs_crc32c_portable(data, length);
}
