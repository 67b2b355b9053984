#include "assemble/follow.h"

#include "base/clock.h"
#include "base/intern.h"

#include <poll.h>

/* A run that has written nothing for this long has made way for one that began since. */
#define SILENCE_BEFORE_REPLACING (5 * RS_SECOND)

struct rs_follower *rs_follow_open(struct rs_source *source, const struct rs_follow_options *options)
{
    struct rs_follower *follower = rs_alloc(1, sizeof *follower);
    follower->options = *options;
    follower->assembler.source = source;
    follower->earlier_strings = rs_intern_count();
    return follower;
}

void rs_follow_close(struct rs_follower *follower)
{
    RS_VEC_FOR (live, &follower->runs) {
        rs_live_run_free(*live);
    }
    RS_VEC_FREE(&follower->runs);
    RS_VEC_FREE(&follower->by_run);
    rs_job_free(&follower->notes);
    rs_assembler_free(&follower->assembler);
    free(follower);
}

static struct rs_run_state state_of(const struct rs_run *run)
{
    const struct rs_recording *shown = run->recordings.items[0];
    struct rs_run_state state = {shown->job, shown->attempt,     shown->span,
                                 RS_UNKNOWN, .has_exited = true, .is_closed = true};
    RS_VEC_FOR (process, &shown->processes) {
        const struct rs_piece *last = *RS_VEC_LAST(&(*process)->pieces);
        rs_span_join(&state.span, last->span);
        rs_span_cover(&state.span, (*process)->who.began_ns);
        int64_t silent_ns = rs_silence_of(*process);
        if (silent_ns != RS_UNKNOWN && (state.silent_ns == RS_UNKNOWN || silent_ns < state.silent_ns)) {
            state.silent_ns = silent_ns;
        }
        state.has_exited &= last->rank->exit_ns != RS_NO_TIME;
        state.is_closed &= last->origin->is_closed;
    }
    return state;
}

static bool replaces(const struct rs_run_state *later, const struct rs_run_state *run)
{
    if (later->job_id == run->job_id) {
        if (later->job_id != NULL && run->attempt != RS_UNKNOWN && later->attempt > run->attempt &&
            later->span.first_ns > run->span.first_ns) {
            return true;
        }
        if (run->is_closed && !later->is_closed) {
            return true;
        }
    }
    bool has_stopped = run->has_exited || run->silent_ns == RS_UNKNOWN || run->silent_ns > SILENCE_BEFORE_REPLACING;
    return has_stopped && later->span.first_ns > run->span.last_ns;
}

static bool is_not_replaced(void *context RS_UNUSED, const struct rs_run_state *runs, size_t count, size_t index)
{
    for (size_t other = count; other-- > 0;) {
        if (other != index && replaces(&runs[other], &runs[index])) {
            return false;
        }
    }
    return true;
}

/* A live run goes on as the run that has one of its processes. */
static struct rs_live_run *claim_live_run(struct rs_follower *follower, const struct rs_run *run,
                                          const struct rs_map *holders, bool *is_claimed)
{
    RS_VEC_FOR (recording, &run->recordings) {
        RS_VEC_FOR (process, &(*recording)->processes) {
            const int64_t *place = rs_map_find(holders, (struct rs_key){.low = (*process)->id});
            if (place != NULL && !is_claimed[*place]) {
                is_claimed[*place] = true;
                return follower->runs.items[*place];
            }
        }
    }
    return NULL;
}

static void pair_runs(struct rs_follower *follower)
{
    struct rs_map holders = {0};
    bool *is_claimed = rs_alloc(follower->runs.count, sizeof *is_claimed);
    RS_VEC_FOR (live, &follower->runs) {
        RS_VEC_FOR (cursor, &(*live)->reader.cursors) {
            rs_map_put(&holders, (struct rs_key){.low = cursor->process_id}, live - follower->runs.items);
        }
    }
    follower->by_run.count = 0;
    RS_VEC_FOR (run, &follower->assembler.runs) {
        RS_VEC_PUSH(&follower->by_run, claim_live_run(follower, run, &holders, is_claimed));
    }
    free(is_claimed);
    rs_map_free(&holders);
}

/* Gives whether the choice has changed. */
static bool choose_runs(struct rs_follower *follower)
{
    const rs_runs *runs = &follower->assembler.runs;
    rs_run_test *wants = follower->options.wants != NULL ? follower->options.wants : is_not_replaced;
    struct rs_run_state *states = rs_alloc(runs->count, sizeof *states);
    for (size_t i = 0; i < runs->count; i++) {
        states[i] = state_of(&runs->items[i]);
    }
    bool has_changed = false;
    for (size_t i = 0; i < runs->count; i++) {
        struct rs_live_run **live = &follower->by_run.items[i];
        bool is_wanted = wants(follower->options.live.context, states, runs->count, i);
        has_changed |= is_wanted != (*live != NULL);
        if (!is_wanted) {
            *live = NULL;
            continue;
        }
        if (*live == NULL) {
            *live = rs_live_run_new(follower->assembler.source, &follower->options.live);
            (*RS_VEC_PUSH(&follower->runs, *live))->id = ++follower->last_id;
        }
        (*live)->silent_ns = states[i].silent_ns;
    }
    free(states);
    return has_changed;
}

static void set_runs(struct rs_follower *follower)
{
    RS_VEC_FOR (origin, &follower->assembler.source->origins) {
        RS_VEC_FOR (piece, &(*origin)->pieces) {
            (*piece)->is_wanted = false;
        }
    }
    for (size_t i = 0; i < follower->by_run.count; i++) {
        if (follower->by_run.items[i] != NULL) {
            rs_live_run_set(follower->by_run.items[i], &follower->assembler.runs.items[i]);
        }
    }
    /* Setting a run is news of it, so one without has gone. */
    size_t kept = 0;
    RS_VEC_FOR (live, &follower->runs) {
        if ((*live)->has_news) {
            follower->runs.items[kept++] = *live;
        } else {
            rs_live_run_free(*live);
        }
    }
    follower->runs.count = kept;
}

static void drop_unwanted_records(struct rs_follower *follower)
{
    RS_VEC_FOR (origin, &follower->assembler.source->origins) {
        if ((*origin)->pieces.count == 0) {
            rs_move_notes(&(*origin)->job, &follower->notes);
        }
        RS_VEC_FOR (place, &(*origin)->pieces) {
            struct rs_piece *piece = *place;
            if (!piece->is_wanted && piece->has_news) {
                rs_piece_remember_seqs(piece);
                piece->taken_ops += piece->rank->ops.count;
                rs_rank_free_ops(piece->rank);
                rs_records_free(&piece->rank->records);
                piece->has_news = false;
            }
        }
    }
}

static void sweep_strings(const struct rs_follower *follower)
{
    rs_assembler_keep_strings(&follower->assembler);
    RS_VEC_FOR (live, &follower->runs) {
        rs_live_run_keep_strings(*live);
    }
    rs_intern_sweep(follower->earlier_strings);
}

static void wait_for_news(struct rs_source *source, int64_t wait_ns, int wake_fd)
{
    if (source->methods->wait != NULL) {
        source->methods->wait(source, wait_ns, wake_fd);
    } else {
        struct timespec wait = rs_timespec(wait_ns);
        ppoll(&(struct pollfd){.fd = wake_fd, .events = POLLIN}, 1, &wait, NULL);
    }
}

/* Gives whether the assembler's lists are new. */
static bool assemble_news(struct rs_follower *follower)
{
    struct rs_source *source = follower->assembler.source;
    struct rs_error error;
    bool has_changed = false;
    if (!source->methods->poll(source, &error)) {
        rs_job_note(&follower->notes, RS_NOTE_DOUBT, "%s", error.message);
    }
    if (!rs_assembler_update(&follower->assembler, &has_changed, &error)) {
        rs_job_note(&follower->notes, RS_NOTE_DOUBT, "%s", error.message);
    }
    rs_time_last_records(&follower->assembler.processes, follower->options.find_last_record,
                         follower->options.live.context);
    return has_changed;
}

void rs_follow_poll(struct rs_follower *follower, int64_t wait_ns, int wake_fd)
{
    struct rs_source *source = follower->assembler.source;
    follower->notes.notes.count = 0;
    if (rs_intern_sweep_is_due()) {
        sweep_strings(follower);
    }
    wait_for_news(source, wait_ns, wake_fd);
    bool has_changed = assemble_news(follower);
    RS_VEC_FOR (live, &follower->runs) {
        (*live)->has_news = false;
    }
    if (has_changed) {
        pair_runs(follower);
    }
    if (choose_runs(follower) || has_changed) {
        set_runs(follower);
    }
    if (source->methods->select != NULL) {
        source->methods->select(source);
    }
    RS_VEC_FOR (live, &follower->runs) {
        rs_live_run_read(*live);
    }
    rs_move_notes(&source->notes, &follower->notes);
    drop_unwanted_records(follower);
}
