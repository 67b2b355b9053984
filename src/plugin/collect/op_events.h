/* Tells the providers of the trace's operations: one begin, when first in flight or else when recorded, and one end. */
#pragma once

#include "plugin/collect/unit.h"
#include "plugin/providers/providers.h"

void rs_op_tell_begin(uint32_t unit, const struct rs_op *op);
void rs_op_tell_end(uint32_t unit, const struct rs_op *op);
