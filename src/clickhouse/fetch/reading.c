#include "clickhouse/fetch/reading.h"

#include "base/intern.h"
#include "clickhouse/fetch/lists.h"
#include "source/samples.h"

/* The server reads thousands of a piece's rows to give any, so about this many operations in all are fetched ahead. */
#define OPS_AHEAD ((uint64_t)1 << 21)
/* A follower reads at least so many of a rank's last rows of each kind, so that a hung job shows what led up to it. */
#define LEAST_RECENT_ROWS ((uint64_t)1024)

/* What follows the colon varies from try to try, as in how long a connection took to fail. */
static bool is_same_trouble(const char *known, const char *message)
{
    const char *detail = strstr(message, ": ");
    return known != NULL && strncmp(known, message, detail != NULL ? (size_t)(detail - message) : strlen(message)) == 0;
}

void rs_ch_keep_failure(struct rs_source *source, const struct rs_error *error)
{
    source->failure = is_same_trouble(source->failure, error->message) ? source->failure : rs_intern(error->message);
    rs_job_note(&source->notes, RS_NOTE_DOUBT, "%s", source->failure);
}

static bool is_of_ranks(size_t list)
{
    return list == RS_CH_OPS || rs_kinds[list].owner == RS_OF_RANK;
}

/* What says which run a piece is of, or must be there to be aligned, cannot wait for the time to be selected. */
static bool is_due(const struct rs_ch_source *self, const struct rs_ch_stored *stored, size_t list)
{
    if (!is_of_ranks(list)) {
        return true;
    }
    bool is_selected = !self->options.skims || stored->is_selected;
    return stored->piece != NULL && (!stored->is_segment || (list != RS_CH_OPS && is_selected));
}

static void bound_samples(struct rs_ch_source *self, struct rs_ch_stored *stored, size_t list)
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

bool rs_ch_fetch_due_lists(struct rs_ch_source *self, struct rs_error *error)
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

/* Chooses those that are to be selected for the same time as the first of them, and gives that time. */
static struct rs_span choose_unselected(struct rs_ch_source *self)
{
    struct rs_span wanted = RS_NO_SPAN;
    struct rs_span held = RS_NO_SPAN;
    self->chosen.count = 0;
    RS_VEC_FOR (stored, &self->all) {
        const struct rs_piece *piece = (*stored)->piece;
        if ((*stored)->is_segment && !(*stored)->is_selected && piece != NULL && piece->is_wanted &&
            (self->chosen.count == 0 || memcmp(&piece->wanted, &wanted, sizeof wanted) == 0)) {
            wanted = piece->wanted;
            rs_span_join(&held, piece->span);
            RS_VEC_PUSH(&self->chosen, *stored);
        }
    }
    /* No quota bounds what the server holds of a job. */
    int64_t reach_ns = RS_MAX(RS_MIN(self->options.window_ns, RS_MAX_TIME), RS_CH_RECENT_NS);
    if (self->options.follows && wanted.first_ns == RS_NO_TIME && held.last_ns > held.first_ns + reach_ns) {
        wanted.first_ns = held.last_ns - reach_ns;
    }
    return wanted;
}

static void finish_selecting(const struct rs_ch_source *self, struct rs_ch_stored *stored)
{
    for (size_t list = 0; self->options.follows && !stored->has_later && list < RS_CH_LISTS; list++) {
        struct rs_ch_unfetched *unfetched = &stored->lists[list];
        if (is_of_ranks(list)) {
            unfetched->next = RS_MIN(unfetched->next, unfetched->end - RS_MIN(unfetched->end, LEAST_RECENT_ROWS));
        }
    }
    const struct rs_ch_unfetched *ops = &stored->lists[RS_CH_OPS];
    if (!self->options.follows) {
        stored->piece->op_count = ops->end - RS_MIN(ops->next, ops->end) + stored->aborted_count;
    }
    stored->piece->has_unread = rs_ch_has_unread(stored);
    stored->is_selected = true;
}

static bool select_chosen(struct rs_ch_source *self, struct rs_span wanted, struct rs_error *error)
{
    bool is_narrow = wanted.first_ns != RS_NO_TIME || wanted.last_ns != RS_NO_TIME;
    for (size_t list = 0; is_narrow && list < RS_CH_LISTS; list++) {
        if (is_of_ranks(list) && !rs_ch_narrow_list(&self->server, &self->chosen, list, wanted, error)) {
            return false;
        }
    }
    RS_VEC_FOR (stored, &self->chosen) {
        finish_selecting(self, *stored);
    }
    return rs_ch_fetch_due_lists(self, error);
}

void rs_ch_select_time(struct rs_source *source)
{
    struct rs_ch_source *self = (struct rs_ch_source *)source;
    struct rs_error error;
    while (source->failure == NULL) {
        struct rs_span wanted = choose_unselected(self);
        if (self->chosen.count == 0) {
            return;
        }
        if (!select_chosen(self, wanted, &error)) {
            rs_ch_keep_failure(source, &error);
        }
    }
}

/* Chooses the piece, and every other that is being read and would not last that long, and gives how many to fetch. */
static uint64_t choose_short(struct rs_ch_source *self, struct rs_ch_stored *first, size_t enough)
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

struct piece_read {
    struct rs_ch_source *self;
    struct rs_ch_stored *stored;
    size_t enough;
    struct rs_rank *into;
};

static void read_locked(void *argument)
{
    const struct piece_read *reading = argument;
    struct rs_ch_source *self = reading->self;
    struct rs_ch_stored *stored = reading->stored;
    struct rs_error error;
    rs_ch_hand_over_ops(stored, reading->enough, reading->into);
    while (reading->into->ops.count < reading->enough && rs_ch_has_unread(stored) && self->source.failure == NULL) {
        uint64_t most = choose_short(self, stored, RS_MIN(reading->enough, RS_CH_ROWS_PER_QUERY));
        if (!rs_ch_fetch_list(&self->server, &self->chosen, RS_CH_OPS, most, &error)) {
            rs_ch_keep_failure(&self->source, &error);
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
        self->listed_since_ns = 0;
        stored->shipped_ns = stored->alive_ns = RS_NO_TIME;
    }
}

void rs_ch_read_piece(struct rs_piece *piece, size_t enough, struct rs_rank *into)
{
    struct rs_ch_stored *stored = piece->origin->state;
    struct rs_ch_source *self = (struct rs_ch_source *)stored->owner;
    pthread_mutex_lock(&self->lock);
    bool had_memory = rs_try(read_locked, &(struct piece_read){self, stored, enough, into});
    self->source.failure = had_memory ? self->source.failure : "out of memory";
    pthread_mutex_unlock(&self->lock);
    if (!had_memory) {
        rs_out_of_memory();
    }
}
