#include "analyse/slow/pipeline.h"

#include "analyse/slow/walk.h"

#define OPS_EXAMINED 8192
/* A rank that sends to more, or hears from more, on one communicator is gathering or exchanging. */
#define MAX_NEIGHBOURS 2

struct first_use {
    bool seen;
    int64_t seq;
    int64_t ns;
};

struct pair {
    struct first_use send;
    struct first_use recv;
};

struct survey {
    const struct rs_match *match;
    struct pair *pairs;       /* by track */
    struct rs_map by_ends;    /* sender and receiver to a track */
    struct rs_map neighbours; /* communicator, slot and direction to a count */
};

static struct rs_key ends_key(int32_t sender, int32_t receiver)
{
    return (struct rs_key){(uint32_t)sender, (uint32_t)receiver};
}

static int64_t *neighbours(struct survey *survey, const struct rs_track *track, enum rs_direction direction)
{
    int32_t slot = direction == RS_DIRECTION_SEND ? track->sender : track->receiver;
    return rs_map_put(&survey->neighbours, (struct rs_key){(uint64_t)track->comm << 8 | direction, (uint32_t)slot}, 0);
}

static void note_first_uses(struct survey *survey, int32_t slot)
{
    const struct rs_match *match = survey->match;
    const struct rs_rank *rank = match->job->ranks.items[slot];
    for (size_t i = 0; i < RS_MIN(rank->ops.count, OPS_EXAMINED); i++) {
        const struct rs_op *op = &rank->ops.items[i];
        if (!rs_kind_has_peer(op->kind) && op->kind != RS_OP_SENDRECV) {
            continue;
        }
        struct rs_op_links links = rs_op_links(match, slot, rank, i);
        for (uint32_t link = 0; link < links.count; link++) {
            if (links.groups[link] == RS_NO_GROUP) {
                continue;
            }
            const struct rs_group *group = &match->groups.items[links.groups[link]];
            struct pair *pair = &survey->pairs[group->track];
            struct first_use *use = rs_group_track(match, group)->sender == slot ? &pair->send : &pair->recv;
            if (!use->seen) {
                *use = (struct first_use){true, group->seq, rs_op_time(op)};
            }
        }
    }
}

static bool may_feed(const struct survey *survey, size_t place)
{
    const struct rs_track *track = &survey->match->tracks.items[place];
    bool recurs = track->group_count > 1 || survey->match->job->more_windows;
    bool used = survey->pairs[place].send.seen || survey->pairs[place].recv.seen;
    return track->kind == RS_OP_SEND && track->sender != track->receiver && recurs && used;
}

/* Whether one rank's use of a direction runs ahead of its use of the other. Without both, nothing says otherwise. */
static bool runs_ahead(const struct first_use *ahead, const struct first_use *behind)
{
    if (!ahead->seen || !behind->seen) {
        return true;
    }
    return ahead->seq != behind->seq ? ahead->seq > behind->seq : ahead->ns < behind->ns;
}

static void add_feed(struct rs_pipeline *pipeline, struct survey *survey, size_t place)
{
    const struct rs_track *track = &survey->match->tracks.items[place];
    if (*neighbours(survey, track, RS_DIRECTION_SEND) > MAX_NEIGHBOURS ||
        *neighbours(survey, track, RS_DIRECTION_RECV) > MAX_NEIGHBOURS) {
        return;
    }
    const int64_t *reverse = rs_map_find(&survey->by_ends, ends_key(track->receiver, track->sender));
    const struct pair *forth = &survey->pairs[place];
    const struct pair *back = reverse != NULL ? &survey->pairs[*reverse] : &(struct pair){0};
    if (runs_ahead(&forth->send, &back->recv) && runs_ahead(&forth->recv, &back->send)) {
        RS_VEC_PUSH(&pipeline->feeds, (struct rs_feed){track->sender, track->receiver, reverse != NULL});
    }
}

/*
 * Peels ranks off from the front of each pipeline, and gives those that it reached. A rank that left no record is a
 * front of unknown depth. What is not reached lies on a ring or behind one.
 */
static bool *measure_depths(struct rs_pipeline *pipeline, size_t slots)
{
    size_t feeds = pipeline->feeds.count;
    int32_t *unmet = rs_alloc(slots, sizeof *unmet);
    uint32_t *first_out = rs_alloc(slots, sizeof *first_out); /* lists of 1 plus a place in the feeds */
    uint32_t *next_out = rs_alloc(feeds, sizeof *next_out);
    for (uint32_t i = 0; i < feeds; i++) {
        const struct rs_feed *feed = &pipeline->feeds.items[i];
        if (feed->from < 0) {
            pipeline->depths[feed->to] = RS_UNKNOWN;
        } else if (feed->to >= 0) {
            unmet[feed->to]++;
            next_out[i] = first_out[feed->from];
            first_out[feed->from] = i + 1;
        }
    }
    RS_VEC(int32_t) ready = {0};
    for (int32_t slot = 0; (size_t)slot < slots; slot++) {
        if (unmet[slot] == 0) {
            RS_VEC_PUSH(&ready, slot);
        }
    }
    bool *reached = rs_alloc(slots, sizeof *reached);
    while (ready.count > 0) {
        int32_t slot = ready.items[--ready.count];
        reached[slot] = true;
        for (uint32_t out = first_out[slot]; out != 0; out = next_out[out - 1]) {
            int32_t to = pipeline->feeds.items[out - 1].to;
            bool known = pipeline->depths[slot] != RS_UNKNOWN && pipeline->depths[to] != RS_UNKNOWN;
            pipeline->depths[to] = known ? RS_MAX(pipeline->depths[to], pipeline->depths[slot] + 1) : RS_UNKNOWN;
            if (--unmet[to] == 0) {
                RS_VEC_PUSH(&ready, to);
            }
        }
    }
    RS_VEC_FREE(&ready);
    free(unmet);
    free(first_out);
    free(next_out);
    return reached;
}

/* A ring that runs one way passes data among equals. One that runs both ways is an interleaved pipeline. */
static void drop_one_way_rings(struct rs_pipeline *pipeline, size_t slots)
{
    bool *reached = measure_depths(pipeline, slots);
    size_t kept = 0;
    RS_VEC_FOR (feed, &pipeline->feeds) {
        if (feed->answered || feed->from < 0 || reached[feed->from]) {
            pipeline->feeds.items[kept++] = *feed;
        }
    }
    pipeline->feeds.count = kept;
    for (size_t slot = 0; slot < slots; slot++) {
        pipeline->depths[slot] = reached[slot] ? pipeline->depths[slot] : RS_UNKNOWN;
    }
    free(reached);
}

void rs_pipeline_find(struct rs_pipeline *pipeline, const struct rs_match *match)
{
    size_t slots = match->job->ranks.count;
    struct survey survey = {.match = match, .pairs = rs_alloc(match->tracks.count, sizeof *survey.pairs)};
    *pipeline = (struct rs_pipeline){.depths = rs_alloc(slots, sizeof *pipeline->depths)};
    for (int32_t slot = 0; (size_t)slot < slots; slot++) {
        note_first_uses(&survey, slot);
    }
    for (size_t i = 0; i < match->tracks.count; i++) {
        const struct rs_track *track = &match->tracks.items[i];
        if (may_feed(&survey, i)) {
            rs_map_put(&survey.by_ends, ends_key(track->sender, track->receiver), (int64_t)i);
            ++*neighbours(&survey, track, RS_DIRECTION_SEND);
            ++*neighbours(&survey, track, RS_DIRECTION_RECV);
        }
    }
    for (size_t i = 0; i < match->tracks.count; i++) {
        if (may_feed(&survey, i)) {
            add_feed(pipeline, &survey, i);
        }
    }
    drop_one_way_rings(pipeline, slots);
    free(survey.pairs);
    rs_map_free(&survey.by_ends);
    rs_map_free(&survey.neighbours);
}

void rs_pipeline_free(struct rs_pipeline *pipeline)
{
    RS_VEC_FREE(&pipeline->feeds);
    free(pipeline->depths);
}
