/* The blocks that hold no operations. A decoder fails on a payload that breaks the format; its strings point into it.
 */
#pragma once

#include "base/vec.h"
#include "format/rsc/block.h"

typedef RS_VEC(int32_t) rs_roster_ranks;

/* These are written twice, since one damaged byte must not orphan the operations that depend on them. */
void rs_rsc_put_identity(struct rs_out *out, uint16_t stream, const struct rs_identity *who);
void rs_rsc_put_membership(struct rs_out *out, uint16_t stream, uint32_t number, const struct rs_membership *comm);
void rs_rsc_put_segment(struct rs_out *out, int32_t segment);
void rs_rsc_put_finished(struct rs_out *out, uint16_t stream, uint32_t number, int64_t seq);
void rs_rsc_put_roster(struct rs_out *out, const char *comm_id, const int32_t *ranks, size_t count);
/* RS_BLOCK_NOTE or RS_BLOCK_SELECTION. */
void rs_rsc_put_remark(struct rs_out *out, enum rs_block_type type, const char *text);

void rs_rsc_put_gap(struct rs_out *out, uint16_t stream, const struct rs_gap *gap);
/* RS_BLOCK_ALIVE or RS_BLOCK_EXIT. */
void rs_rsc_put_moment(struct rs_out *out, uint16_t stream, enum rs_block_type type, int64_t ns);

bool rs_rsc_get_identity(struct rs_wire *wire, struct rs_identity *who);
bool rs_rsc_get_membership(struct rs_wire *wire, uint32_t *number, struct rs_membership *comm);
bool rs_rsc_get_segment(struct rs_wire *wire, int32_t *segment);
bool rs_rsc_get_finished(struct rs_wire *wire, uint32_t *number, int64_t *seq);
bool rs_rsc_get_roster(struct rs_wire *wire, const char **comm_id, rs_roster_ranks *ranks);
bool rs_rsc_get_gap(struct rs_wire *wire, const struct rs_block_head *head, struct rs_gap *gap);
