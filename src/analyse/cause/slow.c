/* The causes of slowness. A late rank is compared with its peers over the time in which it was late. */
#include "analyse/cause/hardware.h"
#include "analyse/cause/host.h"
#include "analyse/cause/search.h"
#include "analyse/cause/thresholds.h"
#include "base/intern.h"

#include <math.h>

/* Of a finding's ranks, and of the pauses of ranks that take turns. */
#define MOST_RANKS_EXAMINED 16
#define MOST_PAUSES 16
#define PEERS_OF_A_PAUSE 2
/* Keeps the start of a pause in range. */
#define LONGEST_PAUSE_NS (RS_MAX_TIME >> 2)

static bool is_placed(const struct rs_finding *finding, const char *place)
{
    const struct rs_fact *where = rs_finding_fact(finding, "where");
    return where != NULL && strcmp(where->text, place) == 0;
}

/* On the common clock. */
static struct rs_span stretch_of(const struct rs_slow_result *pace, const struct rs_finding *finding)
{
    const struct rs_fact *ended = rs_finding_fact(finding, "ended_ns");
    double first_ns = fmax((double)pace->first_ns + (double)pace->warm_up_ns, 0);
    double last_ns = (double)pace->first_ns + (double)pace->bin_ns * (double)pace->bin_count;
    return (struct rs_span){finding->onset_ns != RS_NO_TIME ? finding->onset_ns
                                                            : (int64_t)fmin(first_ns, (double)RS_MAX_TIME),
                            ended != NULL ? ended->integer : (int64_t)fmin(last_ns, (double)RS_MAX_TIME)};
}

/* The work in which a rank lost the time of a delay, on the common clock. Empty for an unused delay. */
static struct rs_span work_before(struct rs_cause_search *search, int32_t slot, const struct rs_delay *delay)
{
    if (!(delay->charge_ns > 0) || delay->arrived_ns <= 0) {
        return RS_NO_SPAN;
    }
    int64_t end_ns = delay->arrived_ns - rs_cause_clock_offset(search, slot);
    return (struct rs_span){end_ns - (int64_t)fminf(delay->own_ns, (float)LONGEST_PAUSE_NS), end_ns};
}

/* The known steps may not reach to its ends. */
static double count_steps(const struct rs_steps *steps, const struct rs_view *stretch)
{
    double count = 0;
    double covered_ns = 0;
    for (size_t i = 1; i < steps->starts.count; i++) {
        int64_t start_ns = steps->starts.items[i - 1];
        int64_t end_ns = steps->starts.items[i];
        double inside_ns = rs_view_overlap(stretch, start_ns, end_ns);
        count += inside_ns / fmax((double)end_ns - (double)start_ns, 1);
        covered_ns += inside_ns;
    }
    return count * rs_view_ns(stretch) / fmax(covered_ns, 1);
}

/* Only the last samples and counters of a long trace are kept, so the comparison begins where they do. */
static void begin_with_evidence(struct rs_comparison *comparison)
{
    const struct rs_view subject = comparison->subjects.items[0];
    int64_t first_ns = subject.rank->samples.count > 0 ? subject.rank->samples.items->ns : RS_NO_TIME;
    first_ns = RS_MAX(first_ns, subject.rank->counters.count > 0 ? subject.rank->counters.items->end_ns : RS_NO_TIME);
    if (!rs_view_has(&subject, first_ns)) {
        return;
    }
    comparison->subjects.items[0].span.first_ns = first_ns;
    comparison->steps *= rs_view_ns(comparison->subjects.items) / rs_view_ns(&subject);
    RS_VEC_FOR (peer, &comparison->peers) {
        peer->span.first_ns += first_ns - subject.span.first_ns;
    }
}

static struct rs_gpu_comparison compare_gpu(struct rs_cause_search *search, int32_t slot)
{
    if (search->gpus == NULL) {
        search->gpus = rs_gpu_compare_ranks(search->gpu, search->job);
    }
    return search->gpus[slot];
}

/* Slow kernels may be the GPU's fault or their inputs', so they name no cause. */
static const char *show_slow_kernels(const struct rs_comparison *comparison, struct rs_gpu_comparison gpu)
{
    if (!(gpu.kernel_ratio > RS_SLOW_KERNEL_RATIO) ||
        (1 - 1 / gpu.kernel_ratio) * gpu.compared_share < RS_EXPLAINED_SHARE * comparison->lost_share) {
        return NULL;
    }
    bool are_all = gpu.median_kernel_ratio > RS_SLOW_KERNEL_RATIO;
    return rs_intern_format(are_all ? "the same kernels run %.0f%% slower on %s than on its peers"
                                    : "kernels take %.0f%% longer on %s, but most are as fast as on its peers, so it "
                                      "may have more work",
                            RS_PERCENT * (gpu.kernel_ratio - 1), comparison->who);
}

static const char *show_idle_gpu(const struct rs_comparison *comparison, struct rs_gpu_comparison gpu)
{
    if (!(gpu.idle_share - gpu.peers_idle_share > RS_EXPLAINED_SHARE * comparison->lost_share)) {
        return NULL;
    }
    return rs_intern_format("the GPU of %s is idle for %.0f%% of the time against its peers' %.0f%%, so its host is "
                            "the limit",
                            comparison->who, RS_PERCENT * gpu.idle_share, RS_PERCENT * gpu.peers_idle_share);
}

/* The host runs ahead of the GPU, so what it did explains only a late enqueue. */
static struct rs_cause cause_in(const struct rs_comparison *comparison, const struct rs_sample_tally *tally)
{
    struct rs_cause cause = comparison->is_on_device ? (struct rs_cause){0} : rs_cause_from_measures(comparison, tally);
    if (cause.kind == RS_CAUSE_UNKNOWN) {
        cause = rs_cause_from_clock(comparison);
    }
    return cause.kind == RS_CAUSE_UNKNOWN && !comparison->is_on_device ? rs_cause_from_code(comparison, tally) : cause;
}

/* The stretch begins where the rank arrived late, and so may lack the work that made it late. */
static struct rs_span reach_back(struct rs_cause_search *search, int32_t slot, const struct rs_awaited_rank *awaited,
                                 struct rs_span stretch)
{
    for (size_t i = 0; i < RS_MAX_DELAYS; i++) {
        struct rs_span work = work_before(search, slot, &awaited->delays[i]);
        if (work.last_ns >= stretch.first_ns && work.last_ns <= stretch.last_ns) {
            stretch.first_ns = RS_MIN(stretch.first_ns, work.first_ns);
        }
    }
    return stretch;
}

struct pause {
    int32_t slot;
    struct rs_delay delay;
};

static int longest_first(const void *a, const void *b)
{
    return RS_COMPARE(((const struct pause *)b)->delay.charge_ns, ((const struct pause *)a)->delay.charge_ns);
}

static void add_pause(struct rs_cause_search *search, struct rs_comparison *comparison, const struct pause *pause)
{
    struct rs_span span = work_before(search, pause->slot, &pause->delay);
    struct rs_comparison one = rs_compare_with_peers(search, pause->slot, span, &(rs_rank_set){0});
    RS_VEC_PUSH(&comparison->subjects, one.subjects.items[0]);
    RS_VEC_APPEND(&comparison->peers, one.peers.items, RS_MIN(one.peers.count, PEERS_OF_A_PAUSE));
    comparison->lost_share += pause->delay.charge_ns;
    rs_comparison_free(&one);
}

/* A few pauses can be lost among the samples of all the steps between them, and still stand out in their own time. */
static struct rs_cause cause_in_pauses(struct rs_cause_search *search, int32_t slot,
                                       const struct rs_awaited_rank *awaited, const struct rs_comparison *whole)
{
    struct rs_comparison comparison = {.who = whole->who,
                                       .is_on_host = whole->is_on_host,
                                       .is_on_device = whole->is_on_device,
                                       .gpu_is_idle = whole->gpu_is_idle};
    for (size_t i = 0; i < RS_MAX_DELAYS && awaited->delays[i].charge_ns > 0 && awaited->delays[i].arrived_ns > 0;
         i++) {
        add_pause(search, &comparison, &(struct pause){slot, awaited->delays[i]});
    }
    struct rs_cause cause = {0};
    if (comparison.peers.count > 0 && comparison.lost_share > RS_EXPLAINED_SHARE * awaited->charge_ns) {
        comparison.lost_share /= rs_views_ns(&comparison.subjects);
        comparison.steps = whole->steps;
        struct rs_sample_tally tally = rs_tally_samples(&comparison);
        cause = cause_in(&comparison, &tally);
        rs_tally_free(&tally);
    }
    rs_comparison_free(&comparison);
    return cause;
}

static struct rs_cause cause_of_late_rank(struct rs_cause_search *search, struct rs_finding *finding,
                                          const struct rs_awaited_rank *awaited, double lost_ns, bool is_worst)
{
    const struct rs_slow_result *pace = search->pace;
    int32_t slot = rs_job_slot(search->job, awaited->rank);
    struct rs_view stretch = {.span = reach_back(search, slot, awaited, stretch_of(pace, finding))};
    struct rs_comparison comparison = rs_compare_with_peers(search, slot, stretch.span, &finding->ranks);
    comparison.lost_share = lost_ns / rs_view_ns(&stretch);
    comparison.steps = count_steps(&pace->steps, &stretch);
    begin_with_evidence(&comparison);
    struct rs_gpu_comparison gpu = compare_gpu(search, slot);
    const char *idle = show_idle_gpu(&comparison, gpu);
    const char *of_gpu = idle != NULL ? idle : show_slow_kernels(&comparison, gpu);
    comparison.gpu_is_idle = idle != NULL;
    comparison.is_on_host = of_gpu != NULL ? comparison.gpu_is_idle : is_placed(finding, "host");
    comparison.is_on_device = of_gpu != NULL ? !comparison.gpu_is_idle : is_placed(finding, "device");
    struct rs_sample_tally tally = rs_tally_samples(&comparison);
    struct rs_cause cause = comparison.peers.count > 0 ? cause_in(&comparison, &tally) : (struct rs_cause){0};
    if (cause.summary == NULL) {
        cause = cause_in_pauses(search, slot, awaited, &comparison);
    }
    if (is_worst) {
        rs_keep_samples(finding, &tally, awaited->rank);
    }
    if (is_worst && of_gpu != NULL && cause.summary != NULL) {
        rs_finding_add_reason(finding, "%s", of_gpu);
    }
    if (is_worst && of_gpu != NULL) {
        finding->advice = comparison.gpu_is_idle
                              ? "Look at the host process; a profile with with_stack=True shows the line."
                              : "Check that its batches are like its peers', then the GPU's clock, its "
                                "temperature and other processes on it.";
    }
    cause.summary = cause.summary != NULL ? cause.summary : of_gpu;
    rs_tally_free(&tally);
    rs_comparison_free(&comparison);
    return cause;
}

/* A cause stands unless another rank's calls for another action, or it would drain a host that shows nothing. */
static void weigh_other_cause(struct rs_finding *finding, struct rs_cause other, bool is_on_same_host)
{
    enum rs_next_action action = rs_cause_action(finding->cause.kind);
    bool is_known = other.kind != RS_CAUSE_UNKNOWN;
    if (is_known) {
        rs_finding_add_reason(finding, "%s", other.summary);
    }
    if (is_known ? rs_cause_action(other.kind) != action : action == RS_NEXT_DRAIN && !is_on_same_host) {
        finding->cause.kind = RS_CAUSE_UNKNOWN;
    }
}

/* The most charged rank gives the cause. */
static void explain_late_ranks(struct rs_cause_search *search, struct rs_finding *finding)
{
    double most_charge_ns = 0;
    size_t examined = 0;
    const char *first_host = NULL;
    RS_VEC_FOR (awaited, &search->pace->awaited) {
        int32_t slot = rs_job_slot(search->job, awaited->rank);
        if (slot == RS_UNKNOWN || !rs_rank_set_has(&finding->ranks, awaited->rank) || awaited->charge_ns <= 0 ||
            examined++ >= MOST_RANKS_EXAMINED) {
            continue;
        }
        most_charge_ns = fmax(most_charge_ns, awaited->charge_ns);
        double lost_ns = fmax((double)finding->lost_ns * awaited->charge_ns / most_charge_ns, awaited->charge_ns);
        struct rs_cause cause = cause_of_late_rank(search, finding, awaited, lost_ns, examined == 1);
        if (examined == 1) {
            finding->cause = cause;
            first_host = search->job->ranks.items[slot]->who.host;
        } else if (cause.kind != finding->cause.kind) {
            weigh_other_cause(finding, cause, search->job->ranks.items[slot]->who.host == first_host);
        }
    }
}

/* Ranks that take turns are compared with others over their longest pauses. */
static void explain_pauses(struct rs_cause_search *search, struct rs_finding *finding)
{
    RS_VEC(struct pause) pauses = {0};
    RS_VEC_FOR (awaited, &search->pace->awaited) {
        int32_t slot = rs_job_slot(search->job, awaited->rank);
        for (size_t i = 0; slot != RS_UNKNOWN && awaited->standing != RS_STANDING_CULPRIT && i < RS_MAX_DELAYS; i++) {
            if (awaited->delays[i].charge_ns > 0 && awaited->delays[i].arrived_ns > 0) {
                RS_VEC_PUSH(&pauses, (struct pause){slot, awaited->delays[i]});
            }
        }
    }
    RS_VEC_SORT(&pauses, longest_first);
    struct rs_comparison comparison = {.who = "whichever rank is behind"};
    for (size_t i = 0; i < RS_MIN(pauses.count, MOST_PAUSES); i++) {
        add_pause(search, &comparison, &pauses.items[i]);
    }
    if (comparison.peers.count > 0) {
        comparison.lost_share /= rs_views_ns(&comparison.subjects);
        comparison.steps = (double)comparison.subjects.count;
        struct rs_sample_tally tally = rs_tally_samples(&comparison);
        finding->cause = rs_cause_from_measures(&comparison, &tally);
        /* More work shows as more time in the same code, and calls for balancing it. */
        if (finding->cause.kind == RS_CAUSE_UNKNOWN && finding->action != RS_NEXT_REBALANCE) {
            finding->cause = rs_cause_from_code(&comparison, &tally);
        }
        if (finding->cause.kind != RS_CAUSE_UNKNOWN) {
            finding->action = rs_cause_action(finding->cause.kind);
        }
        rs_keep_samples(finding, &tally, RS_UNKNOWN);
        rs_tally_free(&tally);
    }
    rs_comparison_free(&comparison);
    RS_VEC_FREE(&pauses);
}

void rs_explain_slow(struct rs_cause_search *search, struct rs_finding *finding)
{
    if (finding->kind == RS_FINDING_LATE_RANK) {
        explain_late_ranks(search, finding);
    } else if (finding->kind == RS_FINDING_ROTATING) {
        explain_pauses(search, finding);
    } else if (finding->kind == RS_FINDING_SLOW_LINK || finding->kind == RS_FINDING_SLOW_TRANSFER) {
        struct rs_span stretch = stretch_of(search->pace, finding);
        stretch.first_ns = RS_MAX(stretch.first_ns, 0) - RS_NEAR_ONSET_NS;
        rs_blame_hardware(search, finding, &finding->ranks, stretch, RS_SYMPTOM_TRANSFER_SLOW);
    }
}
