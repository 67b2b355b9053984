/* An operation's detail and children inside a block. Times are written as distances from `base_ns`. */
#pragma once

#include "base/vec.h"
#include "format/rsc/block.h"

typedef RS_VEC(struct rs_child) rs_children;

void rs_rsc_put_detail(struct rs_out *out, const struct rs_detail *detail, int64_t base_ns);
/* The result points into `room` and into the payload. */
struct rs_detail rs_rsc_get_detail(struct rs_wire *wire, int64_t base_ns, rs_children *room);
