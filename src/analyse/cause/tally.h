/* The main threads' samples in a comparison, counted by stack on each side. */
#pragma once

#include "analyse/cause/comparison.h"
#include "analyse/cause/doing.h"

/* Samples of the subjects and of the peers. */
struct rs_counts {
    double own;
    double peers;
};

struct rs_tally_row {
    const char *stack; /* NULL outside Python */
    enum rs_doing doing;
    struct rs_counts counts;
    double blocked; /* how many of the subjects' samples; see rs_is_blocked() */
    bool awaits_input;
    bool is_running;
};

struct rs_sample_tally {
    RS_VEC(struct rs_tally_row) rows;
    struct rs_counts totals;
    struct rs_counts by_doing[RS_DOING_COUNT];
};

struct rs_sample_tally rs_tally_samples(const struct rs_comparison *comparison);
/* A copy that has the same totals, and no row of a thread that was running. */
struct rs_sample_tally rs_tally_asleep(const struct rs_sample_tally *tally);
void rs_tally_free(struct rs_sample_tally *tally);

/* How many more samples the subjects have than the peers' share would give them. */
double rs_tally_excess(const struct rs_sample_tally *tally, struct rs_counts counts);
/* The deviation of that excess. */
double rs_tally_noise(const struct rs_sample_tally *tally, struct rs_counts counts);
/* How unlikely so great an excess is by chance, in deviations; 0 if there is none. */
double rs_tally_sigmas(const struct rs_sample_tally *tally, struct rs_counts counts);

/* Where its loader's workers most often were as they fetched a sample, from the user's innermost frame; or NULL. */
const char *rs_worker_stack(const struct rs_view *view);

static inline void rs_counts_add(struct rs_counts *sum, struct rs_counts more)
{
    sum->own += more.own;
    sum->peers += more.peers;
}
