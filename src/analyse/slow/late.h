/* What the files that find, price and word a late rank share. */
#pragma once

#include "analyse/slow/judge.h"

/* A rank that is charged enough to be looked at. */
struct rs_candidate {
    int32_t slot;
    struct rs_stretch stretch;
    double charge_ns;  /* in that stretch */
    double loader_ns;  /* how much longer than its peers it waited for its data loader, if it did so every time */
    double removed_ns; /* by its latest price */
    double slower_by;  /* likewise: the share of its own time that is excess in three gaps of four */
    double sigmas;
    bool may_catch_up;       /* by its latest price: the replay found where it is late, and that is on a GPU's stream */
    bool only_launches_late; /* likewise: its work is no slower, so what follows may have run behind those calls */
    bool is_loaded;          /* it is to be priced for the work that it is given, and not for its speed */
};

typedef RS_VEC(struct rs_candidate) rs_candidates;

enum rs_place {
    RS_PLACE_UNKNOWN,
    RS_PLACE_HOST,
    RS_PLACE_DEVICE,
    RS_PLACES
};

/* Whether a rank's excess comes before or after its enqueues. */
enum rs_place rs_place_of_excess(const struct rs_judge *judge, int32_t slot);
/* Begins a trial in which the candidates have their peers' own time. `weights` is the first one's loss by block. */
struct rs_price rs_price_candidates(struct rs_judge *judge, rs_candidates *candidates, const float *weights);
/* The blocks of its stretch in which it has at least half of its mean charge. */
size_t rs_blocks_behind(const struct rs_judge *judge, const struct rs_candidate *candidate);
/* The worst comes first. */
void rs_report_late_ranks(struct rs_judge *judge, const rs_candidates *candidates, struct rs_price price,
                          bool are_culprits);
/* By slot. The caller frees them. */
bool *rs_candidate_slots(const struct rs_judge *judge, const rs_candidates *candidates);
