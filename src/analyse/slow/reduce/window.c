#include "analyse/slow/reduce/window.h"

#include "base/parallel.h"

static void find_traits(void *context, size_t place)
{
    const struct rs_window *window = context;
    const struct rs_track *track = &window->match->tracks.items[place];
    const struct rs_instance *instances = &window->match->instances.items[track->first_instance];
    struct rs_instance_traits *traits = &window->traits[track->first_instance];
    bool is_collective = track->kind != RS_OP_SEND && track->kind != RS_OP_SENDRECV && !rs_kind_has_root(track->kind);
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

void rs_window_cover_time(const struct rs_window *window)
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
            rs_span_cover(&span, rs_window_time(window, slot, rs_first_timed_place(rank)));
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

struct rs_window rs_window_open(struct rs_summary *summary, const struct rs_match *match, const int64_t *link_excess_ns)
{
    struct rs_window window = {.summary = summary, .match = match, .link_excess_ns = link_excess_ns};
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
    learn_tracks(&window);
    return window;
}

void rs_window_close(struct rs_window *window)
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
