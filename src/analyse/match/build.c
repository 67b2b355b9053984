/*
 * Two passes. The first finds each member's track and each track's range of sequence numbers. The second finds its
 * instance: by subtraction where the numbers are dense, and by binary search where they are not. Each pass runs on
 * several slices of the ranks at once, whose results are merged in order, so the match is the same with any number of
 * threads.
 */
#include "analyse/match/members.h"

#include "base/map.h"
#include "base/order.h"
#include "base/parallel.h"

#include <string.h>

#define RECENT_TRACKS 256
#define LEAST_OPS_PER_SLICE 16384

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
    struct rs_track track;
    struct numbering numbering; /* of its own members; after the merge, a copy of the whole track's */
    uint32_t place;             /* in the match's tracks */
    bool is_shared;             /* with an earlier slice, so that it needs instances of its own */
    struct rs_instance *instances;
    int32_t *latest_slots; /* by instance: 1 plus the slot that joined it last */
};

/* What a rank's own terms for a track came to. */
struct recent_track {
    uint64_t comm_and_peer;
    uint32_t slot_and_kind; /* never 0 */
    uint32_t track;         /* RS_NO_INSTANCE if they name none */
};

struct slice {
    struct rs_match *match;
    int32_t first_slot;
    int32_t end_slot;
    struct rs_map places;                      /* a track's key to its place in `tracks` */
    struct recent_track recent[RECENT_TRACKS]; /* spares most operations the map */
    RS_VEC(struct slice_track) tracks;
    numberings *numberings; /* the match's */
    int64_t unjoined;
    struct rs_instance *shared_instances;
    int32_t *latest_slots;
};

static RS_INLINE void visit_members(struct slice *slice, rs_member_visitor *visit)
{
    for (int32_t slot = slice->first_slot; slot < slice->end_slot; slot++) {
        rs_visit_members_of(slice->match, slot, visit, slice);
    }
}

static struct rs_track describe_track(const struct rs_job *job, int32_t slot, uint32_t place, uint8_t kind,
                                      int32_t peer)
{
    const struct rs_comm *comm = &job->comms.items[place];
    if (!rs_kind_has_peer(kind)) {
        bool exchange = kind == RS_OP_SENDRECV && comm->size == 2;
        return (struct rs_track){.comm = place,
                                 .kind = kind,
                                 .synchronises = exchange || rs_kind_synchronises(kind),
                                 .size = comm->size,
                                 .sender = RS_UNKNOWN,
                                 .receiver = RS_UNKNOWN};
    }
    int32_t other = rs_comm_member(comm, peer).slot;
    other = other != RS_UNKNOWN ? other : -1 - peer;
    return (struct rs_track){.comm = place,
                             .kind = RS_OP_SEND,
                             .size = 2,
                             .sender = kind == RS_OP_SEND ? slot : other,
                             .receiver = kind == RS_OP_SEND ? other : slot};
}

static RS_OUT_OF_LINE uint32_t find_track(struct slice *slice, int32_t slot, uint32_t own_comm, uint8_t kind,
                                          int32_t peer)
{
    struct rs_match *match = slice->match;
    uint32_t comm = match->job->ranks.items[slot]->comms.items[own_comm].comm;
    if (comm == RS_NO_COMM || (rs_kind_has_peer(kind) && peer < 0)) {
        return RS_NO_INSTANCE;
    }
    struct rs_track track = describe_track(match->job, slot, comm, kind, peer);
    uint32_t place = (uint32_t)*rs_map_put(&slice->places, rs_track_key(&track), (int64_t)slice->tracks.count);
    if (place == slice->tracks.count) {
        RS_VEC_PUSH(&slice->tracks, (struct slice_track){track, {.lowest = INT64_MAX}});
    }
    return place;
}

static RS_INLINE uint32_t track_of(struct slice *slice, struct rs_match_member member)
{
    uint64_t comm_and_peer = (uint64_t)(uint32_t)member.peer << 32 | member.comm;
    uint32_t slot_and_kind = (uint32_t)(member.part.slot + 1) << 8 | member.kind;
    struct recent_track *recent =
        &slice->recent[(member.comm * 29 + member.kind + (uint32_t)member.peer * 2) % RECENT_TRACKS];
    if (RS_UNLIKELY(recent->comm_and_peer != comm_and_peer || recent->slot_and_kind != slot_and_kind)) {
        uint32_t track = find_track(slice, member.part.slot, member.comm, member.kind, member.peer);
        *recent = (struct recent_track){comm_and_peer, slot_and_kind, track};
    }
    return recent->track;
}

/* Until the second pass, a member's link holds its slice's track. */
static RS_INLINE void join_track(void *context, struct rs_match_member member)
{
    struct slice *slice = context;
    uint32_t track = RS_LIKELY(member.seq >= 0) ? track_of(slice, member) : RS_NO_INSTANCE;
    if (RS_UNLIKELY(track == RS_NO_INSTANCE)) {
        slice->unjoined++;
        return;
    }
    *member.link = track;
    struct numbering *numbering = &slice->tracks.items[track].numbering;
    if (RS_UNLIKELY(member.seq < numbering->lowest)) {
        numbering->lowest = member.seq;
    }
    numbering->highest = RS_MAX(numbering->highest, member.seq);
    numbering->members++;
}

static RS_INLINE void collect_sparse_seq(void *context, struct rs_match_member member)
{
    struct slice *slice = context;
    if (*member.link != RS_NO_INSTANCE) {
        struct numbering *numbering = &slice->numberings->items[slice->tracks.items[*member.link].place];
        if (numbering->sparse) {
            RS_VEC_PUSH(&numbering->seqs, member.seq);
        }
    }
}

static void find_tracks(void *slices, size_t index)
{
    struct slice *slice = (struct slice *)slices + index;
    const struct rs_job *job = slice->match->job;
    for (int32_t slot = slice->first_slot; slot < slice->end_slot; slot++) {
        const struct rs_rank *rank = job->ranks.items[slot];
        memset(slice->match->op_instances[slot], UINT8_MAX,
               (rank->ops.count + rank->children.count) * sizeof(uint32_t));
        rs_visit_members_of(slice->match, slot, join_track, slice);
    }
}

/* `places` leads from a key to a place in the match's tracks. */
static void merge_tracks(struct slice *slice, struct rs_map *places)
{
    struct rs_match *match = slice->match;
    RS_VEC_FOR (own, &slice->tracks) {
        own->place = (uint32_t)*rs_map_put(places, rs_track_key(&own->track), (int64_t)match->tracks.count);
        own->is_shared = own->place < match->tracks.count;
        if (!own->is_shared) {
            RS_VEC_PUSH(&match->tracks, own->track);
            RS_VEC_PUSH(slice->numberings, (struct numbering){.lowest = INT64_MAX});
        }
        struct numbering *whole = &slice->numberings->items[own->place];
        whole->lowest = RS_MIN(whole->lowest, own->numbering.lowest);
        whole->highest = RS_MAX(whole->highest, own->numbering.highest);
        whole->members += own->numbering.members;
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
        visit_members(&slices[i], collect_sparse_seq);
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
    size_t total = 0;
    size_t shared = 0;
    RS_VEC_FOR (own, &slice->tracks) {
        total += tracks[own->place].instance_count;
        shared += own->is_shared ? tracks[own->place].instance_count : 0;
    }
    int32_t *latest_slots = slice->latest_slots = rs_alloc(total, sizeof *latest_slots);
    struct rs_instance *shared_instances = slice->shared_instances = rs_realloc(NULL, shared, sizeof *shared_instances);
    RS_VEC_FOR (own, &slice->tracks) {
        const struct rs_track *track = &tracks[own->place];
        own->numbering = slice->numberings->items[own->place];
        own->instances = own->is_shared ? shared_instances : &slice->match->instances.items[track->first_instance];
        own->latest_slots = latest_slots;
        shared_instances += own->is_shared ? track->instance_count : 0;
        latest_slots += track->instance_count;
        for (uint32_t i = 0; i < track->instance_count; i++) {
            int64_t seq = own->numbering.sparse ? own->numbering.seqs.items[i] : own->numbering.lowest + i;
            own->instances[i] = (struct rs_instance){.seq = seq, .track = own->place, .shortest_slot = RS_UNKNOWN};
        }
    }
}

static RS_OUT_OF_LINE uint32_t search_track(const struct numbering *numbering, int64_t seq)
{
    const int64_t *found = bsearch(&seq, numbering->seqs.items, numbering->seqs.count, sizeof seq, rs_ascending_int64);
    return (uint32_t)(found - numbering->seqs.items);
}

static inline uint32_t place_in_track(const struct numbering *numbering, int64_t seq)
{
    if (RS_LIKELY(!numbering->sparse)) {
        return (uint32_t)(seq - numbering->lowest);
    }
    return search_track(numbering, seq);
}

static RS_INLINE void join_instance(void *context, struct rs_match_member member)
{
    struct slice *slice = context;
    if (RS_UNLIKELY(*member.link == RS_NO_INSTANCE)) {
        return;
    }
    const struct slice_track *own = &slice->tracks.items[*member.link];
    uint32_t place = place_in_track(&own->numbering, member.seq);
    if (RS_UNLIKELY(own->latest_slots[place] == member.part.slot + 1)) {
        *member.link = RS_NO_INSTANCE;
        slice->unjoined++;
        return;
    }
    own->latest_slots[place] = member.part.slot + 1;
    *member.link = own->numbering.first_instance + place;
    struct rs_instance *instance = &own->instances[place];
    rs_instance_fetch_ahead(instance);
    instance->joined++;
    if (RS_UNLIKELY(member.duration_ns == RS_UNKNOWN)) {
        return;
    }
    /* By masks, because the processor cannot guess which member is the shortest. */
    int64_t is_shortest = -(int64_t)((instance->timed++ == 0) | (member.duration_ns < instance->shortest_ns));
    instance->shortest_ns ^= (instance->shortest_ns ^ member.duration_ns) & is_shortest;
    instance->shortest_slot ^= (instance->shortest_slot ^ member.part.slot) & (int32_t)is_shortest;
    instance->longest_ns = RS_MAX(instance->longest_ns, member.duration_ns);
}

static void fill_instances(void *slices, size_t index)
{
    struct slice *slice = (struct slice *)slices + index;
    make_instances(slice);
    visit_members(slice, join_instance);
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
    RS_VEC_FOR (own, &slice->tracks) {
        const struct rs_track *track = &match->tracks.items[own->place];
        for (uint32_t i = 0; own->is_shared && i < track->instance_count; i++) {
            merge_instance(&match->instances.items[track->first_instance + i], &own->instances[i]);
        }
    }
    match->unjoined += slice->unjoined;
    rs_map_free(&slice->places);
    RS_VEC_FREE(&slice->tracks);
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
    match->op_instances = rs_alloc(job->ranks.count, sizeof *match->op_instances);
    match->child_instances = rs_alloc(job->ranks.count, sizeof *match->child_instances);
    uint32_t *next = match->storage;
    for (size_t slot = 0; slot < job->ranks.count; slot++) {
        match->op_instances[slot] = next;
        match->child_instances[slot] = next + job->ranks.items[slot]->ops.count;
        next = match->child_instances[slot] + job->ranks.items[slot]->children.count;
    }
    return total;
}

static void count_matched(struct rs_match *match)
{
    RS_VEC_FOR (track, &match->tracks) {
        int32_t selected = rs_track_selected(match, track);
        bool knowable = selected > 1 || match->job->comms.items[track->comm].size_is_stated;
        for (uint32_t i = 0; knowable && track->kind != RS_OP_SEND && i < track->instance_count; i++) {
            match->matched += match->instances.items[track->first_instance + i].joined == selected;
        }
    }
}

void rs_match_build(struct rs_match *match, const struct rs_job *job)
{
    *match = (struct rs_match){.job = job};
    size_t slice_count = make_links(match) / LEAST_OPS_PER_SLICE + 1;
    slice_count = slice_count > 1 ? RS_MIN(slice_count, rs_parallel_width()) : 1;
    struct slice *slices = rs_alloc(slice_count, sizeof *slices);
    numberings all = {0};
    for (size_t i = 0; i < slice_count; i++) {
        slices[i] = (struct slice){match, (int32_t)(job->ranks.count * i / slice_count),
                                   (int32_t)(job->ranks.count * (i + 1) / slice_count), .numberings = &all};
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
    count_matched(match);
    RS_VEC_FOR (numbering, &all) {
        RS_VEC_FREE(&numbering->seqs);
    }
    RS_VEC_FREE(&all);
    rs_map_free(&places);
    free(slices);
}

void rs_match_free(struct rs_match *match)
{
    RS_VEC_FREE(&match->tracks);
    RS_VEC_FREE(&match->instances);
    free(match->op_instances);
    free(match->child_instances);
    free(match->storage);
    free(match->parts);
    free(match->first_part);
    *match = (struct rs_match){0};
}
