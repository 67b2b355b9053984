/* slow_stage: a stage of the pipeline in which every rank has more to do than those of the other stages. */
#include "analyse/robust.h"
#include "analyse/slow/inquiry.h"
#include "base/intern.h"
#include "base/units.h"

#include <math.h>

/* Of the blocks in its stretch, a heavy stage is heavier in at least this share. */
#define USUAL_SHARE 0.75
/* With another stage's share of the excess below this, only the heaviest is named. */
#define RIVAL_SHARE 0.6

struct load {
    size_t role;
    struct rs_stretch stretch;
    double excess_ns; /* in each block of the stretch, on average */
    double usual_ns;
};

typedef RS_VEC(struct load) load_list;

/* The own time of the median stage in each block. Gives the count of stages. */
static size_t measure_usual(const struct rs_inquiry *inquiry, float *usual)
{
    const struct rs_blocks *blocks = inquiry->blocks;
    const struct rs_roles *roles = &inquiry->ledger->roles;
    double *column = rs_alloc(roles->list.count, sizeof *column);
    size_t stages = 0;
    for (size_t block = 0; block < blocks->count; block++) {
        stages = 0;
        for (size_t role = 0; role < roles->list.count; role++) {
            column[stages] = blocks->levels[role * blocks->count + block];
            stages += roles->list.items[role].is_stage;
        }
        usual[block] = (float)rs_median(column, stages);
    }
    free(column);
    return stages;
}

static bool is_heavy(const struct rs_inquiry *inquiry, const float *usual, struct load *load)
{
    const struct rs_blocks *blocks = inquiry->blocks;
    float excess[RS_MAX_BLOCKS];
    for (size_t block = 0; block < blocks->count; block++) {
        excess[block] = blocks->levels[load->role * blocks->count + block] - usual[block];
    }
    double floor = inquiry->min_loss / 2 * rs_inquiry_block_ns(inquiry);
    struct rs_stretch stretch = rs_best_stretch(excess, blocks->count, floor);
    stretch = rs_best_stretch(excess, blocks->count, fmax(floor, rs_stretch_mean(excess, stretch) / 2));
    size_t heavier = 0;
    for (size_t block = stretch.first; block < stretch.end; block++) {
        heavier += excess[block] > floor;
    }
    load->stretch = rs_inquiry_widen(inquiry, stretch);
    load->excess_ns = rs_stretch_mean(excess, load->stretch);
    load->usual_ns = rs_stretch_mean(usual, load->stretch);
    return heavier >= RS_MIN_RECURRENCES && (double)heavier >= USUAL_SHARE * (double)rs_stretch_length(stretch) &&
           load->excess_ns > 0 && load->usual_ns > 0;
}

/* Overlap and unseen waits distort the ledger's own time, so the excess is measured again in the kept window. */
static bool is_confirmed(const struct rs_inquiry *inquiry, struct load *load)
{
    const struct rs_roles *roles = &inquiry->ledger->roles;
    if (rs_pricer_coverage(&inquiry->pricer, load->stretch) * (double)rs_stretch_length(load->stretch) <
        RS_MIN_RECURRENCES) {
        return true;
    }
    double *works = rs_alloc(roles->list.count, sizeof *works);
    size_t stages = 0;
    for (size_t role = 0; role < roles->list.count; role++) {
        if (roles->list.items[role].is_stage) {
            works[stages++] = rs_pricer_work(&inquiry->pricer, &roles->list.items[role], load->stretch);
        }
    }
    double usual = rs_median(works, stages);
    double work = rs_pricer_work(&inquiry->pricer, &roles->list.items[load->role], load->stretch);
    free(works);
    load->excess_ns = usual > 0 ? load->usual_ns * (work / usual - 1) : 0;
    return load->excess_ns > inquiry->min_loss / 2 * load->usual_ns;
}

static size_t stage_number(const struct rs_roles *roles, size_t role)
{
    size_t number = 0;
    for (size_t i = 0; i < role; i++) {
        number += roles->list.items[i].is_stage;
    }
    return number;
}

/* A model does not change shape as it runs, so a stage on one host that slows down is that host's fault. */
static void report_changed_stage(struct rs_inquiry *inquiry, const struct load *load, double lost_ns)
{
    const struct rs_role *role = &inquiry->ledger->roles.list.items[load->role];
    struct rs_finding *finding = rs_inquiry_report(inquiry, RS_FINDING_LATE_RANK, load->stretch, lost_ns);
    int64_t excess_ns = rs_inquiry_per_step(inquiry, load->excess_ns);
    bool *slots = rs_alloc(inquiry->ledger->ranks.count, sizeof *slots);
    RS_VEC_FOR (slot, &role->slots) {
        rs_inquiry_add_slot(inquiry, finding, *slot);
        slots[*slot] = true;
    }
    finding->ranks_are_culprits = true;
    finding->summary = rs_intern_format("%s slowed down by %s a step, which holds up the whole pipeline.",
                                        rs_capitalised(rs_show_ranks(finding->ranks.items, finding->ranks.count)),
                                        rs_show_duration(excess_ns).text);
    finding->advice = "Check the host and its GPUs (throttling, errors, CPU load); drain it if it goes on.";
    rs_finding_add_reason(finding, "No other host runs this stage, but it kept pace with the other stages before.");
    rs_finding_add_text(finding, "where", "unknown");
    rs_finding_add_int(finding, "excess_ns_per_step", excess_ns);
    rs_inquiry_add_chain(inquiry, finding, slots);
    free(slots);
}

static void report_stages(struct rs_inquiry *inquiry, const load_list *loads, size_t stages, double lost_ns)
{
    const struct rs_roles *roles = &inquiry->ledger->roles;
    const struct load *heaviest = loads->items;
    const struct rs_role *role = &roles->list.items[heaviest->role];
    bool one_host = role->slots.count == 1 || rs_inquiry_common_host(inquiry, role->slots.items, role->slots.count);
    if (one_host && heaviest->stretch.first > 0 && loads->count == 1) {
        report_changed_stage(inquiry, heaviest, lost_ns);
        return;
    }
    struct rs_finding *finding = rs_inquiry_report(inquiry, RS_FINDING_SLOW_STAGE, heaviest->stretch, lost_ns);
    bool *slots = rs_alloc(inquiry->ledger->ranks.count, sizeof *slots);
    RS_VEC_FOR (load, loads) {
        RS_VEC_FOR (slot, &roles->list.items[load->role].slots) {
            slots[*slot] = true;
        }
        rs_finding_add_reason(finding,
                              "Outside communication stage %zu takes %s a step, against %s for the usual stage.",
                              stage_number(roles, load->role),
                              rs_show_duration(rs_inquiry_per_step(inquiry, load->usual_ns + load->excess_ns)).text,
                              rs_show_duration(rs_inquiry_per_step(inquiry, load->usual_ns)).text);
    }
    for (int32_t slot = 0; (size_t)slot < inquiry->ledger->ranks.count; slot++) {
        if (slots[slot]) {
            rs_inquiry_add_slot(inquiry, finding, slot);
        }
    }
    finding->summary = rs_intern_format("Pipeline stage %zu (of 0-%zu) has %.0f%% more to do than the others%s.",
                                        stage_number(roles, heaviest->role), stages - 1,
                                        RS_PERCENT * heaviest->excess_ns / heaviest->usual_ns,
                                        one_host ? ", or its host is slow" : "; no rank is at fault");
    finding->advice = one_host
                          ? "Move layers off that stage; if its work is no heavier than the others', check its host."
                          : "Move layers off that stage. Replacing hosts will not help.";
    rs_finding_add_int(finding, "stage", (int64_t)stage_number(roles, heaviest->role));
    rs_finding_add_int(finding, "stages", (int64_t)stages);
    rs_finding_add_int(finding, "excess_ns_per_step", rs_inquiry_per_step(inquiry, heaviest->excess_ns));
    rs_inquiry_add_chain(inquiry, finding, slots);
    free(slots);
}

static int heaviest_first(const void *a, const void *b)
{
    return RS_COMPARE(((const struct load *)b)->excess_ns, ((const struct load *)a)->excess_ns);
}

static void price_and_report(struct rs_inquiry *inquiry, load_list *loads, size_t stages)
{
    RS_VEC_SORT(loads, heaviest_first);
    while (RS_VEC_LAST(loads)->excess_ns < RIVAL_SHARE * loads->items[0].excess_ns) {
        loads->count--;
    }
    struct rs_stretch stretch = {0};
    RS_VEC_FOR (load, loads) {
        stretch = rs_stretch_union(stretch, load->stretch);
        rs_pricer_scale(&inquiry->pricer, &inquiry->ledger->roles.list.items[load->role], load->stretch,
                        load->usual_ns / (load->usual_ns + load->excess_ns));
    }
    double lost_ns = rs_inquiry_price(inquiry, stretch, loads->items[0].excess_ns * (double)rs_stretch_length(stretch));
    if (rs_inquiry_settle(inquiry, stretch, lost_ns)) {
        report_stages(inquiry, loads, stages, lost_ns);
    }
}

void rs_find_slow_stages(struct rs_inquiry *inquiry)
{
    float usual[RS_MAX_BLOCKS];
    size_t stages = measure_usual(inquiry, usual);
    load_list loads = {0};
    for (size_t role = 0; rs_inquiry_can_replay(inquiry) && role < inquiry->ledger->roles.list.count; role++) {
        struct load load = {role};
        if (inquiry->ledger->roles.list.items[role].is_stage && is_heavy(inquiry, usual, &load) &&
            is_confirmed(inquiry, &load)) {
            RS_VEC_PUSH(&loads, load);
        }
    }
    if (loads.count > 0) {
        price_and_report(inquiry, &loads, stages);
    }
    RS_VEC_FREE(&loads);
}
