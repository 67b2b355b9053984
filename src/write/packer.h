/* Compresses a stream on its way to an output. Equal content gives equal bytes, however it is cut into writes. */
#pragma once

#include "base/compression.h"
#include "base/out.h"

struct rs_packer;

struct rs_packer *rs_packer_new(struct rs_out *out, enum rs_compression compression);
void rs_packer_write(struct rs_packer *packer, const char *data, size_t length);
/* Ends the stream and frees the packer. A failure is left in the output's `error`. */
void rs_packer_finish(struct rs_packer *packer);
