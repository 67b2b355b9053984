/* Each window goes into the ledger, and the slowest is also kept whole, to be replayed at the end. */
#include "analyse/slow/slow.h"

#include "analyse/slow/suspects.h"
#include "base/intern.h"
#include "base/units.h"

#include <math.h>

/* A window replaces the kept one if it is this much slower, and not much smaller. */
#define SLOWER_PACE 1.08
#define MIN_COMPARED_OPS_PER_RANK 3
#define MAX_REPORT_BINS 256
/* A single delay is worth a note if it is this share of the trace. */
#define NOTABLE_STALL 0.1

struct rs_slow {
    double min_loss;
    struct rs_ledger ledger;
    struct rs_dag dag;
    struct rs_clock *clocks; /* of the kept window; good enough to put any other in bins */
    double link_ns;
};

struct rs_slow *rs_slow_new(double min_loss)
{
    struct rs_slow *slow = rs_alloc(1, sizeof *slow);
    slow->min_loss = min_loss;
    return slow;
}

void rs_slow_free(struct rs_slow *slow)
{
    rs_ledger_free(&slow->ledger);
    rs_dag_free(&slow->dag);
    free(slow->clocks);
    free(slow);
}

static bool is_worth_keeping(const struct rs_dag *kept, const struct rs_window *window)
{
    double ops = (double)window->match->job->op_count;
    if (window->has_bare_durations || window->judged_ns == 0 || window->instance_count >= RS_NO_NODE_INSTANCE) {
        return false;
    }
    if (kept->ops == 0) {
        return true;
    }
    bool slower = (double)window->judged_ns / ops > SLOWER_PACE * (double)kept->judged_ns / (double)kept->ops;
    return slower && 2 * ops >= (double)kept->ops;
}

static const struct rs_clock *fit_clocks(struct rs_slow *slow, const struct rs_match *match)
{
    free(slow->clocks);
    slow->clocks = rs_clocks_fit(match);
    return slow->clocks;
}

static void free_window(struct rs_window *window)
{
    free(window->first_op);
    free(window->own);
    free(window->instances);
    free(window->first_use);
    free(window->instance_ns);
    free(window->conducts);
    free(window->routes);
    free(window->transfers);
    RS_VEC_FREE(&window->first_links);
    RS_VEC_FREE(&window->uses);
    RS_VEC_FREE(&window->lanes);
}

void rs_slow_add(struct rs_slow *slow, const struct rs_match *match, const int64_t *link_excess_ns)
{
    if (match->job->op_count == 0) {
        return;
    }
    if (slow->ledger.ranks.count == 0) {
        rs_ledger_open(&slow->ledger, match);
        fit_clocks(slow, match);
    }
    struct rs_window window = {.match = match, .clocks = slow->clocks, .link_excess_ns = link_excess_ns};
    rs_window_measure(&window, &slow->ledger);
    rs_window_find_lanes(&window, &slow->ledger);
    rs_window_find_overlap(&window, &slow->ledger);
    rs_window_set_aside(&window);
    rs_window_compare(&window, &slow->ledger);
    rs_window_tally_transfers(&window, &slow->ledger);
    for (size_t group = 0; link_excess_ns != NULL && group < match->groups.count; group++) {
        slow->link_ns += (double)rs_window_link_excess(&window, group);
    }
    if (is_worth_keeping(&slow->dag, &window)) {
        if (slow->ledger.ops > (int64_t)match->job->op_count) {
            window.clocks = fit_clocks(slow, match);
        }
        rs_dag_free(&slow->dag);
        rs_dag_build(&slow->dag, &window, &slow->ledger.roles);
    }
    free_window(&window);
}

static const char *why_unjudged(const struct rs_ledger *ledger)
{
    if (ledger->timed_ops == 0) {
        return "no operation has a start and an end to judge the pace by";
    }
    if (ledger->ranks.count < 2) {
        return "there is only one rank, and nothing to compare it with";
    }
    if (ledger->compared_ops < MIN_COMPARED_OPS_PER_RANK * (int64_t)ledger->ranks.count || ledger->judged_ns == 0) {
        return "too few operations after connection set-up could be compared across ranks";
    }
    return NULL;
}

static void price_links(struct rs_inquiry *inquiry, double link_ns)
{
    if (inquiry->dag->link_ns > 0) {
        rs_pricer_mend_links(&inquiry->pricer);
        double lost_ns = rs_pricer_replay(&inquiry->pricer) * link_ns / inquiry->dag->link_ns;
        lost_ns = rs_inquiry_bound(inquiry, lost_ns);
        if (rs_inquiry_settle(inquiry, (struct rs_stretch){0, inquiry->blocks->count}, lost_ns)) {
            inquiry->result->link_lost_ns = (int64_t)lost_ns;
        }
    }
}

/* One delay proves nothing about a rank, but whoever saw the job stall will want to know whose it was. */
static void note_lone_stall(const struct rs_inquiry *inquiry)
{
    const struct rs_blocks *blocks = inquiry->blocks;
    size_t worst = 0;
    for (size_t cell = 0; cell < inquiry->ledger->ranks.count * blocks->count; cell++) {
        worst = blocks->excess[cell] > blocks->excess[worst] ? cell : worst;
    }
    double stall_ns = fmin(blocks->excess[worst], (double)inquiry->ledger->judged_ns);
    if (stall_ns < NOTABLE_STALL * (double)inquiry->ledger->judged_ns) {
        return;
    }
    const char *stall = rs_intern_format("rank %d once fell %s behind its peers",
                                         inquiry->ledger->ranks.items[worst / blocks->count].rank,
                                         rs_show_duration((int64_t)stall_ns).text);
    struct rs_slow_result *result = inquiry->result;
    if (result->unjudged == NULL && rs_is_too_brief_for_suspects(inquiry)) {
        result->unjudged = rs_intern_format("%s, and the trace is too short to show whether that recurs", stall);
    } else if (stall_ns > rs_inquiry_block_ns(inquiry)) {
        RS_VEC_PUSH(&result->notes, (struct rs_note){RS_NOTE_INFO, rs_intern_format("%s, which did not recur", stall)});
    }
}

static int costliest_first(const void *a, const void *b)
{
    return RS_COMPARE(((const struct rs_finding *)b)->lost_ns, ((const struct rs_finding *)a)->lost_ns);
}

static void find_causes(const struct rs_slow *slow, const rs_times *steps, rs_findings *findings,
                        struct rs_slow_result *result)
{
    struct rs_blocks blocks;
    rs_findings found = {0};
    struct rs_inquiry inquiry = {.ledger = &slow->ledger,
                                 .dag = &slow->dag,
                                 .blocks = &blocks,
                                 .min_loss = slow->min_loss,
                                 .findings = &found,
                                 .result = result,
                                 .suspected = rs_alloc(slow->ledger.ranks.count, sizeof *inquiry.suspected)};
    rs_blocks_cut(&blocks, &slow->ledger, steps);
    rs_pricer_open(&inquiry.pricer, &slow->dag, &blocks);
    /* A late rank can make a fused send look slow, but not a collective; a slow collective can make ranks look late. */
    bool found_transfers = rs_find_slow_transfers(&inquiry, true);
    rs_find_late_ranks(&inquiry);
    price_links(&inquiry, slow->link_ns);
    if (!found_transfers) {
        rs_find_slow_transfers(&inquiry, false);
    }
    rs_find_slow_stages(&inquiry);
    rs_find_rotating(&inquiry);
    result->slowdown = (double)result->judged_ns / ((double)result->judged_ns - inquiry.lost_ns);
    if (inquiry.lost_ns > 0) {
        result->unjudged = NULL;
    } else {
        note_lone_stall(&inquiry);
    }
    RS_VEC_SORT(&found, costliest_first);
    RS_VEC_FOR (finding, &found) {
        RS_VEC_PUSH(findings, *finding);
    }
    RS_VEC_FREE(&found);
    rs_pricer_close(&inquiry.pricer);
    rs_blocks_free(&blocks);
    free(inquiry.suspected);
}

static void list_costs(const struct rs_series *own, struct rs_slow_result *result)
{
    size_t merged = (own->used - 1) / MAX_REPORT_BINS + 1;
    result->bin_count = (own->used - 1) / merged + 1;
    result->first_ns = own->first_ns;
    result->bin_ns = own->bin_ns * (int64_t)merged;
    result->cost_ns = rs_alloc(result->ranks.count * result->bin_count, sizeof *result->cost_ns);
    for (size_t slot = 0; slot < result->ranks.count; slot++) {
        const float *cells = rs_series_row(own, slot);
        for (size_t bin = 0; bin < result->bin_count; bin++) {
            float sum = 0;
            for (size_t i = bin * merged; i < RS_MIN((bin + 1) * merged, own->used); i++) {
                sum += cells[i];
            }
            result->cost_ns[slot * result->bin_count + bin] = RS_MAX(sum, 0);
        }
    }
}

void rs_slow_finish(struct rs_slow *slow, rs_findings *findings, struct rs_slow_result *result)
{
    const struct rs_ledger *ledger = &slow->ledger;
    *result = (struct rs_slow_result){.slowdown = 1,
                                      .unjudged = why_unjudged(ledger),
                                      .judged_ns = ledger->judged_ns,
                                      .role_count = (int32_t)ledger->roles.list.count};
    for (size_t slot = 0; slot < ledger->ranks.count; slot++) {
        RS_VEC_PUSH(&result->ranks, (struct rs_slow_rank){ledger->ranks.items[slot].rank, ledger->roles.of_slot[slot]});
    }
    if (result->unjudged != NULL) {
        return;
    }
    rs_find_steps(ledger, &result->step_starts);
    list_costs(&ledger->own, result);
    find_causes(slow, &result->step_starts, findings, result);
}

void rs_slow_result_free(struct rs_slow_result *result)
{
    RS_VEC_FREE(&result->notes);
    RS_VEC_FREE(&result->ranks);
    RS_VEC_FREE(&result->step_starts);
    free(result->cost_ns);
    result->cost_ns = NULL;
}
