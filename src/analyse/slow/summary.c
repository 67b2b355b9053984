/* Takes in each window: learns what is new of the job's shape, runs the passes, and bounds what is kept. */
#include "analyse/slow/slow.h"
#include "analyse/slow/steps.h"
#include "analyse/slow/window.h"
#include "base/parallel.h"

#include <math.h>

/* Bins of time. A wide job gets fewer, to save memory. */
#define RANK_BINS 256
#define TRACK_BINS 64
#define WIDE_JOB_RANKS 8192
#define WIDE_JOB_ONE_IN 4
/* A graph is complete when it has this many operations, and for each rank enough to hold a few steps. */
#define GRAPH_OPS (1 << 19)
#define LEAST_GRAPH_OPS (1 << 13) /* however small the windows */
#define LEAST_GRAPH_OPS_PER_RANK 256
#define MOST_GRAPH_OPS (1 << 25)
#define GRAPH_STEPS 4
/* A later graph replaces the kept one if it loses this much more of its time, and is not far smaller. */
#define COSTLIER 1.25
#define COSTLIER_BY 0.02
#define SMALLEST_ONE_IN 8
#define MAX_STEP_SAMPLES (1 << 20)
#define STEPS_NEVER_FORGOTTEN 12
/* The clocks are fitted again whenever the job has grown so many times, to follow their drift. */
#define CLOCK_FIT_GROWTH 4
#define LEAST_OPS_FOR_CLOCKS 32 /* for each rank */

struct rs_summary *rs_summary_new(size_t window_ops)
{
    struct rs_summary *summary = rs_alloc(1, sizeof *summary);
    summary->graph_ops = window_ops > 0 ? RS_MAX(RS_MIN(window_ops, GRAPH_OPS), LEAST_GRAPH_OPS) : GRAPH_OPS;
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
    size_t graph_ops = summary->graph_ops;
    memset(summary, 0, sizeof *summary);
    summary->graph_ops = graph_ops;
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

static void find_traits(void *context, size_t place)
{
    const struct rs_window *window = context;
    const struct rs_track *track = &window->match->tracks.items[place];
    const struct rs_instance *instances = &window->match->instances.items[track->first_instance];
    struct rs_instance_traits *traits = &window->traits[track->first_instance];
    bool is_collective = track->kind != RS_OP_SEND && track->kind != RS_OP_SENDRECV;
    bool is_plain = rs_kind_synchronises(track->kind) && track->kind != RS_OP_ALL_TO_ALL;
    uint32_t call_hash = is_collective ? (uint32_t)rs_hash_mix((uint64_t)track->kind << 32, (uint64_t)track->size) : 0;
    for (uint32_t i = 0; i < track->instance_count; i++) {
        bool is_first_use = i == 0 && window->is_new[place];
        bool is_timed = instances[i].timed >= 2 && instances[i].timed == instances[i].joined;
        traits[i] = (struct rs_instance_traits){call_hash, window->first_syncs[place] + i, is_first_use,
                                                is_plain && is_timed && !is_first_use};
    }
}

static void learn_tracks(struct rs_window *window)
{
    struct rs_summary *summary = window->summary;
    for (size_t i = 0; i < window->match->tracks.count; i++) {
        const struct rs_track *track = &window->match->tracks.items[i];
        window->tracks[i] =
            (uint32_t)*rs_map_put(&summary->track_places, rs_track_key(track), (int64_t)summary->tracks.count);
        if (window->tracks[i] == summary->tracks.count) {
            RS_VEC_PUSH(&summary->tracks, (struct rs_track_summary){.comm = track->comm,
                                                                    .kind = track->kind,
                                                                    .synchronises = track->synchronises,
                                                                    .ends = {track->sender, track->receiver},
                                                                    .first_uses = {{RS_UNKNOWN}, {RS_UNKNOWN}}});
            summary->comms.items[track->comm].synchronises |= track->synchronises;
            window->is_new[i] = true;
        }
        summary->tracks.items[window->tracks[i]].instances += track->instance_count;
        window->first_syncs[i] = window->sync_count;
        window->sync_count += track->synchronises ? track->instance_count : 0;
    }
    rs_parallel_for(window->match->tracks.count, find_traits, window);
}

static void fit_clocks(struct rs_summary *summary, const struct rs_match *match)
{
    summary->clocks = summary->clocks != NULL ? summary->clocks : rs_alloc(summary->slots, sizeof *summary->clocks);
    rs_clocks_refit(summary->clocks, match);
    summary->next_clock_fit = CLOCK_FIT_GROWTH * (summary->ops + match->job->op_count);
}

static void cover_time(struct rs_window *window)
{
    struct rs_summary *summary = window->summary;
    struct rs_span span = RS_NO_SPAN;
    for (int32_t slot = 0; (size_t)slot < summary->slots; slot++) {
        const struct rs_rank *rank = window->match->job->ranks.items[slot];
        size_t end = rank->ops.count;
        while (end > 0 && rank->ops.items[end - 1].state != RS_STATE_DONE) {
            end--;
        }
        if (end > 0 && (summary->clocks[slot].aligned || !summary->clocks[summary->step_slot].aligned)) {
            rs_span_cover(&span, rs_window_time(window, slot, 0));
            rs_span_cover(&span, rs_window_time(window, slot, end - 1));
        }
    }
    if (summary->marks.count > 0 && rs_span_is_empty(summary->span)) {
        rs_span_cover(&span, summary->marks.items[0]);
    }
    rs_span_join(&summary->span, span);
    rs_span_join(&summary->current.span, span);
    span = rs_span_is_empty(summary->span) ? (struct rs_span){0} : summary->span;
    rs_series_cover(&summary->by_rank, RS_RANK_ROWS * summary->slots, span.first_ns, span.last_ns);
    rs_series_cover(&summary->by_track, RS_TRACK_ROWS * summary->tracks.count, span.first_ns, span.last_ns);
}

/* Every window may show all the marks so far, and even those of later windows. */
static void note_marks(struct rs_summary *summary, const struct rs_rank *rank)
{
    const struct rs_clock *clock = &summary->clocks[summary->step_slot];
    size_t first = rank->steps.count;
    while (first > 0 && rank->steps.items[first - 1].end_ns > summary->marked_until_ns) {
        first--;
    }
    for (size_t i = first; i < rank->steps.count; i++) {
        const struct rs_step *step = &rank->steps.items[i];
        if (summary->marks.count == 0 && step->start_ns != RS_NO_TIME && step->start_ns < step->end_ns) {
            RS_VEC_PUSH(&summary->marks, rs_common_time(clock, step->start_ns));
        }
        if (step->end_ns > summary->marked_until_ns) {
            RS_VEC_PUSH(&summary->marks, rs_common_time(clock, step->end_ns));
            summary->marked_until_ns = step->end_ns;
            summary->marked_steps++;
        }
    }
}

static void note_step_samples(const struct rs_window *window)
{
    struct rs_summary *summary = window->summary;
    const struct rs_rank *rank = window->match->job->ranks.items[summary->step_slot];
    for (size_t i = 0; i < rank->ops.count && summary->step_samples.count < MAX_STEP_SAMPLES; i++) {
        uint32_t instance = rs_op_instances(window->match, summary->step_slot, i).instances[0];
        int64_t ns = rs_window_time(window, summary->step_slot, i);
        if (instance != RS_NO_INSTANCE && rank->ops.items[i].state == RS_STATE_DONE && ns != RS_NO_TIME) {
            RS_VEC_PUSH(&summary->step_samples,
                        (struct rs_step_sample){ns, window->tracks[window->match->instances.items[instance].track]});
        }
    }
}

static double span_ns(const struct rs_graph *graph)
{
    return (double)graph->span.last_ns - (double)graph->span.first_ns + 1;
}

static double worst_share(const struct rs_summary *summary, const struct rs_graph *graph)
{
    double worst_ns = 0;
    for (size_t slot = 0; slot < summary->slots; slot++) {
        worst_ns = fmax(worst_ns, graph->ranks[slot].charge_ns);
    }
    return worst_ns / span_ns(graph);
}

const struct rs_graph *rs_summary_graph(const struct rs_summary *summary)
{
    const struct rs_graph *kept = &summary->costliest;
    const struct rs_graph *later = &summary->current;
    if (kept->ops == 0 || later->ops < kept->ops / SMALLEST_ONE_IN) {
        return kept->ops == 0 ? later : kept;
    }
    /* A short graph's ends may take in a step's worth of charge too much, and it gives a rougher price. */
    double step_ns = (double)summary->graph_step_ns;
    bool is_short = span_ns(later) < (GRAPH_STEPS - 1) * step_ns;
    double later_share = worst_share(summary, later) / (is_short ? 1 + step_ns / span_ns(later) : 1);
    bool is_slower = !is_short && 2 * later->ops > kept->ops &&
                     span_ns(later) / (double)later->ops > (1 + 2 * COSTLIER_BY) * span_ns(kept) / (double)kept->ops;
    return is_slower || later_share > COSTLIER * worst_share(summary, kept) + COSTLIER_BY ? later : kept;
}

static bool graph_is_complete(struct rs_summary *summary)
{
    const struct rs_graph *graph = &summary->current;
    if (graph->ops < RS_MAX(summary->graph_ops, LEAST_GRAPH_OPS_PER_RANK * summary->slots)) {
        return graph->ops >= MOST_GRAPH_OPS;
    }
    struct rs_steps steps = rs_find_steps(summary);
    RS_VEC_FREE(&steps.starts);
    summary->graph_step_ns = steps.median_ns;
    return graph->ops >= MOST_GRAPH_OPS || span_ns(graph) >= GRAPH_STEPS * (double)steps.median_ns;
}

static void begin_graph(struct rs_summary *summary)
{
    if (rs_summary_graph(summary) == &summary->current) {
        struct rs_graph spare = summary->costliest;
        summary->costliest = summary->current;
        summary->current = spare;
    }
    for (size_t slot = 0; slot < summary->slots; slot++) {
        summary->current.ranks[slot].nodes.count = 0;
        summary->current.ranks[slot].charge_ns = 0;
        for (size_t i = 0; i < summary->ranks[slot].running_count; i++) {
            summary->ranks[slot].running[i].instance = RS_NO_INSTANCE;
        }
    }
    summary->current.instances.count = summary->current.ops = 0;
    summary->current.span = RS_NO_SPAN;
}

static struct rs_window open_window(struct rs_summary *summary, const struct rs_match *match)
{
    struct rs_window window = {.summary = summary, .match = match};
    window.first_instance = (uint32_t)summary->current.instances.count;
    window.tracks = rs_alloc(match->tracks.count, sizeof *window.tracks);
    window.first_syncs = rs_alloc(match->tracks.count, sizeof *window.first_syncs);
    window.is_new = rs_alloc(match->tracks.count, sizeof *window.is_new);
    window.lacks_pairs = rs_alloc(summary->slots, sizeof *window.lacks_pairs);
    window.arrival_counts = rs_alloc(summary->slots, sizeof *window.arrival_counts);
    window.first_arrival = rs_alloc(summary->slots + 1, sizeof *window.first_arrival);
    for (size_t slot = 0; slot < summary->slots; slot++) {
        window.first_arrival[slot + 1] = window.first_arrival[slot] + match->job->ranks.items[slot]->ops.count;
    }
    window.arrivals = rs_realloc(NULL, window.first_arrival[summary->slots] + 1, sizeof *window.arrivals);
    window.traits = rs_realloc(NULL, match->instances.count, sizeof *window.traits);
    window.transfers = rs_alloc(match->instances.count, sizeof *window.transfers);
    return window;
}

static void close_window(struct rs_window *window)
{
    struct rs_summary *summary = window->summary;
    for (size_t slot = 0; slot < summary->slots; slot++) {
        summary->ranks[slot].ops += (int64_t)window->match->job->ranks.items[slot]->ops.count;
    }
    summary->ops += window->match->job->op_count;
    summary->current.ops += window->match->job->op_count;
    free(window->tracks);
    free(window->is_new);
    free(window->first_syncs);
    free(window->traits);
    free(window->last_starts);
    free(window->lacks_pairs);
    free(window->arrival_counts);
    free(window->first_arrival);
    free(window->arrivals);
    free(window->transfers);
}

void rs_summary_add(struct rs_summary *summary, const struct rs_match *match, const int64_t *link_excess_ns)
{
    const struct rs_job *job = match->job;
    if (!has_same_ranks(summary, job)) {
        begin(summary, job);
    }
    if (job->op_count == 0) {
        return;
    }
    if (learn_ranks(summary, job) || summary->comms.count < job->comms.count) {
        learn_comms(summary, job);
    }
    if (graph_is_complete(summary)) {
        begin_graph(summary);
    }
    struct rs_window window = open_window(summary, match);
    window.link_excess_ns = link_excess_ns;
    learn_tracks(&window);
    bool fits_clocks = summary->ops >= summary->next_clock_fit;
    if (fits_clocks) {
        fit_clocks(summary, match);
    }
    note_marks(summary, job->ranks.items[summary->step_slot]);
    note_step_samples(&window);
    cover_time(&window);
    rs_overlap_learn(&summary->overlap, job);
    rs_window_find_last_starts(&window);
    /* Clocks that have drifted since they were fitted also make sends seem to end before their receives start. */
    if (window.sends_buffer && !fits_clocks && job->op_count >= LEAST_OPS_FOR_CLOCKS * summary->slots) {
        fit_clocks(summary, match);
        free(window.last_starts);
        rs_window_find_last_starts(&window);
    }
    rs_window_account(&window);
    rs_window_note_activities(&window);
    rs_window_charge(&window);
    rs_window_tally_transfers(&window);
    close_window(&window);
}

#define DROP_BEFORE(vec, time_of_item, before_ns)                                                \
    do {                                                                                         \
        size_t i = 0;                                                                            \
        while (i < (vec)->count && (time_of_item) < (before_ns)) {                               \
            i++;                                                                                 \
        }                                                                                        \
        if (i > 0) {                                                                             \
            memmove((vec)->items, (vec)->items + i, ((vec)->count -= i) * sizeof *(vec)->items); \
        }                                                                                        \
    } while (0)

void rs_summary_forget(struct rs_summary *summary, int64_t keep_ns)
{
    if (summary->is_undated || rs_span_is_empty(summary->span) ||
        summary->span.last_ns - keep_ns <= summary->span.first_ns) {
        return;
    }
    struct rs_steps steps = rs_find_steps(summary);
    int64_t before_ns = summary->span.last_ns - keep_ns;
    if (steps.starts.count > 0) {
        size_t kept = RS_MIN(steps.starts.count, STEPS_NEVER_FORGOTTEN + 1);
        before_ns = RS_MIN(before_ns, steps.starts.items[steps.starts.count - kept]);
    }
    RS_VEC_FREE(&steps.starts);
    rs_series_forget(&summary->by_rank, before_ns);
    rs_series_forget(&summary->by_track, before_ns);
    summary->has_forgotten |= summary->by_rank.first_ns > summary->span.first_ns;
    summary->span.first_ns = RS_MAX(summary->span.first_ns, summary->by_rank.first_ns);
    DROP_BEFORE(&summary->step_samples, summary->step_samples.items[i].ns, summary->span.first_ns);
    DROP_BEFORE(&summary->marks, summary->marks.items[i], summary->span.first_ns);
    if (summary->costliest.span.last_ns < before_ns) {
        summary->costliest.ops = 0;
    }
    if (!rs_span_is_empty(summary->current.span) && summary->current.span.first_ns < before_ns) {
        summary->costliest.ops = 0;
        begin_graph(summary);
    }
}
