/* CRC-32C (Castagnoli), by the processor's instruction where it has one. */
#pragma once

#include "base/common.h"

uint32_t rs_crc32c(const void *data, size_t length);
/* The same value without the instruction. */
uint32_t rs_crc32c_portable(const void *data, size_t length);
