#include "analyse/diagnose.h"

#include "analyse/hang/hang.h"
#include "analyse/links/links.h"
#include "base/intern.h"

#include <math.h>

#define STEPS_BESIDE_A_HANG 12

struct rs_diagnoser {
    struct rs_diagnose_options options;
    struct rs_census census;
    struct rs_slow *slow;
    struct rs_links links;
    struct rs_gpu_time gpu;
    struct rs_hang_result hang;
    rs_findings findings;
};

struct rs_diagnoser *rs_diagnoser_new(const struct rs_diagnose_options *options)
{
    struct rs_diagnoser *diagnoser = rs_alloc(1, sizeof *diagnoser);
    diagnoser->options = *options;
    diagnoser->slow = rs_slow_new(options->min_loss);
    return diagnoser;
}

void rs_diagnoser_free(struct rs_diagnoser *diagnoser)
{
    rs_census_free(&diagnoser->census);
    rs_slow_free(diagnoser->slow);
    rs_links_free(&diagnoser->links);
    rs_gpu_time_free(&diagnoser->gpu);
    rs_findings_free(&diagnoser->findings);
    RS_VEC_FREE(&diagnoser->hang.suspects);
    free(diagnoser);
}

void rs_diagnoser_add(struct rs_diagnoser *diagnoser, const struct rs_job *window)
{
    struct rs_match match;
    rs_match_build(&match, window);
    if (!window->more_windows) {
        diagnoser->hang = rs_find_hangs(&match, diagnoser->options.hang_after_ns, &diagnoser->findings);
    }
    rs_census_add(&diagnoser->census, &match);
    rs_gpu_time_add(&diagnoser->gpu, &match);
    rs_slow_add(diagnoser->slow, &match, rs_links_add(&diagnoser->links, &match));
    rs_match_free(&match);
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
        /* Beside a hang, a slow rank is to be acted on only if it was seen over many steps. */
        if (stopped && rs_finding_verdict(finding->kind) == RS_VERDICT_SLOW) {
            finding->ranks_are_culprits &= diagnosis->pace.step_starts.count >= STEPS_BESIDE_A_HANG;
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

static void give_up(struct rs_diagnosis *diagnosis, const char *reason, const char *advice)
{
    diagnosis->verdict = RS_VERDICT_INCONCLUSIVE;
    diagnosis->summary = rs_intern_format("No verdict, because %s.", reason);
    diagnosis->advice = advice;
    diagnosis->slowdown = NAN;
    rs_coverage_note(&diagnosis->coverage, RS_NOTE_DOUBT, reason);
}

static void judge_without_findings(struct rs_diagnosis *diagnosis, const struct rs_diagnoser *diagnoser,
                                   const char *shortfall)
{
    if (diagnoser->hang.unjudged != NULL) {
        give_up(diagnosis, diagnoser->hang.unjudged, diagnoser->hang.advice);
    } else if (diagnosis->coverage.ops == 0) {
        give_up(diagnosis, shortfall, "Check that the job reached its first collective, and run 'rankscope doctor'.");
    } else if (shortfall != NULL) {
        const char *cure = diagnosis->coverage.cure;
        give_up(diagnosis, shortfall, cure != NULL ? cure : "Collect the whole record of every rank, and ask again.");
    } else if (diagnosis->pace.unjudged != NULL) {
        give_up(diagnosis, diagnosis->pace.unjudged, "Record more steps of every rank, with their GPU times.");
    } else {
        diagnosis->verdict = RS_VERDICT_HEALTHY;
        diagnosis->summary = rs_intern_format("Nothing is stuck, and nothing holds the job up by %g%% or more.",
                                              diagnoser->options.min_loss * RS_PERCENT);
    }
}

void rs_diagnoser_finish(struct rs_diagnoser *diagnoser, const struct rs_job *job, struct rs_diagnosis *diagnosis)
{
    *diagnosis = (struct rs_diagnosis){.findings = diagnoser->findings};
    diagnoser->findings = (rs_findings){0};
    diagnosis->gpu = diagnoser->gpu;
    diagnoser->gpu = (struct rs_gpu_time){0};
    rs_gpu_time_finish(&diagnosis->gpu, job);
    rs_slow_finish(diagnoser->slow, &diagnosis->findings, &diagnosis->pace);
    if (diagnosis->pace.link_lost_ns > 0) {
        rs_links_report(&diagnoser->links, diagnosis->pace.link_lost_ns, &diagnosis->findings);
    }
    diagnosis->slowdown = diagnosis->pace.unjudged == NULL ? diagnosis->pace.slowdown : NAN;
    if (diagnoser->hang.note != NULL) {
        rs_coverage_note(&diagnosis->coverage, RS_NOTE_DOUBT, diagnoser->hang.note);
    }
    const char *shortfall = rs_coverage_measure(&diagnosis->coverage, &diagnoser->census, job);
    RS_VEC_FOR (note, &diagnosis->pace.notes) {
        rs_coverage_note(&diagnosis->coverage, note->kind, note->text);
    }
    if (diagnosis->findings.count > 0) {
        judge_by_findings(diagnosis, job);
    } else {
        judge_without_findings(diagnosis, diagnoser, shortfall);
    }
    RS_VEC_FOR (rank, &diagnoser->hang.suspects) {
        if (!rs_rank_set_has(&diagnosis->culprits, *rank)) {
            rs_rank_set_add(&diagnosis->suspects, *rank);
        }
    }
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
