#include "assemble/numbering.h"

#include "base/text.h"

struct claim {
    struct rs_identity *who;
    size_t order;
};

/* By host within each degree of certainty, so that a host's ranks stay together. */
static int by_strength(const void *left, const void *right)
{
    const struct claim *a = left;
    const struct claim *b = right;
    if (a->who->rank_source != b->who->rank_source) {
        return RS_COMPARE(a->who->rank_source, b->who->rank_source);
    }
    int hosts = strverscmp(a->who->host != NULL ? a->who->host : "", b->who->host != NULL ? b->who->host : "");
    if (hosts != 0) {
        return hosts;
    }
    return a->who->rank != b->who->rank ? RS_COMPARE(a->who->rank, b->who->rank) : RS_COMPARE(a->order, b->order);
}

static bool take_number(struct rs_map *taken, int32_t number)
{
    return ++*rs_map_put(taken, (struct rs_key){.low = number}, 0) == 1;
}

void rs_resolve_rank_collisions(struct rs_job *job)
{
    RS_VEC(struct claim) claims = {0};
    RS_VEC(struct rs_identity *) losers = {0};
    struct rs_map taken = {0};
    RS_VEC_FOR (rank, &job->ranks) {
        RS_VEC_PUSH(&claims, (struct claim){&(*rank)->who, claims.count});
    }
    RS_VEC_SORT(&claims, by_strength);
    RS_VEC_FOR (claim, &claims) {
        if (claim->who->rank != RS_UNKNOWN && !take_number(&taken, claim->who->rank)) {
            RS_VEC_PUSH(&losers, claim->who);
        }
    }
    int32_t number = 0;
    RS_VEC_FOR (loser, &losers) {
        while (!take_number(&taken, number)) {
            number++;
        }
        (*loser)->rank = number;
        (*loser)->rank_source = RS_RANK_GUESSED;
    }
    if (losers.count > 0) {
        rs_job_note(job, RS_NOTE_DOUBT,
                    "%zu rank%s had the same number as another and got a free one, in order of host; "
                    "go by host and GPU, as these numbers may not be the launcher's",
                    losers.count, rs_plural(losers.count));
    }
    rs_map_free(&taken);
    RS_VEC_FREE(&losers);
    RS_VEC_FREE(&claims);
}
