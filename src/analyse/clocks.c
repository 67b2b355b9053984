/*
 * Spreads outwards from one rank. Each rank that is on the common clock stamps a sample of its instances with their
 * common end, and each neighbour fits a line to how far its own ends lie from those stamps. Pairs and rooted
 * collectives are used only to get to ranks that no other collective reaches.
 */
#include "analyse/clocks.h"

#include "analyse/robust.h"

#include <math.h>

#define SAMPLES_PER_TRACK 24
#define MAX_SAMPLES 256
#define MIN_SAMPLES_FOR_DRIFT 8
#define MAX_DRIFT 1e-3
/* An estimate counts when it is this many standard errors from zero. */
#define SIGNIFICANT 4.0
/* Beyond this an offset is a broken stamp, and sums of offsets could overflow. */
#define MAX_OFFSET_NS ((double)RS_MAX_TIME / 2)

/* Collectives tie clocks better than pairs do, since a buffered send ends before its receive. */
enum tie {
    TIE_COLLECTIVE,
    TIE_PAIR,
    TIES
};

struct ending {
    uint32_t instance;
    int64_t ns;
};

struct queue {
    RS_VEC(int32_t) slots;
    size_t next;
};

struct fitter {
    const struct rs_match *match;
    struct rs_clock *clocks;
    uint8_t *sampled_as;    /* by instance: 1 plus its tie, or 0 if it is not sampled */
    uint32_t *stamp_of;     /* by sampled instance: a place in `stamps` */
    RS_VEC(int64_t) stamps; /* common ends, RS_NO_TIME until known */
    bool *visited;          /* by slot */
    bool *spread;           /* by track: its members have been queued */
    struct queue queues[TIES];
    RS_VEC(int32_t) unpaired; /* visited ranks that have yet to stamp their pairs */
    size_t unvisited;
    RS_VEC(struct ending) endings; /* the sampled ones of the rank in hand */
};

static bool ends_together(const struct rs_match *match, const struct rs_instance *instance)
{
    /* If either end of a pair had to wait, the transfer released both. */
    return instance->timed >= 2 &&
           (rs_instance_track(match, instance)->kind != RS_OP_SEND || instance->longest_ns / 2 > instance->shortest_ns);
}

static void choose_samples(struct fitter *fitter)
{
    const struct rs_match *match = fitter->match;
    RS_VEC_FOR (track, &match->tracks) {
        uint32_t stride = track->instance_count / SAMPLES_PER_TRACK + 1;
        uint32_t end = track->first_instance + track->instance_count;
        for (uint32_t instance = track->first_instance; instance < end; instance++) {
            if (ends_together(match, &match->instances.items[instance])) {
                fitter->sampled_as[instance] = 1 + (track->synchronises ? TIE_COLLECTIVE : TIE_PAIR);
                fitter->stamp_of[instance] = (uint32_t)fitter->stamps.count;
                RS_VEC_PUSH(&fitter->stamps, RS_NO_TIME);
                instance += stride - 1;
            }
        }
    }
}

static void gather_child_endings(struct fitter *fitter, int32_t slot, const struct rs_op *op)
{
    const struct rs_rank *rank = fitter->match->job->ranks.items[slot];
    const struct rs_stored_detail *detail = &rank->details.items[op->detail - 1];
    for (uint32_t i = detail->first_child; i < detail->first_child + detail->child_count; i++) {
        uint32_t instance = fitter->match->child_instances[slot][i];
        if (instance != RS_NO_INSTANCE && fitter->sampled_as[instance] != 0) {
            int64_t end_ns = rank->children.items[i].end_ns;
            RS_VEC_PUSH(&fitter->endings, (struct ending){instance, end_ns != RS_NO_TIME ? end_ns : op->end_ns});
        }
    }
}

static void gather_endings(struct fitter *fitter, int32_t slot, enum tie tie)
{
    const struct rs_rank *rank = fitter->match->job->ranks.items[slot];
    const uint32_t *instances = fitter->match->op_instances[slot];
    fitter->endings.count = 0;
    for (size_t i = 0; i < rank->ops.count; i++) {
        const struct rs_op *op = &rank->ops.items[i];
        if (instances[i] == RS_NO_INSTANCE) {
            if (tie == TIE_PAIR && op->detail != 0 && rs_op_is_placed(op)) {
                gather_child_endings(fitter, slot, op);
            }
        } else if (fitter->sampled_as[instances[i]] == 1 + tie && rs_op_is_placed(op)) {
            RS_VEC_PUSH(&fitter->endings, (struct ending){instances[i], op->end_ns});
        }
    }
}

/* Offsets against times, both relative to the first sample so that doubles keep every nanosecond. */
struct samples {
    double times[MAX_SAMPLES];
    double offsets[MAX_SAMPLES];
    size_t count;
    int64_t first_ns;
};

static void take_samples(const struct fitter *fitter, struct samples *samples)
{
    size_t stride = fitter->endings.count / MAX_SAMPLES + 1;
    for (size_t i = 0; i < fitter->endings.count && samples->count < MAX_SAMPLES; i++) {
        const struct ending *ending = &fitter->endings.items[i];
        int64_t stamp = fitter->stamps.items[fitter->stamp_of[ending->instance]];
        if (stamp == RS_NO_TIME || fabs((double)ending->ns - (double)stamp) > MAX_OFFSET_NS) {
            continue;
        }
        samples->first_ns = samples->count == 0 ? ending->ns : samples->first_ns;
        samples->times[samples->count] = (double)(ending->ns - samples->first_ns);
        samples->offsets[samples->count++] = (double)(ending->ns - stamp);
        i += stride - 1;
    }
}

/* The median slope between samples half the trace apart, or 0 if the slopes do not agree. */
static double fit_drift(const struct samples *samples)
{
    double slopes[MAX_SAMPLES];
    size_t half = samples->count / 2;
    size_t count = 0;
    for (size_t i = 0; samples->count >= MIN_SAMPLES_FOR_DRIFT && i < half; i++) {
        double apart = samples->times[i + half] - samples->times[i];
        if (apart > 0) {
            slopes[count++] = (samples->offsets[i + half] - samples->offsets[i]) / apart;
        }
    }
    double drift = rs_median(slopes, count);
    bool clear = fabs(drift) * sqrt((double)count) > SIGNIFICANT * rs_spread(slopes, count, drift);
    return clear && fabs(drift) <= MAX_DRIFT ? drift : 0;
}

/* The median line with that slope, fixed at the middle sample. */
static struct rs_clock fit_offset(const struct samples *samples, double drift)
{
    double middle = samples->times[(samples->count - 1) / 2];
    double offsets[MAX_SAMPLES];
    for (size_t i = 0; i < samples->count; i++) {
        offsets[i] = samples->offsets[i] - drift * (samples->times[i] - middle);
    }
    double offset = rs_median(offsets, samples->count);
    double error = rs_spread(offsets, samples->count, offset);
    bool clear = drift != 0 || fabs(offset) * sqrt((double)samples->count) > SIGNIFICANT * error;
    return (struct rs_clock){.at_ns = samples->first_ns + (int64_t)middle,
                             .offset_ns = clear ? (int64_t)offset : 0,
                             .drift = drift,
                             .error_ns = (int64_t)fmin(error, MAX_OFFSET_NS),
                             .aligned = true};
}

/* Too few samples show no drift by themselves, but may bear out the one that leads here from an earlier fit. */
static struct rs_clock fit_line(const struct samples *samples, const struct rs_clock *earlier)
{
    struct rs_clock clock = fit_offset(samples, fit_drift(samples));
    double drift =
        ((double)clock.offset_ns - (double)earlier->offset_ns) / ((double)clock.at_ns - (double)earlier->at_ns);
    if (clock.drift != 0 || !earlier->aligned || !(fabs(drift) <= MAX_DRIFT)) {
        return clock;
    }
    struct rs_clock drifting = fit_offset(samples, drift);
    return SIGNIFICANT * (double)drifting.error_ns < (double)clock.error_ns ? drifting : clock;
}

static void enqueue(struct fitter *fitter, enum tie tie, int32_t slot)
{
    if (slot >= 0 && !fitter->visited[slot]) {
        RS_VEC_PUSH(&fitter->queues[tie].slots, slot);
    }
}

static void enqueue_members(struct fitter *fitter, const struct rs_track *track)
{
    if (track->kind == RS_OP_SEND) {
        enqueue(fitter, TIE_PAIR, track->sender);
        enqueue(fitter, TIE_PAIR, track->receiver);
        return;
    }
    const struct rs_comm *comm = &fitter->match->job->comms.items[track->comm];
    for (int32_t i = 0; i < comm->size; i++) {
        enqueue(fitter, track->synchronises ? TIE_COLLECTIVE : TIE_PAIR, comm->members[i].slot);
    }
}

static void stamp_endings(struct fitter *fitter, int32_t slot)
{
    fitter->clocks[slot].aligned |= fitter->endings.count > 0;
    RS_VEC_FOR (ending, &fitter->endings) {
        int64_t *stamp = &fitter->stamps.items[fitter->stamp_of[ending->instance]];
        if (*stamp != RS_NO_TIME) {
            continue;
        }
        *stamp = rs_common_time(&fitter->clocks[slot], ending->ns);
        uint32_t track = fitter->match->instances.items[ending->instance].track;
        if (!fitter->spread[track]) {
            fitter->spread[track] = true;
            enqueue_members(fitter, &fitter->match->tracks.items[track]);
        }
    }
}

/* The endings in hand must be those of its collectives. */
static void visit(struct fitter *fitter, int32_t slot)
{
    fitter->visited[slot] = true;
    fitter->unvisited--;
    RS_VEC_PUSH(&fitter->unpaired, slot);
    stamp_endings(fitter, slot);
}

static void align(struct fitter *fitter, int32_t slot, enum tie tie)
{
    struct samples samples;
    samples.count = 0;
    gather_endings(fitter, slot, tie);
    take_samples(fitter, &samples);
    if (samples.count == 0) {
        return;
    }
    fitter->clocks[slot] = fit_line(&samples, &fitter->clocks[slot]);
    if (tie == TIE_PAIR) {
        gather_endings(fitter, slot, TIE_COLLECTIVE);
    }
    visit(fitter, slot);
}

/* False if the queue has no rank left to visit. */
static bool align_next(struct fitter *fitter, enum tie tie)
{
    for (struct queue *queue = &fitter->queues[tie]; queue->next < queue->slots.count;) {
        int32_t slot = queue->slots.items[queue->next++];
        if (!fitter->visited[slot]) {
            align(fitter, slot, tie);
            return true;
        }
    }
    return false;
}

/* The latest rank goes first, since its pairs are the likeliest to lead somewhere new. */
static bool stamp_next_pairs(struct fitter *fitter)
{
    if (fitter->unpaired.count == 0) {
        return false;
    }
    int32_t slot = fitter->unpaired.items[--fitter->unpaired.count];
    gather_endings(fitter, slot, TIE_PAIR);
    stamp_endings(fitter, slot);
    return true;
}

static void spread_from(struct fitter *fitter, int32_t root)
{
    gather_endings(fitter, root, TIE_COLLECTIVE);
    visit(fitter, root);
    while (fitter->unvisited > 0 &&
           (align_next(fitter, TIE_COLLECTIVE) || align_next(fitter, TIE_PAIR) || stamp_next_pairs(fitter))) {
    }
}

void rs_clocks_refit(struct rs_clock *clocks, const struct rs_match *match)
{
    size_t slots = match->job->ranks.count;
    struct fitter fitter = {
        .match = match,
        .clocks = clocks,
        .sampled_as = rs_alloc(match->instances.count, sizeof *fitter.sampled_as),
        .stamp_of = rs_realloc(NULL, match->instances.count, sizeof *fitter.stamp_of),
        .unvisited = slots,
        .visited = rs_alloc(slots, sizeof *fitter.visited),
        .spread = rs_alloc(match->tracks.count, sizeof *fitter.spread),
    };
    choose_samples(&fitter);
    for (int32_t root = 0; (size_t)root < slots; root++) {
        if (!fitter.visited[root]) {
            spread_from(&fitter, root);
        }
    }
    for (enum tie tie = 0; tie < TIES; tie++) {
        RS_VEC_FREE(&fitter.queues[tie].slots);
    }
    RS_VEC_FREE(&fitter.stamps);
    RS_VEC_FREE(&fitter.endings);
    RS_VEC_FREE(&fitter.unpaired);
    free(fitter.sampled_as);
    free(fitter.stamp_of);
    free(fitter.visited);
    free(fitter.spread);
}

struct rs_clock *rs_clocks_fit(const struct rs_match *match)
{
    struct rs_clock *clocks = rs_alloc(match->job->ranks.count, sizeof *clocks);
    rs_clocks_refit(clocks, match);
    return clocks;
}
