/* Finds which ranks feed which, from the order of their first sends and receives, and sorts them by Kahn's algorithm.
 */
#include "analyse/slow/roles.h"

/* A rank that sends to more, or hears from more, on one communicator is gathering or exchanging. */
#define MAX_NEIGHBOURS 2

enum end {
    SENDER,
    RECEIVER
};

struct feed {
    int32_t to;
    uint32_t next; /* 1 plus the place of the sender's next feed, or 0 */
};

struct place {
    uint32_t first_feed; /* as `next` */
    int32_t unsorted_feeders;
    int32_t stage;
    bool has_answered_feed; /* something comes back, as gradients do */
    int64_t first_ns[2];    /* when it first sent and first received; 0 if it never did */
};

struct finder {
    const struct rs_summary *summary;
    struct rs_map by_ends;    /* sender and receiver to a track */
    struct rs_map neighbours; /* communicator, end and slot to a count */
    RS_VEC(struct feed) feeds;
    struct place *places; /* by slot */
};

static bool may_feed(const struct rs_track_summary *track)
{
    return track->kind == RS_OP_SEND && track->ends[SENDER] != track->ends[RECEIVER] && track->instances > 1 &&
           (track->first_uses[SENDER].seq != RS_UNKNOWN || track->first_uses[RECEIVER].seq != RS_UNKNOWN);
}

static int64_t *neighbours(struct finder *finder, const struct rs_track_summary *track, enum end end)
{
    return rs_map_put(&finder->neighbours,
                      (struct rs_key){(uint64_t)track->comm << 1 | end, (uint32_t)track->ends[end]}, 0);
}

/* Whether one rank's use of a direction runs ahead of its use of the other. Without both, nothing says otherwise. */
static bool runs_ahead(const struct rs_first_use *ahead, const struct rs_first_use *behind)
{
    if (ahead->seq == RS_UNKNOWN || behind->seq == RS_UNKNOWN) {
        return true;
    }
    return ahead->seq != behind->seq ? ahead->seq > behind->seq : ahead->ns < behind->ns;
}

static void add_feed(struct finder *finder, const struct rs_track_summary *track)
{
    int32_t from = track->ends[SENDER];
    int32_t to = track->ends[RECEIVER];
    const int64_t *reverse = rs_map_find(&finder->by_ends, (struct rs_key){(uint32_t)to, (uint32_t)from});
    const struct rs_first_use *back = reverse != NULL ? finder->summary->tracks.items[*reverse].first_uses : NULL;
    if (to < 0 || *neighbours(finder, track, SENDER) > MAX_NEIGHBOURS ||
        *neighbours(finder, track, RECEIVER) > MAX_NEIGHBOURS ||
        (back != NULL && !(runs_ahead(&track->first_uses[SENDER], &back[RECEIVER]) &&
                           runs_ahead(&track->first_uses[RECEIVER], &back[SENDER])))) {
        return;
    }
    /* Behind a rank that left no record, the stage stays unknown. */
    finder->places[to].unsorted_feeders++;
    finder->places[to].first_ns[RECEIVER] = track->first_uses[RECEIVER].ns;
    finder->places[to].has_answered_feed |= back != NULL && from >= 0;
    if (from >= 0) {
        RS_VEC_PUSH(&finder->feeds, (struct feed){to, finder->places[from].first_feed});
        finder->places[from].first_feed = (uint32_t)finder->feeds.count;
        finder->places[from].first_ns[SENDER] = track->first_uses[SENDER].ns;
    }
}

static void find_feeds(struct finder *finder)
{
    const struct rs_summary *summary = finder->summary;
    RS_VEC_FOR (track, &summary->tracks) {
        if (may_feed(track)) {
            rs_map_put(&finder->by_ends,
                       (struct rs_key){(uint32_t)track->ends[SENDER], (uint32_t)track->ends[RECEIVER]},
                       track - summary->tracks.items);
            ++*neighbours(finder, track, SENDER);
            ++*neighbours(finder, track, RECEIVER);
        }
    }
    RS_VEC_FOR (track, &summary->tracks) {
        if (may_feed(track)) {
            add_feed(finder, track);
        }
    }
}

/* A ring that runs one way passes data among equals. One that runs both ways is an interleaved pipeline. */
static bool is_first_stage(const struct place *place)
{
    bool opens_ring = place->has_answered_feed && place->first_ns[SENDER] < place->first_ns[RECEIVER];
    return place->first_feed != 0 && (place->unsorted_feeders == 0 || opens_ring);
}

/* Lists the slots that are in a pipeline, each after those that feed it. */
static rs_slot_list sort_into_stages(struct finder *finder)
{
    rs_slot_list sorted = {0};
    for (int32_t slot = 0; (size_t)slot < finder->summary->slots; slot++) {
        if (is_first_stage(&finder->places[slot])) {
            finder->places[*RS_VEC_PUSH(&sorted, slot)].unsorted_feeders = 0;
        }
    }
    for (size_t i = 0; i < sorted.count; i++) {
        const struct place *from = &finder->places[sorted.items[i]];
        for (uint32_t feed = from->first_feed; feed != 0; feed = finder->feeds.items[feed - 1].next) {
            struct place *to = &finder->places[finder->feeds.items[feed - 1].to];
            if (--to->unsorted_feeders == 0) {
                to->stage = from->stage + 1;
                RS_VEC_PUSH(&sorted, finder->feeds.items[feed - 1].to);
            }
        }
    }
    return sorted;
}

void rs_roles_find(struct rs_roles *roles, const struct rs_summary *summary)
{
    struct finder finder = {.summary = summary, .places = rs_alloc(summary->slots, sizeof *finder.places)};
    *roles = (struct rs_roles){.of_slot = rs_alloc(summary->slots, sizeof *roles->of_slot)};
    find_feeds(&finder);
    rs_slot_list sorted = sort_into_stages(&finder);
    RS_VEC_FOR (slot, &sorted) {
        roles->stages = RS_MAX(roles->stages, (size_t)finder.places[*slot].stage + 1);
    }
    for (size_t slot = 0; slot < summary->slots; slot++) {
        roles->of_slot[slot] = (int32_t)roles->stages;
    }
    RS_VEC_FOR (slot, &sorted) {
        roles->of_slot[*slot] = finder.places[*slot].stage;
    }
    while (roles->list.count < roles->stages + (sorted.count < summary->slots)) {
        RS_VEC_PUSH(&roles->list, (rs_slot_list){0});
    }
    for (int32_t slot = 0; (size_t)slot < summary->slots; slot++) {
        RS_VEC_PUSH(&roles->list.items[roles->of_slot[slot]], slot);
    }
    RS_VEC_FREE(&sorted);
    RS_VEC_FREE(&finder.feeds);
    rs_map_free(&finder.by_ends);
    rs_map_free(&finder.neighbours);
    free(finder.places);
}

void rs_roles_free(struct rs_roles *roles)
{
    RS_VEC_FOR (role, &roles->list) {
        RS_VEC_FREE(role);
    }
    RS_VEC_FREE(&roles->list);
    free(roles->of_slot);
}
