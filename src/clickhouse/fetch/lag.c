#include "clickhouse/fetch/lag.h"

#include "analyse/finding.h"
#include "base/clock.h"

/* A running rank writes a heartbeat every second, so its host does not ship for this long without one. */
#define SILENT_RANK_NS (3 * RS_SECOND)
/* A whole host is waited for twice the time between its last two arrivals, within these bounds. */
#define SHORTEST_WAIT_NS (3 * RS_CH_RETURN_NS)
#define LONGEST_WAIT_NS (120 * RS_SECOND)

/* A heartbeat's age measures its host's clock only to within seconds, so a smaller difference is taken for none. */
#define CLOCK_TOLERANCE_NS (10 * RS_SECOND)

void rs_ch_hear_heartbeat(struct rs_ch_stored *stored, int64_t now_ns)
{
    int64_t alive_ns = stored->piece != NULL ? stored->piece->rank->alive_ns : RS_NO_TIME;
    if (alive_ns > stored->alive_ns) {
        bool is_first = stored->alive_ns == RS_NO_TIME;
        stored->delay_ns = is_first ? now_ns - alive_ns : RS_MIN(stored->delay_ns, now_ns - alive_ns);
        stored->period_ns = is_first ? 0 : now_ns - stored->heard_ns;
        stored->heard_ns = now_ns;
        stored->alive_ns = alive_ns;
    }
}

static bool is_running(const struct rs_ch_stored *stored)
{
    return stored->alive_ns != RS_NO_TIME && stored->piece->rank->exit_ns == RS_NO_TIME;
}

static int64_t *latest_of(struct rs_map *times, const struct rs_ch_stored *stored, int64_t initial_ns)
{
    return rs_map_put(times, (struct rs_key){.low = (uintptr_t)stored->job}, initial_ns);
}

/* What turns the rank's times into the monotonic clock's. `own_ns` does that for this host's wall clock. */
static int64_t offset_of(const struct rs_ch_stored *stored, int64_t own_ns)
{
    bool agrees = stored->delay_ns > own_ns - CLOCK_TOLERANCE_NS && stored->delay_ns < own_ns + CLOCK_TOLERANCE_NS;
    return agrees ? own_ns : stored->delay_ns;
}

static int64_t *last_heard_on_host(struct rs_map *hosts, const struct rs_ch_stored *stored)
{
    return rs_map_put(hosts, (struct rs_key){(uintptr_t)stored->job, (uintptr_t)stored->piece->rank->who.host}, 0);
}

static void find_watermarks(const rs_ch_stored_list *all, int64_t now_ns, int64_t answers_since_ns, int64_t own_ns,
                            struct rs_map *watermarks)
{
    struct rs_map hosts = {0};
    RS_VEC_FOR (stored, all) {
        if ((*stored)->piece != NULL) {
            int64_t *heard_ns = last_heard_on_host(&hosts, *stored);
            *heard_ns = RS_MAX(*heard_ns, (*stored)->heard_ns);
        }
    }
    RS_VEC_FOR (place, all) {
        const struct rs_ch_stored *stored = *place;
        int64_t wait_ns = RS_MIN(RS_MAX(2 * stored->period_ns, SHORTEST_WAIT_NS), LONGEST_WAIT_NS);
        if (is_running(stored) && !stored->has_later && now_ns < RS_MAX(stored->heard_ns, answers_since_ns) + wait_ns &&
            *last_heard_on_host(&hosts, stored) < stored->heard_ns + SILENT_RANK_NS) {
            int64_t *watermark_ns = latest_of(watermarks, stored, now_ns);
            *watermark_ns = RS_MIN(*watermark_ns, stored->alive_ns + offset_of(stored, own_ns));
        }
    }
    rs_map_free(&hosts);
}

void rs_ch_hold_heartbeats(const rs_ch_stored_list *all, int64_t now_ns, int64_t answers_since_ns)
{
    struct rs_map watermarks = {0};
    int64_t own_ns = rs_monotonic_ns() - rs_unix_ns();
    find_watermarks(all, now_ns, answers_since_ns, own_ns, &watermarks);
    RS_VEC_FOR (place, all) {
        struct rs_ch_stored *stored = *place;
        if (is_running(stored)) {
            int64_t held_ns =
                RS_MIN(stored->alive_ns, *latest_of(&watermarks, stored, now_ns) - offset_of(stored, own_ns));
            held_ns = RS_MAX(held_ns, stored->held_ns);
            stored->piece->has_news |= held_ns != stored->held_ns;
            stored->piece->rank->alive_ns = stored->held_ns = held_ns;
        }
    }
    rs_map_free(&watermarks);
}

/* It was alive when it was last shipped, and that is long before the job's last record. */
static bool may_lag(const struct rs_ch_stored *stored, int64_t job_last_ns)
{
    int64_t last_ns = stored->span.last_ns;
    return last_ns != RS_NO_TIME && stored->piece->rank->exit_ns == RS_NO_TIME && stored->shipped_ns >= last_ns &&
           stored->shipped_ns < last_ns + RS_CH_SILENCE_NS && stored->shipped_ns + RS_CH_SILENCE_NS < job_last_ns;
}

void rs_ch_note_lag(const rs_ch_stored_list *all, bool follows, struct rs_job *notes)
{
    struct rs_map ends = {0};
    RS_VEC_FOR (stored, all) {
        int64_t *last_ns = latest_of(&ends, *stored, RS_NO_TIME);
        *last_ns = RS_MAX(*last_ns, (*stored)->span.last_ns);
    }
    rs_rank_set loading = {0};
    rs_rank_set lagging = {0};
    RS_VEC_FOR (place, all) {
        const struct rs_ch_stored *stored = *place;
        if (stored->piece != NULL && !stored->has_later &&
            (stored->is_whole ? may_lag(stored, *latest_of(&ends, stored, RS_NO_TIME)) : !follows)) {
            rs_rank_set_add(stored->is_whole ? &lagging : &loading, stored->piece->rank->who.rank);
        }
    }
    if (loading.count > 0) {
        rs_job_note(notes, RS_NOTE_DOUBT, "`ship` has not finished loading %s",
                    rs_show_ranks(loading.items, loading.count));
    }
    if (lagging.count > 0) {
        rs_job_note(notes, RS_NOTE_DOUBT,
                    "the shipping of %s stopped while the job went on: either the host is down, or only `ship` is",
                    rs_show_ranks(lagging.items, lagging.count));
    }
    RS_VEC_FREE(&loading);
    RS_VEC_FREE(&lagging);
    rs_map_free(&ends);
}
