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
    size_t in_native;     /* where a wait for a kernel that communicates would show */
    size_t blocked;
    size_t blocked_others;
    rs_rank_set others; /* in neither of the first two */
    bool is_whole;      /* every rank has samples, and does one thing */
};

static struct rank_counts count_ranks(const struct rs_job *job, const struct rs_finding *finding)
{
    struct rank_counts counts = {.is_whole = finding->ranks.count == job->ranks.count};
    RS_VEC_FOR (rank, &job->ranks) {
        struct rs_stuck stuck = rs_stuck_at(rs_stuck_view(*rank, finding->lost_ns));
        bool may_be_idle = stuck.awaits_input && stuck.doing != RS_DOING_LOADING && stuck.doing != RS_DOING_CHECKPOINT;
        bool is_blocked = !may_be_idle && stuck.doing != RS_DOING_NATIVE && stuck.is_blocked;
        counts.is_whole &= stuck.doing != RS_DOING_UNKNOWN;
        counts.blocked += is_blocked;
        if (stuck.doing == RS_DOING_COMMUNICATION && !may_be_idle) {
            counts.in_collective++;
        } else if (stuck.doing == RS_DOING_NATIVE && !may_be_idle) {
            counts.in_native++;
        } else {
            rs_rank_set_add(&counts.others, (*rank)->who.rank);
            counts.blocked_others += is_blocked;
        }
    }
    return counts;
}

/* Native code may be a long computation, so it counts as waiting only beside ranks that are plainly blocked. */
static bool has_odd_ranks(const struct rank_counts *counts)
{
    size_t odd = counts->others.count;
    bool are_blocked = counts->blocked_others == odd;
    return odd > 0 && odd <= counts->in_collective + (are_blocked ? counts->in_native : 0);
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
                                        rs_show_duration(finding->lost_ns).text,
                                        rs_show_ranks(finding->ranks.items, finding->ranks.count));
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
        rs_explain_stuck_ranks(search, finding);
        finding->cause.kind = is_hung ? finding->cause.kind : RS_CAUSE_UNKNOWN;
        finding->summary = is_hung ? rs_intern_format("Every rank has been blocked outside NCCL for %s.",
                                                      rs_show_duration(finding->lost_ns).text)
                                   : finding->summary;
    }
    RS_VEC_FREE(&counts.others);
}
