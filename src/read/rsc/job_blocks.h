/* What a .rsc file says of its whole job: rosters, notes, records and the selection. */
#pragma once

#include "format/rsc/block.h"
#include "model/job.h"

static inline bool rs_block_is_of_job(const struct rs_block_head *head)
{
    const struct rs_kind *kind = rs_kind_of_block(head->type);
    return head->type == RS_BLOCK_ROSTER || head->type == RS_BLOCK_NOTE || head->type == RS_BLOCK_SELECTION ||
           (kind != NULL && kind->owner == RS_OF_JOB);
}

/* False if the payload breaks the format. */
bool rs_rsc_apply_to_job(struct rs_job *job, const struct rs_block_head *head, const char *payload);
