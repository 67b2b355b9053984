/*
 * Two passes. The first finds each member's track and each track's range of sequence numbers. The second finds its
 * group: by subtraction where the numbers are dense, and by binary search where they are not.
 */
#include "analyse/match.h"

#include "base/map.h"
#include "base/order.h"

#include <string.h>

#define RECENT_TRACKS 256
#define CHILDREN_AHEAD 4

/* What the passes need to know of a track. */
struct numbering {
    int64_t lowest;
    int64_t highest;
    size_t members;
    uint32_t first_group;
    bool sparse;
    RS_VEC(int64_t) seqs; /* only if sparse */
};

/* What a rank's own terms for a track came to. */
struct recent_track {
    uint64_t comm_and_peer;
    uint32_t slot_and_kind; /* never 0 */
    uint32_t track;         /* RS_NO_GROUP if they name none */
};

struct builder {
    struct rs_match *match;
    struct rs_map tracks;
    struct recent_track recent[RECENT_TRACKS]; /* spares most operations the map */
    RS_VEC(struct numbering) numberings;
    int32_t *latest_slots; /* by group: 1 plus the slot that joined it last */
};

/* An operation or a peer child. `link` holds its track after the first pass and its group after the second. */
struct member {
    struct rs_part part;
    uint32_t comm; /* a place in its rank's list */
    int32_t peer;
    uint8_t kind;
    int64_t seq;
    int64_t duration_ns;
    uint32_t *link;
};

typedef void visit_member(struct builder *builder, struct member member);

/* Gives whether the operation has any peer children. */
static RS_INLINE bool visit_children(struct builder *builder, int32_t slot, uint32_t place, visit_member *visit)
{
    const struct rs_rank *rank = builder->match->job->ranks.items[slot];
    const struct rs_op *op = &rank->ops.items[place];
    const struct rs_stored_detail *detail = &rank->details.items[op->detail - 1];
    bool any = false;
    for (uint32_t i = detail->first_child; i < detail->first_child + detail->child_count; i++) {
        const struct rs_child *child = &rank->children.items[i];
        rs_fetch_ahead(child, CHILDREN_AHEAD * sizeof *child);
        if (child->kind != RS_CHILD_PEER || child->direction == RS_DIRECTION_NONE) {
            continue;
        }
        any = true;
        visit(builder, (struct member){.part = {slot, place, i},
                                       .comm = op->comm,
                                       .peer = child->peer,
                                       .kind = child->direction == RS_DIRECTION_SEND ? RS_OP_SEND : RS_OP_RECV,
                                       .seq = child->index,
                                       .duration_ns = rs_child_duration(op, child),
                                       .link = &builder->match->child_groups[slot][i]});
    }
    return any;
}

static RS_INLINE void visit_rank(struct builder *builder, int32_t slot, visit_member *visit)
{
    const struct rs_rank *rank = builder->match->job->ranks.items[slot];
    const struct rs_op *op = rank->ops.items;
    uint32_t *links = builder->match->op_groups[slot];
    for (size_t i = 0, count = rank->ops.count; i < count; i++, op++) {
        rs_op_fetch_ahead(op);
        if (RS_UNLIKELY(op->detail != 0) && !rs_kind_has_peer(op->kind) &&
            visit_children(builder, slot, (uint32_t)i, visit) && op->kind != RS_OP_ALL_TO_ALL) {
            continue;
        }
        visit(builder, (struct member){.part = {slot, (uint32_t)i, RS_NO_CHILD},
                                       .comm = op->comm,
                                       .peer = op->peer,
                                       .kind = op->kind,
                                       .seq = op->seq,
                                       .duration_ns = rs_op_is_timed(op) ? op->end_ns - op->start_ns : RS_UNKNOWN,
                                       .link = &links[i]});
    }
}

/* Inlined, like the visitors, so that each pass is one loop and works out only what it uses of a member. */
static RS_INLINE void visit_members(struct builder *builder, visit_member *visit)
{
    for (int32_t slot = 0; (size_t)slot < builder->match->job->ranks.count; slot++) {
        visit_rank(builder, slot, visit);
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

static RS_OUT_OF_LINE uint32_t find_track(struct builder *builder, int32_t slot, uint32_t own_comm, uint8_t kind,
                                          int32_t peer)
{
    struct rs_match *match = builder->match;
    uint32_t comm = match->job->ranks.items[slot]->comms.items[own_comm].comm;
    if (comm == RS_NO_COMM || (rs_kind_has_peer(kind) && peer < 0)) {
        return RS_NO_GROUP;
    }
    struct rs_track track = describe_track(match->job, slot, comm, kind, peer);
    uint32_t place = (uint32_t)*rs_map_put(&builder->tracks, rs_track_key(&track), (int64_t)match->tracks.count);
    if (place == match->tracks.count) {
        RS_VEC_PUSH(&match->tracks, track);
        RS_VEC_PUSH(&builder->numberings, (struct numbering){.lowest = INT64_MAX});
    }
    return place;
}

static RS_INLINE uint32_t track_of(struct builder *builder, struct member member)
{
    uint64_t comm_and_peer = (uint64_t)(uint32_t)member.peer << 32 | member.comm;
    uint32_t slot_and_kind = (uint32_t)(member.part.slot + 1) << 8 | member.kind;
    struct recent_track *recent =
        &builder->recent[(member.comm * 29 + member.kind + (uint32_t)member.peer * 2) % RECENT_TRACKS];
    if (RS_UNLIKELY(recent->comm_and_peer != comm_and_peer || recent->slot_and_kind != slot_and_kind)) {
        uint32_t track = find_track(builder, member.part.slot, member.comm, member.kind, member.peer);
        *recent = (struct recent_track){comm_and_peer, slot_and_kind, track};
    }
    return recent->track;
}

static RS_INLINE void join_track(struct builder *builder, struct member member)
{
    uint32_t track = RS_LIKELY(member.seq >= 0) ? track_of(builder, member) : RS_NO_GROUP;
    if (RS_UNLIKELY(track == RS_NO_GROUP)) {
        builder->match->unjoined++;
        return;
    }
    *member.link = track;
    struct numbering *numbering = &builder->numberings.items[track];
    if (RS_UNLIKELY(member.seq < numbering->lowest)) {
        numbering->lowest = member.seq;
    }
    numbering->highest = RS_MAX(numbering->highest, member.seq);
    numbering->members++;
}

static RS_INLINE void collect_sparse_seq(struct builder *builder, struct member member)
{
    if (*member.link != RS_NO_GROUP && builder->numberings.items[*member.link].sparse) {
        RS_VEC_PUSH(&builder->numberings.items[*member.link].seqs, member.seq);
    }
}

static RS_OUT_OF_LINE void find_tracks(struct builder *builder)
{
    visit_members(builder, join_track);
}

static size_t count_groups(struct numbering *numbering)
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

/* A track never gets more groups than it has members, whatever its numbers. */
static void make_groups(struct builder *builder)
{
    struct rs_match *match = builder->match;
    bool any_sparse = false;
    RS_VEC_FOR (numbering, &builder->numberings) {
        numbering->sparse = (uint64_t)(numbering->highest - numbering->lowest) >= numbering->members;
        any_sparse |= numbering->sparse;
    }
    if (any_sparse) {
        visit_members(builder, collect_sparse_seq);
    }
    size_t total = 0;
    for (size_t i = 0; i < match->tracks.count; i++) {
        match->tracks.items[i].first_group = (uint32_t)total;
        builder->numberings.items[i].first_group = (uint32_t)total;
        match->tracks.items[i].group_count = (uint32_t)count_groups(&builder->numberings.items[i]);
        total += match->tracks.items[i].group_count;
    }
    RS_VEC_RESERVE(&match->groups, total);
    for (uint32_t track = 0; track < match->tracks.count; track++) {
        const struct numbering *numbering = &builder->numberings.items[track];
        for (uint32_t i = 0; i < match->tracks.items[track].group_count; i++) {
            int64_t seq = numbering->sparse ? numbering->seqs.items[i] : numbering->lowest + i;
            match->groups.items[match->groups.count++] =
                (struct rs_group){.seq = seq, .track = track, .shortest_slot = RS_UNKNOWN};
        }
    }
    builder->latest_slots = rs_alloc(total, sizeof *builder->latest_slots);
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

static RS_INLINE void join_group(struct builder *builder, struct member member)
{
    if (RS_UNLIKELY(*member.link == RS_NO_GROUP)) {
        return;
    }
    const struct numbering *numbering = &builder->numberings.items[*member.link];
    uint32_t place = numbering->first_group + place_in_track(numbering, member.seq);
    if (RS_UNLIKELY(builder->latest_slots[place] == member.part.slot + 1)) {
        *member.link = RS_NO_GROUP;
        builder->match->unjoined++;
        return;
    }
    builder->latest_slots[place] = member.part.slot + 1;
    *member.link = place;
    struct rs_group *group = &builder->match->groups.items[place];
    rs_group_fetch_ahead(group);
    group->joined++;
    if (RS_UNLIKELY(member.duration_ns == RS_UNKNOWN)) {
        return;
    }
    /* By masks, because the processor cannot guess which member is the shortest. */
    int64_t is_shortest = -(int64_t)((group->timed++ == 0) | (member.duration_ns < group->shortest_ns));
    group->shortest_ns ^= (group->shortest_ns ^ member.duration_ns) & is_shortest;
    group->shortest_slot ^= (group->shortest_slot ^ member.part.slot) & (int32_t)is_shortest;
    group->longest_ns = RS_MAX(group->longest_ns, member.duration_ns);
}

static RS_OUT_OF_LINE void fill_groups(struct builder *builder)
{
    visit_members(builder, join_group);
}

static void make_links(struct rs_match *match)
{
    const struct rs_job *job = match->job;
    size_t total = 0;
    RS_VEC_FOR (rank, &job->ranks) {
        total += (*rank)->ops.count + (*rank)->children.count;
    }
    match->storage = rs_realloc(NULL, total + 1, sizeof *match->storage);
    memset(match->storage, UINT8_MAX, total * sizeof *match->storage);
    match->op_groups = rs_alloc(job->ranks.count, sizeof *match->op_groups);
    match->child_groups = rs_alloc(job->ranks.count, sizeof *match->child_groups);
    uint32_t *next = match->storage;
    for (size_t slot = 0; slot < job->ranks.count; slot++) {
        match->op_groups[slot] = next;
        match->child_groups[slot] = next + job->ranks.items[slot]->ops.count;
        next = match->child_groups[slot] + job->ranks.items[slot]->children.count;
    }
}

static void count_matched(struct rs_match *match)
{
    RS_VEC_FOR (track, &match->tracks) {
        int32_t selected = rs_track_selected(match, track);
        bool knowable = selected > 1 || match->job->comms.items[track->comm].size_is_stated;
        for (uint32_t i = 0; knowable && track->kind != RS_OP_SEND && i < track->group_count; i++) {
            match->matched += match->groups.items[track->first_group + i].joined == selected;
        }
    }
}

void rs_match_build(struct rs_match *match, const struct rs_job *job)
{
    *match = (struct rs_match){.job = job};
    struct builder builder = {.match = match};
    make_links(match);
    find_tracks(&builder);
    make_groups(&builder);
    fill_groups(&builder);
    count_matched(match);
    RS_VEC_FOR (numbering, &builder.numberings) {
        RS_VEC_FREE(&numbering->seqs);
    }
    RS_VEC_FREE(&builder.numberings);
    rs_map_free(&builder.tracks);
    free(builder.latest_slots);
}

/* While the list is filled, first_part[group + 1] is where the group's next member goes. */
static RS_INLINE void list_part(struct builder *builder, struct member member)
{
    if (*member.link != RS_NO_GROUP) {
        builder->match->parts[builder->match->first_part[*member.link + 1]++] = member.part;
    }
}

void rs_match_list_parts(struct rs_match *match)
{
    if (match->first_part != NULL) {
        return;
    }
    match->first_part = rs_alloc(match->groups.count + 1, sizeof *match->first_part);
    uint32_t total = 0;
    for (size_t i = 0; i < match->groups.count; i++) {
        match->first_part[i + 1] = total;
        total += (uint32_t)match->groups.items[i].joined;
    }
    match->parts = rs_alloc(total, sizeof *match->parts);
    visit_members(&(struct builder){.match = match}, list_part);
}

static int64_t wait_in(const struct rs_match *match, uint32_t group, int64_t duration_ns)
{
    bool known = group != RS_NO_GROUP && rs_group_splits(match, &match->groups.items[group]);
    return known ? duration_ns - match->groups.items[group].shortest_ns : RS_UNKNOWN;
}

int64_t rs_match_wait(const struct rs_match *match, int32_t slot, size_t op)
{
    const struct rs_rank *rank = match->job->ranks.items[slot];
    const struct rs_op *timed = &rank->ops.items[op];
    if (!rs_op_is_timed(timed)) {
        return RS_UNKNOWN;
    }
    if (match->op_groups[slot][op] != RS_NO_GROUP || timed->detail == 0) {
        return wait_in(match, match->op_groups[slot][op], rs_op_duration(timed));
    }
    const struct rs_stored_detail *detail = &rank->details.items[timed->detail - 1];
    int64_t longest = RS_UNKNOWN;
    for (uint32_t i = detail->first_child; i < detail->first_child + detail->child_count; i++) {
        int64_t wait = wait_in(match, match->child_groups[slot][i], rs_child_duration(timed, &rank->children.items[i]));
        longest = RS_MAX(longest, wait);
    }
    return RS_MIN(longest, rs_op_duration(timed));
}

void rs_match_free(struct rs_match *match)
{
    RS_VEC_FREE(&match->tracks);
    RS_VEC_FREE(&match->groups);
    free(match->op_groups);
    free(match->child_groups);
    free(match->storage);
    free(match->parts);
    free(match->first_part);
    *match = (struct rs_match){0};
}
