/* A rank whose GPU or host has failed can have unfinished operations like any victim. Its peers show the difference. */
#pragma once

#include "analyse/hang/blocked_op.h"

/* Sets RS_STOP_LEFT_BEHIND or RS_STOP_FEWER_CALLS on the members that fit them. */
void rs_mark_laggards(struct rs_snapshot *snapshot, const struct rs_blocked_op *blocked);
/* Whether a member finished it so near the end of its record that the others may simply have had no time to. */
bool rs_blocked_op_has_just_ended(const struct rs_snapshot *snapshot, const struct rs_blocked_op *blocked);
