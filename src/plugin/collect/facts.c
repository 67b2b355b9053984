#include "plugin/collect/facts.h"

#include "plugin/host/log.h"
#include "plugin/host/process.h"

#include <stdlib.h>

/* A loader that has a batch ready takes less than this to hand it over. */
#define SHORTEST_LOADER_WAIT_NS (100 * RS_US)

/* A group keeps its slot until it has ended and none of its operations is left. */
struct rs_open_group {
    struct rs_described_comm described;
    uint32_t lasting_ops;
    bool has_lent_name;
};

struct round {
    struct rs_fact_collector *facts;
    struct rs_local_rank *rank; /* NULL in a process that is no rank, such as a launcher */
    int64_t now_ns;
    uint32_t finished_count;
};

static void adopt_group(struct round *round, struct rs_group_fact *group)
{
    group->open = round->rank != NULL ? calloc(1, sizeof *group->open) : NULL;
    if (group->open != NULL && group->membership.id != NULL) {
        group->open->described = (struct rs_described_comm){(*round->facts->comms_numbered)++, group->membership};
        rs_output_join(round->facts->output, &round->rank->stream, &group->open->described);
    }
}

static void adopt_op(struct rs_op_fact *op)
{
    const struct rs_fact_slot *group = rs_fact_of(op->group);
    op->open = group != NULL ? group->fact.group.open : NULL;
    if (op->open != NULL) {
        op->open->lasting_ops++;
    }
}

static void adopt(struct round *round, struct rs_program_fact *fact)
{
    if (fact->type == RS_FACT_RANK) {
        round->rank = rs_local_rank_stated(round->facts->ranks, fact->rank.rank, fact->rank.world_size);
        if (round->rank != NULL) {
            rs_output_hold(round->facts->output, &round->rank->stream);
        }
    } else if (fact->type == RS_FACT_GROUP) {
        adopt_group(round, &fact->group);
    } else if (fact->type == RS_FACT_OP) {
        adopt_op(&fact->op);
    } else if (fact->kind == &rs_kinds[RS_KIND_step]) {
        round->facts->steps++;
    }
}

static bool settle_group(struct round *round, struct rs_group_fact *group, enum rs_fact_end end)
{
    if (end == RS_FACT_LASTS || (group->open != NULL && group->open->lasting_ops > 0)) {
        return false;
    }
    if (group->open != NULL && group->membership.id != NULL) {
        rs_output_leave(round->facts->output, &round->rank->stream, &group->open->described);
    }
    free(group->open);
    group->open = NULL;
    return true;
}

static struct rs_op op_of(const struct rs_fact_slot *slot, enum rs_fact_end end)
{
    static const uint8_t state_by_end[] = {[RS_FACT_LASTS] = RS_STATE_STARTED,
                                           [RS_FACT_ENDED] = RS_STATE_DONE,
                                           [RS_FACT_FAILED] = RS_STATE_ABORTED,
                                           [RS_FACT_ENDED_UNSEEN] = RS_STATE_DONE};
    const struct rs_op_fact *fact = &slot->fact.op;
    bool is_timed = end != RS_FACT_ENDED_UNSEEN;
    struct rs_op op = {
        .enqueue_ns = rs_to_unix(slot->begin_ns),
        .start_ns = is_timed ? rs_to_unix(slot->begin_ns) : RS_NO_TIME,
        .end_ns = is_timed && end != RS_FACT_LASTS ? rs_to_unix(RS_LOAD(slot->end_ns)) : RS_NO_TIME,
        .seq = fact->seq,
        .bytes = fact->bytes,
        .comm = fact->open->described.number,
        .peer = fact->peer,
        .kind = fact->kind,
        .dtype = fact->dtype,
        .state = state_by_end[end],
        .timing = is_timed ? RS_TIMING_HOST : RS_TIMING_NONE,
    };
    return op;
}

/* PyTorch tells what an all-to-all moves in all, but not with whom. */
static struct rs_child total_moved(enum rs_direction direction, int64_t bytes)
{
    struct rs_child child = rs_blank_child(RS_CHILD_PEER);
    child.direction = direction;
    child.bytes = bytes;
    return child;
}

static void show_in_flight(struct round *round, struct rs_lasting_fact *lasting, const struct rs_op_record *record)
{
    struct rs_local_rank *rank = round->rank;
    rs_stream_add_in_flight(&rank->stream, record);
    int64_t since_ns = RS_MAX(rs_fact_slot(lasting->slot)->begin_ns, round->facts->progress_ns);
    rs_watchdog_see(&rank->watchdog, record, since_ns, round->now_ns, false);
    if (!lasting->is_announced) {
        rs_live_announce(&round->facts->output->live, &rank->stream, record);
        lasting->is_announced = true;
    }
}

static bool settle_op(struct round *round, struct rs_lasting_fact *lasting, enum rs_fact_end end)
{
    const struct rs_fact_slot *slot = rs_fact_slot(lasting->slot);
    struct rs_open_group *group = slot->fact.op.open;
    if (group == NULL) {
        return end != RS_FACT_LASTS;
    }
    struct rs_op op = op_of(slot, end);
    struct rs_child totals[] = {total_moved(RS_DIRECTION_SEND, op.bytes),
                                total_moved(RS_DIRECTION_RECV, slot->fact.op.received_bytes)};
    struct rs_detail detail = {totals, RS_COUNT_OF(totals)};
    struct rs_op_record record = {&round->rank->stream.who, &group->described.membership, &op,
                                  slot->fact.op.received_bytes != RS_UNKNOWN ? &detail : NULL};
    if (end == RS_FACT_LASTS) {
        show_in_flight(round, lasting, &record);
        return false;
    }
    rs_output_add(round->facts->output, &round->rank->stream, &record);
    round->facts->progress_ns = RS_MAX(round->facts->progress_ns, RS_LOAD(slot->end_ns));
    group->lasting_ops--;
    return true;
}

/* False if it is too brief to be worth a record. */
static bool end_activity(struct rs_activity *activity, int64_t end_ns, enum rs_fact_end end)
{
    activity->end_ns = rs_to_unix(end_ns);
    if (activity->kind == RS_ACTIVITY_SETUP && end == RS_FACT_FAILED) {
        activity->kind = RS_ACTIVITY_FAILED_SETUP;
    }
    return activity->kind != RS_ACTIVITY_DATA_LOADING ||
           activity->end_ns - activity->start_ns >= SHORTEST_LOADER_WAIT_NS;
}

/* Only activities last. */
static bool settle_record(struct round *round, struct rs_lasting_fact *lasting, enum rs_fact_end end)
{
    struct rs_fact_slot *slot = rs_fact_slot(lasting->slot);
    const struct rs_kind *kind = slot->fact.kind;
    union rs_any_record *record = &slot->fact.record;
    bool is_news = !lasting->is_announced;
    if (end == RS_FACT_LASTS) {
        round->facts->is_setting_up |= record->activity.kind == RS_ACTIVITY_SETUP;
        lasting->is_announced = true;
        if (round->rank != NULL) {
            rs_stream_add_lasting(&round->rank->stream, kind, record);
        }
    } else if (RS_LOAD(slot->end_ns) != RS_NO_TIME) {
        is_news = end_activity(&record->activity, RS_LOAD(slot->end_ns), end) || lasting->is_announced;
    }
    if (is_news && (round->rank != NULL || kind->owner == RS_OF_JOB)) {
        rs_put_bytes(&round->facts->rows[kind->id], record, kind->size);
    }
    return end != RS_FACT_LASTS;
}

static void settle_evidence(struct round *round, const struct rs_program_fact *fact)
{
    struct rs_stream *stream = &round->facts->ranks->items[fact->local_rank]->stream;
    if (!rs_stream_is_open(stream) && stream->exit_is_written) {
        return;
    }
    if (fact->local_rank == 0) {
        rs_put_bytes(&round->facts->rows[fact->kind->id], &fact->record, fact->kind->size);
    } else {
        rs_output_add_records(round->facts->output, stream, fact->kind, (const char *)&fact->record, 1);
    }
}

/* Gives whether the fact is finished with. */
static bool settle(struct round *round, struct rs_lasting_fact *lasting)
{
    struct rs_fact_slot *slot = rs_fact_slot(lasting->slot);
    enum rs_fact_end end = RS_ACQUIRE(slot->end);
    switch (slot->fact.type) {
    case RS_FACT_RANK:
        if (end != RS_FACT_LASTS && round->rank != NULL) {
            round->rank->stream.holds--;
        }
        return end != RS_FACT_LASTS;
    case RS_FACT_GROUP:
        return settle_group(round, &slot->fact.group, end);
    case RS_FACT_OP:
        return settle_op(round, lasting, end);
    case RS_FACT_EVIDENCE:
        settle_evidence(round, &slot->fact);
        return true;
    default:
        return settle_record(round, lasting, end);
    }
}

static void settle_all(struct round *round, bool groups)
{
    struct rs_fact_collector *facts = round->facts;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < facts->lasting_count; i++) {
        struct rs_lasting_fact lasting = facts->lasting[i];
        if ((rs_fact_slot(lasting.slot)->fact.type == RS_FACT_GROUP) == groups && settle(round, &lasting)) {
            facts->finished[round->finished_count++] = lasting.slot;
        } else {
            facts->lasting[kept++] = lasting;
        }
    }
    facts->lasting_count = kept;
}

static void write_and_give_back(struct round *round)
{
    struct rs_fact_collector *facts = round->facts;
    RS_FOR_KINDS (kind) {
        struct rs_out *rows = &facts->rows[kind->id];
        rs_output_add_records(facts->output, round->rank != NULL ? &round->rank->stream : NULL, kind, rows->data,
                              rows->length / kind->size);
        rs_out_free(rows);
    }
    for (uint32_t i = 0; i < round->finished_count; i++) {
        rs_fact_free_texts(&rs_fact_slot(facts->finished[i])->fact);
        rs_pool_give_back(&rs_fact_table.pool, facts->finished[i]);
    }
    rs_pool_announce(&rs_fact_table.pool);
}

static void count_drops(struct round *round, int64_t last_round_ns)
{
    uint32_t dropped = RS_LOAD(rs_fact_table.dropped) - round->facts->drops_counted;
    if (dropped > 0 && round->rank != NULL) {
        rs_stream_lose(&round->rank->stream, RS_GAP_OVERLOAD, rs_to_unix(last_round_ns), rs_to_unix(round->now_ns),
                       dropped);
        RS_WARN_ONCE("too many operations are waiting to be recorded; some are dropped, and counted");
    }
    round->facts->drops_counted += dropped;
}

bool rs_facts_collect(struct rs_fact_collector *facts, int64_t last_round_ns, int64_t now_ns)
{
    struct round round = {facts, facts->ranks->count > 0 ? facts->ranks->items[0] : NULL, now_ns};
    struct rs_pool *pool = &rs_fact_table.pool;
    bool saw_facts = false;
    uint32_t end = RS_ACQUIRE(pool->next_ticket);
    for (uint32_t slot = 0; (slot = rs_pool_adopt(pool, end)) != RS_NO_SLOT;) {
        adopt(&round, &rs_fact_slot(slot)->fact);
        saw_facts |= rs_fact_slot(slot)->fact.type != RS_FACT_EVIDENCE;
        facts->lasting[facts->lasting_count++] = (struct rs_lasting_fact){(uint16_t)slot};
    }
    facts->is_setting_up = false;
    settle_all(&round, false);
    /* An operation that was called since the adopting began may belong to a group that has ended since. */
    if (pool->adopted == RS_ACQUIRE(pool->next_ticket)) {
        settle_all(&round, true);
    }
    write_and_give_back(&round);
    count_drops(&round, last_round_ns);
    return saw_facts;
}

const char *rs_facts_name_comm(struct rs_fact_collector *facts, const struct rs_membership *comm)
{
    struct rs_group_fact *found = NULL;
    /* The group of a communicator that is made during a set-up is known only once that has ended. */
    for (uint32_t i = 0; i < facts->lasting_count && !facts->is_setting_up; i++) {
        struct rs_program_fact *fact = &rs_fact_slot(facts->lasting[i].slot)->fact;
        struct rs_group_fact *group = &fact->group;
        if (fact->type == RS_FACT_GROUP && group->open != NULL && !group->open->has_lent_name &&
            group->membership.id == NULL && group->membership.rank == comm->rank &&
            group->membership.size == comm->size) {
            if (found != NULL) {
                return NULL;
            }
            found = group;
        }
    }
    if (found != NULL) {
        found->open->has_lent_name = true;
    }
    return found != NULL ? found->membership.name : NULL;
}
