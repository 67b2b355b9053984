#include "analyse/cause/tally.h"

#include "analyse/stack.h"
#include "base/intern.h"

#include <math.h>

#define FETCHER_FILE "/_utils/fetch.py"

typedef RS_VEC(struct rs_span) spans;

struct counting {
    struct rs_sample_tally tally;
    struct rs_map row_places;
    RS_VEC(struct rs_stack_signs) signs;
    struct rs_map sign_places;
};

static struct rs_stack_signs signs_of(struct counting *counting, const char *stack)
{
    size_t place = (size_t)*rs_map_put(&counting->sign_places, (struct rs_key){.low = (uintptr_t)stack},
                                       (int64_t)counting->signs.count);
    if (place == counting->signs.count) {
        RS_VEC_PUSH(&counting->signs, rs_stack_signs(stack));
    }
    return counting->signs.items[place];
}

static int by_start(const void *a, const void *b)
{
    return RS_COMPARE(((const struct rs_span *)a)->first_ns, ((const struct rs_span *)b)->first_ns);
}

static int against_span(const void *ns, const void *span)
{
    const struct rs_span *bounds = span;
    return (*(const int64_t *)ns > bounds->last_ns) - (*(const int64_t *)ns < bounds->first_ns);
}

/* A collection has no frame of its own. */
static spans find_collections(const struct rs_view *view)
{
    spans found = {0};
    RS_VEC_FOR (activity, &view->rank->activities) {
        if (activity->kind == RS_ACTIVITY_GARBAGE_COLLECTION &&
            rs_view_overlap(view, activity->start_ns, activity->end_ns) > 0) {
            RS_VEC_PUSH(&found, (struct rs_span){activity->start_ns, activity->end_ns});
        }
    }
    RS_VEC_SORT(&found, by_start);
    return found;
}

/* The sampler records the GIL's holder right after the main thread. */
static const struct rs_sample *gil_holder_beside(const struct rs_rank *rank, const struct rs_sample *sample)
{
    const struct rs_sample *next = sample + 1;
    bool holds = next < rank->samples.items + rank->samples.count && next->ns == sample->ns &&
                 next->role == RS_THREAD_OTHER && next->gil == RS_GIL_HELD && next->stack != NULL;
    return holds && rs_may_await_gil(sample) ? next : NULL;
}

/* A lock may be all that it waits for, unless the holder sleeps with the GIL, or is the thread that it is starting. */
static bool wants_gil(const struct rs_stack_signs *signs, const struct rs_sample *holder)
{
    bool is_kept = signs->starts_thread || (holder->thread_state == RS_THREAD_SLEEPING && !rs_is_blocked(holder));
    return signs->purpose == RS_DOING_UNKNOWN &&
           (signs->inner == RS_DOING_UNKNOWN || (signs->inner == RS_DOING_LOCK && is_kept));
}

static void add(struct counting *counting, struct rs_tally_row news)
{
    struct rs_sample_tally *tally = &counting->tally;
    struct rs_key key = {news.doing << 1 | news.is_running, (uintptr_t)news.stack};
    size_t place = (size_t)*rs_map_put(&counting->row_places, key, (int64_t)tally->rows.count);
    if (place == tally->rows.count) {
        RS_VEC_PUSH(&tally->rows, news);
    } else {
        rs_counts_add(&tally->rows.items[place].counts, news.counts);
        tally->rows.items[place].blocked += news.blocked;
    }
    rs_counts_add(&tally->by_doing[news.doing], news.counts);
    rs_counts_add(&tally->totals, news.counts);
}

static void count_view(struct counting *counting, const struct rs_view *view, struct rs_counts one)
{
    spans collections = find_collections(view);
    /* Before its first operation a rank is taken to have one, which claims less of what it does. */
    bool has_gpu = view->rank->ops.count == 0 || rs_rank_has_gpu(view->rank);
    RS_VEC_FOR (sample, &view->rank->samples) {
        if (sample->role != RS_THREAD_MAIN || !rs_view_has(view, sample->ns)) {
            continue;
        }
        struct rs_stack_signs signs = signs_of(counting, sample->stack);
        const struct rs_sample *holder = gil_holder_beside(view->rank, sample);
        bool is_held_up = holder != NULL && wants_gil(&signs, holder);
        const struct rs_sample *shown = is_held_up ? holder : sample;
        signs = is_held_up ? signs_of(counting, holder->stack) : signs;
        bool collects = collections.count > 0 && bsearch(&sample->ns, collections.items, collections.count,
                                                         sizeof *collections.items, against_span) != NULL;
        enum rs_doing doing = collects ? RS_DOING_COLLECTING : rs_doing_of(shown, &signs, has_gpu);
        add(counting, (struct rs_tally_row){shown->stack, doing, one, one.own > 0 && rs_is_blocked(shown),
                                            signs.awaits_input, shown->thread_state == RS_THREAD_RUNNING});
    }
    RS_VEC_FREE(&collections);
}

struct rs_sample_tally rs_tally_samples(const struct rs_comparison *comparison)
{
    struct counting counting = {0};
    RS_VEC_FOR (view, &comparison->subjects) {
        count_view(&counting, view, (struct rs_counts){.own = 1});
    }
    RS_VEC_FOR (view, &comparison->peers) {
        count_view(&counting, view, (struct rs_counts){.peers = 1});
    }
    rs_map_free(&counting.row_places);
    rs_map_free(&counting.sign_places);
    RS_VEC_FREE(&counting.signs);
    return counting.tally;
}

struct rs_sample_tally rs_tally_asleep(const struct rs_sample_tally *tally)
{
    struct rs_sample_tally asleep = {.totals = tally->totals};
    RS_VEC_FOR (row, &tally->rows) {
        if (!row->is_running) {
            RS_VEC_PUSH(&asleep.rows, *row);
            rs_counts_add(&asleep.by_doing[row->doing], row->counts);
        }
    }
    return asleep;
}

void rs_tally_free(struct rs_sample_tally *tally)
{
    RS_VEC_FREE(&tally->rows);
}

/* What one sample of the peers counts for among the subjects'. */
static double peer_weight(const struct rs_sample_tally *tally)
{
    return tally->totals.own / fmax(tally->totals.peers, 1);
}

double rs_tally_excess(const struct rs_sample_tally *tally, struct rs_counts counts)
{
    return counts.own - counts.peers * peer_weight(tally);
}

double rs_tally_noise(const struct rs_sample_tally *tally, struct rs_counts counts)
{
    return sqrt(counts.own + counts.peers * pow(peer_weight(tally), 2));
}

/* The root of the G statistic, which unlike the normal approximation holds where the peers have no sample. */
double rs_tally_sigmas(const struct rs_sample_tally *tally, struct rs_counts counts)
{
    if (rs_tally_excess(tally, counts) <= 0 || tally->totals.peers == 0) {
        return 0;
    }
    double share = (counts.own + counts.peers) / (tally->totals.own + tally->totals.peers);
    double own = counts.own * log(counts.own / (share * tally->totals.own));
    double peers = counts.peers > 0 ? counts.peers * log(counts.peers / (share * tally->totals.peers)) : 0;
    return sqrt(fmax(2 * (own + peers), 0));
}

const char *rs_worker_stack(const struct rs_view *view)
{
    const char *stack = NULL;
    struct rs_map counts = {0};
    int64_t most = 0;
    RS_VEC_FOR (sample, &view->rank->samples) {
        if (sample->role == RS_THREAD_CHILD && rs_view_has(view, sample->ns) && sample->stack != NULL &&
            strstr(sample->stack, FETCHER_FILE) != NULL) {
            const char *line = rs_intern(rs_stack_from_user_code(sample->stack));
            int64_t count = ++*rs_map_put(&counts, (struct rs_key){.low = (uintptr_t)line}, 0);
            stack = count >= most ? line : stack;
            most = RS_MAX(most, count);
        }
    }
    rs_map_free(&counts);
    return stack;
}
