/* What unpacking a file costs, in all its layers and members together, and the limits that tell a bomb. */
#pragma once

#include "base/common.h"

#include <stdatomic.h>

/* A .tar.gz is two layers, and a .json.gz in it a third. */
#define RS_MAX_LAYERS 8

struct rs_cost {
    _Atomic int64_t packed_bytes;                  /* of the file, that have been unpacked and not just read ahead */
    _Atomic int64_t unpacked_bytes[RS_MAX_LAYERS]; /* outermost first */
    int64_t records;
    int64_t members;
    int64_t kept_bytes;          /* of memory, by the members that have been read */
    const char *_Atomic refusal; /* NULL unless it is a bomb */
};

/* What one stream in a layer has taken and given so far. */
struct rs_unpacking {
    int layer; /* from 1 */
    int64_t consumed;
    int64_t produced;
};

/* Each of these gives false once the file is refused. */
bool rs_cost_allows_layer(struct rs_cost *cost, int layer);
bool rs_cost_add_content(struct rs_cost *cost, struct rs_unpacking *stream, int64_t consumed, size_t more);
bool rs_cost_add_member(struct rs_cost *cost);
bool rs_cost_allows_records(struct rs_cost *cost, int64_t memory_bytes);
