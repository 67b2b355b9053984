#include "read/follow/window.h"

#include "base/clock.h"
#include "base/hash.h"
#include "read/follow/history.h"
#include "read/load/numbering.h"
#include "read/rsc_setting.h"

#define MOST_NOTES 32
/* Operations of all ranks together, which bounds memory and the time for a diagnosis. */
#define MOST_OPS 2000000

struct rs_key rs_live_process_key(const struct rs_rank *rank)
{
    const struct rs_identity *who = &rank->who;
    /* A process learns its rank as it goes, so that is used only where nothing else tells its ranks apart. */
    int64_t place = rank->local_rank != RS_UNKNOWN ? rank->local_rank : who->rank;
    place = rank->local_rank == RS_UNKNOWN && who->pid != RS_UNKNOWN && who->device != RS_UNKNOWN ? who->device : place;
    const int64_t traits[] = {(intptr_t)who->host, (intptr_t)who->job, who->attempt, who->pid, who->began_ns};
    return (struct rs_key){rs_hash_bytes(traits, sizeof traits), place};
}

/* The ranks are the processes' own. */
static void empty_job(struct rs_job *job)
{
    job->ranks.count = 0;
    rs_job_free(job);
}

static void forget_before(struct rs_live_window *window, int64_t ns)
{
    size_t kept = 0;
    rs_map_free(&window->places);
    RS_VEC_FOR (process, &window->processes) {
        if (process->began_ns < ns) {
            rs_rank_free(process->rank);
        } else {
            rs_map_put(&window->places, process->key, (int64_t)kept);
            window->processes.items[kept++] = *process;
        }
    }
    window->processes.count = kept;
    empty_job(&window->job);
    window->batches++;
}

/* Ranks that no launcher numbered may share a number within one run. */
static bool are_of_different_runs(const struct rs_identity *a, const struct rs_identity *b)
{
    bool jobs_differ = a->job != b->job && a->job != NULL && b->job != NULL;
    bool attempts_differ = a->attempt != b->attempt && a->attempt != RS_UNKNOWN && b->attempt != RS_UNKNOWN;
    bool both_stated = a->rank_source == RS_RANK_STATED && b->rank_source == RS_RANK_STATED;
    bool same_gpu = a->host == b->host && a->device == b->device;
    return jobs_differ || attempts_differ || (a->rank == b->rank && a->rank != RS_UNKNOWN && (both_stated || same_gpu));
}

/* Two runs are parted halfway between their beginnings, which allows for clocks and start-ups that differ. */
static bool joins_run(struct rs_live_window *window, const struct rs_identity *who, int64_t began_ns)
{
    for (size_t i = 0; began_ns >= window->run_began_ns && i < window->processes.count; i++) {
        const struct rs_live_process *rival = &window->processes.items[i];
        if (are_of_different_runs(&rival->who, who)) {
            if (began_ns <= rival->began_ns) {
                return false;
            }
            window->run_began_ns = began_ns - (began_ns - rival->began_ns) / 2;
            window->run++;
            forget_before(window, window->run_began_ns);
            return true;
        }
    }
    return began_ns >= window->run_began_ns;
}

static int64_t beginning_of(const struct rs_rank *news)
{
    const int64_t times[] = {news->who.began_ns, rs_rank_op_span(news).first_ns, news->alive_ns};
    for (size_t i = 0; i < RS_COUNT_OF(times); i++) {
        if (times[i] != RS_NO_TIME) {
            return times[i];
        }
    }
    return rs_unix_ns();
}

struct rs_live_process *rs_live_window_admit(struct rs_live_window *window, struct rs_key key,
                                             const struct rs_rank *news)
{
    const int64_t *place = rs_map_find(&window->places, key);
    if (place == NULL) {
        struct rs_live_process added = {key, news->who, beginning_of(news), RS_UNKNOWN};
        if (window->processes.count >= RS_MAX_RANKS || !joins_run(window, &added.who, added.began_ns)) {
            return NULL;
        }
        added.rank = rs_rank_new();
        added.rank->path = news->path;
        added.rank->source = news->source;
        place = rs_map_put(&window->places, key, (int64_t)window->processes.count);
        RS_VEC_PUSH(&window->processes, added);
    }
    struct rs_live_process *process = &window->processes.items[*place];
    if (news->segment >= process->segment) {
        struct rs_identity earlier = process->who;
        process->who = news->who;
        rs_identity_learn(&process->who, &earlier);
        process->segment = news->segment;
    }
    return process;
}

static void trim(const struct rs_live_window *window, struct rs_live_process *process)
{
    struct rs_history_limits limits = {window->options.window_ns, MOST_OPS / window->processes.count};
    rs_history_trim(process->rank, limits);
    process->trimmed_weight = rs_history_weight(process->rank);
}

void rs_live_window_take(struct rs_live_window *window, struct rs_key key, struct rs_rank *news,
                         bool lists_all_in_flight)
{
    if (window->options.on_batch != NULL) {
        window->options.on_batch(window->options.context, key, news, lists_all_in_flight);
    }
    struct rs_live_process *process = rs_live_window_admit(window, key, news);
    if (process != NULL) {
        if (news->segment < process->segment) {
            rs_history_drop_in_flight(news);
        } else if (lists_all_in_flight) {
            rs_history_drop_in_flight(process->rank);
        }
        rs_history_append(process->rank, news);
        /* Catching up on a long trace must not hold it all. */
        if (rs_history_weight(process->rank) > 2 * process->trimmed_weight) {
            trim(window, process);
        }
        window->batches++;
    }
    RS_VEC_FREE(&news->ops);
    RS_VEC_FREE(&news->details);
    RS_VEC_FREE(&news->children);
    rs_records_free(&news->records);
}

bool rs_live_window_learn(struct rs_live_window *window, struct rs_key teller, const struct rs_job *told)
{
    bool has_news = told->rosters.count > 0 || told->notes.count > 0 || told->selection.range_count > 0;
    if (!has_news || rs_map_find(&window->places, teller) == NULL) {
        return false;
    }
    rs_rsc_setting_pass_on(told, &window->job);
    window->batches++;
    return true;
}

/* A note is about records, so it goes when they do. */
static void expire_notes(struct rs_live_window *window)
{
    int64_t now_ns = rs_monotonic_ns();
    if (window->noted_until_ns != 0 && now_ns > window->noted_until_ns) {
        window->job.notes.count = 0;
    }
    if (window->job.notes.count == 0) {
        window->noted_until_ns = 0;
    } else if (window->noted_until_ns == 0) {
        window->noted_until_ns = now_ns + RS_MIN(window->options.window_ns, RS_MAX_TIME);
    }
    window->job.notes.count = RS_MIN(window->job.notes.count, MOST_NOTES);
}

const struct rs_job *rs_live_window_seal(struct rs_live_window *window)
{
    expire_notes(window);
    if (window->sealed_batches == window->batches && window->batches > 0) {
        return &window->job;
    }
    window->sealed_batches = window->batches;
    window->job.ranks.count = 0;
    RS_VEC_FOR (process, &window->processes) {
        trim(window, process);
        process->rank->who = process->who;
        RS_VEC_PUSH(&window->job.ranks, process->rank);
    }
    rs_resolve_rank_collisions(&window->job);
    rs_job_seal(&window->job);
    return &window->job;
}

void rs_live_window_clear(struct rs_live_window *window)
{
    forget_before(window, INT64_MAX);
}

void rs_live_window_free(struct rs_live_window *window)
{
    rs_live_window_clear(window);
    RS_VEC_FREE(&window->processes);
}
