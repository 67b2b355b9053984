#include "clickhouse/fetch/source.h"

#include "base/clock.h"
#include "base/intern.h"
#include "clickhouse/fetch/lag.h"
#include "clickhouse/fetch/lists.h"
#include "clickhouse/schema.h"
#include "source/samples.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>

#define JOBS_SUGGESTED 8
/* Without a job in the URL, a follower has those of which something was shipped this lately. */
#define RECENT_NS (3600 * RS_SECOND)
/* The server reads thousands of a piece's rows to give any, so about this many operations in all are fetched ahead. */
#define OPS_AHEAD ((uint64_t)1 << 21)
/* A follower reads at least so many of a rank's operations, so that a hung job shows what led up to the hang. */
#define LEAST_RECENT_OPS ((uint64_t)1024)

struct clickhouse_source {
    struct rs_record_source source;
    struct rs_ch_source_options options;
    struct rs_ch_server server;
    rs_ch_stored_list all;
    struct rs_map by_id;
    rs_ch_stored_list chosen; /* those that the present call works on */
    bool has_schema;
    int64_t answers_since_ns; /* on the monotonic clock */
    pthread_mutex_t lock;     /* read() holds it, since it fetches for other pieces too */
};

/* A follower's notes say the same throughout an outage. */
static void keep_failure(struct rs_record_source *source, const struct rs_error *error)
{
    source->failure = source->failure != NULL ? source->failure : rs_intern(error->message);
    rs_job_note(&source->notes, RS_NOTE_DOUBT, "%s", source->failure);
}

static bool fail_with_jobs(struct rs_ch_server *server, struct rs_error *error)
{
    struct rs_out sql = {0};
    struct rs_ch_rows rows;
    rs_printf(&sql, "SELECT job FROM `%s`.ranks GROUP BY job ORDER BY max(shipped_ns) DESC LIMIT %d",
              server->url.database, JOBS_SUGGESTED);
    if (!rs_ch_select(server, &sql, &rows, error)) {
        return false;
    }
    struct rs_out newest = {0};
    for (const char *name; rs_ch_has_row(&rows) && (name = rs_ch_get_text(&rows)) != NULL;) {
        rs_printf(&newest, "%s%s", newest.length > 0 ? ", " : "the newest are ", name);
    }
    const char *others = newest.length > 0 ? rs_out_text(&newest) : "none has been shipped";
    if (server->url.job == NULL) {
        rs_fail(error, "%s: add ?job=ID to the URL; %s", server->url.shown, others);
    } else {
        rs_fail(error, "%s: there is no job '%s'; %s", server->url.shown, server->url.job, others);
    }
    rs_out_free(&newest);
    return false;
}

static void put_listing_query(struct rs_out *sql, const struct rs_ch_url *url)
{
    rs_printf(sql, "SELECT job, source, max(shipped_ns) FROM `%s`.ranks WHERE job ", url->database);
    if (url->job != NULL) {
        rs_put(sql, "= ");
        rs_ch_put_literal(sql, url->job);
    } else {
        rs_printf(sql, "GLOBAL IN (SELECT DISTINCT job FROM `%s`.ranks WHERE shipped_ns > %" PRId64 ")", url->database,
                  rs_unix_ns() - RECENT_NS);
    }
    rs_put(sql, " GROUP BY job, source ORDER BY source");
}

/* Chooses the pieces that have a newer row than was last read. */
static bool list_pieces(struct clickhouse_source *self, struct rs_error *error)
{
    struct rs_out sql = {0};
    struct rs_ch_rows rows;
    put_listing_query(&sql, &self->server.url);
    bool answered = rs_ch_select(&self->server, &sql, &rows, error);
    RS_VEC_FOR (stored, &self->all) {
        (*stored)->is_listed = !answered;
    }
    self->chosen.count = 0;
    while (rs_ch_has_row(&rows)) {
        const char *job = rs_ch_get_text(&rows);
        uint64_t id = rs_ch_get_number(&rows);
        int64_t shipped_ns = (int64_t)rs_ch_get_number(&rows);
        rows.broken |= job == NULL || shipped_ns < 0 || shipped_ns >= RS_MAX_TIME;
        int64_t *place = rs_map_put(&self->by_id, (struct rs_key){(uintptr_t)job, id}, (int64_t)self->all.count);
        if (*place == (int64_t)self->all.count) {
            struct rs_ch_stored *added = *RS_VEC_PUSH(&self->all, rs_alloc(1, sizeof *added));
            *added = (struct rs_ch_stored){
                job, id, &self->source, .shipped_ns = RS_NO_TIME, .alive_ns = RS_NO_TIME, .held_ns = RS_NO_TIME};
        }
        struct rs_ch_stored *stored = self->all.items[*place];
        stored->is_listed = true;
        if (shipped_ns > stored->shipped_ns) {
            RS_VEC_PUSH(&self->chosen, stored);
        }
    }
    return answered && rs_ch_rows_were_whole(&self->server, &rows, error);
}

/* A `ship` of a later release may have added to the schema since it was checked. */
static bool update_chosen(struct clickhouse_source *self, struct rs_error *error)
{
    rs_ch_ranges ranges = {0};
    RS_VEC_FOR (stored, &self->chosen) {
        RS_VEC_PUSH(&ranges, (struct rs_ch_range){*stored, (*stored)->job, (*stored)->source});
    }
    bool checks_schema = self->options.follows && self->server.is_outdated && ranges.count > 0;
    bool fine = (!checks_schema || rs_ch_check_schema(&self->server, error)) &&
                rs_ch_update_stored(&self->server, &ranges, self->options.only, error);
    RS_VEC_FREE(&ranges);
    return fine;
}

/* Forgets the pieces that have gone from the server, and puts the new ones in their places. */
static void tidy_list(struct clickhouse_source *self)
{
    bool has_changed = false;
    size_t kept = 0;
    RS_VEC_FOR (stored, &self->all) {
        bool stays = (*stored)->is_listed && (*stored)->origin != NULL;
        has_changed |= !stays || ((*stored)->piece != NULL && !(*stored)->is_linked);
        if (stays) {
            self->all.items[kept++] = *stored;
        } else {
            rs_ch_stored_free(*stored);
        }
    }
    self->all.count = kept;
    if (has_changed) {
        rs_ch_link_segments(&self->all);
        rs_map_free(&self->by_id);
    }
    for (size_t i = 0; has_changed && i < kept; i++) {
        const struct rs_ch_stored *stored = self->all.items[i];
        rs_map_put(&self->by_id, (struct rs_key){(uintptr_t)stored->job, stored->source}, (int64_t)i);
    }
}

/* What says which run a piece is of, or must be there to be aligned, cannot wait for the time to be selected. */
static bool is_due(const struct clickhouse_source *self, const struct rs_ch_stored *stored, size_t list)
{
    if (list != RS_CH_OPS && rs_kinds[list].owner == RS_OF_JOB) {
        return true;
    }
    bool is_selected = !self->options.skims || stored->is_selected;
    return stored->piece != NULL && (!stored->is_segment || (list != RS_CH_OPS && is_selected));
}

static void bound_samples(struct clickhouse_source *self, struct rs_ch_stored *stored, size_t list)
{
    struct rs_ch_unfetched *unfetched = &stored->lists[list];
    size_t most = rs_samples_to_keep(self->all.count);
    if (list != RS_CH_OPS && rs_kind_is_sampled(&rs_kinds[list]) && unfetched->end > unfetched->next + most) {
        unfetched->next = unfetched->end - most;
        if (!self->options.follows) {
            rs_note_dropped_samples(&stored->origin->job);
        }
    }
}

static bool fetch_due_lists(struct clickhouse_source *self, struct rs_error *error)
{
    bool fine = true;
    for (size_t list = 0; fine && list < RS_CH_LISTS; list++) {
        self->chosen.count = 0;
        RS_VEC_FOR (stored, &self->all) {
            if (is_due(self, *stored, list)) {
                RS_VEC_PUSH(&self->chosen, *stored);
            }
        }
        for (size_t i = 0; self->options.bounds_samples && i < self->chosen.count; i++) {
            bound_samples(self, self->chosen.items[i], list);
        }
        fine = rs_ch_fetch_list(&self->server, &self->chosen, list, UINT64_MAX, error);
    }
    RS_VEC_FOR (place, &self->all) {
        struct rs_ch_stored *stored = *place;
        if (is_due(self, stored, RS_CH_OPS) && rs_ch_has_unread(stored)) {
            rs_ch_hand_over_ops(stored, SIZE_MAX, stored->piece->rank);
            rs_origin_update(stored->origin);
        }
    }
    return fine;
}

static bool find_news(struct clickhouse_source *self, struct rs_error *error)
{
    self->has_schema = self->has_schema || rs_ch_check_schema(&self->server, error);
    if (!self->has_schema) {
        return false;
    }
    bool fine = list_pieces(self, error) && update_chosen(self, error);
    int64_t now_ns = rs_monotonic_ns();
    RS_VEC_FOR (stored, &self->chosen) {
        rs_ch_hear_heartbeat(*stored, now_ns);
    }
    tidy_list(self);
    fine = fine && fetch_due_lists(self, error);
    self->answers_since_ns = fine ? self->answers_since_ns : now_ns;
    rs_ch_hold_heartbeats(&self->all, now_ns, self->answers_since_ns);
    rs_ch_note_lag(&self->all, self->options.follows, &self->source.notes);
    return fine;
}

static bool poll_finished(struct rs_record_source *source, int64_t wait_ns RS_UNUSED, int wake_fd RS_UNUSED,
                          struct rs_error *error)
{
    struct clickhouse_source *self = (struct clickhouse_source *)source;
    if (self->server.url.job != NULL && !find_news(self, error)) {
        return false;
    }
    RS_VEC_FOR (origin, &source->origins) {
        if (self->options.only == NULL || (*origin)->pieces.count > 0) {
            return true;
        }
    }
    return self->all.count == 0 ? fail_with_jobs(&self->server, error)
                                : rs_fail(error, "--source: the job is not stored as %s", self->options.only->title);
}

static bool poll_growing(struct rs_record_source *source, int64_t wait_ns, int wake_fd, struct rs_error *error)
{
    struct clickhouse_source *self = (struct clickhouse_source *)source;
    struct timespec wait = rs_timespec(wait_ns);
    ppoll(&(struct pollfd){.fd = wake_fd, .events = POLLIN}, 1, &wait, NULL);
    if (find_news(self, error)) {
        source->failure = NULL;
    } else {
        keep_failure(source, error);
    }
    return true;
}

/* Chooses those that are to be selected for the same time as the first of them. */
static struct rs_span choose_unselected(struct clickhouse_source *self)
{
    struct rs_span wanted = RS_NO_SPAN;
    self->chosen.count = 0;
    RS_VEC_FOR (stored, &self->all) {
        const struct rs_piece *piece = (*stored)->piece;
        if ((*stored)->is_segment && !(*stored)->is_selected && piece != NULL && piece->is_wanted &&
            (self->chosen.count == 0 || memcmp(&piece->wanted, &wanted, sizeof wanted) == 0)) {
            wanted = piece->wanted;
            RS_VEC_PUSH(&self->chosen, *stored);
        }
    }
    return wanted;
}

static void finish_selecting(const struct clickhouse_source *self, struct rs_ch_stored *stored)
{
    struct rs_ch_unfetched *ops = &stored->lists[RS_CH_OPS];
    if (!self->options.follows) {
        stored->piece->op_count = ops->end - RS_MIN(ops->next, ops->end) + stored->aborted_count;
    } else if (!stored->has_later) {
        ops->next = RS_MIN(ops->next, ops->end - RS_MIN(ops->end, LEAST_RECENT_OPS));
    }
    stored->piece->has_unread = rs_ch_has_unread(stored);
    stored->is_selected = true;
}

static void select_time(struct rs_record_source *source)
{
    struct clickhouse_source *self = (struct clickhouse_source *)source;
    struct rs_error error;
    while (source->failure == NULL) {
        struct rs_span wanted = choose_unselected(self);
        if (self->chosen.count == 0) {
            return;
        }
        bool fine = true;
        for (size_t list = 0; (wanted.first_ns != RS_NO_TIME || wanted.last_ns != RS_NO_TIME) && list < RS_CH_LISTS;
             list++) {
            fine = fine && rs_ch_narrow_list(&self->server, &self->chosen, list, wanted, &error);
        }
        for (size_t i = 0; fine && i < self->chosen.count; i++) {
            finish_selecting(self, self->chosen.items[i]);
        }
        if (!fine || !fetch_due_lists(self, &error)) {
            keep_failure(source, &error);
        }
    }
}

/* Chooses the piece, and every other that is being read and would not last that long, and gives how many to fetch. */
static uint64_t choose_short(struct clickhouse_source *self, struct rs_ch_stored *first, size_t enough)
{
    size_t being_read = 1;
    self->chosen.count = 0;
    RS_VEC_PUSH(&self->chosen, first);
    RS_VEC_FOR (place, &self->all) {
        struct rs_ch_stored *stored = *place;
        if (stored == first || stored->piece == NULL || !stored->piece->is_wanted || !stored->piece->has_unread ||
            (stored->has_earlier && place[-1]->lists[RS_CH_OPS].next < place[-1]->lists[RS_CH_OPS].end)) {
            continue;
        }
        being_read++;
        if (stored->fetched == NULL || stored->fetched->ops.count < enough) {
            RS_VEC_PUSH(&self->chosen, stored);
        }
    }
    return RS_MAX(enough, OPS_AHEAD / being_read);
}

struct reading {
    struct clickhouse_source *self;
    struct rs_ch_stored *stored;
    size_t enough;
    struct rs_rank *into;
};

static void read_locked(void *argument)
{
    const struct reading *reading = argument;
    struct clickhouse_source *self = reading->self;
    struct rs_ch_stored *stored = reading->stored;
    struct rs_error error;
    rs_ch_hand_over_ops(stored, reading->enough, reading->into);
    while (reading->into->ops.count < reading->enough && rs_ch_has_unread(stored) && self->source.failure == NULL) {
        uint64_t most = choose_short(self, stored, RS_MIN(reading->enough, RS_CH_ROWS_PER_QUERY));
        if (!rs_ch_fetch_list(&self->server, &self->chosen, RS_CH_OPS, most, &error)) {
            keep_failure(&self->source, &error);
        }
        rs_ch_hand_over_ops(stored, reading->enough, reading->into);
    }
    struct rs_piece *piece = stored->piece;
    piece->has_unread = rs_ch_has_unread(stored) && self->source.failure == NULL;
    if (rs_ch_has_unread(stored) && !piece->has_unread) {
        /* Its state is ahead of its operations, so it is taken back until a poll has read the row again. */
        rs_rank_free(piece->in_flight);
        piece->in_flight = NULL;
        piece->rank->exit_ns = piece->rank->alive_ns = RS_NO_TIME;
        stored->shipped_ns = stored->alive_ns = RS_NO_TIME;
    }
}

static void read_piece(struct rs_piece *piece, size_t enough, struct rs_rank *into)
{
    struct rs_ch_stored *stored = piece->origin->state;
    struct clickhouse_source *self = (struct clickhouse_source *)stored->owner;
    pthread_mutex_lock(&self->lock);
    bool had_memory = rs_try(read_locked, &(struct reading){self, stored, enough, into});
    self->source.failure = had_memory ? self->source.failure : "out of memory";
    pthread_mutex_unlock(&self->lock);
    if (!had_memory) {
        rs_out_of_memory();
    }
}

static void close_source(struct rs_record_source *source)
{
    struct clickhouse_source *self = (struct clickhouse_source *)source;
    RS_VEC_FOR (stored, &self->all) {
        rs_ch_stored_free(*stored);
    }
    RS_VEC_FREE(&self->all);
    RS_VEC_FREE(&self->chosen);
    rs_map_free(&self->by_id);
    rs_ch_close(&self->server);
}

struct rs_record_source *rs_ch_source(const struct rs_ch_url *url, const struct rs_ch_source_options *options,
                                      struct rs_error *error)
{
    static const struct rs_source_methods finished = {poll_finished, close_source, select_time, NULL, read_piece};
    static const struct rs_source_methods growing = {poll_growing, close_source, select_time, NULL, read_piece};
    struct clickhouse_source *self = rs_alloc(1, sizeof *self);
    *self = (struct clickhouse_source){
        {options->follows ? &growing : &finished}, *options, .lock = PTHREAD_MUTEX_INITIALIZER};
    self->has_schema = rs_ch_open(&self->server, url, error) && rs_ch_check_schema(&self->server, error);
    if (!self->has_schema && !(options->waits && self->server.may_recover)) {
        rs_source_close(&self->source);
        return NULL;
    }
    return &self->source;
}
