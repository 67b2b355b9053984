#include "analyse/diagnose.h"

#include "analyse/cause/explain.h"
#include "analyse/cause/shared_loading.h"
#include "analyse/hang/hang.h"
#include "analyse/links/links.h"
#include "analyse/slow/reduce/reduce.h"
#include "analyse/slow/summary.h"
#include "model/strings.h"

#include <math.h>

#define STEPS_BESIDE_A_HANG 12

struct rs_diagnoser {
    struct rs_census census;
    struct rs_summary *summary;
    struct rs_links links;
    struct rs_gpu_time gpu;
    int64_t aged_ns;                    /* when the sums that are not kept by time were last halved */
    struct rs_diagnose_options options; /* these two are for rs_diagnoser_finish() */
    struct rs_match last;
};

struct rs_diagnoser *rs_diagnoser_new(const struct rs_diagnose_options *options)
{
    struct rs_diagnoser *diagnoser = rs_alloc(1, sizeof *diagnoser);
    diagnoser->options = *options;
    diagnoser->summary = rs_summary_new(options->window_ops);
    return diagnoser;
}

void rs_diagnoser_free(struct rs_diagnoser *diagnoser)
{
    rs_census_free(&diagnoser->census);
    rs_summary_free(diagnoser->summary);
    rs_links_free(&diagnoser->links);
    rs_gpu_time_free(&diagnoser->gpu);
    rs_match_free(&diagnoser->last);
    free(diagnoser);
}

void rs_diagnoser_reduce(struct rs_diagnoser *diagnoser, const struct rs_match *window)
{
    rs_census_add(&diagnoser->census, window);
    rs_gpu_time_add(&diagnoser->gpu, window);
    rs_summary_add(diagnoser->summary, window, rs_links_add(&diagnoser->links, window));
}

void rs_diagnoser_forget(struct rs_diagnoser *diagnoser, int64_t keep_ns)
{
    rs_summary_forget(diagnoser->summary, keep_ns);
    int64_t now_ns = diagnoser->summary->span.last_ns;
    if (now_ns != RS_NO_TIME && now_ns - keep_ns >= diagnoser->aged_ns) {
        diagnoser->aged_ns = now_ns;
        rs_census_age(&diagnoser->census);
        rs_links_age(&diagnoser->links);
        rs_gpu_time_free(&diagnoser->gpu);
    }
}

void rs_diagnoser_keep_strings(const struct rs_diagnoser *diagnoser)
{
    const struct rs_summary *summary = diagnoser->summary;
    for (size_t slot = 0; slot < summary->slots; slot++) {
        rs_intern_keep(summary->ranks[slot].host);
    }
    RS_VEC_FOR (comm, &summary->comms) {
        rs_intern_keep(comm->label);
    }
    rs_map_keep_strings(&summary->annotations);
    RS_VEC_FOR (link, &diagnoser->links.list) {
        rs_intern_keep(link->from.host);
        rs_intern_keep(link->to.host);
        rs_intern_keep(link->comm);
    }
    RS_VEC_FOR (collective, &diagnoser->gpu.collectives) {
        rs_intern_keep(collective->name);
        rs_intern_keep(collective->comm_name);
    }
    RS_VEC_FOR (kernel, &diagnoser->gpu.kernels) {
        rs_intern_keep(kernel->stack);
    }
}

static bool outranks(const struct rs_finding *a, const struct rs_finding *b)
{
    if (rs_finding_verdict(a->kind) != rs_finding_verdict(b->kind)) {
        return rs_finding_verdict(a->kind) > rs_finding_verdict(b->kind);
    }
    return a->lost_ns != b->lost_ns ? a->lost_ns > b->lost_ns : a->ranks_are_culprits && !b->ranks_are_culprits;
}

/* Stable, so that equals stay as their analysis listed them. */
static void sort_findings(rs_findings *findings)
{
    for (size_t i = 1; i < findings->count; i++) {
        struct rs_finding moved = findings->items[i];
        size_t at = i;
        for (; at > 0 && outranks(&moved, &findings->items[at - 1]); at--) {
            findings->items[at] = findings->items[at - 1];
        }
        findings->items[at] = moved;
    }
}

static void judge_by_findings(struct rs_diagnosis *diagnosis, const struct rs_job *job)
{
    sort_findings(&diagnosis->findings);
    bool stopped = rs_finding_verdict(diagnosis->findings.items[0].kind) > RS_VERDICT_SLOW;
    RS_VEC_FOR (finding, &diagnosis->findings) {
        rs_finding_locate(finding, job);
        /* Beside a hang, a slow rank is to be acted on only if it was timed over many steps. */
        if (stopped && rs_finding_verdict(finding->kind) == RS_VERDICT_SLOW) {
            finding->ranks_are_culprits &=
                diagnosis->pace.steps.count >= STEPS_BESIDE_A_HANG && diagnosis->pace.budget.work_ns > 0;
        }
        for (size_t i = 0; finding->ranks_are_culprits && i < finding->ranks.count; i++) {
            rs_rank_set_add(&diagnosis->culprits, finding->ranks.items[i]);
        }
    }
    const struct rs_finding *first = &diagnosis->findings.items[0];
    diagnosis->verdict = rs_finding_verdict(first->kind);
    diagnosis->summary = first->summary;
    diagnosis->advice = first->advice;
    diagnosis->action = rs_finding_action(first);
}

void rs_diagnosis_give_up(struct rs_diagnosis *diagnosis, const char *reason, const char *advice)
{
    diagnosis->verdict = RS_VERDICT_INCONCLUSIVE;
    diagnosis->summary = rs_intern_format("No verdict, because %s.", reason);
    diagnosis->advice = advice;
    diagnosis->slowdown = NAN;
    rs_coverage_note(&diagnosis->coverage, RS_NOTE_DOUBT, reason);
}

static void judge_without_findings(struct rs_diagnosis *diagnosis, const struct rs_hang_result *hang,
                                   const char *shortfall)
{
    if (hang->unjudged != NULL) {
        rs_diagnosis_give_up(diagnosis, hang->unjudged, hang->advice);
    } else if (diagnosis->coverage.ops == 0) {
        rs_diagnosis_give_up(diagnosis, shortfall,
                             "Check that the job reached its first collective, and run 'rankscope doctor'.");
    } else if (shortfall != NULL) {
        const char *cure = diagnosis->coverage.cure;
        rs_diagnosis_give_up(diagnosis, shortfall,
                             cure != NULL ? cure : "Collect the whole record of every rank, and ask again.");
    } else if (diagnosis->pace.unjudged != NULL) {
        rs_diagnosis_give_up(diagnosis, diagnosis->pace.unjudged, diagnosis->pace.advice);
    } else {
        diagnosis->verdict = RS_VERDICT_HEALTHY;
        diagnosis->summary = rs_intern_format("Nothing is stuck, and nothing holds the job up by %g%% or more.",
                                              diagnosis->min_loss * RS_PERCENT);
    }
}

static void note_shared_loading(struct rs_diagnosis *diagnosis, const struct rs_job *job)
{
    struct rs_shared_loading loading = diagnosis->verdict > RS_VERDICT_SLOW
                                           ? (struct rs_shared_loading){NAN}
                                           : rs_find_shared_loading(job, &diagnosis->gpu);
    diagnosis->loading_share = loading.share;
    if (loading.phrase != NULL) {
        rs_coverage_note(&diagnosis->coverage, RS_NOTE_INFO, loading.phrase);
    }
    if (loading.phrase != NULL && diagnosis->verdict == RS_VERDICT_HEALTHY) {
        diagnosis->summary =
            rs_intern_format("Nothing is stuck and no rank holds the others up, but %s.", loading.phrase);
        diagnosis->advice = "Give the DataLoader more workers, or make each sample cheaper to read and decode.";
    }
}

static void list_suspects(struct rs_diagnosis *diagnosis, const struct rs_hang_result *hang)
{
    bool stopped = diagnosis->verdict > RS_VERDICT_SLOW;
    RS_VEC_FOR (rank, &hang->suspects) {
        if (!rs_rank_set_has(&diagnosis->culprits, *rank)) {
            rs_rank_set_add(&diagnosis->suspects, *rank);
        }
    }
    RS_VEC_FOR (awaited, &diagnosis->pace.awaited) {
        if (!stopped && rs_standing_is_suspect(awaited->standing) && awaited->rank != RS_UNKNOWN &&
            !rs_rank_set_has(&diagnosis->culprits, awaited->rank)) {
            rs_rank_set_add(&diagnosis->suspects, awaited->rank);
        }
    }
}

void rs_diagnoser_ask(const struct rs_diagnoser *diagnoser, struct rs_match *recent,
                      const struct rs_diagnose_options *options, struct rs_diagnosis *diagnosis)
{
    *diagnosis = (struct rs_diagnosis){.min_loss = options->min_loss};
    struct rs_hang_result hang = rs_find_hangs(recent, options->hang_after_ns, &diagnosis->findings);
    RS_VEC_APPEND(&diagnosis->gpu.kernels, diagnoser->gpu.kernels.items, diagnoser->gpu.kernels.count);
    RS_VEC_APPEND(&diagnosis->gpu.collectives, diagnoser->gpu.collectives.items, diagnoser->gpu.collectives.count);
    rs_gpu_time_finish(&diagnosis->gpu, recent->job);
    rs_summary_judge(diagnoser->summary, options->min_loss, &diagnosis->findings, &diagnosis->pace);
    if (diagnosis->pace.link_lost_ns > 0) {
        rs_links_report(&diagnoser->links, diagnosis->pace.link_lost_ns, &diagnosis->findings);
    }
    diagnosis->slowdown = diagnosis->pace.unjudged == NULL ? diagnosis->pace.slowdown : NAN;
    if (hang.note != NULL) {
        rs_coverage_note(&diagnosis->coverage, RS_NOTE_DOUBT, hang.note);
    }
    const char *shortfall = rs_coverage_measure(&diagnosis->coverage, &diagnoser->census, recent->job);
    if (diagnosis->findings.count > 0) {
        rs_explain_findings(recent, &diagnosis->pace, &diagnosis->gpu, &diagnosis->findings);
        judge_by_findings(diagnosis, recent->job);
        /* A slowness must not hide that the job then failed. */
        if (hang.unjudged != NULL && diagnosis->verdict == RS_VERDICT_SLOW) {
            rs_coverage_note(&diagnosis->coverage, RS_NOTE_DOUBT, hang.unjudged);
        }
    } else {
        judge_without_findings(diagnosis, &hang, shortfall);
    }
    note_shared_loading(diagnosis, recent->job);
    list_suspects(diagnosis, &hang);
    RS_VEC_FREE(&hang.suspects);
}

const struct rs_match *rs_diagnoser_add(struct rs_diagnoser *diagnoser, const struct rs_job *window)
{
    rs_match_free(&diagnoser->last);
    rs_match_build(&diagnoser->last, window);
    rs_diagnoser_reduce(diagnoser, &diagnoser->last);
    return &diagnoser->last;
}

void rs_diagnoser_finish(struct rs_diagnoser *diagnoser, const struct rs_job *job, struct rs_diagnosis *diagnosis)
{
    diagnoser->last.job = job;
    rs_diagnoser_ask(diagnoser, &diagnoser->last, &diagnoser->options, diagnosis);
}

void rs_diagnose(const struct rs_job *job, const struct rs_diagnose_options *options, struct rs_diagnosis *diagnosis)
{
    struct rs_diagnoser *diagnoser = rs_diagnoser_new(options);
    rs_diagnoser_add(diagnoser, job);
    rs_diagnoser_finish(diagnoser, job, diagnosis);
    rs_diagnoser_free(diagnoser);
}

void rs_diagnosis_free(struct rs_diagnosis *diagnosis)
{
    RS_VEC_FREE(&diagnosis->culprits);
    RS_VEC_FREE(&diagnosis->suspects);
    RS_VEC_FREE(&diagnosis->coverage.notes);
    rs_findings_free(&diagnosis->findings);
    rs_slow_result_free(&diagnosis->pace);
    rs_gpu_time_free(&diagnosis->gpu);
}
