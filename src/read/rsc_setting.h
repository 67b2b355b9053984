/* What a .rsc file says of its whole job: rosters, notes, records and the selection, in a job with no ranks. */
#pragma once

#include "format/rsc/block.h"
#include "model/job.h"

static inline bool rs_block_is_of_setting(const struct rs_block_head *head)
{
    const struct rs_kind *kind = rs_kind_of_block(head->type);
    return head->type == RS_BLOCK_ROSTER || head->type == RS_BLOCK_NOTE || head->type == RS_BLOCK_SELECTION ||
           (kind != NULL && kind->owner == RS_OF_JOB);
}

/* False if the payload breaks the format. */
bool rs_rsc_setting_apply(struct rs_job *setting, const struct rs_block_head *head, const char *payload);
void rs_rsc_setting_pass_on(const struct rs_job *setting, struct rs_job *job);
