/* The blocks of the kinds of record that format/kinds.h declares. See docs/internals/trace-format.md. */
#pragma once

#include "format/rsc/block.h"

/* Writes an array of records, in as many blocks as it takes. */
void rs_rsc_put_records(struct rs_out *out, uint16_t stream, const struct rs_kind *kind, const void *records,
                        size_t count);

/* The record's texts point into the payload. */
typedef void rs_record_visitor(void *context, const struct rs_kind *kind, const void *record);
/* Shows each record of a block to `visit`. False if the payload breaks the format. */
bool rs_rsc_get_records(const struct rs_block_head *head, const char *payload, rs_record_visitor *visit, void *context);
