#include "analyse/match/runs.h"

#include "analyse/match/members.h"

#define RECENT_TRACKS 256

/* A rank's own terms for a track, and what they came to. */
struct terms {
    uint64_t comm_and_peer;
    uint32_t slot_and_kind; /* never 0 */
    uint32_t track;         /* RS_NO_INSTANCE if they name none */
};

struct finder {
    struct rs_match *match;
    int64_t *durations;
    struct rs_member_runs found;
    struct rs_map places;               /* a track's key to its place among those found */
    struct terms recent[RECENT_TRACKS]; /* spares most runs the map */
};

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

static RS_OUT_OF_LINE uint32_t find_track(struct finder *finder, int32_t slot, uint32_t own_comm, uint8_t kind,
                                          int32_t peer)
{
    const struct rs_job *job = finder->match->job;
    uint32_t comm = job->ranks.items[slot]->comms.items[own_comm].comm;
    if (comm == RS_NO_COMM || (rs_kind_has_peer(kind) && peer < 0)) {
        return RS_NO_INSTANCE;
    }
    struct rs_track track = describe_track(job, slot, comm, kind, peer);
    uint32_t place = (uint32_t)*rs_map_put(&finder->places, rs_track_key(&track), (int64_t)finder->found.tracks.count);
    if (place == finder->found.tracks.count) {
        RS_VEC_PUSH(&finder->found.tracks, track);
    }
    return place;
}

static RS_INLINE uint32_t track_of(struct finder *finder, struct rs_match_member member)
{
    uint64_t comm_and_peer = (uint64_t)(uint32_t)member.peer << 32 | member.comm;
    uint32_t slot_and_kind = (uint32_t)(member.part.slot + 1) << 8 | member.kind;
    struct terms *recent =
        &finder->recent[(member.comm * 29 + member.kind + (uint32_t)member.peer * 2) % RECENT_TRACKS];
    if (RS_UNLIKELY(recent->comm_and_peer != comm_and_peer || recent->slot_and_kind != slot_and_kind)) {
        *recent = (struct terms){comm_and_peer, slot_and_kind,
                                 find_track(finder, member.part.slot, member.comm, member.kind, member.peer)};
    }
    return recent->track;
}

static RS_OUT_OF_LINE void list_unsynced(struct finder *finder, int32_t slot, const struct rs_op *op, uint32_t link)
{
    if (rs_op_is_placed(op)) {
        /* A host posts a send or receive when it is called, which can be well before a worker thread takes it up. */
        bool is_posted_early =
            op->timing == RS_TIMING_HOST && rs_kind_has_peer(op->kind) && op->enqueue_ns != RS_NO_TIME;
        int64_t posted_ns = is_posted_early ? RS_MIN(op->enqueue_ns, op->start_ns) : op->start_ns;
        RS_VEC_PUSH(&finder->found.unsynced,
                    (struct rs_unsynced_member){link, slot, posted_ns, op->start_ns, op->end_ns});
    }
}

/* Takes the collectives of its kind that follow `first` with the next numbers, and gives how many there are. */
static RS_OUT_OF_LINE uint32_t lengthen_run(const struct rs_op *first, const struct rs_op *end, int64_t *durations)
{
    const uint32_t comm = first->comm;
    const uint8_t kind = first->kind;
    const struct rs_op *op = first + 1;
    for (int64_t seq = first->seq;
         op < end && op->seq > seq && op->seq - 1 == seq++ && op->comm == comm && op->kind == kind && op->detail == 0;
         op++) {
        rs_op_fetch_ahead(op);
        *++durations = rs_timed_duration(op);
    }
    return (uint32_t)(op - first - 1);
}

static RS_INLINE uint32_t take_run(void *context, struct rs_match_member member)
{
    struct finder *finder = context;
    uint32_t track = RS_LIKELY(member.seq >= 0) ? track_of(finder, member) : RS_NO_INSTANCE;
    if (RS_UNLIKELY(track == RS_NO_INSTANCE)) {
        finder->found.unjoined++;
        return 0;
    }
    uint32_t link = (uint32_t)(member.link - finder->match->storage);
    uint32_t more = 0;
    finder->durations[link] = member.duration_ns;
    if (!rs_kind_synchronises(member.op->kind)) {
        list_unsynced(finder, member.part.slot, member.op, link);
    } else if (member.part.child == RS_NO_CHILD) {
        const struct rs_rank *rank = finder->match->job->ranks.items[member.part.slot];
        more = lengthen_run(member.op, rank->ops.items + rank->ops.count, &finder->durations[link]);
    }
    RS_VEC_PUSH(&finder->found.runs, (struct rs_member_run){member.seq, link, 1 + more, track, member.part.slot});
    return more;
}

struct rs_member_runs rs_find_member_runs(struct rs_match *match, int32_t first_slot, int32_t end_slot,
                                          int64_t *durations)
{
    struct finder finder = {match, durations};
    for (int32_t slot = first_slot; slot < end_slot; slot++) {
        rs_visit_members_of(match, slot, take_run, &finder);
    }
    rs_map_free(&finder.places);
    return finder.found;
}
