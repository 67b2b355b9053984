#include "card.h"

#include "analyse/robust.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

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

void print_card(struct card *card)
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
