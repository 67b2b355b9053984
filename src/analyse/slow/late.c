/* late_rank: prices the suspects, and says where they lose their time. */
#include "analyse/robust.h"
#include "analyse/slow/suspects.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"

#include <math.h>

/* A suspect with less than this share of the worst one's excess must be costly by itself. */
#define MINOR_SHARE 0.6
#define TRIFLING_SHARE 0.3
/* With less of the job seen than this, a rank must be behind by the next share of a step. */
#define LEAST_SEEN_SHARE 0.75
#define PLAIN_SHARE 0.1
/* A place is named if it has this many times the other's excess. */
#define CLEAR_PLACE_RATIO 2.0

enum place {
    PLACE_UNKNOWN,
    PLACE_HOST,
    PLACE_DEVICE,
    PLACES
};

static const struct {
    const char *name;
    const char *phrase;
    const char *advice;
} places[PLACES] = {
    [PLACE_UNKNOWN] = {"unknown", "",
                       "Check the GPU (clocks, throttling, errors), then the host process (data loading, CPU load)."},
    [PLACE_HOST] = {"host", ", before the enqueue",
                    "Look at the host process (py-spy, top): data loading, logging, garbage collection or a busy CPU."},
    [PLACE_DEVICE] = {"device", ", on the GPU",
                      "Check the GPU for throttling, errors and other processes; drain the host if it goes on."},
};

static struct rs_stretch stretch_of(const rs_suspects *suspects)
{
    struct rs_stretch stretch = {0};
    RS_VEC_FOR (suspect, suspects) {
        stretch = rs_stretch_union(stretch, suspect->stretch);
    }
    return stretch;
}

static double total_excess(const struct rs_suspect *suspect)
{
    return suspect->excess_ns * (double)rs_stretch_length(suspect->stretch);
}

static const struct rs_suspect *worst_of(const rs_suspects *suspects)
{
    const struct rs_suspect *worst = suspects->items;
    RS_VEC_FOR (suspect, suspects) {
        worst = total_excess(suspect) > total_excess(worst) ? suspect : worst;
    }
    return worst;
}

static bool *cells_of(const struct rs_inquiry *inquiry, const rs_suspects *suspects)
{
    size_t blocks = inquiry->blocks->count;
    bool *cells = rs_alloc(inquiry->ledger->ranks.count * blocks, sizeof *cells);
    RS_VEC_FOR (suspect, suspects) {
        memset(&cells[(size_t)suspect->slot * blocks + suspect->stretch.first], true,
               rs_stretch_length(suspect->stretch));
    }
    return cells;
}

/* Begins a trial afresh, and leaves it open. */
static double price(struct rs_inquiry *inquiry, const rs_suspects *suspects)
{
    if (rs_inquiry_can_replay(inquiry)) {
        bool *cells = cells_of(inquiry, suspects);
        rs_pricer_settle(&inquiry->pricer, false);
        rs_pricer_level(&inquiry->pricer, cells);
        free(cells);
    }
    return rs_inquiry_price(inquiry, stretch_of(suspects), total_excess(worst_of(suspects)));
}

/*
 * A rank that a culprit keeps behind has short waits in overlapped operations, which passes for own time. Its certain
 * excess is small. So the suspects are split by that, and those with next to none are let go.
 */
static void sift(struct rs_inquiry *inquiry, rs_suspects *suspects, rs_suspects *major)
{
    bool *cells = cells_of(inquiry, suspects);
    double *certain = rs_pricer_certain_excess(&inquiry->pricer, cells);
    double most = 0;
    RS_VEC_FOR (suspect, suspects) {
        double blocks =
            rs_pricer_coverage(&inquiry->pricer, suspect->stretch) * (double)rs_stretch_length(suspect->stretch);
        certain[suspect->slot] = blocks >= 1 ? certain[suspect->slot] / blocks : suspect->excess_ns;
        most = fmax(most, certain[suspect->slot]);
    }
    double trifle = fmin(TRIFLING_SHARE * most, inquiry->min_loss * rs_inquiry_block_ns(inquiry));
    size_t kept = 0;
    RS_VEC_FOR (suspect, suspects) {
        if (certain[suspect->slot] >= MINOR_SHARE * most) {
            RS_VEC_PUSH(major, *suspect);
        }
        if (certain[suspect->slot] >= trifle) {
            suspects->items[kept++] = *suspect;
        }
    }
    suspects->count = kept;
    free(certain);
    free(cells);
}

/* Drops the minor suspects if mending those too would add little. Leaves the trial open. */
static double price_those_that_matter(struct rs_inquiry *inquiry, rs_suspects *suspects)
{
    if (suspects->count == 1 || !rs_inquiry_can_replay(inquiry)) {
        return price(inquiry, suspects);
    }
    rs_suspects major = {0};
    sift(inquiry, suspects, &major);
    double lost_ns = major.count > 0 ? price(inquiry, &major) : 0;
    if (major.count < suspects->count) {
        double with_minor_ns = price(inquiry, suspects);
        if (rs_inquiry_matters(inquiry, stretch_of(suspects), with_minor_ns - lost_ns)) {
            lost_ns = with_minor_ns;
        } else {
            memcpy(suspects->items, major.items, major.count * sizeof *major.items);
            suspects->count = major.count;
            lost_ns = price(inquiry, suspects);
        }
    }
    RS_VEC_FREE(&major);
    return lost_ns;
}

static const struct rs_role *role_of(const struct rs_inquiry *inquiry, int32_t slot)
{
    return &inquiry->ledger->roles.list.items[inquiry->ledger->roles.of_slot[slot]];
}

/* Own time after an operation's enqueue is the GPU's, and the rest is the host's. */
static enum place place_of(const struct rs_inquiry *inquiry, const struct rs_suspect *suspect)
{
    const struct rs_ledger_rank *ranks = inquiry->ledger->ranks.items;
    const struct rs_role *role = role_of(inquiry, suspect->slot);
    size_t stride = role->slots.count / RS_MAX_BLOCKS + 1;
    double on_host[RS_MAX_BLOCKS];
    double on_device[RS_MAX_BLOCKS];
    size_t count = 0;
    for (size_t i = 0; i < role->slots.count; i += stride) {
        const struct rs_ledger_rank *peer = &ranks[role->slots.items[i]];
        if (peer->enqueued_own_ns > 0 && !inquiry->suspected[role->slots.items[i]]) {
            on_host[count] = peer->enqueued_own_ns - peer->device_ns;
            on_device[count++] = peer->device_ns;
        }
    }
    const struct rs_ledger_rank *rank = &ranks[suspect->slot];
    if (count == 0 || rank->enqueued_own_ns == 0) {
        return PLACE_UNKNOWN;
    }
    double host_excess = rank->enqueued_own_ns - rank->device_ns - rs_median(on_host, count);
    double device_excess = rank->device_ns - rs_median(on_device, count);
    if (fmax(host_excess, device_excess) <= CLEAR_PLACE_RATIO * fmax(fmin(host_excess, device_excess), 0)) {
        return PLACE_UNKNOWN;
    }
    return device_excess > host_excess ? PLACE_DEVICE : PLACE_HOST;
}

/* The host, if the suspects are all of its ranks and it has several. */
static const char *whole_host(const struct rs_inquiry *inquiry, const rs_suspects *suspects, const bool *slots)
{
    const struct rs_ledger *ledger = inquiry->ledger;
    const char *host = ledger->ranks.items[suspects->items[0].slot].host;
    for (size_t slot = 0; slot < ledger->ranks.count; slot++) {
        if (slots[slot] != (ledger->ranks.items[slot].host == host)) {
            return NULL;
        }
    }
    return suspects->count > 1 ? host : NULL;
}

static void add_evidence(const struct rs_inquiry *inquiry, struct rs_finding *finding, const struct rs_suspect *worst)
{
    const struct rs_blocks *blocks = inquiry->blocks;
    const float *excess = rs_blocks_excess(blocks, worst->slot);
    int32_t role = inquiry->ledger->roles.of_slot[worst->slot];
    int64_t peers = (int64_t)role_of(inquiry, worst->slot)->slots.count - 1;
    int64_t excess_ns = rs_inquiry_per_step(inquiry, worst->excess_ns);
    int64_t usual_ns =
        rs_inquiry_per_step(inquiry, rs_stretch_mean(&blocks->levels[(size_t)role * blocks->count], worst->stretch));
    size_t behind = 0;
    for (size_t block = worst->stretch.first; block < worst->stretch.end; block++) {
        behind += excess[block] > worst->excess_ns / 2;
    }
    int32_t rank = inquiry->ledger->ranks.items[worst->slot].rank;
    if (usual_ns > 0) {
        rs_finding_add_reason(finding, "Outside communication rank %d takes %s a step, against %s for its %s peer%s.",
                              rank, rs_show_duration(usual_ns + excess_ns).text, rs_show_duration(usual_ns).text,
                              rs_show_count(peers).text, rs_plural(peers));
        rs_finding_add_int(finding, "peer_own_ns_per_step", usual_ns);
    }
    rs_finding_add_reason(finding, "Rank %d is behind in %zu of %zu %s.", rank, behind,
                          rs_stretch_length(worst->stretch), rs_inquiry_block_name(inquiry));
    rs_finding_add_int(finding, "excess_ns_per_step", excess_ns);
    rs_finding_add_int(finding, "peers", peers);
    rs_finding_add_decimal(finding, "share_of_steps", (double)behind / (double)rs_stretch_length(worst->stretch));
}

static void report(struct rs_inquiry *inquiry, const rs_suspects *suspects, enum place place, double lost_ns)
{
    struct rs_finding *finding = rs_inquiry_report(inquiry, RS_FINDING_LATE_RANK, stretch_of(suspects), lost_ns);
    const struct rs_suspect *worst = worst_of(suspects);
    bool *slots = rs_alloc(inquiry->ledger->ranks.count, sizeof *slots);
    RS_VEC_FOR (suspect, suspects) {
        rs_inquiry_add_slot(inquiry, finding, suspect->slot);
        slots[suspect->slot] = true;
    }
    const char *host = whole_host(inquiry, suspects, slots);
    const char *who = rs_show_ranks(finding->ranks.items, finding->ranks.count);
    bool one = suspects->count == 1;
    who = host != NULL ? rs_intern_format("Every rank of host %s (%s)", host, who) : rs_capitalised(who);
    finding->ranks_are_culprits = true;
    finding->summary = rs_intern_format(
        "%s %s the others up, losing %s%s a step%s.", who, one || host != NULL ? "holds" : "hold", one ? "" : "up to ",
        rs_show_duration(rs_inquiry_per_step(inquiry, worst->excess_ns)).text, places[place].phrase);
    finding->advice = host != NULL ? "Check what the host's ranks share (CPU load, memory, storage, power, cooling); "
                                     "drain it if it goes on."
                                   : places[place].advice;
    rs_finding_add_text(finding, "where", places[place].name);
    add_evidence(inquiry, finding, worst);
    rs_inquiry_add_chain(inquiry, finding, slots);
    free(slots);
}

/* Late ranks hide one another, so they have one price, which the places share by their excess. */
static void report_by_place(struct rs_inquiry *inquiry, const rs_suspects *suspects, double lost_ns)
{
    rs_suspects by_place[PLACES] = {0};
    double weights[PLACES] = {0};
    RS_VEC_FOR (suspect, suspects) {
        enum place place = place_of(inquiry, suspect);
        RS_VEC_PUSH(&by_place[place], *suspect);
        weights[place] = fmax(weights[place], total_excess(suspect));
    }
    double total = weights[PLACE_UNKNOWN] + weights[PLACE_HOST] + weights[PLACE_DEVICE];
    for (enum place place = 0; place < PLACES; place++) {
        if (weights[place] > 0) {
            report(inquiry, &by_place[place], place, lost_ns * weights[place] / total);
        }
        RS_VEC_FREE(&by_place[place]);
    }
}

static void voice_doubt(struct rs_inquiry *inquiry, const rs_suspects *suspects)
{
    bool matters = rs_inquiry_matters(inquiry, stretch_of(suspects), price(inquiry, suspects));
    rs_pricer_settle(&inquiry->pricer, false);
    if (matters) {
        const struct rs_suspect *worst = worst_of(suspects);
        inquiry->result->unjudged =
            rs_intern_format("rank %d is behind the others, but %s", inquiry->ledger->ranks.items[worst->slot].rank,
                             worst->proven ? "too few ranks are seen to tell what that costs"
                                           : "the trace has too few steps to show that this recurs");
    }
}

static bool sees_too_few(const struct rs_ledger *ledger)
{
    return (double)ledger->ranks.count < LEAST_SEEN_SHARE * ledger->world_size;
}

/* With much of the job unseen, the replay lacks the ranks that may be the slowest, and overlap cannot be read. */
static bool can_be_named(const struct rs_inquiry *inquiry, const struct rs_suspect *suspect)
{
    bool plain = !inquiry->ledger->saw_overlap && suspect->excess_ns >= PLAIN_SHARE * rs_inquiry_block_ns(inquiry);
    return suspect->proven && (plain || !sees_too_few(inquiry->ledger));
}

void rs_find_late_ranks(struct rs_inquiry *inquiry)
{
    rs_suspects suspects = {0};
    rs_suspects proven = {0};
    rs_find_suspects(inquiry, &suspects);
    RS_VEC_FOR (suspect, &suspects) {
        inquiry->suspected[suspect->slot] = suspect->proven;
        if (can_be_named(inquiry, suspect)) {
            RS_VEC_PUSH(&proven, *suspect);
        }
    }
    if (proven.count > 0) {
        double lost_ns = price_those_that_matter(inquiry, &proven);
        if (rs_inquiry_settle(inquiry, stretch_of(&proven), lost_ns)) {
            report_by_place(inquiry, &proven, lost_ns);
        }
    } else if (suspects.count > 0) {
        voice_doubt(inquiry, &suspects);
    }
    RS_VEC_FREE(&suspects);
    RS_VEC_FREE(&proven);
}
