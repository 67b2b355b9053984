#include "read/flight_recorder/dump.h"

#include "base/intern.h"
#include "base/text.h"
#include "read/flight_recorder/entry.h"
#include "read/flight_recorder/groups.h"

#include <inttypes.h>

#define MAX_GROUPS 4096

struct placed_entry {
    struct rs_dump_entry entry;
    size_t group; /* a place in the dump's groups */
};

struct dump {
    struct rs_rank *rank;
    struct rs_dump_groups groups;
    RS_VEC(struct placed_entry) entries;
    bool has_completed; /* so it is not one of those that list only what is unfinished */
    bool has_retired;
    bool has_started;
    bool has_durations;
    bool shows_starts;
};

static bool is_transfer(const struct placed_entry *placed)
{
    return rs_kind_has_peer(placed->entry.op.kind);
}

/* Whether `next` is part of the same call to PyTorch as `first`. */
static bool shares_batch(const struct placed_entry *first, const struct placed_entry *next)
{
    if (first->group != next->group) {
        return false;
    }
    if (is_transfer(first)) {
        bool same_number = first->entry.transfer_seq > 0 && first->entry.transfer_seq == next->entry.transfer_seq;
        return next->entry.closes_batch || (is_transfer(next) && same_number);
    }
    return !is_transfer(next) && first->entry.op.seq != RS_UNKNOWN && first->entry.op.seq == next->entry.op.seq;
}

static size_t batch_length(const struct dump *dump, size_t first)
{
    const struct placed_entry *entries = dump->entries.items;
    size_t last = first;
    while (last + 1 < dump->entries.count && !entries[last].entry.closes_batch &&
           shares_batch(&entries[first], &entries[last + 1])) {
        last++;
    }
    return last - first + 1;
}

static void read_entries(struct dump *dump, struct rs_datum entries, size_t count)
{
    for (size_t i = 0; i < count && dump->groups.all.count <= MAX_GROUPS; i++) {
        struct rs_datum datum = rs_datum_item(entries, i);
        if (!rs_datum_is(datum, RS_VALUE_DICT)) {
            continue;
        }
        struct placed_entry placed = {.entry = rs_read_entry(datum)};
        struct rs_dump_group *group = rs_dump_group_of(&dump->groups, datum);
        placed.group = group - dump->groups.all.items;
        group->last_entry = dump->entries.count;
        group->last_op_id = placed.entry.op_id != placed.entry.op.seq ? placed.entry.op_id : RS_UNKNOWN;
        group->has_transfers |= is_transfer(&placed) || placed.entry.transfer_seq > 0;
        group->has_batches |= dump->entries.count > 0 && is_transfer(RS_VEC_LAST(&dump->entries)) &&
                              shares_batch(RS_VEC_LAST(&dump->entries), &placed);
        dump->has_completed |= placed.entry.op.state == RS_STATE_DONE;
        dump->has_retired |= placed.entry.is_retired;
        dump->has_started |= placed.entry.op.state == RS_STATE_STARTED;
        dump->has_durations |= placed.entry.op.timing != RS_TIMING_NONE;
        RS_VEC_PUSH(&dump->entries, placed);
    }
}

/* Durations once came with start events. PyTorch 2.16 has them without, and leaves its count of starts at -1. */
static bool status_shows_starts(const struct dump *dump, struct rs_datum statuses)
{
    bool counts_starts = false;
    for (size_t i = 0; i < rs_datum_count(statuses); i++) {
        struct rs_datum started = rs_datum_get(rs_datum_item(statuses, i), "last_started_collective");
        if (rs_datum_number(started, INT64_MAX) > 0) {
            return true;
        }
        counts_starts |= started.value != NULL;
    }
    return dump->has_durations && !counts_starts;
}

/*
 * An entry can stay "scheduled" though it is over. gloo only ever retires them. And a dump of what is unfinished keeps
 * the parts of a finished batch, while it leaves out the entry that closed it.
 */
static bool is_over(const struct dump *dump, const struct placed_entry *first, const struct placed_entry *last)
{
    if (dump->has_completed || last->entry.closes_batch) {
        return false;
    }
    const struct rs_dump_group *group = &dump->groups.all.items[first->group];
    if (last->entry.is_retired || is_transfer(first)) {
        return last->entry.is_retired || group->has_batches;
    }
    return first->entry.op.seq != RS_UNKNOWN && !group->counts_op_ids &&
           first->entry.op.seq <= dump->rank->comms.items[group->joined].finished_seq;
}

static struct rs_child child_of(const struct rs_op *op)
{
    struct rs_child child = rs_blank_child(RS_CHILD_PEER);
    child.direction = op->kind == RS_OP_SEND ? RS_DIRECTION_SEND : RS_DIRECTION_RECV;
    child.peer = op->peer;
    child.bytes = op->bytes;
    return child;
}

static void add_batch(struct dump *dump, const struct placed_entry *first, size_t length)
{
    const struct placed_entry *last = first + length - 1;
    size_t parts = length - (length > 1 && last->entry.closes_batch);
    struct rs_op op = last->entry.op;
    op.comm = dump->groups.all.items[first->group].joined;
    op.kind = last->entry.closes_batch && op.kind != RS_OP_UNKNOWN ? op.kind : first->entry.op.kind;
    op.seq = first->entry.op.seq;
    op.peer = parts == 1 ? first->entry.op.peer : RS_UNKNOWN;
    op.bytes = parts == 1 ? first->entry.op.bytes : RS_UNKNOWN;
    op.dtype = parts == 1 ? first->entry.op.dtype : RS_DTYPE_UNKNOWN;
    if (op.state == RS_STATE_ENQUEUED && is_over(dump, first, last)) {
        if (!last->entry.is_retired) {
            return; /* alone among so much that is not listed, it would give a false history */
        }
        op.state = RS_STATE_DONE;
    } else if (op.state != RS_STATE_DONE && dump->shows_starts) {
        op.timing = RS_TIMING_CUDA_EVENT;
    }
    RS_VEC(struct rs_child) children = {0};
    for (size_t i = 0; is_transfer(first) && parts > 1 && i < parts; i++) {
        op.kind = RS_OP_SENDRECV;
        RS_VEC_PUSH(&children, child_of(&first[i].entry.op));
    }
    if (children.count > 0 || first->entry.stack != NULL) {
        struct rs_detail detail = {children.items, children.count, .stack = first->entry.stack};
        op.detail = rs_rank_add_detail(dump->rank, &detail);
    }
    RS_VEC_FREE(&children);
    RS_VEC_PUSH(&dump->rank->ops, op);
}

/* While a graph is captured, a batch gets its parts and no closing entry, though the group goes on to other calls. */
static bool was_captured(const struct dump *dump, size_t first, size_t length)
{
    const struct placed_entry *last = &dump->entries.items[first + length - 1];
    bool is_left_open = length > 1 && !last->entry.closes_batch && last->entry.op.state == RS_STATE_ENQUEUED;
    return dump->has_completed && is_left_open && dump->groups.all.items[last->group].last_entry >= first + length;
}

/* A closing entry with nothing before it belongs to a batch that was empty, or that the ring has lost. */
static void add_ops(struct dump *dump)
{
    for (size_t first = 0; first < dump->entries.count;) {
        size_t length = batch_length(dump, first);
        if (!dump->entries.items[first].entry.closes_batch && !was_captured(dump, first, length)) {
            add_batch(dump, &dump->entries.items[first], length);
        }
        first += length;
    }
}

static void add_gaps(const struct dump *dump, struct rs_document *document, const struct rs_tree *tree)
{
    struct rs_rank *rank = dump->rank;
    struct rs_datum oldest = rs_datum_item(rs_datum_get(rs_tree_root(tree), "entries"), 0);
    bool has_wrapped = rs_datum_number(rs_datum_get(oldest, "record_id"), INT64_MAX) > 0;
    if (has_wrapped && (dump->has_completed || dump->has_retired) && rank->ops.count > 0) {
        RS_VEC_PUSH(&rank->gaps,
                    (struct rs_gap){RS_NO_TIME, rank->ops.items[0].enqueue_ns, RS_UNKNOWN, RS_GAP_ROTATED});
    }
    if (tree->damage != NULL) {
        int64_t from_ns = rank->ops.count > 0 ? RS_VEC_LAST(&rank->ops)->enqueue_ns : RS_NO_TIME;
        RS_VEC_PUSH(&rank->gaps, (struct rs_gap){from_ns, RS_NO_TIME, RS_UNKNOWN, RS_GAP_DAMAGE});
        rs_job_note(document->job, RS_NOTE_DOUBT, "%s: read up to offset %" PRId64 " (%s); kept %zu operation%s",
                    document->path, tree->damage_offset, tree->damage, rank->ops.count,
                    rs_plural((int64_t)rank->ops.count));
    }
}

static const char *library_of(struct rs_datum root)
{
    const char *version = rs_datum_text(rs_datum_get(root, "comm_lib_version"));
    version = version != NULL ? version : rs_datum_text(rs_datum_get(root, "nccl_version"));
    return version == NULL || *version == '\0' ? NULL : rs_intern_format("NCCL %.40s", version);
}

static void add_rank(struct dump *dump, struct rs_document *document, const struct rs_tree *tree)
{
    struct rs_datum root = rs_tree_root(tree);
    dump->rank = rs_job_add_rank(document->job);
    dump->rank->who.library = library_of(root);
    dump->shows_starts = dump->has_started || status_shows_starts(dump, rs_datum_get(root, "pg_status"));
    rs_dump_groups_join(&dump->groups, document, dump->rank);
    /* gloo counts an operation that timed out as completed. */
    if (dump->has_completed || !dump->has_retired) {
        rs_dump_groups_take_status(&dump->groups, root, dump->rank);
    }
    add_ops(dump);
    add_gaps(dump, document, tree);
    RS_VEC_FOR (group, &dump->groups.all) {
        if (group->has_bad_list) {
            rs_job_note(document->job, RS_NOTE_DOUBT,
                        "%s: ignored a list of ranks that is invalid or over the limit of %d", document->path,
                        RS_MAX_RANKS);
        }
    }
}

bool rs_read_dump(struct rs_document *document, const struct rs_tree *tree, struct rs_error *error)
{
    struct rs_datum root = rs_tree_root(tree);
    struct rs_datum entries = rs_datum_get(root, "entries");
    if (!rs_datum_is(entries, RS_VALUE_LIST) && !rs_datum_is(rs_datum_get(root, "pg_config"), RS_VALUE_DICT)) {
        return tree->damage != NULL ? rs_fail(error, "%s: nothing to read before offset %" PRId64 " (%s)",
                                              document->path, tree->damage_offset, tree->damage)
                                    : rs_fail(error, "%s: not a Flight Recorder dump", document->path);
    }
    struct dump dump = {0};
    size_t count = rs_datum_count(entries);
    bool is_in_bounds = rs_datum_count(rs_datum_get(root, "pg_config")) <= MAX_GROUPS;
    if (is_in_bounds) {
        rs_dump_groups_read(&dump.groups, root);
        /* The damage may lie in the last entry. */
        read_entries(&dump, entries, count - (tree->damage != NULL && count > 0));
        is_in_bounds = dump.groups.all.count <= MAX_GROUPS;
    }
    if (is_in_bounds) {
        add_rank(&dump, document, tree);
    }
    rs_dump_groups_free(&dump.groups);
    RS_VEC_FREE(&dump.entries);
    return is_in_bounds ||
           rs_fail(error, "%s: refused: it has more than %d process groups", document->path, MAX_GROUPS);
}
