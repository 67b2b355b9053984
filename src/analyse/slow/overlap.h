/* Learns which calls run behind a rank's work, as DDP's and FSDP's do, from a few ranks' times alone. */
#pragma once

#include "analyse/match.h"
#include "base/hash.h"

#define RS_OVERLAP_RANKS 16
#define RS_SIDE_STREAM_CALLS 16
#define RS_OVERLAP_SITES 128 /* a power of two */
#define RS_PAUSE_CLASSES 96  /* four to a doubling, from a microsecond up */

/* An operation and the one after it. */
struct rs_call_pair {
    uint32_t site;
    float pause_ns;  /* from the end of the first to the start of the second */
    float stride_ns; /* from the start of the first, or of its burst, to that of the second */
};

struct rs_overlap_votes {
    float sum; /* of votes from -1, for blocking, to 1, for hidden */
    float squares;
    float stride_ns; /* of the latest */
};

/* A place in the program: one call followed by another. The first is hidden if it keeps within both limits. */
struct rs_site {
    uint32_t site; /* 0 if unused */
    float longest_pause_ns;
    float longest_duration_ns;
};

struct rs_overlap {
    struct rs_site sites[RS_OVERLAP_SITES];
    struct rs_overlap_votes votes[RS_OVERLAP_SITES][RS_PAUSE_CLASSES];
    RS_VEC(struct rs_call_pair) histories[RS_OVERLAP_RANKS];
    uint16_t side_stream_calls[RS_SIDE_STREAM_CALLS];  /* other communicators' operations come and go while these run */
    uint8_t side_stream_reaches[RS_SIDE_STREAM_CALLS]; /* within a backward pass, the next follows in fewer calls than
                                                          this */
    size_t side_stream_count;
    bool any_hidden;
};

void rs_overlap_learn(struct rs_overlap *overlap, const struct rs_job *window);
/* By call: whether it is hidden anywhere, or runs on a side stream. The caller frees it. */
bool *rs_overlap_calls(const struct rs_overlap *overlap);
void rs_overlap_free(struct rs_overlap *overlap);

#define RS_CALL_SCALAR 2

/* Never 0. Ranks with the same role list their communicators in the same order. */
static inline uint16_t rs_call_of(const struct rs_op *op)
{
    const int64_t scalar_bytes = 4 * RS_KIB;
    bool is_scalar = (uint64_t)op->bytes < scalar_bytes;
    return (uint16_t)(op->comm << 8 | (op->kind << 2 & UINT8_MAX) | (is_scalar ? RS_CALL_SCALAR : 0) | 1);
}

/* FSDP gathers the next weights on the stream that reduces its gradients. What queues behind is hidden or not with it.
 */
static inline bool rs_leads_burst(const struct rs_op *op)
{
    return op->kind == RS_OP_REDUCE_SCATTER;
}

static inline uint32_t rs_site_of(uint16_t call, uint16_t next_call)
{
    return (uint32_t)call << 16 | next_call;
}

/* The site's place in the table, or the free place that it would take. RS_OVERLAP_SITES if the table is full. */
static inline size_t rs_site_place(const struct rs_overlap *overlap, uint32_t site)
{
    const size_t most_probes = 8;
    size_t first = rs_hash_mix(0, site);
    for (size_t probe = 0; probe < most_probes; probe++) {
        size_t place = (first + probe) % RS_OVERLAP_SITES;
        if (overlap->sites[place].site == site || overlap->sites[place].site == 0) {
            return place;
        }
    }
    return RS_OVERLAP_SITES;
}

static inline bool rs_overlap_is_seen(const struct rs_overlap *overlap)
{
    return overlap->any_hidden || overlap->side_stream_count > 0;
}

/* 0 unless the call runs on a side stream. */
static inline uint8_t rs_overlap_aside_reach(const struct rs_overlap *overlap, uint16_t call)
{
    for (size_t i = 0; i < overlap->side_stream_count; i++) {
        if (overlap->side_stream_calls[i] == call) {
            return overlap->side_stream_reaches[i];
        }
    }
    return 0;
}

static inline bool rs_overlap_hides(const struct rs_overlap *overlap, uint32_t site, int64_t duration_ns,
                                    int64_t pause_ns)
{
    size_t place = overlap->any_hidden ? rs_site_place(overlap, site) : RS_OVERLAP_SITES;
    return place < RS_OVERLAP_SITES && (float)pause_ns < overlap->sites[place].longest_pause_ns &&
           (float)duration_ns < overlap->sites[place].longest_duration_ns;
}
