/*
 * A server's replicas never meet, so nobody waits for one that is slow as a whole. Larger batches take more time each
 * and less for each byte, so a replica that takes more by both measures is slower whatever its load.
 */
#include "analyse/robust.h"
#include "analyse/slow/judge.h"
#include "base/intern.h"

#include <math.h>

static bool is_measured(const struct rs_rank_summary *rank)
{
    return rs_rank_serves(rank) && rank->batches >= RS_MANY_BATCHES && rank->batched_bytes > 0;
}

/* The requests themselves may be longer there, which no record shows, so its ranks are only suspects. */
void rs_find_slow_replicas(struct rs_judge *judge)
{
    const struct rs_rank_summary *ranks = judge->summary->ranks;
    RS_VEC(double) by_batch = {0};
    RS_VEC(double) by_byte = {0};
    for (size_t slot = 0; slot < judge->summary->slots && judge->roles.stages < 2; slot++) {
        if (is_measured(&ranks[slot])) {
            RS_VEC_PUSH(&by_batch, ranks[slot].progress.own_ns / ranks[slot].batches);
            RS_VEC_PUSH(&by_byte, ranks[slot].progress.own_ns / ranks[slot].batched_bytes);
        }
    }
    double batch_ns = rs_median(by_batch.items, by_batch.count);
    double byte_ns = rs_median(by_byte.items, by_byte.count);
    for (size_t slot = 0; slot < judge->summary->slots && batch_ns > 0; slot++) {
        const struct rs_rank_summary *rank = &ranks[slot];
        double usual_ns = fmax(batch_ns * rank->batches, byte_ns * rank->batched_bytes);
        if (is_measured(rank) && !judge->named[slot] && rank->progress.own_ns > RS_SLOWER_REPLICA * usual_ns) {
            RS_VEC_PUSH(&judge->result->awaited, (struct rs_awaited_rank){rank->rank, RS_STANDING_ABSORBED,
                                                                          rank->progress.own_ns - usual_ns, NAN});
            rs_judge_doubt(
                judge,
                rs_intern_format(
                    "the replica of rank %d takes at least %.1f times as long over its batches as the others",
                    rank->rank, rank->progress.own_ns / usual_ns),
                "Check that replica's GPUs and host, unless its requests are longer than the others'.");
        }
    }
    RS_VEC_FREE(&by_batch);
    RS_VEC_FREE(&by_byte);
}
