/* What windows of operations are reduced to. Its size depends on the job's shape, and not on its length. */
#pragma once

#include "analyse/clocks.h"
#include "analyse/slow/graph.h"
#include "analyse/slow/overlap.h"
#include "analyse/slow/result.h"
#include "analyse/slow/series.h"
#include "analyse/slow/thresholds.h"

#define RS_MAX_RUNNING 8

/* An operation whose end the rank has not yet been seen to pass: one entry for each instance that it is part of. */
struct rs_running {
    int64_t end_ns;
    int64_t ready_ns;  /* when the last member arrived */
    uint32_t instance; /* in the current graph; RS_NO_INSTANCE if its end depends on no other rank */
    uint16_t call;
    uint8_t kind;
    uint8_t side_stream_reach;
    bool was_overtaken; /* another started before it was complete */
    bool splits;        /* its time is known to be waiting up to `ready_ns`, and transfer after */
    bool ends_at_wait;  /* a host's send, which lasts until the program asks for its end */
};

/*
 * Sums that only grow. What a rank did between two syncs is the difference. The two times lie apart, or the compiler
 * would copy them with one load, which stalls just after one of them was stored.
 */
struct rs_running_sums {
    double own_ns;
    uint32_t calls;      /* a hash of its collectives that ignores their order */
    double pair_wait_ns; /* blocked in sends, receives and rooted collectives, which have no sync of their own */
};

/* A rank's part in one communicator. */
struct rs_member_summary {
    struct rs_running_sums synced_at;
    double explained_at_ns;
    uint32_t comm;
    bool has_synced;
};

/* A member that missed a sync has not made the same calls, so the number counts too. */
static inline void rs_member_syncs(struct rs_member_summary *member, const struct rs_running_sums *now, int64_t seq)
{
    member->synced_at = (struct rs_running_sums){now->own_ns, now->calls - (uint32_t)seq, now->pair_wait_ns};
    member->has_synced = true;
}

struct rs_rank_summary {
    int32_t rank; /* global */
    const char *host;
    RS_VEC(struct rs_member_summary) comms; /* by rs_op.comm */

    /* Where the account has got to. */
    int64_t first_ns;    /* RS_NO_TIME before the first operation */
    int64_t free_ns;     /* the time up to which it is accounted for */
    int64_t burst_ns;    /* the start of the burst that its latest operation is part of, or RS_MAX_TIME */
    int64_t enqueue_ns;  /* of its latest operation */
    float recent_gap_ns; /* the longest of its latest own times */
    bool is_lost;        /* what it has done since `free_ns` is unknown */
    bool is_warm;        /* its record begins at a marked step, so first uses need not connect */
    uint8_t running_count;
    struct rs_running running[RS_MAX_RUNNING];
    struct rs_running_sums progress;

    struct rs_budget budget;
    double enqueued_own_ns; /* own time before operations with an enqueue time */
    double device_ns;       /* the part of that after the enqueue */
    double sending_ns;      /* own time within a host's brief sends, which may have been waited for after all */
    double idle_ns;         /* a server's wait for requests */
    int64_t batch_bytes;    /* of the first collective after its latest broadcast */
    double batched_bytes;   /* the sum of those */
    uint32_t batches;
    uint32_t batch_changes;
    bool awaits_batch;
    bool has_marks;
    bool is_apart; /* it has one communicator, which the job's other ranks are not in */

    double explained_ns;  /* the lateness that is charged to it, or otherwise explained */
    double unreplayed_ns; /* the charges that come from bare durations or enqueue times */
    double usual_bytes;   /* that all-to-alls brought its cohorts */
    double more_bytes;    /* that they brought it beyond those */
    int64_t syncs;        /* at which it was compared with others */
    int64_t timed_ops;
    int64_t ops;
    struct rs_delay delays[RS_MAX_DELAYS]; /* costliest first */

    int64_t noted_until_ns; /* the start of the latest activity that was taken in */
    /* Its waits for the data loader. */
    int64_t loaded_until_ns;
    int64_t loads;
    double loading_ns;
    double longest_load_ns;
};

struct rs_comm_summary {
    const char *label;
    RS_VEC(int32_t) slots; /* of the members that left a record */
    int32_t hosts;         /* 0 if unknown */
    bool synchronises;     /* it has been seen to */
};

struct rs_first_use {
    int64_t seq; /* RS_UNKNOWN if it has not been seen */
    int64_t ns;
};

/* A track of the match, across windows. */
struct rs_track_summary {
    uint32_t comm;
    uint8_t kind;
    bool synchronises;
    bool is_on_host;
    bool has_sizes;
    int32_t ends[2]; /* a pair's sender and receiver, as in the match */
    struct rs_first_use first_uses[2];
    int64_t instances;
    float bandwidth;         /* in bytes a nanosecond, of its first large transfers between hosts; 0 if it has none */
    uint64_t likeness;       /* equal on tracks whose transfers should take the same time; 0 until one is measured */
    uint16_t usual_method;   /* if it runs with another algorithm or protocol than is usual for its like: that one, */
    uint16_t unusual_method; /* and its own */
};

/* An operation of the rank from whose pattern the steps are inferred. */
struct rs_step_sample {
    int64_t ns;
    uint32_t track;
};

/* The rows that each slot has in `by_rank`. */
enum rs_rank_row {
    RS_ROW_OWN,
    RS_ROW_CHARGE, /* signed: negative where its peers were the late ones */
    RS_ROW_LOAD,   /* the lateness that the bytes it received explain, which is no part of the charge */
    RS_RANK_ROWS
};

/* The rows that each track has in `by_track`. */
enum rs_track_row {
    RS_ROW_TAKEN,
    RS_ROW_USUAL, /* the time that like transfers take */
    RS_ROW_LINK,  /* the time that slow links added, which is no part of the time taken */
    RS_TRACK_ROWS
};

struct rs_summary {
    size_t slots;
    int32_t world_size;
    struct rs_rank_summary *ranks;
    RS_VEC(struct rs_comm_summary) comms;
    RS_VEC(struct rs_track_summary) tracks;
    struct rs_map track_places;
    struct rs_map usual_transfers; /* likeness and size class to the usual time and method */

    struct rs_clock *clocks;
    size_t next_clock_fit; /* a count of operations */
    size_t ops;
    struct rs_span span; /* on the common clock */
    bool is_undated;     /* its times only put bare durations in order */
    bool has_forgotten;  /* so its beginning is not the job's */
    struct rs_series by_rank;
    struct rs_series by_track;
    struct rs_overlap overlap;

    int32_t step_slot;
    RS_VEC(struct rs_step_sample) step_samples;
    rs_times marks; /* the bounds of the marked steps, on the common clock */
    int64_t marked_steps;
    int64_t marked_until_ns; /* on the rank's own clock */

    /* The name of an annotation to the slot that alone has it, or RS_UNKNOWN; and with `high` 1, to its longest time.
     */
    struct rs_map annotations;

    size_t window_ops;
    int64_t graph_step_ns; /* the usual step, when a graph was last tested for being complete */
    struct rs_graph current;
    struct rs_graph costliest; /* of the earlier ones; it has no operations if there is none */
};

struct rs_slots {
    const int32_t *items;
    size_t count;
};

/* The members that left a record; none for a pair of which one did not. */
static inline struct rs_slots rs_track_slots(const struct rs_summary *summary, const struct rs_track_summary *track)
{
    if (track->kind == RS_OP_SEND) {
        return (struct rs_slots){track->ends, track->ends[0] >= 0 && track->ends[1] >= 0 ? 2 : 0};
    }
    return (struct rs_slots){summary->comms.items[track->comm].slots.items,
                             summary->comms.items[track->comm].slots.count};
}

static inline float *rs_rank_row(const struct rs_summary *summary, size_t slot, enum rs_rank_row row)
{
    return rs_series_row(&summary->by_rank, slot * RS_RANK_ROWS + row);
}

static inline float *rs_track_row(const struct rs_summary *summary, size_t track, enum rs_track_row row)
{
    return rs_series_row(&summary->by_track, track * RS_TRACK_ROWS + row);
}

/* Keeps the costliest first, and drops the last. */
static inline void rs_delays_add(struct rs_delay *delays, struct rs_delay delay)
{
    size_t at = RS_MAX_DELAYS - 1;
    for (; at > 0 && delays[at - 1].charge_ns < delay.charge_ns; at--) {
        delays[at] = delays[at - 1];
    }
    delays[at] = delay;
}

static inline bool rs_rank_is_timed(const struct rs_rank_summary *rank)
{
    return 2 * rank->timed_ops >= rank->ops;
}

static inline bool rs_rank_is_loaded(const struct rs_rank_summary *rank)
{
    return rank->more_bytes > RS_MORE_BYTES * rank->usual_bytes;
}

/*
 * A server's driver broadcasts each batch. Training does too, but it repeats its sizes, and its replicas must meet.
 */
static inline bool rs_rank_serves(const struct rs_rank_summary *rank)
{
    bool sizes_vary = rank->batch_changes > 0 && rank->batch_changes + 1 > RS_VARYING_BATCHES * rank->batches;
    return !rank->has_marks && (sizes_vary || (rank->is_apart && rank->batches > 0));
}

/* `window_ops` is the size that the user chose for windows, or 0. A small one makes the kept graphs small too. */
struct rs_summary *rs_summary_new(size_t window_ops);
void rs_summary_free(struct rs_summary *summary);
/* Takes in the ranks and communicators of a window. Other ranks than before begin a new summary. */
void rs_summary_learn_job(struct rs_summary *summary, const struct rs_job *job);
