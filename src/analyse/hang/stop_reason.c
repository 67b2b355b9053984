#include "analyse/hang/stop_reason.h"

#include "analyse/hang/presume.h"
#include "analyse/hang/thresholds.h"

/* What the ranks of one host have in common. */
struct host_counts {
    int32_t ranks;
    int32_t silent;   /* their records end early */
    int32_t vanished; /* the same, with no ending, before they had waited for anyone */
    int32_t dead;
    int32_t cut_short; /* they outlived their records by no more than a page cache holds */
};

struct hosts {
    RS_VEC(struct host_counts) all;
    uint32_t *indexes; /* by slot. A rank whose host is not named has one to itself. */
};

static struct hosts list_hosts(const struct rs_snapshot *snapshot)
{
    struct hosts hosts = {.indexes = rs_alloc(snapshot->rank_count, sizeof *hosts.indexes)};
    struct rs_map known = {0};
    for (int32_t slot = 0; slot < snapshot->rank_count; slot++) {
        const char *name = snapshot->states[slot].rank->who.host;
        struct rs_key key = {(uintptr_t)name, name == NULL ? (uint64_t)slot : 0};
        hosts.indexes[slot] = (uint32_t)*rs_map_put(&known, key, (int64_t)hosts.all.count);
        if (hosts.indexes[slot] == hosts.all.count) {
            RS_VEC_PUSH(&hosts.all, (struct host_counts){0});
        }
        hosts.all.items[hosts.indexes[slot]].ranks++;
    }
    rs_map_free(&known);
    return hosts;
}

static struct host_counts *host_of(const struct hosts *hosts, const struct rs_snapshot *snapshot,
                                   const struct rs_rank_state *state)
{
    return &hosts->all.items[hosts->indexes[state - snapshot->states]];
}

static int64_t clock_error(const struct rs_clock *clock)
{
    return clock->aligned ? clock->error_ns : RS_UNALIGNED_CLOCK_ERROR_NS;
}

/* The start of the queue's last collective that cannot have finished without every member, or RS_NO_TIME. */
static int64_t last_joint_start(const struct rs_snapshot *snapshot, const struct rs_call_queue *queue)
{
    for (size_t i = queue->direction == RS_DIRECTION_NONE ? queue->calls.count : 0; i-- > 0;) {
        const struct rs_op *op = queue->calls.items[i].op;
        if (queue->calls.items[i].progress == RS_PROGRESS_FINISHED && rs_kind_synchronises(op->kind) &&
            rs_op_is_placed(op) &&
            !rs_end_is_doubtful(snapshot->states[queue->slot].rank, op, snapshot->hang_after_ns)) {
            return op->start_ns;
        }
    }
    return RS_NO_TIME;
}

/* For each communicator, until when all its members were surely alive, on the common clock. The caller frees it. */
static int64_t *find_proofs_of_life(const struct rs_snapshot *snapshot)
{
    int64_t *alive_ns = rs_alloc(snapshot->job->comms.count, sizeof *alive_ns);
    for (size_t comm = 0; comm < snapshot->job->comms.count; comm++) {
        alive_ns[comm] = RS_NO_TIME;
    }
    RS_VEC_FOR (queue, &snapshot->queues) {
        const struct rs_clock *clock = &snapshot->states[queue->slot].clock;
        int64_t start_ns = rs_common_time(clock, last_joint_start(snapshot, queue));
        if (start_ns != RS_NO_TIME) {
            alive_ns[queue->comm] = RS_MAX(alive_ns[queue->comm], start_ns - clock_error(clock));
        }
    }
    return alive_ns;
}

/* For how long after the end of its record the rank surely took part in collectives. */
static int64_t unrecorded_life(const struct rs_rank_state *state, const int64_t *alive_ns)
{
    if (state->seen_ns == RS_NO_TIME || state->rank->exit_ns != RS_NO_TIME) {
        return 0;
    }
    int64_t gone_ns = rs_common_time(&state->clock, state->seen_ns) + clock_error(&state->clock);
    int64_t until_ns = gone_ns;
    RS_VEC_FOR (joined, &state->rank->comms) {
        until_ns = RS_MAX(until_ns, joined->comm == RS_NO_COMM ? gone_ns : alive_ns[joined->comm]);
    }
    return until_ns - gone_ns;
}

/* Whether its heartbeats may only have been lost. They go on while recording is overloaded or off. */
static bool has_damaged_end(const struct rs_rank_state *state)
{
    RS_VEC_FOR (gap, &state->rank->gaps) {
        bool is_last = gap->to_ns == RS_NO_TIME || gap->to_ns >= state->seen_ns;
        if (is_last && gap->cause != RS_GAP_OVERLOAD && gap->cause != RS_GAP_OFF && gap->cause != RS_GAP_ROTATED) {
            return true;
        }
    }
    return false;
}

/* For how long it had made no progress when last seen. One with no call on record is taken to be as old as the wait. */
static int64_t idle_time(const struct rs_snapshot *snapshot, const struct rs_rank_state *state)
{
    int64_t stall_ns = rs_rank_stall(snapshot, state);
    return stall_ns != RS_UNKNOWN ? stall_ns : snapshot->standstill.wait_ns - state->silent_ns;
}

/* Whether its record ends before the waiting ranks', by more than heartbeats and their own scatter explain. */
static bool ends_early(const struct rs_snapshot *snapshot, const struct rs_rank_state *state)
{
    int64_t margin_ns = RS_MIN(RS_MISSED_HEARTBEATS_NS + snapshot->standstill.end_spread_ns, RS_HEARTBEAT_SPREAD_NS);
    if (idle_time(snapshot, state) >= RS_SLOW_HEARTBEATS_AFTER_NS) {
        margin_ns = RS_HEARTBEAT_SPREAD_NS;
    }
    return state->silent_ns > RS_MIN(margin_ns, snapshot->hang_after_ns / 2);
}

/* Whether it was gone by the time that the last rank stopped. One that went later was ended by the hang. */
static bool went_before_standstill(const struct rs_snapshot *snapshot, const struct rs_rank_state *state)
{
    return state->silent_ns > snapshot->standstill.complete_ns / 2 &&
           state->silent_ns >= snapshot->standstill.complete_ns - RS_HEARTBEAT_SPREAD_NS;
}

/*
 * A process can take seconds to exit. If it waited for nobody meanwhile, it did not go because of the hang. Where the
 * whole host falls silent together, though, its files may only be late.
 */
static bool went_while_idle(const struct rs_snapshot *snapshot, const struct rs_rank_state *state,
                            const struct host_counts *host)
{
    bool is_alone = host->ranks == 1 || !state->host_ends_early || state->ending.kind == RS_ENDING_ORDERLY;
    bool is_soon =
        idle_time(snapshot, state) < snapshot->hang_after_ns / 2 || state->silent_ns > snapshot->standstill.wait_ns / 2;
    return !rs_rank_is_waiting(state) && is_alone && is_soon;
}

static enum rs_stop_reason reason_from_heartbeats(const struct rs_snapshot *snapshot, const struct rs_rank_state *state,
                                                  const struct host_counts *host)
{
    const struct rs_standstill *standstill = &snapshot->standstill;
    bool is_early = ends_early(snapshot, state);
    bool is_unexplained = state->ending.kind == RS_ENDING_UNKNOWN || state->ending.kind == RS_ENDING_ORDERLY;
    if (is_early && is_unexplained && !has_damaged_end(state) &&
        (went_before_standstill(snapshot, state) || went_while_idle(snapshot, state, host))) {
        bool long_before = state->silent_ns - standstill->wait_ns > RS_MAX(standstill->timer_ns, RS_ODD_WAIT_NS);
        return long_before ? RS_STOP_GONE_BEFORE : RS_STOP_GONE;
    }
    int64_t stall_ns = rs_rank_stall(snapshot, state);
    bool was_seen_late = !is_early || state->silent_ns <= standstill->wait_ns / 2;
    bool has_just_moved = stall_ns != RS_UNKNOWN && stall_ns < standstill->timer_ns / 2;
    /* A rank whose call ended in an error was not getting anywhere. */
    return was_seen_late && has_just_moved && !state->has_aborted ? RS_STOP_BUSY : RS_STOP_NONE;
}

static void judge_heartbeats(struct rs_snapshot *snapshot, struct hosts *hosts)
{
    RS_FOR_EACH_STATE (state, snapshot) {
        host_of(hosts, snapshot, state)->silent += ends_early(snapshot, state);
    }
    int64_t *alive_ns = find_proofs_of_life(snapshot);
    RS_FOR_EACH_STATE (state, snapshot) {
        struct host_counts *host = host_of(hosts, snapshot, state);
        state->host_ends_early = host->silent == host->ranks;
        state->stop_reason = reason_from_heartbeats(snapshot, state, host);
        if (state->stop_reason != RS_STOP_GONE && state->stop_reason != RS_STOP_GONE_BEFORE) {
            continue;
        }
        int64_t lost_ns = unrecorded_life(state, alive_ns);
        if (lost_ns > RS_HEARTBEAT_SPREAD_NS) {
            state->stop_reason = RS_STOP_UNRECORDED;
            host->cut_short += lost_ns <= RS_PAGE_CACHE_LOSS_NS;
        }
        host->dead += state->stop_reason == RS_STOP_GONE;
        host->vanished += state->ending.kind == RS_ENDING_UNKNOWN;
    }
    free(alive_ns);
}

/* A crash takes with it whatever its host had not yet written out, so each of its records may end at another time. */
static void find_crashed_hosts(struct rs_snapshot *snapshot, const struct hosts *hosts)
{
    RS_FOR_EACH_STATE (state, snapshot) {
        const struct host_counts *host = host_of(hosts, snapshot, state);
        if (state->rank->who.host != NULL && host->cut_short > 0 && host->vanished == host->ranks &&
            host->dead + host->cut_short == host->ranks) {
            state->stop_reason = host->dead > 0 ? RS_STOP_GONE : RS_STOP_HOST_LOST;
        }
    }
}

/* A death breaks connections and alerts the launcher, so that its neighbours soon follow. */
static bool followed(const struct rs_snapshot *snapshot, const struct hosts *hosts, const struct rs_rank_state *state,
                     const struct rs_rank_state *first)
{
    int64_t later_ns = first->silent_ns - state->silent_ns;
    if (!rs_rank_is_waiting(state)) {
        /* Ranks that finish their work exit in their own time, as a pipeline's stages do. */
        bool both_exited = state->ending.kind == RS_ENDING_ORDERLY && first->ending.kind == RS_ENDING_ORDERLY;
        return !both_exited && later_ns > RS_HEARTBEAT_SPREAD_NS &&
               host_of(hosts, snapshot, state) == host_of(hosts, snapshot, first);
    }
    bool has_waited = RS_MIN(later_ns, rs_rank_stall(snapshot, state)) > RS_MISSED_HEARTBEATS_NS;
    return has_waited || later_ns > RS_HEARTBEAT_SPREAD_NS;
}

static bool has_given_up(const struct rs_rank_state *state)
{
    return state->has_aborted || (rs_rank_is_waiting(state) && state->rank->exit_ns != RS_NO_TIME);
}

static void spare_later_deaths(struct rs_snapshot *snapshot, const struct hosts *hosts)
{
    const struct rs_rank_state *first = NULL;
    bool one_went_by_itself = false;
    RS_FOR_EACH_STATE (state, snapshot) {
        if (state->stop_reason == RS_STOP_GONE && host_of(hosts, snapshot, state)->cut_short == 0) {
            first = first == NULL || state->silent_ns > first->silent_ns ? state : first;
            one_went_by_itself |= !has_given_up(state);
        }
    }
    RS_FOR_EACH_STATE (state, snapshot) {
        if (first != NULL && state->stop_reason == RS_STOP_GONE && host_of(hosts, snapshot, state)->cut_short == 0 &&
            ((one_went_by_itself && has_given_up(state)) || followed(snapshot, hosts, state, first))) {
            state->stop_reason = rs_rank_is_waiting(state) ? RS_STOP_NONE : RS_STOP_BUSY;
        }
    }
}

static int64_t ending_time(const struct rs_rank_state *state)
{
    return rs_common_time(&state->clock, state->ending.ns != RS_NO_TIME ? state->ending.ns : state->seen_ns);
}

/* Whether it ended in that way for no reason that the waiting gives: a timeout, or a hang that was long under way. */
static bool failed_by_itself(const struct rs_snapshot *snapshot, const struct rs_rank_state *state,
                             enum rs_ending_kind kind)
{
    if (state->ending.kind != kind || !rs_rank_is_waiting(state)) {
        return state->ending.kind == kind;
    }
    if (kind == RS_ENDING_UNCLEAR && state->has_aborted && snapshot->endings.was_cancelled) {
        return false;
    }
    int64_t limit_ns = kind == RS_ENDING_OWN ? snapshot->hang_after_ns / 2 : RS_MIN_TIMEOUT_NS;
    /* A launcher reports a death only when it has stopped the rest, so heartbeats date it better. */
    bool is_dated_late =
        state->ending.failure == NULL && rs_last_heartbeat(state->rank) >= state->moved_ns && !has_damaged_end(state);
    int64_t ended_ns = is_dated_late ? RS_MIN(state->ending.ns, state->seen_ns) : state->ending.ns;
    return ended_ns == RS_NO_TIME || state->moved_ns == RS_NO_TIME || ended_ns - state->moved_ns < limit_ns;
}

/* Gives the first rank to fail in that way, or NULL, and marks it with those that failed alike or at the same time. */
static const struct rs_rank_state *mark_failures(struct rs_snapshot *snapshot, enum rs_ending_kind kind,
                                                 enum rs_stop_reason reason)
{
    const struct rs_rank_state *first = NULL;
    RS_FOR_EACH_STATE (state, snapshot) {
        if (failed_by_itself(snapshot, state, kind) && (first == NULL || ending_time(state) < ending_time(first))) {
            first = state;
        }
    }
    if (first == NULL) {
        return NULL;
    }
    RS_FOR_EACH_STATE (state, snapshot) {
        bool is_own = failed_by_itself(snapshot, state, kind);
        bool is_alike =
            (is_own || state->ending.failure != NULL) && rs_endings_are_alike(&state->ending, &first->ending);
        if (is_alike || (is_own && ending_time(state) <= ending_time(first) + RS_HEARTBEAT_SPREAD_NS)) {
            state->stop_reason = reason;
        }
    }
    return first;
}

/* A rank that times out closes its connections before it reports that, so its peers' errors may come first. */
static int64_t error_time(const struct rs_rank_state *state)
{
    return ending_time(state) - (state->ending.kind == RS_ENDING_TIMED_OUT ? RS_HEARTBEAT_SPREAD_NS : 0);
}

static const struct rs_rank_state *first_comm_error(const struct rs_snapshot *snapshot)
{
    const struct rs_rank_state *first = NULL;
    RS_FOR_EACH_STATE (state, snapshot) {
        if (rs_ending_is_comm_error(&state->ending) && (first == NULL || error_time(state) < error_time(first))) {
            first = state;
        }
    }
    return first;
}

static bool vanished_before(const struct rs_rank_state *state, const struct rs_rank_state *other)
{
    return state->ending.kind == RS_ENDING_UNKNOWN &&
           rs_common_time(&state->clock, state->seen_ns) <= ending_time(other);
}

/*
 * A connection broke, so the rank at its other end had exited or was dead. A rank that the launcher killed just
 * afterwards can look the same, so a silent one is marked only if there is no other.
 */
static void mark_lost_peers(struct rs_snapshot *snapshot, const struct rs_rank_state *reporter)
{
    int32_t vanished = 0;
    RS_FOR_EACH_STATE (state, snapshot) {
        vanished += vanished_before(state, reporter);
    }
    RS_FOR_EACH_STATE (state, snapshot) {
        bool had_left = state->ending.kind == RS_ENDING_ORDERLY && !state->has_aborted;
        if (had_left || (vanished == 1 && vanished_before(state, reporter))) {
            state->stop_reason = RS_STOP_GONE;
        }
    }
}

static void judge_endings(struct rs_snapshot *snapshot)
{
    if (mark_failures(snapshot, RS_ENDING_OWN, RS_STOP_FAILED) != NULL) {
        return;
    }
    const struct rs_rank_state *first = first_comm_error(snapshot);
    snapshot->first_error = first != NULL ? first->ending.kind : RS_ENDING_UNKNOWN;
    if (snapshot->first_error == RS_ENDING_TIMED_OUT) {
        return;
    }
    const struct rs_rank_state *crashed = mark_failures(snapshot, RS_ENDING_UNCLEAR, RS_STOP_CRASHED);
    if (snapshot->endings.was_cancelled) {
        return;
    }
    if (crashed == NULL && first != NULL) {
        mark_lost_peers(snapshot, first);
    } else if (crashed != NULL && crashed->has_aborted && first == NULL) {
        /* The program may have wrapped the error of a broken connection in its own. */
        mark_lost_peers(snapshot, crashed);
    }
}

static bool launchers_record_endings(const struct rs_job *job)
{
    RS_VEC_FOR (termination, &job->terminations) {
        if (termination->role == RS_PROCESS_WORKER) {
            return true;
        }
    }
    return false;
}

/*
 * A launcher kills a host's other ranks as soon as one crashes, so going together is not enough. The host's files must
 * also lack their last seconds, or its launcher must have said nothing where the other hosts' did.
 */
static void mark_hosts_down(struct rs_snapshot *snapshot, struct hosts *hosts)
{
    RS_VEC_FOR (host, &hosts->all) {
        host->dead = 0;
    }
    RS_FOR_EACH_STATE (state, snapshot) {
        bool is_gone = state->stop_reason == RS_STOP_GONE || state->stop_reason == RS_STOP_HOST_LOST;
        host_of(hosts, snapshot, state)->dead += is_gone && state->ending.kind == RS_ENDING_UNKNOWN;
    }
    bool lacks_ending = launchers_record_endings(snapshot->job);
    RS_FOR_EACH_STATE (state, snapshot) {
        const struct host_counts *host = host_of(hosts, snapshot, state);
        state->host_is_down = host->ranks > 1 && host->dead == host->ranks && (host->cut_short > 0 || lacks_ending);
    }
}

void rs_find_stop_reasons(struct rs_snapshot *snapshot)
{
    if (snapshot->from_dumps) {
        return;
    }
    struct hosts hosts = list_hosts(snapshot);
    if (snapshot->standstill.ended_ns != RS_NO_TIME) {
        judge_heartbeats(snapshot, &hosts);
        find_crashed_hosts(snapshot, &hosts);
        spare_later_deaths(snapshot, &hosts);
    }
    judge_endings(snapshot);
    mark_hosts_down(snapshot, &hosts);
    RS_VEC_FREE(&hosts.all);
    free(hosts.indexes);
}
