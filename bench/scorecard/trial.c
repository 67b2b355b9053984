#include "trial.h"

#include "last_arriver.h"

#include <inttypes.h>
#include <stdio.h>

bool contains(const int32_t *ranks, size_t count, int32_t rank)
{
    for (size_t i = 0; i < count; i++) {
        if (ranks[i] == rank) {
            return true;
        }
    }
    return false;
}

bool run_trial(struct trial *trial, struct rs_sim_spec spec, bool with_rival)
{
    *trial = (struct trial){.spec = spec};
    struct rs_job job = {0};
    struct rs_error error;
    bool usable = rs_simulate(&spec, &job, &trial->truth, &error) && !trial->truth.is_borderline;
    if (usable) {
        rs_diagnose(&job, &RS_DEFAULT_DIAGNOSE_OPTIONS, &trial->answer);
    }
    if (usable && with_rival) {
        apply_last_arriver_rule(&job, &trial->last_arrivers);
    }
    rs_job_free(&job);
    return usable;
}

void free_trial(struct trial *trial)
{
    rs_sim_truth_free(&trial->truth);
    rs_diagnosis_free(&trial->answer);
    RS_VEC_FREE(&trial->last_arrivers);
}

static bool is_either(const char *text, const char *one, const char *other)
{
    return (one != NULL && strcmp(text, one) == 0) || (other != NULL && strcmp(text, other) == 0);
}

bool is_exact(const struct trial *trial)
{
    const struct rs_sim_truth *truth = &trial->truth;
    size_t named = trial->answer.culprits.count;
    bool right = named == truth->culprits.count || (named == 0 && truth->culprits_are_optional);
    RS_VEC_FOR (rank, &trial->answer.culprits) {
        right &= contains(truth->culprits.items, truth->culprits.count, *rank);
    }
    return right && is_either(rs_verdict_name(trial->answer.verdict), truth->verdict, truth->other_verdict);
}

bool has_right_kind(const struct trial *trial)
{
    if (trial->answer.findings.count == 0) {
        return trial->truth.kind == NULL;
    }
    const char *kind = rs_finding_kind_name(trial->answer.findings.items[0].kind);
    return is_either(kind, trial->truth.kind, trial->truth.other_kind);
}

void describe_trial(const struct trial *trial, const char *guise)
{
    const struct rs_sim_spec *spec = &trial->spec;
    const struct rs_sim_truth *truth = &trial->truth;
    const struct rs_diagnosis *answer = &trial->answer;
    printf("simulate --draw --seed %" PRId64 " --fault %s%s\n", spec->seed, rs_sim_fault_names[spec->fault], guise);
    printf("    shape  tensor %" PRId64 " pipeline %" PRId64 " data %" PRId64 " expert %" PRId64 " onset %" PRId64
           "%s%s%s\n",
           spec->tensor, spec->pipeline, spec->data, spec->expert, spec->onset, spec->sharded ? " sharded" : "",
           spec->gaps ? " gaps" : "", spec->no_file ? " no-file" : "");
    printf("    truth  %s %s %.3f %s\n", truth->verdict, truth->kind != NULL ? truth->kind : "-", truth->slowdown,
           truth->culprits.count > 0 ? rs_show_ranks(truth->culprits.items, truth->culprits.count) : "");
    printf("    answer %s %s %.3f %s: %s\n", rs_verdict_name(answer->verdict),
           answer->findings.count > 0 ? rs_finding_kind_name(answer->findings.items[0].kind) : "-", answer->slowdown,
           answer->culprits.count > 0 ? rs_show_ranks(answer->culprits.items, answer->culprits.count) : "",
           answer->summary);
}
