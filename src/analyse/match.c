/*
 * Two passes. The first finds each member's track and each track's range of sequence numbers. The second finds its
 * group: by subtraction where the numbers are dense, and by binary search where they are not.
 */
#include "analyse/match.h"

#include "base/map.h"
#include "base/order.h"

#include <string.h>

#define RECENT_TRACKS 256

/* What the passes need to know of a track. */
struct numbering {
    int64_t lowest;
    int64_t highest;
    size_t members;
    bool sparse;
    RS_VEC(int64_t) seqs; /* only if sparse */
};

struct recent_track {
    struct rs_key key;
    uint32_t track_plus_one;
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
    uint32_t comm;
    uint8_t kind;
    int32_t peer;
    int64_t seq;
    int64_t duration_ns;
    uint32_t *link;
};

typedef void visit_member(struct builder *builder, const struct member *member);

int64_t rs_child_duration(const struct rs_op *parent, const struct rs_child *child)
{
    if (!rs_op_is_timed(parent)) {
        return RS_UNKNOWN;
    }
    bool timed = child->start_ns != RS_NO_TIME && child->end_ns >= child->start_ns;
    return timed ? child->end_ns - child->start_ns : rs_op_duration(parent);
}

/* Gives whether the operation has any peer children. */
static bool visit_children(struct builder *builder, int32_t slot, uint32_t place, visit_member *visit)
{
    const struct rs_rank *rank = builder->match->job->ranks.items[slot];
    const struct rs_op *op = &rank->ops.items[place];
    const struct rs_stored_detail *detail = &rank->details.items[op->detail - 1];
    bool any = false;
    for (uint32_t i = detail->first_child; i < detail->first_child + detail->child_count; i++) {
        const struct rs_child *child = &rank->children.items[i];
        if (child->kind != RS_CHILD_PEER || child->direction == RS_DIRECTION_NONE) {
            continue;
        }
        any = true;
        visit(builder, &(struct member){.part = {slot, place, i},
                                        .comm = rs_op_comm(rank, op),
                                        .kind = child->direction == RS_DIRECTION_SEND ? RS_OP_SEND : RS_OP_RECV,
                                        .peer = child->peer,
                                        .seq = child->index,
                                        .duration_ns = rs_child_duration(op, child),
                                        .link = &builder->match->child_groups[slot][i]});
    }
    return any;
}

/* Inlined so that each pass calls its visitor directly. */
static inline __attribute__((always_inline)) void visit_members(struct builder *builder, visit_member *visit)
{
    const struct rs_job *job = builder->match->job;
    for (int32_t slot = 0; (size_t)slot < job->ranks.count; slot++) {
        const struct rs_rank *rank = job->ranks.items[slot];
        uint32_t *links = builder->match->op_groups[slot];
        for (uint32_t i = 0; i < rank->ops.count; i++) {
            const struct rs_op *op = &rank->ops.items[i];
            rs_op_fetch_ahead(op);
            bool may_be_parent = op->detail != 0 && !rs_kind_has_peer(op->kind);
            if (may_be_parent && visit_children(builder, slot, i, visit) && op->kind != RS_OP_ALL_TO_ALL) {
                continue;
            }
            visit(builder, &(struct member){.part = {slot, i, RS_NO_CHILD},
                                            .comm = rs_op_comm(rank, op),
                                            .kind = op->kind,
                                            .peer = op->peer,
                                            .seq = op->seq,
                                            .duration_ns = rs_op_is_timed(op) ? op->end_ns - op->start_ns : RS_UNKNOWN,
                                            .link = &links[i]});
        }
    }
}

static struct rs_track describe_track(const struct rs_job *job, const struct member *member)
{
    const struct rs_comm *comm = &job->comms.items[member->comm];
    if (!rs_kind_has_peer(member->kind)) {
        bool exchange = member->kind == RS_OP_SENDRECV && comm->size == 2;
        return (struct rs_track){.comm = member->comm,
                                 .kind = member->kind,
                                 .synchronises = exchange || rs_kind_synchronises(member->kind),
                                 .size = comm->size - comm->left_out,
                                 .sender = RS_UNKNOWN,
                                 .receiver = RS_UNKNOWN};
    }
    int32_t peer = rs_comm_member(comm, member->peer).slot;
    peer = peer != RS_UNKNOWN ? peer : -1 - member->peer;
    bool sends = member->kind == RS_OP_SEND;
    return (struct rs_track){.comm = member->comm,
                             .kind = RS_OP_SEND,
                             .size = 2,
                             .sender = sends ? member->part.slot : peer,
                             .receiver = sends ? peer : member->part.slot};
}

static uint32_t find_track(struct builder *builder, const struct member *member)
{
    struct rs_match *match = builder->match;
    struct rs_track track = describe_track(match->job, member);
    uint32_t place = (uint32_t)*rs_map_put(&builder->tracks, rs_track_key(&track), (int64_t)match->tracks.count);
    if (place == match->tracks.count) {
        RS_VEC_PUSH(&match->tracks, track);
        RS_VEC_PUSH(&builder->numberings, (struct numbering){.lowest = INT64_MAX});
    }
    return place;
}

static inline void join_track(struct builder *builder, const struct member *member)
{
    bool pair = rs_kind_has_peer(member->kind);
    if (member->comm == RS_NO_COMM || member->seq < 0 || (pair && member->peer < 0)) {
        builder->match->unjoined++;
        return;
    }
    uint32_t peer = pair ? (uint32_t)member->peer : 0;
    struct rs_key key = {(uint64_t)member->comm << 8 | member->kind,
                         pair ? (uint64_t)member->part.slot << 32 | peer : 0};
    struct recent_track *recent = &builder->recent[(member->comm * 29 + member->kind + peer * 2) % RECENT_TRACKS];
    if (RS_UNLIKELY(recent->track_plus_one == 0 || recent->key.high != key.high || recent->key.low != key.low)) {
        *recent = (struct recent_track){key, find_track(builder, member) + 1};
    }
    *member->link = recent->track_plus_one - 1;
    struct numbering *numbering = &builder->numberings.items[*member->link];
    numbering->lowest = RS_MIN(numbering->lowest, member->seq);
    numbering->highest = RS_MAX(numbering->highest, member->seq);
    numbering->members++;
}

static void collect_sparse_seq(struct builder *builder, const struct member *member)
{
    if (*member->link != RS_NO_GROUP && builder->numberings.items[*member->link].sparse) {
        RS_VEC_PUSH(&builder->numberings.items[*member->link].seqs, member->seq);
    }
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

static inline uint32_t place_in_track(const struct numbering *numbering, int64_t seq)
{
    if (RS_LIKELY(!numbering->sparse)) {
        return (uint32_t)(seq - numbering->lowest);
    }
    const int64_t *found = bsearch(&seq, numbering->seqs.items, numbering->seqs.count, sizeof seq, rs_ascending_int64);
    return (uint32_t)(found - numbering->seqs.items);
}

static inline void join_group(struct builder *builder, const struct member *member)
{
    struct rs_match *match = builder->match;
    uint32_t track = *member->link;
    if (track == RS_NO_GROUP) {
        return;
    }
    uint32_t place =
        match->tracks.items[track].first_group + place_in_track(&builder->numberings.items[track], member->seq);
    if (RS_UNLIKELY(builder->latest_slots[place] == member->part.slot + 1)) {
        *member->link = RS_NO_GROUP;
        match->unjoined++;
        return;
    }
    builder->latest_slots[place] = member->part.slot + 1;
    *member->link = place;
    struct rs_group *group = &match->groups.items[place];
    group->joined++;
    if (member->duration_ns == RS_UNKNOWN) {
        return;
    }
    bool shortest = (group->timed++ == 0) | (member->duration_ns < group->shortest_ns);
    group->shortest_ns = shortest ? member->duration_ns : group->shortest_ns;
    group->shortest_slot = shortest ? member->part.slot : group->shortest_slot;
    group->longest_ns = RS_MAX(group->longest_ns, member->duration_ns);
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
        bool knowable = track->size > 1 || match->job->comms.items[track->comm].size_is_stated;
        for (uint32_t i = 0; knowable && track->kind != RS_OP_SEND && i < track->group_count; i++) {
            match->matched += match->groups.items[track->first_group + i].joined == track->size;
        }
    }
}

void rs_match_build(struct rs_match *match, const struct rs_job *job)
{
    *match = (struct rs_match){.job = job};
    struct builder builder = {.match = match};
    make_links(match);
    visit_members(&builder, join_track);
    make_groups(&builder);
    visit_members(&builder, join_group);
    count_matched(match);
    RS_VEC_FOR (numbering, &builder.numberings) {
        RS_VEC_FREE(&numbering->seqs);
    }
    RS_VEC_FREE(&builder.numberings);
    rs_map_free(&builder.tracks);
    free(builder.latest_slots);
}

/* While the list is filled, first_part[group + 1] is where the group's next member goes. */
static void list_part(struct builder *builder, const struct member *member)
{
    if (*member->link != RS_NO_GROUP) {
        builder->match->parts[builder->match->first_part[*member->link + 1]++] = member->part;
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
