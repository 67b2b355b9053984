/* The marks so far. */
#pragma once

#include "base/vec.h"
#include "sim/spec.h"

struct settings {
    unsigned faults;
    int64_t jobs;
    bool held_out;
    bool failures;
    bool quick;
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

/* As Markdown tables. Frees the card. */
void print_card(struct card *card);
