/* As much of the protobuf wire format as a trace needs. `out` must collect in memory. */
#pragma once

#include "base/out.h"

void rs_protobuf_put_int(struct rs_out *out, int field, uint64_t value);
void rs_protobuf_put_fixed64(struct rs_out *out, int field, uint64_t value);
void rs_protobuf_put_double(struct rs_out *out, int field, double value);
/* A decoder rejects text that is not UTF-8, so each invalid byte becomes a question mark. */
void rs_protobuf_put_text(struct rs_out *out, int field, const char *text);
/* A nested message is what is written between these two. */
size_t rs_protobuf_begin(struct rs_out *out, int field);
void rs_protobuf_end(struct rs_out *out, size_t begin);
