#include "clickhouse/fetch/source.h"

#include "base/clock.h"
#include "clickhouse/fetch/lag.h"
#include "clickhouse/fetch/reading.h"
#include "clickhouse/schema.h"
#include "model/strings.h"

#include <inttypes.h>

#define JOBS_SUGGESTED 8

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

static void put_listing_query(struct rs_out *sql, const struct rs_ch_url *url, int64_t since_ns)
{
    rs_printf(sql, "SELECT job, source, max(shipped_ns) FROM `%s`.ranks WHERE shipped_ns >= %" PRId64 " AND job ",
              url->database, since_ns);
    if (url->job != NULL) {
        rs_put(sql, "= ");
        rs_ch_put_literal(sql, url->job);
    } else {
        rs_printf(sql, "GLOBAL IN (SELECT DISTINCT job FROM `%s`.ranks WHERE shipped_ns > %" PRId64 ")", url->database,
                  rs_unix_ns() - RS_CH_RECENT_NS);
    }
    rs_put(sql, " GROUP BY job, source ORDER BY source");
}

static struct rs_ch_stored *stored_with(struct rs_ch_source *self, const char *job, uint64_t id)
{
    size_t place = *rs_map_put(&self->by_id, (struct rs_key){(uintptr_t)job, id}, (int64_t)self->all.count);
    if (place == self->all.count) {
        struct rs_ch_stored *added = *RS_VEC_PUSH(&self->all, rs_alloc(1, sizeof *added));
        *added = (struct rs_ch_stored){
            job, id, &self->source, .shipped_ns = RS_NO_TIME, .alive_ns = RS_NO_TIME, .held_ns = RS_NO_TIME};
    }
    return self->all.items[place];
}

/* Chooses the pieces that have a newer row than was last read. `jobs` becomes the set of those listed. */
static bool list_pieces(struct rs_ch_source *self, struct rs_map *jobs, struct rs_error *error)
{
    struct rs_out sql = {0};
    struct rs_ch_rows rows;
    put_listing_query(&sql, &self->server.url, self->listed_since_ns);
    bool answered = rs_ch_select(&self->server, &sql, &rows, error);
    self->chosen.count = 0;
    while (rs_ch_has_row(&rows)) {
        const char *job = rs_ch_get_text(&rows);
        struct rs_ch_stored *stored = stored_with(self, job, rs_ch_get_number(&rows));
        int64_t shipped_ns = (int64_t)rs_ch_get_number(&rows);
        rows.broken |= job == NULL || shipped_ns < 0 || shipped_ns >= RS_MAX_TIME;
        rs_map_put(jobs, (struct rs_key){.low = (uintptr_t)job}, 0);
        if (shipped_ns > stored->shipped_ns) {
            RS_VEC_PUSH(&self->chosen, stored);
        }
    }
    return answered && rs_ch_rows_were_whole(&self->server, &rows, error);
}

/* A `ship` of a later release may have added to the schema since it was checked. */
static bool update_chosen(struct rs_ch_source *self, struct rs_error *error)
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

/* A rank's last piece says how it ended, however long ago. */
static bool is_needed(const struct rs_ch_source *self, const struct rs_ch_stored *stored, const struct rs_map *jobs)
{
    const struct rs_piece *piece = stored->piece;
    if (rs_map_find(jobs, (struct rs_key){.low = (uintptr_t)stored->job}) == NULL) {
        return false;
    }
    return stored->shipped_ns >= self->listed_since_ns || stored->shipped_ns == RS_NO_TIME ||
           (piece != NULL && piece->is_wanted && (!stored->has_later || piece->has_unread));
}

/* Puts the new pieces in their places. With the `jobs` of a whole listing, it forgets the pieces that are done with. */
static void tidy_list(struct rs_ch_source *self, const struct rs_map *jobs)
{
    bool has_changed = false;
    size_t kept = 0;
    RS_VEC_FOR (stored, &self->all) {
        bool stays = (*stored)->origin != NULL && (jobs == NULL || is_needed(self, *stored, jobs));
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

/* Rows are dated by their own hosts' clocks, so the next listing overlaps this one by more than clocks differ. */
static void narrow_listing(struct rs_ch_source *self)
{
    int64_t newest_ns = 0;
    RS_VEC_FOR (stored, &self->all) {
        newest_ns = RS_MAX(newest_ns, (*stored)->shipped_ns);
    }
    self->listed_since_ns = RS_MAX(self->listed_since_ns, RS_MIN(newest_ns, rs_unix_ns()) - RS_CH_RECENT_NS);
}

static bool find_news(struct rs_ch_source *self, struct rs_error *error)
{
    self->has_schema = self->has_schema || rs_ch_check_schema(&self->server, error);
    if (!self->has_schema) {
        return false;
    }
    struct rs_map jobs = {0};
    bool fine = list_pieces(self, &jobs, error) && update_chosen(self, error);
    int64_t now_ns = rs_monotonic_ns();
    RS_VEC_FOR (stored, &self->chosen) {
        rs_ch_hear_heartbeat(*stored, now_ns);
    }
    tidy_list(self, fine ? &jobs : NULL);
    rs_map_free(&jobs);
    fine = fine && rs_ch_fetch_due_lists(self, error);
    if (fine) {
        narrow_listing(self);
    } else {
        self->answers_since_ns = now_ns;
    }
    if (self->options.waits) {
        rs_ch_hold_heartbeats(&self->all, now_ns, self->answers_since_ns);
    }
    rs_ch_note_lag(&self->all, self->options.follows, &self->source.notes);
    return fine;
}

static bool poll_finished(struct rs_source *source, struct rs_error *error)
{
    struct rs_ch_source *self = (struct rs_ch_source *)source;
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

static bool poll_growing(struct rs_source *source, struct rs_error *error)
{
    if (find_news((struct rs_ch_source *)source, error)) {
        source->failure = NULL;
    } else {
        rs_ch_keep_failure(source, error);
    }
    return true;
}

static void keep_strings(const struct rs_source *source)
{
    const struct rs_ch_source *self = (const struct rs_ch_source *)source;
    RS_VEC_FOR (stored, &self->all) {
        rs_intern_keep((*stored)->job);
        rs_rank_keep_strings((*stored)->fetched);
        rs_rank_keep_strings((*stored)->unfinished);
    }
    rs_map_keep_strings(&self->server.columns);
}

static void close_source(struct rs_source *source)
{
    struct rs_ch_source *self = (struct rs_ch_source *)source;
    RS_VEC_FOR (stored, &self->all) {
        rs_ch_stored_free(*stored);
    }
    RS_VEC_FREE(&self->all);
    RS_VEC_FREE(&self->chosen);
    rs_map_free(&self->by_id);
    rs_ch_close(&self->server);
}

struct rs_source *rs_ch_source_open(const struct rs_ch_url *url, const struct rs_ch_source_options *options,
                                    struct rs_error *error)
{
    static const struct rs_source_methods finished = {poll_finished, close_source, .select = rs_ch_select_time,
                                                      .read = rs_ch_read_piece};
    static const struct rs_source_methods growing = {poll_growing, close_source, .keep_strings = keep_strings,
                                                     .select = rs_ch_select_time, .read = rs_ch_read_piece};
    struct rs_ch_source *self = rs_alloc(1, sizeof *self);
    *self =
        (struct rs_ch_source){{options->follows ? &growing : &finished}, *options, .lock = PTHREAD_MUTEX_INITIALIZER};
    self->has_schema = rs_ch_open(&self->server, url, error) && rs_ch_check_schema(&self->server, error);
    if (!self->has_schema && !(options->waits && self->server.may_recover)) {
        rs_source_close(&self->source);
        return NULL;
    }
    return &self->source;
}
