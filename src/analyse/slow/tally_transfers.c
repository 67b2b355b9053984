/* Sets each transfer beside the usual time for its like, and adds both to the ledger. */
#include "analyse/slow/window.h"
#include "base/hash.h"

#define METHOD_BITS 16
#define MAX_USUAL_NS 1e14

/* One route's transfers of one size class, in this window. */
struct batch {
    uint64_t likeness;
    uint32_t route;
    uint16_t size_class;
    uint16_t first_method;
    uint16_t last_method;
    double total_ns;
    double count;
    float usual_ns;
};

struct tallier {
    const struct rs_window *window;
    struct rs_ledger *ledger;
    RS_VEC(struct batch) batches;
    uint32_t *batch_of_group; /* 1 plus a place in `batches`, or 0 */
    uint32_t batch_of_class[1 << 9];
    int64_t from_ns;
    int64_t to_ns;
};

/* Slow links are a cause of their own. */
static double transfer_ns(const struct rs_window *window, size_t group)
{
    return (double)(window->match->groups.items[group].shortest_ns - rs_window_link_excess(window, group));
}

static int32_t hosts_spanned(const struct rs_ledger *ledger, const struct rs_route *route)
{
    if (route->kind != RS_OP_SEND) {
        return ledger->comms.items[route->comm].hosts;
    }
    const char *from = ledger->ranks.items[route->ends[0]].host;
    const char *to = ledger->ranks.items[route->ends[1]].host;
    return from == NULL || to == NULL ? 0 : 1 + (from != to);
}

/* Kind, members, hosts and size say how long a transfer should take. Lacking some, only its lane is its like. */
static uint64_t likeness_of(const struct tallier *tallier, const struct rs_use *use, bool size_is_known)
{
    const struct rs_track *track = &tallier->window->match->tracks.items[use->track];
    int32_t hosts = hosts_spanned(tallier->ledger, &tallier->ledger->routes.items[use->route]);
    uint64_t likeness = rs_hash_mix(rs_hash_mix(track->kind, (uint64_t)track->size << 8), (uint64_t)hosts);
    bool described = hosts > 0 && size_is_known;
    return (described ? likeness : rs_hash_mix(likeness, tallier->window->lanes.items[use->lane].name)) | 1;
}

static void batch_track(struct tallier *tallier, const struct rs_use *use)
{
    const struct rs_match *match = tallier->window->match;
    const struct rs_track *track = &match->tracks.items[use->track];
    struct rs_route *route = &tallier->ledger->routes.items[use->route];
    size_t first_batch = tallier->batches.count;
    for (uint32_t i = track->first_group; i < track->first_group + track->group_count; i++) {
        const struct rs_transfer_sample *sample = &tallier->window->transfers[i];
        /* Without every member, the shortest duration may still be mostly waiting. */
        if (!sample->measured || rs_group_last(match, &match->groups.items[i]) == RS_UNKNOWN) {
            continue;
        }
        uint32_t *place = &tallier->batch_of_class[sample->size_class];
        if (*place <= first_batch) {
            route->likeness =
                route->likeness != 0 ? route->likeness : likeness_of(tallier, use, sample->size_class > 0);
            RS_VEC_PUSH(&tallier->batches,
                        (struct batch){route->likeness, use->route, sample->size_class, sample->method});
            *place = (uint32_t)tallier->batches.count;
        }
        struct batch *batch = &tallier->batches.items[*place - 1];
        batch->total_ns += transfer_ns(tallier->window, i);
        batch->count++;
        batch->last_method = sample->method;
        tallier->batch_of_group[i] = *place;
        tallier->from_ns = RS_MIN(tallier->from_ns, sample->ns);
        tallier->to_ns = RS_MAX(tallier->to_ns, sample->ns);
    }
}

static int by_class(const struct batch *left, const struct batch *right)
{
    return left->likeness != right->likeness ? RS_COMPARE(left->likeness, right->likeness)
                                             : RS_COMPARE(left->size_class, right->size_class);
}

static int by_class_and_mean(const void *a, const void *b)
{
    const struct batch *left = *(struct batch *const *)a;
    const struct batch *right = *(struct batch *const *)b;
    int order = by_class(left, right);
    return order != 0 ? order : RS_COMPARE(left->total_ns / left->count, right->total_ns / right->count);
}

static struct rs_key class_key(const struct batch *batch)
{
    return (struct rs_key){batch->likeness, batch->size_class};
}

/* The usual time of a class is that of its median route, in the window where the class first appears. */
static void learn_new_classes(struct tallier *tallier)
{
    RS_VEC(struct batch *) fresh = {0};
    RS_VEC_FOR (batch, &tallier->batches) {
        if (rs_map_find(&tallier->ledger->usual_transfers, class_key(batch)) == NULL) {
            RS_VEC_PUSH(&fresh, batch);
        }
    }
    RS_VEC_SORT(&fresh, by_class_and_mean);
    for (size_t first = 0, end = 0; first < fresh.count; first = end) {
        while (end < fresh.count && by_class(fresh.items[first], fresh.items[end]) == 0) {
            end++;
        }
        const struct batch *median = fresh.items[(first + end - 1) / 2];
        int64_t usual_ns = (int64_t)RS_MIN(median->total_ns / median->count, MAX_USUAL_NS);
        rs_map_put(&tallier->ledger->usual_transfers, class_key(median),
                   usual_ns << METHOD_BITS | median->first_method);
    }
    RS_VEC_FREE(&fresh);
}

static void look_up_usual(struct rs_ledger *ledger, struct batch *batch)
{
    int64_t usual = *rs_map_find(&ledger->usual_transfers, class_key(batch));
    batch->usual_ns = (float)(usual >> METHOD_BITS);
    if (batch->last_method != (uint16_t)usual) {
        ledger->routes.items[batch->route].usual_method = (uint16_t)usual;
        ledger->routes.items[batch->route].unusual_method = batch->last_method;
    }
}

static void add_transfers(const struct tallier *tallier)
{
    const struct rs_match *match = tallier->window->match;
    struct rs_series *series = &tallier->ledger->transfers;
    rs_series_cover(series, 2 * tallier->ledger->routes.count, tallier->from_ns, tallier->to_ns);
    for (size_t i = 0; i < match->groups.count; i++) {
        if (tallier->batch_of_group[i] != 0) {
            const struct batch *batch = &tallier->batches.items[tallier->batch_of_group[i] - 1];
            size_t bin = rs_series_bin(series, tallier->window->transfers[i].ns);
            rs_series_row(series, 2 * batch->route)[bin] += (float)transfer_ns(tallier->window, i);
            rs_series_row(series, 2 * batch->route + 1)[bin] += batch->usual_ns;
        }
    }
}

void rs_window_tally_transfers(const struct rs_window *window, struct rs_ledger *ledger)
{
    struct tallier tallier = {
        .window = window,
        .ledger = ledger,
        .batch_of_group = rs_alloc(window->match->groups.count, sizeof *tallier.batch_of_group),
        .from_ns = INT64_MAX,
        .to_ns = INT64_MIN,
    };
    bool *done = rs_alloc(window->match->tracks.count, sizeof *done);
    for (int32_t slot = 0; (size_t)slot < ledger->ranks.count; slot++) {
        for (size_t i = window->first_use[slot]; i < window->first_use[slot + 1]; i++) {
            const struct rs_use *use = &window->uses.items[i];
            /* A pair goes by its sender's lane, however the ranks are numbered. */
            int32_t sender = window->match->tracks.items[use->track].sender;
            if (!done[use->track] && (sender < 0 || sender == slot)) {
                done[use->track] = true;
                batch_track(&tallier, use);
            }
        }
    }
    if (tallier.batches.count > 0) {
        learn_new_classes(&tallier);
        RS_VEC_FOR (batch, &tallier.batches) {
            look_up_usual(ledger, batch);
        }
        add_transfers(&tallier);
    }
    free(done);
    free(tallier.batch_of_group);
    RS_VEC_FREE(&tallier.batches);
}
