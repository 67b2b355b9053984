/* Diagnoses simulated jobs and marks the answers. bench_scorecard.py gives the method; --help lists the options. */
#include "analyse/diagnose.h"
#include "analyse/links/links.h"
#include "analyse/robust.h"
#include "sim/sim.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define FIRST_TUNING_SEED 1
#define FIRST_HELD_OUT_SEED 1000001
#define FAR_CLOCKS_NS (5 * RS_SECOND)
#define SMALL_COST 0.05
#define SMALL_COST_STEPS 50
#define LAST_ARRIVER_MARGIN 2 /* times the mean */

struct settings {
    unsigned faults;
    int64_t jobs;
    bool held_out;
    bool failures;
    bool quick;
};

static const struct rs_option options[] = {
    {"fault", RS_OPTION_CHOICES, offsetof(struct settings, faults), "only these faults", .choices = rs_sim_fault_names},
    {"jobs", RS_OPTION_INT, offsetof(struct settings, jobs), "jobs for each fault", .fallback = "20"},
    {"held-out", RS_OPTION_FLAG, offsetof(struct settings, held_out), "use the seeds that are not for tuning"},
    {"failures", RS_OPTION_FLAG, offsetof(struct settings, failures), "list the wrong answers to tuning seeds"},
    {"quick", RS_OPTION_FLAG, offsetof(struct settings, quick), "do not run each job again in other guises"},
    {0},
};

struct share {
    int64_t hits;
    int64_t tries;
};

/* Counted in ranks. */
struct blame {
    struct share precision;
    struct share recall;
};

struct row {
    struct share exact;
    struct share kind;
    struct blame ours;
    struct blame last_arriver;
    RS_VEC(double) price_errors;
};

struct card {
    struct settings settings;
    struct row rows[RS_SIM_FAULT_COUNT];
    struct row all;
    struct share accused;
    struct share accused_by_last_arriver;
    struct share small_cost;
    struct share far_clocks;
    struct share renumbered;
    struct share link_named;
    struct share late_as_link;
};

struct trial {
    struct rs_sim_spec spec;
    struct rs_sim_truth truth;
    struct rs_diagnosis answer;
    rs_sim_rank_list last_arrivers;
};

static void tally(struct share *share, bool hit)
{
    share->hits += hit;
    share->tries++;
}

static bool contains(const int32_t *ranks, size_t count, int32_t rank)
{
    for (size_t i = 0; i < count; i++) {
        if (ranks[i] == rank) {
            return true;
        }
    }
    return false;
}

/* Whoever is missing from the operation that has waited longest. */
static bool name_absentees(const struct rs_match *match, rs_sim_rank_list *named)
{
    const struct rs_job *job = match->job;
    const struct rs_group *oldest = NULL;
    int64_t oldest_ns = INT64_MAX;
    for (size_t slot = 0; slot < job->ranks.count; slot++) {
        const struct rs_rank *rank = job->ranks.items[slot];
        RS_VEC_FOR (op, &rank->ops) {
            const struct rs_group *group = rs_match_group(match, (int32_t)slot, op - rank->ops.items);
            bool is_stuck =
                op->start_ns != RS_NO_TIME && op->start_ns < job->last_ns - RS_DEFAULT_DIAGNOSE_OPTIONS.hang_after_ns;
            if (op->state != RS_STATE_DONE && is_stuck && group != NULL && op->start_ns < oldest_ns) {
                oldest = group;
                oldest_ns = op->start_ns;
            }
        }
    }
    if (oldest == NULL) {
        return false;
    }
    const struct rs_track *track = rs_group_track(match, oldest);
    const struct rs_comm *comm = &job->comms.items[track->comm];
    for (int32_t place = 0; place < comm->size; place++) {
        struct rs_member member = comm->members[place];
        bool is_due = track->kind != RS_OP_SEND || member.slot == track->sender || member.slot == track->receiver;
        for (int32_t i = 0; i < oldest->joined; i++) {
            const struct rs_part *part = &rs_match_parts(match, oldest)[i];
            is_due &=
                part->slot != member.slot || job->ranks.items[part->slot]->ops.items[part->op].start_ns == RS_NO_TIME;
        }
        if (is_due && member.rank != RS_UNKNOWN) {
            RS_VEC_PUSH(named, member.rank);
        }
    }
    return true;
}

/* Whoever came last most often, if that stands out. */
static void name_latest(const struct rs_match *match, rs_sim_rank_list *named)
{
    size_t ranks = match->job->ranks.count;
    int64_t *lasts = rs_alloc(ranks, sizeof *lasts);
    int64_t total = 0;
    int32_t worst = 0;
    RS_VEC_FOR (group, &match->groups) {
        int32_t slot = rs_group_last(match, group);
        if (slot != RS_UNKNOWN) {
            total++;
            worst = ++lasts[slot] > lasts[worst] ? slot : worst;
        }
    }
    if (lasts[worst] * (int64_t)ranks > LAST_ARRIVER_MARGIN * total) {
        RS_VEC_PUSH(named, match->job->ranks.items[worst]->who.rank);
    }
    free(lasts);
}

static void apply_last_arriver_rule(const struct rs_job *job, rs_sim_rank_list *named)
{
    struct rs_match match = {0};
    rs_match_build(&match, job);
    rs_match_list_parts(&match);
    if (!name_absentees(&match, named)) {
        name_latest(&match, named);
    }
    rs_match_free(&match);
}

/* False for a job that has no one right answer. */
static bool run_trial(struct trial *trial, struct rs_sim_spec spec, bool with_rival)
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

static void free_trial(struct trial *trial)
{
    rs_sim_truth_free(&trial->truth);
    rs_diagnosis_free(&trial->answer);
    RS_VEC_FREE(&trial->last_arrivers);
}

static bool is_either(const char *text, const char *one, const char *other)
{
    return (one != NULL && strcmp(text, one) == 0) || (other != NULL && strcmp(text, other) == 0);
}

static bool is_exact(const struct trial *trial)
{
    const struct rs_sim_truth *truth = &trial->truth;
    size_t named = trial->answer.culprits.count;
    bool right = named == truth->culprits.count || (named == 0 && truth->culprits_are_optional);
    RS_VEC_FOR (rank, &trial->answer.culprits) {
        right &= contains(truth->culprits.items, truth->culprits.count, *rank);
    }
    return right && is_either(rs_verdict_name(trial->answer.verdict), truth->verdict, truth->other_verdict);
}

static bool has_right_kind(const struct trial *trial)
{
    if (trial->answer.findings.count == 0) {
        return trial->truth.kind == NULL;
    }
    const char *kind = rs_finding_kind_name(trial->answer.findings.items[0].kind);
    return is_either(kind, trial->truth.kind, trial->truth.other_kind);
}

static void mark_blame(struct blame *blame, const struct rs_sim_truth *truth, const int32_t *named, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        tally(&blame->precision, contains(truth->culprits.items, truth->culprits.count, named[i]));
    }
    for (size_t i = 0; !truth->culprits_are_optional && i < truth->culprits.count; i++) {
        tally(&blame->recall, contains(named, count, truth->culprits.items[i]));
    }
}

static void mark_row(struct row *row, const struct trial *trial)
{
    tally(&row->exact, is_exact(trial));
    tally(&row->kind, has_right_kind(trial));
    mark_blame(&row->ours, &trial->truth, trial->answer.culprits.items, trial->answer.culprits.count);
    mark_blame(&row->last_arriver, &trial->truth, trial->last_arrivers.items, trial->last_arrivers.count);
    if (trial->answer.verdict == RS_VERDICT_SLOW && trial->truth.kind != NULL && !isnan(trial->answer.slowdown)) {
        RS_VEC_PUSH(&row->price_errors, fabs(trial->answer.slowdown / trial->truth.slowdown - 1));
    }
}

static void list_failure(const struct card *card, const struct trial *trial, const char *guise)
{
    const struct rs_sim_spec *spec = &trial->spec;
    const struct rs_sim_truth *truth = &trial->truth;
    const struct rs_diagnosis *answer = &trial->answer;
    if (!card->settings.failures || card->settings.held_out) {
        return;
    }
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

/* Culprits are compared by whether they are right, since renumbering changes their names. */
static void compare_guise(struct card *card, struct share *share, const struct trial *plain, struct rs_sim_spec spec,
                          const char *guise)
{
    struct trial trial;
    run_trial(&trial, spec, false);
    bool same = trial.answer.verdict == plain->answer.verdict && is_exact(&trial) == is_exact(plain) &&
                trial.answer.culprits.count == plain->answer.culprits.count;
    tally(share, same);
    if (!same) {
        list_failure(card, &trial, guise);
    }
    free_trial(&trial);
}

static void try_small_cost(struct card *card, struct rs_sim_spec spec)
{
    spec.cost = SMALL_COST;
    spec.steps = SMALL_COST_STEPS;
    spec.culprits = 1;
    struct trial trial;
    if (run_trial(&trial, spec, false)) {
        tally(&card->small_cost, is_exact(&trial));
        if (!is_exact(&trial)) {
            list_failure(card, &trial, " --cost 5 --culprits 1");
        }
    }
    free_trial(&trial);
}

static void try_late_with_links(struct card *card, struct rs_sim_spec spec)
{
    spec.links = true;
    struct trial trial;
    if (run_trial(&trial, spec, false)) {
        bool blames_link = false;
        RS_VEC_FOR (finding, &trial.answer.findings) {
            blames_link |= finding->kind == RS_FINDING_SLOW_LINK;
        }
        tally(&card->late_as_link, blames_link);
        if (blames_link) {
            list_failure(card, &trial, " --links");
        }
    }
    free_trial(&trial);
}

static void try_guises(struct card *card, const struct trial *plain)
{
    struct rs_sim_spec far = plain->spec;
    far.clock_spread_ns = FAR_CLOCKS_NS;
    compare_guise(card, &card->far_clocks, plain, far, " --clock-spread 5s");
    struct rs_sim_spec shuffled = plain->spec;
    shuffled.renumber = true;
    compare_guise(card, &card->renumbered, plain, shuffled, " --renumber");
    if (plain->spec.fault == RS_SIM_LATE_ENQUEUE || plain->spec.fault == RS_SIM_LATE_DEVICE) {
        try_small_cost(card, plain->spec);
        if (rs_sim_ranks(&plain->spec) > RS_SIM_HOST_RANKS) {
            try_late_with_links(card, plain->spec);
        }
    }
}

static bool is_true_link(const struct rs_link *link, struct rs_sim_edge edge)
{
    return (edge.from == RS_UNKNOWN || link->from.rank == edge.from) &&
           (edge.to == RS_UNKNOWN || link->to.rank == edge.to);
}

/* `links` must name a slow link, and no other, whether or not it costs enough for `why` to. */
static void try_links_command(struct card *card, struct rs_sim_spec spec)
{
    struct rs_job job = {0};
    struct rs_sim_truth truth;
    struct rs_error error;
    if (!rs_simulate(&spec, &job, &truth, &error)) {
        return;
    }
    struct rs_match match;
    struct rs_links links = {0};
    rs_match_build(&match, &job);
    rs_links_add(&links, &match);
    struct share named = {0};
    RS_VEC_FOR (link, &links.list) {
        if (link->is_slow) {
            tally(&named, is_true_link(link, truth.edge) && link->fault != RS_LINK_FAULT_NONE);
        }
    }
    tally(&card->link_named, named.hits > 0 && named.hits == named.tries);
    rs_links_free(&links);
    rs_match_free(&match);
    rs_sim_truth_free(&truth);
    rs_job_free(&job);
}

static void mark(struct card *card, const struct trial *trial)
{
    mark_row(&card->rows[trial->spec.fault], trial);
    mark_row(&card->all, trial);
    if (trial->truth.culprits.count == 0) {
        tally(&card->accused, trial->answer.culprits.count > 0);
        tally(&card->accused_by_last_arriver, trial->last_arrivers.count > 0);
    }
    if (!is_exact(trial) || !has_right_kind(trial)) {
        list_failure(card, trial, "");
    }
    if (!card->settings.quick) {
        try_guises(card, trial);
    }
}

static void examine(struct card *card, enum rs_sim_fault fault)
{
    int64_t seed = card->settings.held_out ? FIRST_HELD_OUT_SEED : FIRST_TUNING_SEED;
    while (card->rows[fault].exact.tries < card->settings.jobs) {
        struct trial trial;
        if (run_trial(&trial, rs_sim_draw_spec(seed++, fault), true)) {
            mark(card, &trial);
        }
        if (rs_sim_slows_links(fault) && !card->settings.quick) {
            try_links_command(card, trial.spec);
        }
        free_trial(&trial);
    }
}

static void print_percent(int width, double share)
{
    if (isnan(share)) {
        printf(" %*s |", width, "-");
    } else {
        printf(" %*.1f%% |", width - 1, 100 * share);
    }
}

static double value_of(struct share share)
{
    return share.tries > 0 ? (double)share.hits / (double)share.tries : NAN;
}

static void print_row(const char *name, struct row *row)
{
    size_t priced = row->price_errors.count;
    printf("| %-16s | %4" PRId64 " |", name, row->exact.tries);
    print_percent(6, value_of(row->exact));
    print_percent(6, value_of(row->kind));
    print_percent(9, value_of(row->ours.precision));
    print_percent(6, value_of(row->ours.recall));
    print_percent(14, priced > 0 ? rs_median(row->price_errors.items, priced) : NAN);
    print_percent(23, value_of(row->last_arriver.precision));
    print_percent(6, value_of(row->last_arriver.recall));
    printf("\n");
    RS_VEC_FREE(&row->price_errors);
}

static void print_claim(const char *claim, struct share share)
{
    if (share.tries > 0) {
        printf("| %-52s | %5" PRId64 " | %5" PRId64 " |", claim, share.hits, share.tries);
        print_percent(6, value_of(share));
        printf("\n");
    }
}

static void print_card(struct card *card)
{
    printf("\n| Fault            | Jobs |  Exact |   Kind | Precision | Recall | Slowdown error |"
           " Last arriver: precision | Recall |\n"
           "| ---------------- | ---- | ------ | ------ | --------- | ------ | -------------- |"
           " ----------------------- | ------ |\n");
    for (int fault = 0; fault < RS_SIM_FAULT_COUNT; fault++) {
        if (card->rows[fault].exact.tries > 0) {
            print_row(rs_sim_fault_names[fault], &card->rows[fault]);
        }
    }
    print_row("all", &card->all);
    printf("\n| Measure                                              |  Jobs |    Of |  Share |\n"
           "| ---------------------------------------------------- | ----- | ----- | ------ |\n");
    print_claim("Exact verdict and culprits", card->all.exact);
    print_claim("A rank that costs 5% is found within 50 steps", card->small_cost);
    print_claim("A rank is named where none is bad", card->accused);
    print_claim("The same, by the last-arriver rule", card->accused_by_last_arriver);
    print_claim("The same answer with clocks 5 s apart", card->far_clocks);
    print_claim("The same answer with ranks renumbered", card->renumbered);
    print_claim("`links` names a link at a third of its rate", card->link_named);
    print_claim("A late rank is taken for a slow link", card->late_as_link);
}

static bool parse(struct settings *settings, char **arguments, struct rs_error *error)
{
    rs_options_set_defaults(options, settings);
    for (; *arguments != NULL; arguments++) {
        const struct rs_option *option = rs_options_find(options, *arguments + strspn(*arguments, "-"));
        if (option == NULL || (option->type != RS_OPTION_FLAG && arguments[1] == NULL)) {
            return rs_fail(error, "usage: scorecard [OPTION]...");
        }
        if (!rs_option_set(option, settings, option->type == RS_OPTION_FLAG ? "1" : *++arguments, error)) {
            return false;
        }
    }
    return true;
}

int main(int count RS_UNUSED, char **arguments)
{
    struct card card = {0};
    struct rs_error error;
    if (!parse(&card.settings, arguments + 1, &error)) {
        fprintf(stderr, "%s\n", error.message);
        for (const struct rs_option *option = options; option->name != NULL; option++) {
            fprintf(stderr, "  --%-9s %s\n", option->name, option->help);
        }
        return 2;
    }
    for (int fault = 0; fault < RS_SIM_FAULT_COUNT; fault++) {
        if (card.settings.faults == 0 || (card.settings.faults & (1U << fault)) != 0) {
            examine(&card, fault);
        }
    }
    print_card(&card);
    return 0;
}
