/*
 * A job in which nobody calls anything may be idle, as a server is between requests, or hung outside NCCL. It is hung
 * if most ranks wait in a collective of another kind, or if every rank is blocked in something that brings no work.
 */
#include "analyse/cause/search.h"
#include "analyse/cause/stuck.h"
#include "base/intern.h"
#include "base/units.h"

struct rank_counts {
    size_t in_collective; /* a CPU barrier or a custom all-reduce */
    size_t may_wait;      /* in native code, as for a kernel that communicates; or on the shared line */
    size_t blocked;
    size_t blocked_others;
    rs_rank_set others; /* in neither of the first two */
    bool is_whole;      /* every rank has samples, and does one thing */
};

/* A barrier of the program's own polls, or waits on a store or a queue. Storage that blocks most ranks is none. */
static const char *line_that_may_be_a_barrier(struct rs_stuck stuck)
{
    bool may_be = stuck.doing == RS_DOING_USER_CODE || stuck.doing == RS_DOING_LOCK ||
                  (stuck.doing == RS_DOING_IO && !stuck.is_blocked);
    return may_be ? stuck.stack : NULL;
}

/* Such a line on which most ranks are, but not all; or NULL. */
static const char *find_shared_line(const struct rs_stuck *ranks, size_t count)
{
    struct rs_map counts = {0};
    const char *shared = NULL;
    for (size_t i = 0; i < count; i++) {
        const char *line = line_that_may_be_a_barrier(ranks[i]);
        size_t there = (size_t)++ * rs_map_put(&counts, (struct rs_key){.low = (uintptr_t)line}, 0);
        shared = there == count ? NULL : 2 * there > count ? line : shared;
    }
    rs_map_free(&counts);
    return shared;
}

static struct rank_counts count_ranks(const struct rs_job *job, const struct rs_finding *finding)
{
    struct rank_counts counts = {.is_whole = finding->ranks.count == job->ranks.count};
    struct rs_stuck *all = rs_alloc(job->ranks.count, sizeof *all);
    for (size_t slot = 0; slot < job->ranks.count; slot++) {
        all[slot] = rs_stuck_at(rs_stuck_view(job->ranks.items[slot], finding->lost_ns));
    }
    const char *shared_line = find_shared_line(all, job->ranks.count);
    RS_VEC_FOR (rank, &job->ranks) {
        struct rs_stuck stuck = all[rank - job->ranks.items];
        bool may_be_idle = stuck.awaits_input && stuck.doing != RS_DOING_LOADING && stuck.doing != RS_DOING_CHECKPOINT;
        bool is_blocked = !may_be_idle && stuck.doing != RS_DOING_NATIVE && stuck.is_blocked;
        counts.is_whole &= stuck.doing != RS_DOING_UNKNOWN;
        counts.blocked += is_blocked;
        if (stuck.doing == RS_DOING_COMMUNICATION && !may_be_idle) {
            counts.in_collective++;
        } else if ((stuck.doing == RS_DOING_NATIVE && !may_be_idle) ||
                   (shared_line != NULL && stuck.stack == shared_line)) {
            counts.may_wait++;
        } else {
            rs_rank_set_add(&counts.others, (*rank)->who.rank);
            counts.blocked_others += is_blocked;
        }
    }
    free(all);
    return counts;
}

/* Native code or a shared line may be a long computation, so it counts as waiting only beside ranks that are plainly
 * blocked. */
static bool has_odd_ranks(const struct rank_counts *counts)
{
    size_t odd = counts->others.count;
    bool are_blocked = counts->blocked_others == odd;
    return odd > 0 && odd <= counts->in_collective + (are_blocked ? counts->may_wait : 0);
}

static void name_odd_ranks(struct rs_cause_search *search, struct rs_finding *finding, const struct rank_counts *counts)
{
    const struct rs_rank *waiter = NULL;
    RS_VEC_FOR (rank, &search->job->ranks) {
        waiter = waiter == NULL && !rs_rank_set_has(&counts->others, (*rank)->who.rank) ? *rank : waiter;
    }
    finding->ranks.count = 0;
    RS_VEC_APPEND(&finding->ranks, counts->others.items, counts->others.count);
    finding->ranks_are_culprits = true;
    finding->summary = rs_intern_format("The job has stood still outside NCCL for %s, waiting for %s.",
                                        rs_show_duration(finding->lost_ns).text, rs_show_rank_set(&finding->ranks));
    if (waiter != NULL) {
        rs_finding_add_reason(finding, "%s", rs_stuck_cause(rs_stuck_view(waiter, finding->lost_ns)).summary);
    }
    rs_explain_stuck_ranks(search, finding);
}

void rs_explain_silence(struct rs_cause_search *search, struct rs_finding *finding)
{
    size_t count = search->job->ranks.count;
    struct rank_counts counts = count_ranks(search->job, finding);
    bool is_hung =
        counts.is_whole && (has_odd_ranks(&counts) || counts.in_collective == count || counts.blocked == count);
    if (is_hung) {
        finding->kind = RS_FINDING_BLOCKED;
        finding->clears_hosts = true;
    }
    if (is_hung && has_odd_ranks(&counts)) {
        name_odd_ranks(search, finding, &counts);
    } else {
        if (counts.others.count > 0 && counts.others.count < counts.may_wait) {
            /* The few that differ say more than the first of the many. */
            int32_t slot = rs_job_slot(search->job, counts.others.items[0]);
            finding->cause = rs_stuck_cause(rs_stuck_view(search->job->ranks.items[slot], finding->lost_ns));
        }
        rs_explain_stuck_ranks(search, finding);
        finding->cause.kind = is_hung ? finding->cause.kind : RS_CAUSE_UNKNOWN;
        finding->summary = is_hung ? rs_intern_format("Every rank has been blocked outside NCCL for %s.",
                                                      rs_show_duration(finding->lost_ns).text)
                                   : finding->summary;
    }
    RS_VEC_FREE(&counts.others);
}
