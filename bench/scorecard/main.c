/* Diagnoses simulated jobs and marks the answers. bench_scorecard.py gives the method; --help lists the options. */
#include "analyse/links/links.h"
#include "card.h"
#include "trial.h"

#include <math.h>
#include <stdio.h>

#define FIRST_TUNING_SEED 1
#define FIRST_HELD_OUT_SEED 1000001
#define FAR_CLOCKS_NS (5 * RS_SECOND)
#define SMALL_COST 0.05
#define SMALL_COST_STEPS 50

static const struct rs_option options[] = {
    {"fault", RS_OPTION_CHOICES, offsetof(struct settings, faults), "only these faults", .choices = rs_sim_fault_names},
    {"jobs", RS_OPTION_INT, offsetof(struct settings, jobs), "jobs for each fault", .fallback = "20"},
    {"held-out", RS_OPTION_FLAG, offsetof(struct settings, held_out), "use the seeds that are not for tuning"},
    {"failures", RS_OPTION_FLAG, offsetof(struct settings, failures), "list the wrong answers to tuning seeds"},
    {"quick", RS_OPTION_FLAG, offsetof(struct settings, quick), "do not run each job again in other guises"},
    {0},
};

static void tally(struct share *share, bool hit)
{
    share->hits += hit;
    share->tries++;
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
    if (card->settings.failures && !card->settings.held_out) {
        describe_trial(trial, guise);
    }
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
