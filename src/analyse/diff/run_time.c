#include "analyse/diff/run_time.h"

#include "analyse/diff/gaps.h"
#include "analyse/finding.h"
#include "base/hash.h"
#include "base/intern.h"

/* A communicator first used later than this share of a rank's operations is no part of starting up. */
#define START_UP_SHARE 4

static struct rs_run_time_row *row_at(rs_run_time_rows *rows, size_t place)
{
    while (rows->count <= place) {
        RS_VEC_PUSH(rows, (struct rs_run_time_row){.rank = RS_UNKNOWN});
    }
    return &rows->items[place];
}

/* The first operation of a communicator connects it, and a run of few steps would be judged by that. */
static size_t start_up_ops(const struct rs_rank *rank)
{
    bool *is_used = rs_alloc(rank->comms.count + 1, sizeof *is_used);
    size_t count = 0;
    for (size_t i = 0; rank->earlier_ops == 0 && i < rank->ops.count / START_UP_SHARE; i++) {
        count = is_used[rank->ops.items[i].comm] ? count : i + 1;
        is_used[rank->ops.items[i].comm] = true;
    }
    free(is_used);
    return count;
}

/* Waiting comes first in an operation, so what an earlier one has covered comes out of that first. */
static struct rs_time_split split_op(const struct rs_op *op, int64_t wait_ns, int64_t *covered_ns)
{
    if (!rs_op_is_placed(op)) {
        return (struct rs_time_split){0, (double)wait_ns, (double)(rs_op_duration(op) - wait_ns)};
    }
    int64_t from_ns = *covered_ns == RS_NO_TIME ? op->start_ns : *covered_ns;
    int64_t start_ns = RS_MAX(op->start_ns, from_ns);
    int64_t moving_ns = RS_MAX(op->start_ns + wait_ns, start_ns);
    *covered_ns = RS_MAX(op->end_ns, moving_ns);
    return (struct rs_time_split){(double)(start_ns - from_ns), (double)(moving_ns - start_ns),
                                  (double)(*covered_ns - moving_ns)};
}

static void add_to_row(struct rs_run_time_row *row, const struct rs_op *op, struct rs_time_split time)
{
    row->time.outside_ns += time.outside_ns;
    row->time.wait_ns += time.wait_ns;
    row->time.transfer_ns += time.transfer_ns;
    row->ops++;
    row->bytes += (double)RS_MAX(op->bytes, 0);
    if (time.transfer_ns >= (double)row->longest_ns) {
        row->longest_ns = (int64_t)time.transfer_ns;
        row->algo = op->algo;
        row->proto = op->proto;
    }
}

static void add_op(struct rs_run_time *run_time, const struct rs_match *window, int32_t slot, const struct rs_op *op)
{
    const struct rs_rank *rank = window->job->ranks.items[slot];
    int64_t wait_ns = rs_match_wait(window, slot, op - rank->ops.items);
    wait_ns = RS_MIN(RS_MAX(wait_ns, 0), rs_op_duration(op));
    struct rs_time_split time = split_op(op, wait_ns, &run_time->covered_ns.items[slot]);
    run_time->durations_only |= !rs_op_is_placed(op);
    add_to_row(&run_time->total, op, time);
    add_to_row(row_at(&run_time->rows[RS_BREAKDOWN_RANK], slot), op, time);
    time.outside_ns = 0;
    add_to_row(row_at(&run_time->rows[RS_BREAKDOWN_OP], op->kind), op, time);
    /* Row 0 is for operations whose communicator is not known. */
    uint32_t comm = rs_op_comm(rank, op);
    struct rs_run_time_row *row = row_at(&run_time->rows[RS_BREAKDOWN_COMM], comm == RS_NO_COMM ? 0 : comm + 1);
    if (row->ops == 0 && comm != RS_NO_COMM) {
        RS_VEC_PUSH(&run_time->comms_by_first_use, comm);
    }
    add_to_row(row, op, time);
}

/* Passes over the gaps before the operation, which would count as time outside. False if it begins in one. */
static bool skip_gaps(struct rs_run_time *run_time, const rs_merged_gaps *gaps, int32_t slot, const struct rs_op *op)
{
    if (gaps->count == 0 || !rs_op_is_placed(op)) {
        return true;
    }
    if (rs_merged_gaps_cover(gaps, op->start_ns)) {
        return false;
    }
    int64_t *covered_ns = &run_time->covered_ns.items[slot];
    int64_t skipped_ns = *covered_ns == RS_NO_TIME ? 0 : rs_merged_gaps_between(gaps, *covered_ns, op->start_ns);
    *covered_ns += skipped_ns;
    run_time->unrecorded_ns += (double)skipped_ns;
    return true;
}

static void add_rank(struct rs_run_time *run_time, const struct rs_match *window, const rs_merged_gaps *gaps,
                     int32_t slot)
{
    const struct rs_rank *rank = window->job->ranks.items[slot];
    size_t skipped = start_up_ops(rank);
    for (size_t i = 0; i < rank->ops.count; i++) {
        const struct rs_op *op = &rank->ops.items[i];
        if (i >= skipped && rs_op_is_timed(op) && skip_gaps(run_time, gaps, slot, op)) {
            add_op(run_time, window, slot, op);
        } else if (i < skipped && rs_op_is_placed(op)) {
            run_time->covered_ns.items[slot] = RS_MAX(run_time->covered_ns.items[slot], op->end_ns);
        }
    }
}

void rs_run_time_add(struct rs_run_time *run_time, const struct rs_match *window)
{
    rs_merged_gaps gaps = rs_merged_gaps_find(window->job);
    for (size_t slot = 0; slot < window->job->ranks.count; slot++) {
        if (slot == run_time->covered_ns.count) {
            RS_VEC_PUSH(&run_time->covered_ns, RS_NO_TIME);
        }
        add_rank(run_time, window, &gaps, (int32_t)slot);
    }
    RS_VEC_FREE(&gaps);
}

/* A communicator is known by its members, and among those with the same members by the order of first use. */
static void name_comm(struct rs_run_time_row *row, const struct rs_comm *comm, struct rs_map *namesakes)
{
    rs_rank_set members = {0};
    for (int32_t place = 0; place < comm->size; place++) {
        if (comm->members[place].rank != RS_UNKNOWN) {
            rs_rank_set_add(&members, comm->members[place].rank);
        }
    }
    uint64_t hash = rs_hash_bytes(members.items, members.count * sizeof *members.items);
    int64_t number = ++*rs_map_put(namesakes, (struct rs_key){hash, 0}, 0);
    row->key = rs_hash_mix(hash, number);
    row->label = rs_show_ranks(members.items, members.count);
    if (comm->name != NULL) {
        row->label = rs_intern_format("%s, %s", comm->name, row->label);
    } else if (number > 1) {
        row->label = rs_intern_format("%s (%lld)", row->label, (long long)number);
    }
    RS_VEC_FREE(&members);
}

void rs_run_time_finish(struct rs_run_time *run_time, const struct rs_job *job)
{
    RS_VEC_FOR (row, &run_time->rows[RS_BREAKDOWN_OP]) {
        row->key = row - run_time->rows[RS_BREAKDOWN_OP].items;
        row->label = rs_op_kind_name((uint8_t)row->key);
    }
    RS_VEC_FOR (row, &run_time->rows[RS_BREAKDOWN_RANK]) {
        size_t slot = row - run_time->rows[RS_BREAKDOWN_RANK].items;
        row->rank = job->ranks.items[slot]->who.rank;
        row->key = row->rank != RS_UNKNOWN ? (uint64_t)row->rank : RS_MAX_RANKS + slot;
        row->label = job->ranks.items[slot]->who.host;
        run_time->ranks += row->ops > 0;
    }
    struct rs_map namesakes = {0};
    row_at(&run_time->rows[RS_BREAKDOWN_COMM], 0)->label = "unknown";
    RS_VEC_FOR (comm, &run_time->comms_by_first_use) {
        name_comm(row_at(&run_time->rows[RS_BREAKDOWN_COMM], *comm + 1), &job->comms.items[*comm], &namesakes);
    }
    rs_map_free(&namesakes);
}

void rs_run_time_free(struct rs_run_time *run_time)
{
    for (int by = 0; by < RS_BREAKDOWNS; by++) {
        RS_VEC_FREE(&run_time->rows[by]);
    }
    RS_VEC_FREE(&run_time->covered_ns);
    RS_VEC_FREE(&run_time->comms_by_first_use);
}
