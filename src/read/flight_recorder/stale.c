#include "read/flight_recorder/stale.h"

#include "base/order.h"
#include "base/units.h"

/*
 * When the latest launch was under way; RS_NO_TIME if no dump lists finished calls. A ring that has not wrapped begins
 * with its launch. One that has may begin after another rank of its launch has stopped, so of those the median is
 * taken.
 */
static int64_t find_launch(const struct rs_job *job)
{
    RS_VEC(int64_t) firsts = {0};
    int64_t launch_ns = RS_NO_TIME;
    RS_VEC_FOR (rank, &job->ranks) {
        const struct rs_op *first = (*rank)->ops.items;
        if ((*rank)->ops.count > 0 && first->state == RS_STATE_DONE && first->enqueue_ns != RS_NO_TIME) {
            RS_VEC_PUSH(&firsts, first->enqueue_ns);
            launch_ns = (*rank)->gaps.count == 0 ? RS_MAX(launch_ns, first->enqueue_ns) : launch_ns;
        }
    }
    RS_VEC_SORT(&firsts, rs_ascending_int64);
    launch_ns = firsts.count > 0 ? RS_MAX(launch_ns, firsts.items[firsts.count / 2]) : launch_ns;
    RS_VEC_FREE(&firsts);
    return launch_ns;
}

static bool ends_before(const struct rs_rank *rank, int64_t ns)
{
    const struct rs_op *last = rank->ops.count > 0 ? RS_VEC_LAST(&rank->ops) : NULL;
    return last != NULL && last->enqueue_ns != RS_NO_TIME && RS_MAX(last->enqueue_ns, last->end_ns) < ns;
}

static struct rs_key last_call(const struct rs_rank *rank)
{
    const struct rs_op *last = RS_VEC_LAST(&rank->ops);
    return (struct rs_key){(uintptr_t)rs_op_membership(rank, last)->id, (uint64_t)last->seq};
}

/* A dump that ends at the same call as a later one is kept, since its host's clock may only be behind. */
void rs_drop_stale_dumps(struct rs_job *job)
{
    int64_t launch_ns = find_launch(job);
    struct rs_map last_calls = {0};
    RS_VEC_FOR (rank, &job->ranks) {
        if ((*rank)->ops.count > 0 && !ends_before(*rank, launch_ns)) {
            rs_map_put(&last_calls, last_call(*rank), 0);
        }
    }
    size_t kept = 0;
    size_t dropped = 0;
    RS_VEC_FOR (rank, &job->ranks) {
        if (!ends_before(*rank, launch_ns) || rs_map_find(&last_calls, last_call(*rank)) != NULL) {
            job->ranks.items[kept++] = *rank;
            continue;
        }
        if (dropped++ == 0) {
            rs_job_note(job, RS_NOTE_DOUBT,
                        "%s: left out as from an earlier launch: it ends %s before the others begin", (*rank)->path,
                        rs_show_duration(launch_ns - RS_VEC_LAST(&(*rank)->ops)->enqueue_ns).text);
        }
        rs_rank_free(*rank);
    }
    if (dropped > 1) {
        rs_job_note(job, RS_NOTE_DOUBT, "%zu dumps in all are from an earlier launch", dropped);
    }
    job->ranks.count = kept;
    rs_map_free(&last_calls);
}
