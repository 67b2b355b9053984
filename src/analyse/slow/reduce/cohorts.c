#include "analyse/slow/reduce/cohorts.h"

#include "base/parallel.h"

/* Of one instance. Members beyond these are compared with nobody. */
#define MAX_COHORTS 16
#define COHORTS_AHEAD 8
#define LEAST_OPS_TO_SLICE 16384
#define SEVERAL_SLICES SIZE_MAX

/* Of the differences from the first member, so that a float is exact enough. */
struct spread {
    float first;
    float sum;
    float least;
    float most;
};

/* A cohort, while its members join it. */
struct sums {
    uint32_t calls;
    uint32_t next; /* another of the same instance; 0 if there is none */
    uint32_t count;
    uint32_t bin;
    struct spread spreads[RS_QUANTITIES];
};

struct deferred {
    struct rs_arrival *arrival;
    int32_t slot;
};

typedef RS_VEC(struct deferred) deferred_list;

struct grouping {
    const struct rs_window *window;
    RS_VEC(struct sums) cohorts; /* the first of each sync is at the sync's number */
    struct rs_cohort *finished;
    int64_t *first_enqueues; /* by sync; NULL until one is needed */
    /* The ranks are cut into slices, each for one thread. */
    size_t slice_count;
    size_t *slice_of_comm;   /* 1 plus the slice that has all its members, or SEVERAL_SLICES */
    deferred_list *deferred; /* by slice: the arrivals that it cannot join without sharing */
};

static RS_INLINE bool takes(const struct sums *cohort, uint32_t calls)
{
    return cohort->calls == calls || cohort->count == 0;
}

static RS_INLINE uint32_t find_cohort(struct grouping *grouping, uint32_t place, uint32_t calls)
{
    for (size_t tried = 1;; tried++) {
        struct sums *cohort = &grouping->cohorts.items[place];
        if (RS_LIKELY(takes(cohort, calls))) {
            return place;
        }
        if (tried == MAX_COHORTS) {
            return RS_NO_COHORT;
        }
        if (cohort->next == 0) {
            cohort->next = (uint32_t)grouping->cohorts.count;
            RS_VEC_PUSH(&grouping->cohorts, (struct sums){0});
        }
        place = grouping->cohorts.items[place].next;
    }
}

/* With no ends to go by, an earlier enqueue stands for a longer wait. */
static void time_by_enqueue(struct grouping *grouping, int32_t slot, struct rs_arrival *arrival)
{
    const struct rs_match *match = grouping->window->match;
    if (grouping->first_enqueues == NULL) {
        grouping->first_enqueues = rs_alloc(grouping->window->sync_count, sizeof *grouping->first_enqueues);
    }
    int64_t enqueue_ns = match->job->ranks.items[slot]->ops.items[arrival->op].enqueue_ns;
    int64_t *first_ns = &grouping->first_enqueues[arrival->cohort];
    *first_ns = *first_ns == 0 ? enqueue_ns : *first_ns;
    arrival->values[RS_WAITED] = (float)(*first_ns - enqueue_ns);
}

static RS_OUT_OF_LINE void begin(struct sums *cohort, const struct rs_window *window, int32_t slot,
                                 const struct rs_arrival *arrival)
{
    /* The operation itself is seldom in the cache. */
    int64_t ns = window->transfers[window->match->op_instances[slot][arrival->op]].ns;
    ns = ns != 0 ? ns : rs_window_time(window, slot, arrival->op);
    cohort->calls = arrival->calls;
    cohort->bin = (uint32_t)rs_series_bin(&window->summary->by_rank, ns);
    for (size_t i = 0; i < RS_QUANTITIES; i++) {
        cohort->spreads[i].first = arrival->values[i];
    }
}

static RS_INLINE void add_value(struct spread *spread, float value)
{
    float difference = value - spread->first;
    spread->sum += difference;
    spread->least = RS_MIN(spread->least, difference);
    spread->most = RS_MAX(spread->most, difference);
}

static RS_INLINE void join(struct sums *cohort, const struct rs_window *window, int32_t slot,
                           const struct rs_arrival *arrival)
{
    rs_fetch_ahead(cohort, COHORTS_AHEAD * sizeof *cohort);
    if (cohort->count++ == 0) {
        begin(cohort, window, slot, arrival);
    }
    add_value(&cohort->spreads[RS_OWN], arrival->values[RS_OWN]);
    add_value(&cohort->spreads[RS_WAITED], arrival->values[RS_WAITED]);
    if (RS_UNLIKELY(arrival->is_all_to_all)) {
        add_value(&cohort->spreads[RS_RECEIVED], arrival->values[RS_RECEIVED]);
    }
}

static size_t first_slot_of(const struct grouping *grouping, size_t slice)
{
    return grouping->window->summary->slots * slice / grouping->slice_count;
}

static void find_slices_of_comms(struct grouping *grouping)
{
    for (size_t slice = 0; slice < grouping->slice_count; slice++) {
        for (size_t slot = first_slot_of(grouping, slice); slot < first_slot_of(grouping, slice + 1); slot++) {
            RS_VEC_FOR (member, &grouping->window->match->job->ranks.items[slot]->comms) {
                if (member->comm != RS_NO_COMM) {
                    size_t *known = &grouping->slice_of_comm[member->comm];
                    *known = *known == 0 || *known == slice + 1 ? slice + 1 : SEVERAL_SLICES;
                }
            }
        }
    }
}

static void join_rank_within_slice(const struct grouping *grouping, size_t slice, int32_t slot, deferred_list *deferred)
{
    const struct rs_window *window = grouping->window;
    const struct rs_rank_comm *members = window->match->job->ranks.items[slot]->comms.items;
    struct sums *cohorts = grouping->cohorts.items;
    struct rs_arrival *arrival = &window->arrivals[window->first_arrival[slot]];
    for (const struct rs_arrival *end = arrival + window->arrival_counts[slot]; arrival < end; arrival++) {
        rs_arrival_fetch_ahead(arrival);
        if (RS_LIKELY(grouping->slice_of_comm[members[arrival->comm].comm] == slice + 1 &&
                      arrival->evidence != RS_EVIDENCE_ENQUEUE && takes(&cohorts[arrival->cohort], arrival->calls))) {
            join(&cohorts[arrival->cohort], window, slot, arrival);
        } else {
            RS_VEC_PUSH(deferred, (struct deferred){arrival, slot});
        }
    }
}

static void join_within_slice(void *context, size_t slice)
{
    const struct grouping *grouping = context;
    deferred_list deferred = {0};
    for (size_t slot = first_slot_of(grouping, slice); slot < first_slot_of(grouping, slice + 1); slot++) {
        join_rank_within_slice(grouping, slice, (int32_t)slot, &deferred);
    }
    grouping->deferred[slice] = deferred;
}

/* Members join a cohort in order of slot, so the sums are the same with any number of threads. */
static void join_cohorts(struct grouping *grouping)
{
    grouping->slice_count = grouping->window->match->job->op_count > LEAST_OPS_TO_SLICE ? rs_parallel_width() : 1;
    grouping->slice_of_comm = rs_alloc(grouping->window->match->job->comms.count, sizeof *grouping->slice_of_comm);
    grouping->deferred = rs_alloc(grouping->slice_count, sizeof *grouping->deferred);
    find_slices_of_comms(grouping);
    rs_parallel_for(grouping->slice_count, join_within_slice, grouping);
    for (size_t slice = 0; slice < grouping->slice_count; slice++) {
        RS_VEC_FOR (next, &grouping->deferred[slice]) {
            if (RS_UNLIKELY(next->arrival->evidence == RS_EVIDENCE_ENQUEUE)) {
                time_by_enqueue(grouping, next->slot, next->arrival);
            }
            next->arrival->cohort = find_cohort(grouping, next->arrival->cohort, next->arrival->calls);
            if (RS_LIKELY(next->arrival->cohort != RS_NO_COHORT)) {
                join(&grouping->cohorts.items[next->arrival->cohort], grouping->window, next->slot, next->arrival);
            }
        }
        RS_VEC_FREE(&grouping->deferred[slice]);
    }
    free(grouping->deferred);
    free(grouping->slice_of_comm);
}

static float usual_value(const struct spread *spread, uint32_t count)
{
    float extremes = count > 2 ? spread->least + spread->most : 0;
    return spread->first + (spread->sum - extremes) / (float)(count > 2 ? count - 2 : 2);
}

static void finish_slice(void *context, size_t slice)
{
    const struct grouping *grouping = context;
    size_t end = grouping->cohorts.count * (slice + 1) / grouping->slice_count;
    for (size_t i = grouping->cohorts.count * slice / grouping->slice_count; i < end; i++) {
        const struct sums *sums = &grouping->cohorts.items[i];
        const struct spread *waited = &sums->spreads[RS_WAITED];
        struct rs_cohort *cohort = &grouping->finished[i];
        *cohort = (struct rs_cohort){.least_waited_ns = waited->first + waited->least, .bin = sums->bin};
        cohort->scale = sums->count == 2 ? 2.0F : (float)(sums->count > 2);
        for (size_t quantity = 0; sums->count > 1 && quantity < RS_QUANTITIES; quantity++) {
            cohort->usual[quantity] = usual_value(&sums->spreads[quantity], sums->count);
        }
    }
}

struct rs_cohort *rs_window_find_cohorts(const struct rs_window *window)
{
    size_t syncs = window->sync_count;
    struct grouping grouping = {window, {rs_alloc(syncs + 1, sizeof(struct sums)), syncs, syncs + 1}};
    join_cohorts(&grouping);
    grouping.finished = rs_realloc(NULL, grouping.cohorts.count, sizeof *grouping.finished);
    rs_parallel_for(grouping.slice_count, finish_slice, &grouping);
    RS_VEC_FREE(&grouping.cohorts);
    free(grouping.first_enqueues);
    return grouping.finished;
}
