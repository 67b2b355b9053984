#include "plugin/collect/collector.h"

#include "base/text.h"
#include "plugin/collect/facts.h"
#include "plugin/collect/settle.h"
#include "plugin/collect/survey.h"
#include "plugin/control/details.h"
#include "plugin/evidence/samplers.h"
#include "plugin/host/log.h"
#include "plugin/host/process.h"
#include "plugin/host/thread.h"
#include "plugin/providers/function_probes.h"
#include "plugin/providers/providers.h"

#include <stdlib.h>

#define LONGEST_FLUSH_NS (3 * RS_SECOND)
#define LONGEST_FLUSH_IN_HANDLER_NS (100 * RS_MS)

struct collector {
    struct rs_backlog *backlogs[RS_MAX_COMMS];
    uint32_t backlog_limit; /* none lies past this */
    uint32_t comms_numbered;
    uint32_t open_backlogs;
    struct rs_local_ranks ranks;
    struct rs_output output;
    struct rs_fact_collector facts;
    struct rs_samplers samplers;
    int64_t last_round_ns;
    bool has_unidentified; /* a communicator that will say who it is only with its first operation */

    _Atomic uint32_t flushes_asked;
    _Atomic uint32_t flushes_done;
    _Atomic bool is_exiting;
    struct rs_wakeup flushed;
};

static struct collector *the_collector;

static struct rs_backlog *open_backlog(struct collector *collector, uint32_t index)
{
    RS_PROBE_FUNCTION();
    struct rs_plugin_comm *comm = rs_comm_at(index);
    if (RS_ACQUIRE(comm->state) == RS_COMM_FREE || !RS_ACQUIRE(comm->is_identified)) {
        return NULL;
    }
    struct rs_local_rank *rank =
        rs_local_rank_for(&collector->ranks, comm, collector->backlogs, collector->backlog_limit);
    struct rs_backlog *backlog = rank != NULL ? rs_backlog_new(comm, rank, collector->comms_numbered++) : NULL;
    if (backlog == NULL) {
        RS_WARN_ONCE("out of memory or of local ranks; a communicator is not being recorded");
        return NULL;
    }
    collector->backlogs[index] = backlog;
    collector->backlog_limit = RS_MAX(collector->backlog_limit, index + 1);
    collector->open_backlogs++;
    rank->open_comms++;
    rs_output_join(&collector->output, &rank->stream, &backlog->described);
    return backlog;
}

static void close_backlog(struct collector *collector, uint32_t index)
{
    RS_PROBE_FUNCTION();
    struct rs_backlog *backlog = collector->backlogs[index];
    backlog->rank->open_comms--;
    rs_output_leave(&collector->output, &backlog->rank->stream, &backlog->described);
    rs_providers_forget_comm(index);
    RS_RELEASE(backlog->comm->state, RS_COMM_FREE);
    collector->backlogs[index] = NULL;
    collector->open_backlogs--;
    free(backlog);
}

static void learn_name(struct collector *collector, struct rs_backlog *backlog)
{
    struct rs_membership *membership = &backlog->described.membership;
    const char *name = membership->name == NULL ? rs_facts_name_comm(&collector->facts, membership) : NULL;
    if (name != NULL) {
        rs_text_copy(backlog->comm->name, sizeof backlog->comm->name, name);
        membership->name = backlog->comm->name;
        rs_output_describe(&collector->output, &backlog->rank->stream, &backlog->described);
    }
}

static void look_at_comms(struct collector *collector)
{
    uint32_t count = RS_ACQUIRE(rs_tables.comm_count);
    collector->has_unidentified = false;
    for (uint32_t index = 0; index < count; index++) {
        struct rs_plugin_comm *comm = rs_comm_at(index);
        uint8_t state = RS_ACQUIRE(comm->state);
        struct rs_backlog *backlog = collector->backlogs[index];
        backlog = backlog != NULL ? backlog : open_backlog(collector, index);
        if (backlog != NULL) {
            learn_name(collector, backlog);
            backlog->is_closing = state == RS_COMM_CLOSING;
            backlog->ended_launch = RS_ACQUIRE(comm->ended_launch);
        } else if (state == RS_COMM_CLOSING) {
            RS_RELEASE(comm->state, RS_COMM_FREE);
        } else {
            collector->has_unidentified |= state == RS_COMM_OPEN;
        }
    }
}

/* False if a callback was caught between claiming a slot and publishing it, which hides the later ones. */
static bool adopt_slots(struct collector *collector, int64_t now_ns)
{
    RS_PROBE_FUNCTION();
    /* A part is claimed after its operation, so every part before this mark has its operation before the next. */
    uint32_t parts_end = RS_ACQUIRE(rs_tables.parts.next_ticket);
    uint32_t ops_end = RS_ACQUIRE(rs_tables.ops.next_ticket);
    for (uint32_t slot = 0; (slot = rs_pool_adopt(&rs_tables.ops, ops_end)) != RS_NO_SLOT;) {
        uint32_t index = RS_LOAD(rs_op_slot(slot)->call.comm);
        struct rs_backlog *backlog = collector->backlogs[index];
        backlog = backlog != NULL ? backlog : open_backlog(collector, index);
        if (backlog != NULL) {
            rs_backlog_adopt(backlog, slot, now_ns);
        } else {
            rs_pool_give_back(&rs_tables.ops, slot);
        }
    }
    if (rs_tables.ops.adopted != ops_end) {
        return false;
    }
    for (uint32_t slot = 0; (slot = rs_pool_adopt(&rs_tables.parts, parts_end)) != RS_NO_SLOT;) {
        rs_backlog_adopt_part(slot);
    }
    return rs_tables.parts.adopted == parts_end;
}

/* Such a callback lasts nanoseconds unless its thread has been descheduled, so it is given a little time. */
static bool adopt_patiently(struct collector *collector, int64_t now_ns)
{
    const int tries = 20;
    for (int i = 0; i < tries; i++) {
        if (adopt_slots(collector, now_ns)) {
            return true;
        }
        rs_sleep_ns(i * 100 * RS_US);
    }
    return false;
}

static void count_drops(struct collector *collector, struct rs_backlog *backlog)
{
    uint32_t dropped = RS_LOAD(backlog->comm->dropped);
    if (dropped != backlog->drops_counted) {
        rs_stream_lose(&backlog->rank->stream, RS_GAP_OVERLOAD, rs_to_unix(collector->last_round_ns),
                       rs_to_unix(rs_monotonic_ns()), dropped - backlog->drops_counted);
        backlog->drops_counted = dropped;
        RS_WARN_ONCE("too many operations are waiting to be recorded; some are dropped, and counted");
    }
}

static void note_time_off(struct collector *collector, int64_t now_ns)
{
    int64_t from_ns = 0;
    int64_t to_ns = 0;
    if (!rs_details_were_off(collector->last_round_ns, now_ns, &from_ns, &to_ns)) {
        return;
    }
    for (int i = 0; i < collector->ranks.count; i++) {
        struct rs_local_rank *rank = collector->ranks.items[i];
        if (rs_stream_is_open(&rank->stream)) {
            rs_stream_lose(&rank->stream, RS_GAP_OFF, rs_to_unix(from_ns), rs_to_unix(to_ns), 0);
        }
    }
}

/* Returns whether a communicator was torn down. */
static bool settle_backlogs(struct collector *collector, struct rs_round_moment moment, bool may_close)
{
    bool is_exiting = moment.is_last;
    bool tore_down = false;
    for (uint32_t index = 0; index < collector->backlog_limit; index++) {
        struct rs_backlog *backlog = collector->backlogs[index];
        if (backlog == NULL) {
            continue;
        }
        backlog->is_closing &= may_close;
        moment.is_last = is_exiting || backlog->is_closing;
        count_drops(collector, backlog);
        rs_survey(backlog, &moment);
        rs_settle(backlog, &moment, &collector->output);
        if (backlog->is_closing) {
            close_backlog(collector, index);
            tore_down = true;
        }
    }
    return tore_down;
}

static void update_samplers(struct collector *collector, bool made_progress, bool is_exiting)
{
    bool is_open = false;
    for (int i = 0; i < collector->ranks.count; i++) {
        is_open |= rs_stream_is_open(&collector->ranks.items[i]->stream);
    }
    rs_samplers_update(&collector->samplers, is_open && !is_exiting && RS_LOAD(rs_tables.details) != 0, made_progress);
    for (int i = 0; i < collector->ranks.count; i++) {
        rs_samplers_watch_gpu(&collector->samplers, (uint16_t)i, &collector->ranks.items[i]->gpu);
    }
}

static void run_round(struct collector *collector, bool is_flush, bool is_exiting)
{
    RS_PROBE_FUNCTION();
    struct rs_round_moment moment = {.now_ns = rs_monotonic_ns(), .is_last = is_exiting};
    uint32_t adopted_before = rs_tables.ops.adopted;
    int64_t progress_before_ns = collector->facts.progress_ns;
    uint64_t steps_before = collector->facts.steps;
    rs_output_begin_round(&collector->output);
    rs_providers_poll();
    rs_details_follow_guest();
    bool saw_facts = rs_facts_collect(&collector->facts, collector->last_round_ns, moment.now_ns);
    rs_details_end_brief_wants();
    look_at_comms(collector);
    bool adopted_all = adopt_patiently(collector, moment.now_ns);
    moment.is_hurried = rs_pool_is_filling(&rs_tables.ops) || rs_pool_is_filling(&rs_tables.parts);
    note_time_off(collector, moment.now_ns);
    bool tore_down = settle_backlogs(collector, moment, adopted_all);
    rs_pool_announce(&rs_tables.ops);
    rs_pool_announce(&rs_tables.parts);
    for (int i = 0; i < collector->ranks.count; i++) {
        struct rs_local_rank *rank = collector->ranks.items[i];
        rs_watchdog_report(&rank->watchdog, &rank->stream.who, moment.now_ns, tore_down || is_exiting);
    }
    if (RS_LOAD(rs_tables.lost_parts)) {
        RS_WARN_ONCE("too much detail is waiting to be recorded; some operations lack part of theirs");
    }
    struct rs_round_end end = {moment.now_ns, saw_facts || rs_tables.ops.adopted != adopted_before, is_flush,
                               is_exiting};
    rs_output_end_round(&collector->output, &end);
    /* A job may take many steps between two collectives, and is not stalled meanwhile. */
    bool made_progress = rs_tables.ops.adopted != adopted_before ||
                         collector->facts.progress_ns != progress_before_ns || collector->facts.steps != steps_before;
    update_samplers(collector, made_progress, is_exiting);
    collector->last_round_ns = moment.now_ns;
}

static void *run(void *argument)
{
    struct collector *collector = argument;
    for (bool is_exiting = false; !is_exiting;) {
        uint32_t seen = RS_ACQUIRE(rs_tables.wakeup.sent);
        uint32_t asked = RS_ACQUIRE(collector->flushes_asked);
        is_exiting = RS_ACQUIRE(collector->is_exiting);
        bool is_flush = is_exiting || asked != RS_LOAD(collector->flushes_done);
        run_round(collector, is_flush, is_exiting);
        if (is_flush) {
            RS_RELEASE(collector->flushes_done, is_exiting ? UINT32_MAX : asked);
            rs_wakeup_send(&collector->flushed);
        }
        bool has_work =
            collector->open_backlogs > 0 || collector->has_unidentified || collector->facts.lasting_count > 0;
        int64_t due_ns = rs_output_next_round(&collector->output, collector->last_round_ns, has_work);
        rs_wakeup_wait(&rs_tables.wakeup, seen, is_exiting ? 0 : due_ns);
    }
    return NULL;
}

bool rs_collector_start(struct rs_error *error)
{
    struct collector *collector = calloc(1, sizeof *collector);
    the_collector = collector;
    if (collector == NULL || !rs_backlogs_create()) {
        return rs_fail(error, "out of memory");
    }
    collector->facts.output = &collector->output;
    collector->facts.ranks = &collector->ranks;
    collector->facts.comms_numbered = &collector->comms_numbered;
    collector->samplers.status.flush_soon = rs_collector_flush_soon;
    collector->last_round_ns = rs_monotonic_ns();
    return rs_output_start(&collector->output, error) && rs_thread_start("rankscope", run, collector, error);
}

static uint32_t ask_for_flush(struct collector *collector, bool is_exit)
{
    uint32_t ticket = atomic_fetch_add(&collector->flushes_asked, 1) + 1;
    if (is_exit) {
        ticket = UINT32_MAX;
        RS_RELEASE(collector->is_exiting, true);
    }
    rs_wakeup_send(&rs_tables.wakeup);
    return ticket;
}

static void wait_for_flush(struct collector *collector, uint32_t ticket, int64_t deadline_ns)
{
    for (;;) {
        uint32_t seen = RS_ACQUIRE(collector->flushed.sent);
        if (RS_ACQUIRE(collector->flushes_done) >= ticket || rs_monotonic_ns() >= deadline_ns) {
            break;
        }
        rs_wakeup_wait(&collector->flushed, seen, deadline_ns);
    }
}

void rs_collector_flush(bool is_exit)
{
    RS_PROBE_FUNCTION();
    int64_t deadline_ns = rs_monotonic_ns() + LONGEST_FLUSH_NS;
    wait_for_flush(the_collector, ask_for_flush(the_collector, is_exit), deadline_ns);
    rs_output_drain(&the_collector->output, deadline_ns);
}

/* Each chunk repeats every description, so many small ones would fill the queue behind a slow disk. */
void rs_collector_flush_soon(void)
{
    if (rs_queue_is_short(&the_collector->output.queue)) {
        ask_for_flush(the_collector, false);
    }
}

void rs_collector_flush_in_handler(void)
{
    int64_t deadline_ns = rs_monotonic_ns() + LONGEST_FLUSH_IN_HANDLER_NS;
    wait_for_flush(the_collector, ask_for_flush(the_collector, false), deadline_ns);
    rs_queue_drain(&the_collector->output.queue, deadline_ns);
}
