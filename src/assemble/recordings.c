#include "assemble/recordings.h"

#include "assemble/connected.h"
#include "base/hash.h"
#include "base/order.h"

/* How far hosts' clocks are taken to differ at most. */
#define CLOCK_SKEW (15 * RS_SECOND)
/* Files further apart than this are of different runs, unless a communicator's id says otherwise. */
#define LONGEST_SILENCE (120 * RS_SECOND)
#define MAX_RECORDINGS 4096

/* A set waiting for a recording. Its first process speaks for it. */
struct candidate {
    const struct rs_connected_set *set;
    const struct rs_process *first;
    int64_t appearances; /* how many processes have that one's rank */
};

struct recording_sorter {
    rs_recordings *recordings;
    rs_processes *processes;
    struct rs_map holders;    /* a recording and a rank to the process that has it */
    size_t format_begins;     /* the first recording of the format being sorted */
    int64_t most_appearances; /* in that format */
};

/* Lower is better, field by field. */
struct fit {
    int distance_on_disk;
    int64_t distance_ns;
};

/* What cannot come twice in a run: the rank, or else the process. 0 if neither is known. */
static uint64_t name_of(const struct rs_process *process)
{
    const struct rs_identity *who = &process->who;
    if (who->rank != RS_UNKNOWN) {
        return (uint64_t)who->rank + 1;
    }
    return who->pid == RS_UNKNOWN ? 0 : rs_hash_mix(rs_hash_mix((uintptr_t)who->host, who->pid), who->device);
}

static int32_t stated_world_size(const struct rs_process *process)
{
    return process->who.rank_source == RS_RANK_STATED ? process->who.world_size : RS_UNKNOWN;
}

/* Two processes that ran side by side may have been given one number if it was only inferred. */
static bool may_share_number(const struct rs_process *a, const struct rs_process *b)
{
    bool both_stated = a->who.rank_source == RS_RANK_STATED && b->who.rank_source == RS_RANK_STATED;
    bool other_host = a->who.host != NULL && b->who.host != NULL && a->who.host != b->who.host;
    bool timed = !rs_span_is_empty(a->span) && !rs_span_is_empty(b->span);
    int64_t slack_ns = other_host ? CLOCK_SKEW : 0;
    bool side_by_side = timed && rs_span_distance(a->span, b->span) <= slack_ns;
    return side_by_side && !both_stated &&
           !rs_ranks_share_a_comm((*RS_VEC_LAST(&a->pieces))->rank, (*RS_VEC_LAST(&b->pieces))->rank) &&
           (other_host || a->who.pid != b->who.pid || a->who.pid == RS_UNKNOWN);
}

static bool repeats_a_rank(const struct recording_sorter *sorter, size_t recording, const struct rs_connected_set *set)
{
    RS_VEC_FOR (process, &set->processes) {
        const int64_t *holder = rs_map_find(&sorter->holders, (struct rs_key){recording, name_of(*process)});
        if (holder != NULL && !may_share_number(&sorter->processes->items[*holder], *process)) {
            return true;
        }
    }
    return false;
}

static bool numbers_agree(int32_t a, int32_t b)
{
    return a == b || a == RS_UNKNOWN || b == RS_UNKNOWN;
}

static bool could_be_of(const struct rs_recording *recording, const struct candidate *candidate)
{
    const struct rs_identity *who = &candidate->first->who;
    bool same_origin = recording->processes.items[0]->origin == candidate->first->origin;
    if (rs_is_log(recording->format)) {
        return same_origin;
    }
    return (recording->job == who->job || recording->job == NULL || who->job == NULL) &&
           numbers_agree(recording->attempt, who->attempt) &&
           numbers_agree(recording->world_size, stated_world_size(candidate->first)) &&
           !(recording->has_world && candidate->set->has_world) &&
           (same_origin || rs_span_distance(recording->span, candidate->set->span) <= LONGEST_SILENCE);
}

static int distance_on_disk(const struct rs_origin *a, const struct rs_origin *b)
{
    if (a == b) {
        return 0;
    }
    const char *slash = strrchr(a->path, '/');
    size_t length = slash == NULL ? 0 : (size_t)(slash + 1 - a->path);
    return strncmp(a->path, b->path, length) == 0 && strchr(b->path + length, '/') == NULL ? 1 : 2;
}

/*
 * A rank that appears in every run takes them in order, which holds even when the runs are closer together than the
 * clocks are. Any other goes to the run that began nearest to it.
 */
static struct fit fit_of(const struct recording_sorter *sorter, const struct rs_recording *recording,
                         const struct candidate *candidate)
{
    const struct rs_process *seed = recording->processes.items[0];
    struct rs_span ours = candidate->set->span;
    bool timed = !rs_span_is_empty(seed->span) && !rs_span_is_empty(ours);
    int64_t distance_ns = timed ? llabs(seed->span.first_ns - ours.first_ns) : 0;
    bool same_clock = seed->who.host != NULL && seed->who.host == candidate->first->who.host;
    bool in_order = candidate->appearances == sorter->most_appearances && !same_clock && distance_ns <= CLOCK_SKEW;
    return (struct fit){distance_on_disk(seed->origin, candidate->first->origin), in_order ? 0 : distance_ns};
}

static bool fits_better(struct fit a, struct fit b)
{
    return a.distance_on_disk != b.distance_on_disk ? a.distance_on_disk < b.distance_on_disk
                                                    : a.distance_ns < b.distance_ns;
}

/* The number of recordings if it fits none. */
static size_t best_recording(const struct recording_sorter *sorter, const struct candidate *candidate)
{
    size_t best = sorter->recordings->count;
    struct fit best_fit = {INT32_MAX, INT64_MAX};
    for (size_t i = sorter->format_begins; i < sorter->recordings->count; i++) {
        const struct rs_recording *recording = &sorter->recordings->items[i];
        if (could_be_of(recording, candidate) && !repeats_a_rank(sorter, i, candidate->set)) {
            struct fit fit = fit_of(sorter, recording, candidate);
            if (fits_better(fit, best_fit)) {
                best = i;
                best_fit = fit;
            }
        }
    }
    return best;
}

static void place(struct recording_sorter *sorter, const struct candidate *candidate)
{
    size_t chosen = best_recording(sorter, candidate);
    if (chosen == sorter->recordings->count) {
        RS_VEC_PUSH(sorter->recordings, (struct rs_recording){.format = candidate->first->origin->format,
                                                              .attempt = RS_UNKNOWN,
                                                              .world_size = RS_UNKNOWN,
                                                              .span = RS_NO_SPAN});
    }
    struct rs_recording *recording = &sorter->recordings->items[chosen];
    recording->job = recording->job != NULL ? recording->job : candidate->first->who.job;
    recording->attempt = RS_MAX(recording->attempt, candidate->first->who.attempt);
    recording->world_size = RS_MAX(recording->world_size, stated_world_size(candidate->first));
    recording->has_world |= candidate->set->has_world;
    rs_span_join(&recording->span, candidate->set->span);
    RS_VEC_FOR (process, &candidate->set->processes) {
        RS_VEC_PUSH(&recording->processes, *process);
        recording->op_count += (*process)->op_count;
        if (name_of(*process) != 0) {
            rs_map_put(&sorter->holders, (struct rs_key){chosen, name_of(*process)},
                       *process - sorter->processes->items);
        }
    }
}

/* The rank that appears most often goes first, and so founds the recordings in order of time. */
static int by_order_of_placing(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    const int orders[] = {
        RS_COMPARE(a->first->origin->format, b->first->origin->format),
        RS_COMPARE(rs_span_is_empty(a->set->span), rs_span_is_empty(b->set->span)),
        RS_COMPARE(b->appearances, a->appearances),
        RS_COMPARE((uint32_t)a->first->who.rank, (uint32_t)b->first->who.rank),
        RS_COMPARE(a->set->span.first_ns, b->set->span.first_ns),
        RS_COMPARE(a->first, b->first),
    };
    return RS_FIRST_ORDER(orders);
}

static int64_t *appearances_of(struct rs_map *counts, const struct rs_process *process)
{
    return rs_map_put(counts, (struct rs_key){(uintptr_t)process->origin->format, name_of(process)}, 0);
}

static struct candidate *sorted_candidates(const rs_processes *processes, const rs_connected_sets *sets)
{
    struct rs_map counts = {0};
    RS_VEC_FOR (process, processes) {
        *appearances_of(&counts, process) += name_of(process) != 0;
    }
    struct candidate *candidates = rs_alloc(sets->count, sizeof *candidates);
    for (size_t i = 0; i < sets->count; i++) {
        const struct rs_process *first = sets->items[i].processes.items[0];
        candidates[i] = (struct candidate){&sets->items[i], first, *appearances_of(&counts, first)};
    }
    rs_map_free(&counts);
    qsort(candidates, sets->count, sizeof *candidates, by_order_of_placing);
    return candidates;
}

bool rs_recordings_find(rs_processes *processes, rs_recordings *recordings, struct rs_error *error)
{
    rs_connected_sets sets = {0};
    rs_find_connected(processes, &sets);
    struct candidate *candidates = sorted_candidates(processes, &sets);
    struct recording_sorter sorter = {.recordings = recordings, .processes = processes};
    for (size_t i = 0; i < sets.count && recordings->count <= MAX_RECORDINGS; i++) {
        if (i == 0 || candidates[i].first->origin->format != candidates[i - 1].first->origin->format) {
            sorter.format_begins = recordings->count;
            sorter.most_appearances = candidates[i].appearances;
        }
        place(&sorter, &candidates[i]);
    }
    rs_map_free(&sorter.holders);
    free(candidates);
    rs_connected_sets_free(&sets);
    return recordings->count <= MAX_RECORDINGS ||
           rs_fail(error, "the input holds more than %d runs; give fewer files", MAX_RECORDINGS);
}

void rs_recordings_free(rs_recordings *recordings)
{
    RS_VEC_FOR (recording, recordings) {
        RS_VEC_FREE(&recording->processes);
    }
    RS_VEC_FREE(recordings);
}
