/* What the files that test, measure, price and word a late rank share. */
#pragma once

#include "analyse/slow/price.h"
#include "analyse/slow/usual.h"

enum rs_place {
    RS_PLACE_UNKNOWN,
    RS_PLACE_HOST,
    RS_PLACE_DEVICE,
    RS_PLACES
};

/* How a rank's own time differs from its peers', gap by gap. */
struct rs_excess {
    double ns;               /* all that the replay cuts */
    double sure_ns;          /* what is left if every wait that was taken to run behind its work held it up after all */
    double slower_by;        /* the share that is excess in most of its gaps; 0 if it has few */
    enum rs_place place;     /* before or after its enqueues */
    bool may_catch_up;       /* it was found on a GPU's stream, where later work can run behind it */
    bool only_launches_late; /* its work is no slower, and its calls start late */
};

/* A rank that is awaited enough to be looked at. */
struct rs_late_rank {
    int32_t slot;
    struct rs_stretch stretch;
    double charge_ns; /* in that stretch */
    double loader_ns; /* how much longer than its peers it waited for its data loader, if it did so every time */
    double sigmas;    /* its charge over what chance gives */
    bool recurs;
    bool takes_turns; /* with other ranks */
    bool is_proven;
    bool is_loaded; /* it is to be priced for the work that it is given, and not for its speed */
    struct rs_excess excess;
};

typedef RS_VEC(struct rs_late_rank) rs_late_ranks;

int rs_most_charged_first(const void *a, const void *b);
/* How many have that share of the first one's charge. */
size_t rs_count_within(const rs_late_ranks *sorted, double share);
/* By slot. The caller frees them. */
bool *rs_late_slots(const struct rs_judge *judge, const rs_late_ranks *ranks);
/* The blocks of its stretch in which it is awaited. */
size_t rs_blocks_behind(const struct rs_judge *judge, const struct rs_late_rank *late);
/* Sets `sigmas`, `recurs` and `takes_turns`. The most charged comes first, and the first `rivals` are no part of
 * chance. */
void rs_test_against_chance(const struct rs_judge *judge, rs_late_ranks *leaders, size_t rivals);
/* Sets the rank's excess, and cuts that from its nodes in the replay's trial. */
void rs_cut_excess(struct rs_judge *judge, struct rs_late_rank *late, const struct rs_peer_times *peers,
                   struct rs_covered coverage);
/* Begins a trial in which the ranks have their peers' own time, and sets their excess. */
void rs_measure_late_ranks(struct rs_judge *judge, rs_late_ranks *ranks);
/* Runs that trial. The worst rank comes first, here and in the report. */
struct rs_price rs_price_late_ranks(struct rs_judge *judge, const rs_late_ranks *ranks);
void rs_report_late_ranks(struct rs_judge *judge, const rs_late_ranks *ranks, struct rs_price price, bool are_culprits);
