/*
 * Gives each task one begin and one end. The enqueuing thread begins it before the collector can take it for
 * finished. The thread that sees its last channel stop and the collector both try to end it, and one succeeds.
 */
#pragma once

#include "plugin/providers/providers.h"
#include "plugin/table/tables.h"

/* Kept in the slot. The collector sets it back before it frees the slot. */
enum rs_task_told {
    RS_TOLD_NOTHING,
    RS_TOLD_BEGIN,
    RS_TOLD_END,
};

/* `seq` is RS_UNKNOWN for what NCCL does not number. */
void rs_task_tell_begin(uint32_t slot, int64_t seq);
/* Every channel that has started has stopped. */
void rs_task_tell_balanced(uint32_t slot, unsigned stopped);
/* From the collector: whatever is still owed. `seq` is the record's. */
void rs_task_tell_rest(uint32_t slot, int64_t seq);

static inline bool rs_task_was_told(const struct rs_nccl_call *call)
{
    return RS_HAS_PROVIDERS && RS_UNLIKELY(RS_LOAD(call->told) != RS_TOLD_NOTHING);
}

/* The fields that follow from the call alone. */
struct rs_event rs_event_of_call(uint32_t slot);
