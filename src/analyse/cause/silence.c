/*
 * A job in which nobody calls anything may be idle, as a server is between requests, or hung outside NCCL. It is hung
 * if most ranks wait in a collective of another kind, or if every rank is blocked in something that brings no work.
 */
#include "analyse/cause/inquiry.h"
#include "analyse/cause/stuck.h"
#include "base/intern.h"
#include "base/units.h"

struct census {
    size_t in_collective; /* a CPU barrier or a custom all-reduce */
    size_t in_native;     /* where a wait for a kernel that communicates would show */
    size_t blocked;
    size_t blocked_others;
    rs_rank_set others; /* in neither of the first two */
    bool is_whole;      /* every rank has samples, and does one thing */
};

static struct census take_census(const struct rs_job *job, const struct rs_finding *finding)
{
    struct census census = {.is_whole = finding->ranks.count == job->ranks.count};
    RS_VEC_FOR (rank, &job->ranks) {
        struct rs_stuck stuck = rs_stuck_at(rs_stuck_view(*rank, finding->lost_ns));
        bool may_be_idle = stuck.awaits_input && stuck.doing != RS_DOING_LOADING && stuck.doing != RS_DOING_CHECKPOINT;
        bool is_blocked = !may_be_idle && stuck.doing != RS_DOING_NATIVE && stuck.is_blocked;
        census.is_whole &= stuck.doing != RS_DOING_UNKNOWN;
        census.blocked += is_blocked;
        if (stuck.doing == RS_DOING_COMMUNICATION && !may_be_idle) {
            census.in_collective++;
        } else if (stuck.doing == RS_DOING_NATIVE && !may_be_idle) {
            census.in_native++;
        } else {
            rs_rank_set_add(&census.others, (*rank)->who.rank);
            census.blocked_others += is_blocked;
        }
    }
    return census;
}

/* Native code may be a long computation, so it counts as waiting only beside ranks that are plainly blocked. */
static bool has_odd_ranks(const struct census *census)
{
    size_t odd = census->others.count;
    bool are_blocked = census->blocked_others == odd;
    return odd > 0 && odd <= census->in_collective + (are_blocked ? census->in_native : 0);
}

static void name_odd_ranks(struct rs_inquiry *inquiry, struct rs_finding *finding, const struct census *census)
{
    const struct rs_rank *waiter = NULL;
    RS_VEC_FOR (rank, &inquiry->job->ranks) {
        waiter = waiter == NULL && !rs_rank_set_has(&census->others, (*rank)->who.rank) ? *rank : waiter;
    }
    finding->ranks.count = 0;
    RS_VEC_APPEND(&finding->ranks, census->others.items, census->others.count);
    finding->ranks_are_culprits = true;
    finding->summary = rs_intern_format("The job has stood still outside NCCL for %s, waiting for %s.",
                                        rs_show_duration(finding->lost_ns).text,
                                        rs_show_ranks(finding->ranks.items, finding->ranks.count));
    if (waiter != NULL) {
        rs_finding_add_reason(finding, "%s", rs_stuck_cause(rs_stuck_view(waiter, finding->lost_ns)).summary);
    }
    rs_explain_stuck_ranks(inquiry, finding);
}

void rs_explain_silence(struct rs_inquiry *inquiry, struct rs_finding *finding)
{
    size_t count = inquiry->job->ranks.count;
    struct census census = take_census(inquiry->job, finding);
    bool is_hung =
        census.is_whole && (has_odd_ranks(&census) || census.in_collective == count || census.blocked == count);
    if (is_hung) {
        finding->kind = RS_FINDING_BLOCKED;
        finding->clears_hosts = true;
    }
    if (is_hung && has_odd_ranks(&census)) {
        name_odd_ranks(inquiry, finding, &census);
    } else {
        rs_explain_stuck_ranks(inquiry, finding);
        finding->cause.kind = is_hung ? finding->cause.kind : RS_CAUSE_UNKNOWN;
        finding->summary = is_hung ? rs_intern_format("Every rank has been blocked outside NCCL for %s.",
                                                      rs_show_duration(finding->lost_ns).text)
                                   : finding->summary;
    }
    RS_VEC_FREE(&census.others);
}
