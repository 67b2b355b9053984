#include "analyse/cause/search.h"

#include "analyse/cause/hardware.h"
#include "base/intern.h"

#define MOST_PEERS 8
/* Keeps a time plus an offset in range. */
#define MAX_OFFSET (RS_MAX_TIME / 4)

static int64_t within(int64_t ns, int64_t most_ns)
{
    return RS_MAX(RS_MIN(ns, most_ns), -most_ns);
}

int64_t rs_cause_clock_offset(struct rs_cause_search *search, int32_t slot)
{
    if (search->clocks == NULL) {
        search->clocks = rs_clocks_fit(search->match);
    }
    return within(search->clocks[slot].offset_ns, MAX_OFFSET);
}

/* A rank over a time on the common clock. */
static struct rs_view view_of(struct rs_cause_search *search, int32_t slot, struct rs_span span)
{
    int64_t offset_ns = rs_cause_clock_offset(search, slot);
    return (struct rs_view){
        search->job->ranks.items[slot],
        {within(span.first_ns, RS_MAX_TIME) + offset_ns, within(span.last_ns, RS_MAX_TIME) + offset_ns}};
}

static bool have_one_role(const struct rs_slow_result *pace, size_t a, size_t b)
{
    return RS_MAX(a, b) >= pace->ranks.count || pace->ranks.items[a].role == pace->ranks.items[b].role;
}

struct rs_comparison rs_compare_with_peers(struct rs_cause_search *search, int32_t slot, struct rs_span span,
                                           const rs_rank_set *excluded)
{
    const struct rs_job *job = search->job;
    struct rs_comparison comparison = {.who = rs_intern_format("rank %d", job->ranks.items[slot]->who.rank)};
    RS_VEC_PUSH(&comparison.subjects, view_of(search, slot, span));
    RS_VEC(int32_t) peers = {0};
    /* A pipeline's stage may have one rank, and the other stages are better than no peer. */
    for (int is_any_role = 0; is_any_role < 2 && peers.count == 0; is_any_role++) {
        for (int32_t other = 0; (size_t)other < job->ranks.count; other++) {
            if (other != slot && (is_any_role || have_one_role(search->pace, slot, other)) &&
                !rs_rank_set_has(excluded, job->ranks.items[other]->who.rank)) {
                RS_VEC_PUSH(&peers, other);
            }
        }
    }
    size_t count = RS_MIN(peers.count, MOST_PEERS);
    for (size_t i = 0; i < count; i++) {
        RS_VEC_PUSH(&comparison.peers, view_of(search, peers.items[i * peers.count / count], span));
    }
    RS_VEC_FREE(&peers);
    return comparison;
}

bool rs_blame_hardware(struct rs_cause_search *search, struct rs_finding *finding, const rs_rank_set *ranks,
                       struct rs_span span, unsigned symptoms)
{
    rs_rank_set faulty = {0};
    struct rs_cause first = {0};
    struct rs_comparison comparison = {0};
    RS_VEC_FOR (rank, ranks) {
        int32_t slot = rs_job_slot(search->job, *rank);
        if (slot == RS_UNKNOWN || search->job->ranks.items[slot]->counters.count == 0) {
            continue;
        }
        if (comparison.subjects.count == 0) {
            comparison = rs_compare_with_peers(search, slot, span, ranks);
        }
        comparison.subjects.items[0] = view_of(search, slot, span);
        comparison.who = rs_intern_format("rank %d", *rank);
        struct rs_cause cause = rs_cause_from_errors(&comparison, symptoms);
        if (cause.kind != RS_CAUSE_UNKNOWN) {
            first = faulty.count == 0 ? cause : first;
            RS_VEC_PUSH(&faulty, *rank);
        }
    }
    rs_comparison_free(&comparison);
    /* What most of the job shows is the fault of a switch or of the site, and draining its hosts would not help. */
    bool is_widespread = first.kind == RS_CAUSE_NETWORK_ERROR && 2 * faulty.count > search->job->ranks.count;
    if (faulty.count == 0 || is_widespread) {
        if (is_widespread) {
            rs_finding_add_reason(finding, "%s, and most hosts show the like", first.summary);
        }
        RS_VEC_FREE(&faulty);
        return false;
    }
    RS_VEC_FREE(&finding->ranks);
    finding->ranks = faulty;
    finding->ranks_are_culprits = true;
    finding->cause = first;
    return true;
}

void rs_keep_samples(struct rs_finding *finding, const struct rs_sample_tally *tally, int32_t rank)
{
    finding->sampled_rank = rank;
    finding->samples.count = 0;
    RS_VEC_FOR (row, &tally->rows) {
        RS_VEC_PUSH(&finding->samples,
                    (struct rs_stack_count){row->stack, (int64_t)row->counts.own, (int64_t)row->counts.peers});
    }
}
