#include "analyse/slow/summary.h"

/* Bins of time. A wide job gets fewer, to save memory. */
#define RANK_BINS 256
#define TRACK_BINS 64
#define WIDE_JOB_RANKS 8192
#define WIDE_JOB_ONE_IN 4

struct rs_summary *rs_summary_new(size_t window_ops)
{
    struct rs_summary *summary = rs_alloc(1, sizeof *summary);
    summary->window_ops = window_ops;
    return summary;
}

static void free_graph(struct rs_graph *graph, size_t slots)
{
    for (size_t slot = 0; slot < slots; slot++) {
        RS_VEC_FREE(&graph->ranks[slot].nodes);
    }
    free(graph->ranks);
    RS_VEC_FREE(&graph->instances);
}

static void clear(struct rs_summary *summary)
{
    for (size_t slot = 0; slot < summary->slots; slot++) {
        RS_VEC_FREE(&summary->ranks[slot].comms);
    }
    RS_VEC_FOR (comm, &summary->comms) {
        RS_VEC_FREE(&comm->slots);
    }
    free(summary->ranks);
    free(summary->clocks);
    RS_VEC_FREE(&summary->comms);
    RS_VEC_FREE(&summary->tracks);
    RS_VEC_FREE(&summary->step_samples);
    RS_VEC_FREE(&summary->marks);
    rs_map_free(&summary->track_places);
    rs_map_free(&summary->annotations);
    rs_map_free(&summary->usual_transfers);
    rs_series_free(&summary->by_rank);
    rs_series_free(&summary->by_track);
    rs_overlap_free(&summary->overlap);
    free_graph(&summary->current, summary->slots);
    free_graph(&summary->costliest, summary->slots);
    size_t window_ops = summary->window_ops;
    memset(summary, 0, sizeof *summary);
    summary->window_ops = window_ops;
}

void rs_summary_free(struct rs_summary *summary)
{
    clear(summary);
    free(summary);
}

static bool has_same_ranks(const struct rs_summary *summary, const struct rs_job *job)
{
    bool same = summary->slots == job->ranks.count;
    for (size_t slot = 0; same && slot < summary->slots; slot++) {
        same = summary->ranks[slot].rank == job->ranks.items[slot]->who.rank;
    }
    return same;
}

static void begin(struct rs_summary *summary, const struct rs_job *job)
{
    clear(summary);
    summary->slots = job->ranks.count;
    summary->ranks = rs_alloc(summary->slots, sizeof *summary->ranks);
    summary->current = (struct rs_graph){rs_alloc(summary->slots, sizeof(struct rs_graph_rank)), .span = RS_NO_SPAN};
    summary->costliest = (struct rs_graph){rs_alloc(summary->slots, sizeof(struct rs_graph_rank)), .span = RS_NO_SPAN};
    summary->span = RS_NO_SPAN;
    summary->step_slot = RS_UNKNOWN;
    summary->by_rank.width = summary->slots > WIDE_JOB_RANKS ? RANK_BINS / WIDE_JOB_ONE_IN : RANK_BINS;
    summary->by_track.width = summary->slots > WIDE_JOB_RANKS ? TRACK_BINS / WIDE_JOB_ONE_IN : TRACK_BINS;
    for (size_t slot = 0; slot < summary->slots; slot++) {
        summary->ranks[slot].rank = job->ranks.items[slot]->who.rank;
        summary->ranks[slot].first_ns = summary->ranks[slot].enqueue_ns = RS_NO_TIME;
    }
}

/* Gives whether any rank has joined a communicator. */
static bool learn_ranks(struct rs_summary *summary, const struct rs_job *job)
{
    bool any_joined = false;
    summary->world_size = job->world_size;
    for (size_t slot = 0; slot < summary->slots; slot++) {
        const struct rs_rank *rank = job->ranks.items[slot];
        struct rs_rank_summary *known = &summary->ranks[slot];
        known->host = rank->who.host;
        known->is_apart = rank->comms.count == 1 && (size_t)rank->comms.items->membership.size < summary->slots;
        while (known->comms.count < rank->comms.count) {
            RS_VEC_PUSH(&known->comms, (struct rs_member_summary){.comm = rank->comms.items[known->comms.count].comm});
            any_joined = true;
        }
        if (rank->ops.count > 0 && summary->step_slot == RS_UNKNOWN) {
            summary->step_slot = (int32_t)slot;
            summary->is_undated = rs_op_is_timed(rank->ops.items) && !rs_op_is_dated(rank->ops.items);
        }
    }
    return any_joined;
}

static void learn_comms(struct rs_summary *summary, const struct rs_job *job)
{
    struct rs_map last_seen_in = {0}; /* a host to 1 plus a communicator */
    for (size_t place = 0; place < job->comms.count; place++) {
        const struct rs_comm *comm = &job->comms.items[place];
        struct rs_comm_summary *known = place < summary->comms.count
                                            ? &summary->comms.items[place]
                                            : RS_VEC_PUSH(&summary->comms, (struct rs_comm_summary){0});
        bool has_hosts = true;
        known->label = rs_comm_label(comm);
        known->slots.count = known->hosts = 0;
        for (const struct rs_member *member = comm->members; member < comm->members + comm->size; member++) {
            if (member->slot != RS_UNKNOWN) {
                const char *host = summary->ranks[*RS_VEC_PUSH(&known->slots, member->slot)].host;
                int64_t *seen_in = rs_map_put(&last_seen_in, (struct rs_key){.low = (uintptr_t)host}, 0);
                known->hosts += *seen_in != (int64_t)place + 1;
                *seen_in = (int64_t)place + 1;
                has_hosts &= host != NULL;
            }
        }
        known->hosts = has_hosts ? known->hosts : 0;
    }
    rs_map_free(&last_seen_in);
}

void rs_summary_learn_job(struct rs_summary *summary, const struct rs_job *job)
{
    if (!has_same_ranks(summary, job)) {
        begin(summary, job);
    }
    if (job->op_count > 0 && (learn_ranks(summary, job) || summary->comms.count < job->comms.count)) {
        learn_comms(summary, job);
    }
}
