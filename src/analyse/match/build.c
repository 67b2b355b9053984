/*
 * Two passes. The first finds the members' tracks, which gives each track's range of sequence numbers. The second finds
 * their instances: by subtraction where the numbers are dense, and by binary search where they are not. Each pass runs
 * on several slices of the ranks at once, whose results are merged in order, so the match is the same with any number
 * of threads.
 */
#include "analyse/match/runs.h"
#include "base/order.h"
#include "base/parallel.h"

#define LEAST_OPS_PER_SLICE 16384
#define DURATIONS_AHEAD 256

/* What the passes need to know of a track. */
struct numbering {
    int64_t lowest;
    int64_t highest;
    size_t members;
    uint32_t first_instance;
    bool sparse;
    RS_VEC(int64_t) seqs; /* only if sparse */
};

typedef RS_VEC(struct numbering) numberings;

/* A track as one slice sees it. */
struct slice_track {
    int64_t lowest; /* these three are of its own members */
    int64_t highest;
    size_t members;
    uint32_t place; /* in the match's tracks */
    bool is_shared; /* with an earlier slice, so that it needs instances of its own */
    struct rs_instance *instances;
    int32_t *latest_slots; /* by instance: 1 plus the slot that joined it last */
};

struct slice {
    struct rs_match *match;
    int32_t first_slot;
    int32_t end_slot;
    numberings *numberings; /* the match's */
    int64_t *durations;     /* by link, for the whole match */
    struct rs_member_runs found;
    struct slice_track *tracks; /* one for each that was found */
    struct rs_instance *shared_instances;
    int32_t *latest_slots;
};

static void find_tracks(void *slices, size_t index)
{
    struct slice *slice = (struct slice *)slices + index;
    slice->found = rs_find_member_runs(slice->match, slice->first_slot, slice->end_slot, slice->durations);
    slice->tracks = rs_alloc(slice->found.tracks.count, sizeof *slice->tracks);
    RS_VEC_FOR (run, &slice->found.runs) {
        struct slice_track *own = &slice->tracks[run->track];
        own->lowest = own->members == 0 ? run->first_seq : RS_MIN(own->lowest, run->first_seq);
        own->highest = RS_MAX(own->highest, run->first_seq + (run->count - 1));
        own->members += run->count;
    }
}

/* `places` leads from a key to a place in the match's tracks. */
static void merge_tracks(struct slice *slice, struct rs_map *places)
{
    struct rs_match *match = slice->match;
    for (size_t i = 0; i < slice->found.tracks.count; i++) {
        const struct rs_track *track = &slice->found.tracks.items[i];
        struct slice_track *own = &slice->tracks[i];
        own->place = (uint32_t)*rs_map_put(places, rs_track_key(track), (int64_t)match->tracks.count);
        own->is_shared = own->place < match->tracks.count;
        if (!own->is_shared) {
            RS_VEC_PUSH(&match->tracks, *track);
            RS_VEC_PUSH(slice->numberings, (struct numbering){.lowest = INT64_MAX});
        }
        struct numbering *whole = &slice->numberings->items[own->place];
        whole->lowest = RS_MIN(whole->lowest, own->lowest);
        whole->highest = RS_MAX(whole->highest, own->highest);
        whole->members += own->members;
    }
}

static void collect_sparse_seqs(const struct slice *slice)
{
    RS_VEC_FOR (run, &slice->found.runs) {
        struct numbering *numbering = &slice->numberings->items[slice->tracks[run->track].place];
        for (uint32_t i = 0; numbering->sparse && i < run->count; i++) {
            RS_VEC_PUSH(&numbering->seqs, run->first_seq + i);
        }
    }
}

static size_t count_instances(struct numbering *numbering)
{
    if (!numbering->sparse) {
        return (size_t)(numbering->highest - numbering->lowest) + 1;
    }
    RS_VEC_SORT(&numbering->seqs, rs_ascending_int64);
    size_t distinct = 0;
    RS_VEC_FOR (seq, &numbering->seqs) {
        if (distinct == 0 || *seq != numbering->seqs.items[distinct - 1]) {
            numbering->seqs.items[distinct++] = *seq;
        }
    }
    numbering->seqs.count = distinct;
    return distinct;
}

/* A track never gets more instances than it has members, whatever its numbers. */
static void number_instances(struct slice *slices, size_t slice_count)
{
    struct rs_match *match = slices->match;
    numberings *all = slices->numberings;
    bool any_sparse = false;
    RS_VEC_FOR (numbering, all) {
        numbering->sparse = (uint64_t)(numbering->highest - numbering->lowest) >= numbering->members;
        any_sparse |= numbering->sparse;
    }
    for (size_t i = 0; any_sparse && i < slice_count; i++) {
        collect_sparse_seqs(&slices[i]);
    }
    size_t total = 0;
    for (size_t i = 0; i < match->tracks.count; i++) {
        match->tracks.items[i].first_instance = (uint32_t)total;
        all->items[i].first_instance = (uint32_t)total;
        match->tracks.items[i].instance_count = (uint32_t)count_instances(&all->items[i]);
        total += match->tracks.items[i].instance_count;
    }
    RS_VEC_RESERVE(&match->instances, total);
    match->instances.count = total;
}

static void make_instances(struct slice *slice)
{
    const struct rs_track *tracks = slice->match->tracks.items;
    struct slice_track *end = slice->tracks + slice->found.tracks.count;
    size_t total = 0;
    size_t shared = 0;
    for (const struct slice_track *own = slice->tracks; own < end; own++) {
        total += tracks[own->place].instance_count;
        shared += own->is_shared ? tracks[own->place].instance_count : 0;
    }
    int32_t *latest_slots = slice->latest_slots = rs_alloc(total, sizeof *latest_slots);
    struct rs_instance *shared_instances = slice->shared_instances = rs_realloc(NULL, shared, sizeof *shared_instances);
    for (struct slice_track *own = slice->tracks; own < end; own++) {
        const struct rs_track *track = &tracks[own->place];
        const struct numbering *numbering = &slice->numberings->items[own->place];
        own->instances = own->is_shared ? shared_instances : &slice->match->instances.items[track->first_instance];
        own->latest_slots = latest_slots;
        shared_instances += own->is_shared ? track->instance_count : 0;
        latest_slots += track->instance_count;
        for (uint32_t i = 0; i < track->instance_count; i++) {
            int64_t seq = numbering->sparse ? numbering->seqs.items[i] : numbering->lowest + i;
            own->instances[i] = (struct rs_instance){.seq = seq, .track = own->place, .shortest_slot = RS_UNKNOWN};
        }
    }
}

static uint32_t place_in_track(const struct numbering *numbering, int64_t seq)
{
    if (RS_LIKELY(!numbering->sparse)) {
        return (uint32_t)(seq - numbering->lowest);
    }
    const int64_t *found = bsearch(&seq, numbering->seqs.items, numbering->seqs.count, sizeof seq, rs_ascending_int64);
    return (uint32_t)(found - numbering->seqs.items);
}

static RS_INLINE void join_instance(struct rs_instance *instance, int32_t slot, int64_t duration_ns)
{
    rs_instance_fetch_ahead(instance);
    instance->joined++;
    if (RS_LIKELY(duration_ns != RS_UNKNOWN)) {
        /* By masks, because the processor cannot guess which member is the shortest. */
        int64_t is_shortest = -(int64_t)((instance->timed++ == 0) | (duration_ns < instance->shortest_ns));
        instance->shortest_ns ^= (instance->shortest_ns ^ duration_ns) & is_shortest;
        instance->shortest_slot ^= (instance->shortest_slot ^ slot) & (int32_t)is_shortest;
        instance->longest_ns = RS_MAX(instance->longest_ns, duration_ns);
    }
}

/* A member whose number its rank has used before joins nothing. */
static void join_run(struct slice *slice, struct rs_member_run run)
{
    const struct slice_track *own = &slice->tracks[run.track];
    const struct numbering *numbering = &slice->numberings->items[own->place];
    uint32_t place = place_in_track(numbering, run.first_seq);
    uint32_t first_instance = numbering->first_instance + place;
    struct rs_instance *instances = &own->instances[place];
    int32_t *latest_slots = &own->latest_slots[place];
    uint32_t *links = &slice->match->storage[run.first_link];
    const int64_t *durations = &slice->durations[run.first_link];
    rs_fetch_ahead(durations, DURATIONS_AHEAD * sizeof *durations);
    for (size_t i = 0; i < run.count; i++) {
        if (RS_UNLIKELY(latest_slots[i] == run.slot + 1)) {
            slice->found.unjoined++;
            continue;
        }
        latest_slots[i] = run.slot + 1;
        links[i] = first_instance + (uint32_t)i;
        join_instance(&instances[i], run.slot, durations[i]);
    }
}

static void fill_instances(void *slices, size_t index)
{
    struct slice *slice = (struct slice *)slices + index;
    uint32_t **links = slice->match->op_instances;
    make_instances(slice);
    const struct rs_member_run *run = slice->found.runs.items;
    size_t left = slice->found.runs.count;
    for (int32_t slot = slice->first_slot; slot < slice->end_slot; slot++) {
        memset(links[slot], UINT8_MAX, (size_t)(links[slot + 1] - links[slot]) * sizeof **links);
        for (; left > 0 && run->slot == slot; left--) {
            join_run(slice, *run++);
        }
    }
    RS_VEC_FOR (member, &slice->found.unsynced) {
        member->instance = slice->match->storage[member->instance];
    }
}

static void merge_instance(struct rs_instance *whole, const struct rs_instance *part)
{
    if (part->timed > 0 && (whole->timed == 0 || part->shortest_ns < whole->shortest_ns)) {
        whole->shortest_ns = part->shortest_ns;
        whole->shortest_slot = part->shortest_slot;
    }
    whole->longest_ns = RS_MAX(whole->longest_ns, part->longest_ns);
    whole->joined += part->joined;
    whole->timed += part->timed;
}

static void finish_slice(struct slice *slice)
{
    struct rs_match *match = slice->match;
    for (const struct slice_track *own = slice->tracks; own < slice->tracks + slice->found.tracks.count; own++) {
        const struct rs_track *track = &match->tracks.items[own->place];
        for (uint32_t i = 0; own->is_shared && i < track->instance_count; i++) {
            merge_instance(&match->instances.items[track->first_instance + i], &own->instances[i]);
        }
    }
    match->unjoined += slice->found.unjoined;
    RS_VEC_APPEND(&match->unsynced, slice->found.unsynced.items, slice->found.unsynced.count);
    RS_VEC_FREE(&slice->found.unsynced);
    RS_VEC_FREE(&slice->found.tracks);
    RS_VEC_FREE(&slice->found.runs);
    free(slice->tracks);
    free(slice->shared_instances);
    free(slice->latest_slots);
}

/* Gives how many there are. */
static size_t make_links(struct rs_match *match)
{
    const struct rs_job *job = match->job;
    size_t total = 0;
    RS_VEC_FOR (rank, &job->ranks) {
        total += (*rank)->ops.count + (*rank)->children.count;
    }
    match->storage = rs_realloc(NULL, total + 1, sizeof *match->storage);
    match->op_instances = rs_alloc(job->ranks.count + 1, sizeof *match->op_instances);
    match->child_instances = rs_alloc(job->ranks.count, sizeof *match->child_instances);
    uint32_t *next = match->storage;
    for (size_t slot = 0; slot < job->ranks.count; slot++) {
        match->op_instances[slot] = next;
        match->child_instances[slot] = next + job->ranks.items[slot]->ops.count;
        next = match->child_instances[slot] + job->ranks.items[slot]->children.count;
    }
    match->op_instances[job->ranks.count] = next;
    return total;
}

static void count_attendance(void *context, size_t place)
{
    struct rs_match *match = context;
    struct rs_track track = match->tracks.items[place];
    int32_t selected = rs_track_selected(match, &track);
    for (uint32_t i = 0; i < track.instance_count; i++) {
        const struct rs_instance *instance = &match->instances.items[track.first_instance + i];
        track.joined_count += instance->joined > 0;
        track.incomplete_count += instance->joined > 0 && instance->joined < selected;
        track.untimed_count += instance->timed < instance->joined;
    }
    match->tracks.items[place] = track;
}

static void count_matched(struct rs_match *match)
{
    RS_VEC_FOR (track, &match->tracks) {
        bool knowable = rs_track_selected(match, track) > 1 || match->job->comms.items[track->comm].size_is_stated;
        match->matched += knowable && track->kind != RS_OP_SEND ? track->joined_count - track->incomplete_count : 0;
    }
}

void rs_match_build(struct rs_match *match, const struct rs_job *job)
{
    *match = (struct rs_match){.job = job};
    size_t links = make_links(match);
    int64_t *durations = rs_realloc(NULL, links, sizeof *durations);
    size_t slice_count = links / LEAST_OPS_PER_SLICE + 1;
    slice_count = slice_count > 1 ? RS_MIN(slice_count, rs_parallel_width()) : 1;
    struct slice *slices = rs_alloc(slice_count, sizeof *slices);
    numberings all = {0};
    for (size_t i = 0; i < slice_count; i++) {
        slices[i] = (struct slice){match, (int32_t)(job->ranks.count * i / slice_count),
                                   (int32_t)(job->ranks.count * (i + 1) / slice_count), .numberings = &all,
                                   .durations = durations};
    }
    rs_parallel_for(slice_count, find_tracks, slices);
    struct rs_map places = {0};
    for (size_t i = 0; i < slice_count; i++) {
        merge_tracks(&slices[i], &places);
    }
    number_instances(slices, slice_count);
    rs_parallel_for(slice_count, fill_instances, slices);
    for (size_t i = 0; i < slice_count; i++) {
        finish_slice(&slices[i]);
    }
    rs_parallel_for(match->tracks.count, count_attendance, match);
    count_matched(match);
    RS_VEC_FOR (numbering, &all) {
        RS_VEC_FREE(&numbering->seqs);
    }
    RS_VEC_FREE(&all);
    rs_map_free(&places);
    free(slices);
    free(durations);
}

void rs_match_free(struct rs_match *match)
{
    RS_VEC_FREE(&match->tracks);
    RS_VEC_FREE(&match->instances);
    RS_VEC_FREE(&match->unsynced);
    free(match->op_instances);
    free(match->child_instances);
    free(match->storage);
    free(match->parts);
    free(match->first_part);
    *match = (struct rs_match){0};
}
