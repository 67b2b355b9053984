#include "read/ndjson/owners.h"

/* Bounds the search among processes that claim one rank. */
#define MAX_NAMESAKES_TRIED 64
#define MOVED_ON 1

static const struct rs_key nameless = {0};

/* Records with no rank belong to the last `rank` record like them, or else go by their place in a communicator. */
static struct rs_key name_of(const struct rs_owners *owners, const struct rs_record *record)
{
    if (record->who.rank != RS_UNKNOWN) {
        return (struct rs_key){.high = 1, .low = record->who.rank};
    }
    bool declared = record->type == RS_RECORD_RANK || rs_map_find(&owners->current, nameless) != NULL;
    return declared ? nameless : (struct rs_key){.high = 2, .low = record->comm.rank};
}

static bool fits(const struct rs_owner *owner, const struct rs_record *record)
{
    bool anonymous = record->who.rank == RS_UNKNOWN && record->who.began_ns == RS_NO_TIME;
    bool declares_another = record->type == RS_RECORD_RANK && owner->is_declared && anonymous;
    return !declares_another && rs_identities_agree(&owner->rank->who, &record->who);
}

static int64_t find_owner(const struct rs_owners *owners, struct rs_key name, const struct rs_record *record)
{
    const int64_t *current = rs_map_find(&owners->current, name);
    if (current == NULL || fits(&owners->all.items[*current], record)) {
        return current == NULL ? RS_UNKNOWN : *current;
    }
    int64_t place = *rs_map_find(&owners->newest, name);
    for (int tried = 0; place != RS_UNKNOWN && tried < MAX_NAMESAKES_TRIED; tried++) {
        if (fits(&owners->all.items[place], record)) {
            return place;
        }
        place = owners->all.items[place].earlier;
    }
    return RS_UNKNOWN;
}

/* With no process to go by, a restart shows only in a count that begins again, later than all that came before. */
static bool starts_over(struct rs_owners *owners, int64_t place, const struct rs_record *record)
{
    const struct rs_op *op = &record->op;
    const struct rs_owner *owner = &owners->all.items[place];
    if (record->type != RS_RECORD_OP || owner->rank->who.pid != RS_UNKNOWN || op->seq == RS_UNKNOWN || op->flags != 0 ||
        op->state != RS_STATE_DONE || record->comm.id == NULL) {
        return false;
    }
    struct rs_key series = {(uintptr_t)record->comm.id, (uint64_t)place << 32 | rs_op_series(op)};
    int64_t *first = rs_map_put(&owners->first_seqs, series, op->seq << 1);
    *first |= op->seq > *first >> 1 ? MOVED_ON : 0;
    return *first == (op->seq << 1 | MOVED_ON) && rs_op_time(op) > owner->latest_ns;
}

static int64_t add_owner(struct rs_owners *owners, struct rs_key name, struct rs_job *job)
{
    int64_t *newest = rs_map_put(&owners->newest, name, RS_UNKNOWN);
    RS_VEC_PUSH(&owners->all, (struct rs_owner){rs_job_add_rank(job), *newest, .latest_ns = RS_NO_TIME});
    *newest = (int64_t)owners->all.count - 1;
    return *newest;
}

struct rs_rank *rs_owner_of(struct rs_owners *owners, const struct rs_record *record, struct rs_job *job)
{
    struct rs_key name = name_of(owners, record);
    int64_t place = find_owner(owners, name, record);
    if (place == RS_UNKNOWN || starts_over(owners, place, record)) {
        if (owners->all.count >= RS_MAX_RANKS) {
            return NULL;
        }
        place = add_owner(owners, name, job);
        starts_over(owners, place, record);
    }
    *rs_map_put(&owners->current, name, place) = place;
    struct rs_owner *owner = &owners->all.items[place];
    owner->latest_ns = RS_MAX(owner->latest_ns, record->op.end_ns);
    rs_identity_learn(&owner->rank->who, &record->who);
    if (record->type == RS_RECORD_RANK) {
        owner->is_declared = true;
        owner->rank->who.rank_source = record->who.rank_source;
    }
    return owner->rank;
}

void rs_owners_free(struct rs_owners *owners)
{
    RS_VEC_FREE(&owners->all);
    rs_map_free(&owners->current);
    rs_map_free(&owners->newest);
    rs_map_free(&owners->first_seqs);
}
