/* How PyTorch names collectives and lists ranks, in its traces and its Flight Recorder dumps alike. */
#pragma once

#include "base/vec.h"
#include "format/records.h"

struct rs_torch_name {
    uint8_t kind;      /* RS_OP_UNKNOWN if the name does not say, as in "nccl:coalesced" */
    bool communicates; /* false for "wait", "init" and other bookkeeping */
    int32_t peer;      /* within the group, from "send 0->1" or "recv 1<-0"; else RS_UNKNOWN */
};

struct rs_torch_ranks {
    RS_VEC(int32_t) ranks;
    bool truncated; /* "..." stood for some; `ranks` holds those before it */
    int32_t last;   /* the one after "...", or RS_UNKNOWN */
};

typedef RS_VEC(int64_t) rs_torch_counts;

/* Takes "allreduce_coalesced", "nccl:_all_gather_base", "gloo:barrier", "nccl:send 0->1" and the like. */
struct rs_torch_name rs_torch_parse_name(const char *name);
/* Takes "[0, 1, 2]" and "[0, 1, ..., 63]". Gives no ranks for anything else. The caller frees `ranks`. */
struct rs_torch_ranks rs_torch_parse_ranks(const char *text);
/*
 * Fills in a truncated list if it is evenly spaced, and gives whether the list is whole. `size` may be RS_UNKNOWN.
 * A few bytes can stand for a million ranks, so `filled` counts those of one file's lists, up to a limit.
 */
bool rs_torch_complete_ranks(struct rs_torch_ranks *list, int32_t size, int64_t *filled);
/* Takes "[4, 20, 4]". Gives no counts for NULL, a list that was cut short or anything else. The caller frees it. */
rs_torch_counts rs_torch_parse_counts(const char *text);
/* The index of a global rank among a group's, or RS_UNKNOWN. */
int32_t rs_torch_place_of(const int32_t *ranks, size_t count, int64_t rank);
/*
 * The number after the last "rank" that has one, as in "run/rank-3.json" or "RANK 3 - GPU"; else RS_UNKNOWN. A local
 * rank or a node's does not override one before it.
 */
int32_t rs_torch_rank_in_name(const char *name);
