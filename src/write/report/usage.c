/* The data of the tables and of the bandwidth chart: sums by rank, by communicator, and by operation and size. */
#include "write/report/sections.h"

#define MAX_COMMS 2000
#define MAX_LISTED_MEMBERS 100000
/* Past this many, only the first ranks that a finding names have their own sums by operation and size. */
#define MAX_RANK_SIZES 12000
#define MAX_NAMED_RANKS 32
#define ALL_SLOTS (-1)

typedef RS_VEC(struct rs_usage_cell) cell_list;

static void put_sums(struct rs_json_writer *json, const char *key, const struct rs_usage *usage)
{
    const double sums[] = {usage->ops,     usage->unfinished, usage->bytes,       usage->time_ns,
                           usage->wait_ns, usage->bus_bytes,  usage->transfer_ns, usage->longest_ns};
    rs_json_begin_array(json, key);
    for (size_t i = 0; i < RS_COUNT_OF(sums); i++) {
        rs_json_put_whole(json, NULL, sums[i]);
    }
    rs_json_end_array(json);
}

static void put_rank(struct rs_report *report, int32_t slot, const struct rs_usage *usage)
{
    struct rs_json_writer *json = &report->json;
    const struct rs_rank *rank = report->job->ranks.items[slot];
    const struct rs_slow_result *pace = &report->diagnosis->pace;
    rs_json_begin_object(json, NULL);
    rs_json_put_int(json, "id", rs_report_rank_id(report->job, slot));
    rs_json_put_string(json, "host", rank->who.host);
    rs_json_put_int_or_null(json, "device", rank->who.device, RS_UNKNOWN);
    rs_json_put_int(json, "role", (size_t)slot < pace->ranks.count ? pace->ranks.items[slot].role : 0);
    rs_json_put_int(json, "dropped", rs_rank_dropped(rank));
    put_sums(json, "sums", usage);
    rs_json_end_object(json);
}

static void put_ranks(struct rs_report *report)
{
    struct rs_usage *sums = rs_alloc(report->job->ranks.count, sizeof *sums);
    RS_VEC_FOR (cell, &report->overview->cells) {
        rs_usage_join(&sums[cell->slot], &cell->usage);
    }
    rs_json_begin_array(&report->json, "ranks");
    for (int32_t slot = 0; (size_t)slot < report->job->ranks.count; slot++) {
        put_rank(report, slot, &sums[slot]);
    }
    rs_json_end_array(&report->json);
    free(sums);
}

static void put_comm(struct rs_json_writer *json, const struct rs_comm *comm, const struct rs_usage *usage)
{
    rs_json_begin_object(json, NULL);
    rs_json_put_string(json, "label", rs_comm_label(comm));
    rs_json_put_int(json, "size", comm->size);
    rs_json_begin_array(json, "members");
    for (int32_t i = 0; i < comm->size; i++) {
        if (comm->members[i].rank != RS_UNKNOWN) {
            rs_json_put_int(json, NULL, comm->members[i].rank);
        }
    }
    rs_json_end_array(json);
    put_sums(json, "sums", usage);
    rs_json_end_object(json);
}

static int busiest_first(const void *left, const void *right)
{
    const struct rs_usage_cell *a = left;
    const struct rs_usage_cell *b = right;
    int order = RS_COMPARE(b->usage.time_ns, a->usage.time_ns);
    return order != 0 ? order : RS_COMPARE(a->comm, b->comm);
}

static void put_comms(struct rs_report *report)
{
    const struct rs_job *job = report->job;
    cell_list sums = {0};
    for (uint32_t comm = 0; comm < job->comms.count; comm++) {
        RS_VEC_PUSH(&sums, (struct rs_usage_cell){.comm = comm});
    }
    RS_VEC_FOR (cell, &report->overview->cells) {
        if (cell->comm < sums.count) {
            rs_usage_join(&sums.items[cell->comm].usage, &cell->usage);
        }
    }
    RS_VEC_SORT(&sums, busiest_first);
    rs_json_put_uint(&report->json, "comm_count", sums.count);
    rs_json_begin_array(&report->json, "comms");
    int64_t members = 0;
    for (size_t i = 0; i < RS_MIN(sums.count, MAX_COMMS) && members < MAX_LISTED_MEMBERS; i++) {
        const struct rs_comm *comm = &job->comms.items[sums.items[i].comm];
        put_comm(&report->json, comm, &sums.items[i].usage);
        members += comm->size;
    }
    rs_json_end_array(&report->json);
    RS_VEC_FREE(&sums);
}

/* RS_UNKNOWN also for sends and receives, whose rate does not depend on it. */
static int32_t members_of(const struct rs_report *report, const struct rs_usage_cell *cell)
{
    bool is_transfer = rs_kind_has_peer(cell->kind) || cell->kind == RS_OP_SENDRECV;
    return is_transfer || cell->comm == RS_NO_COMM ? RS_UNKNOWN : report->job->comms.items[cell->comm].size;
}

/* Communicators of one size are summed together, under the first of them. */
static cell_list sum_by_size(const struct rs_report *report, bool by_rank)
{
    cell_list sums = {0};
    struct rs_map places = {0};
    RS_VEC_FOR (cell, &report->overview->cells) {
        int32_t slot = by_rank ? cell->slot : ALL_SLOTS;
        struct rs_key key = {(uint64_t)(slot + 1) << 32 | (uint32_t)members_of(report, cell),
                             (uint64_t)(cell->size_class + 1) << 8 | cell->kind};
        size_t place = (size_t)*rs_map_put(&places, key, (int64_t)sums.count);
        if (place == sums.count) {
            RS_VEC_PUSH(&sums, (struct rs_usage_cell){slot, cell->comm, cell->kind, cell->size_class});
        }
        rs_usage_join(&sums.items[place].usage, &cell->usage);
    }
    rs_map_free(&places);
    return sums;
}

static bool is_named(const struct rs_report *report, int32_t slot)
{
    int32_t rank = rs_report_rank_id(report->job, slot);
    RS_VEC_FOR (finding, &report->diagnosis->findings) {
        for (size_t i = 0; i < RS_MIN(finding->ranks.count, MAX_NAMED_RANKS); i++) {
            if (finding->ranks.items[i] == rank) {
                return true;
            }
        }
    }
    return false;
}

static void put_size(struct rs_report *report, const struct rs_usage_cell *cell)
{
    struct rs_json_writer *json = &report->json;
    rs_json_begin_array(json, NULL);
    if (cell->slot == ALL_SLOTS) {
        rs_json_put_null(json, NULL);
    } else {
        rs_json_put_int(json, NULL, rs_report_rank_id(report->job, cell->slot));
    }
    rs_json_put_string(json, NULL, rs_op_kind_name(cell->kind));
    rs_json_put_bool(json, NULL, cell->size_class != RS_UNKNOWN);
    put_sums(json, NULL, &cell->usage);
    rs_json_put_int_or_null(json, NULL, members_of(report, cell), RS_UNKNOWN);
    rs_json_end_array(json);
}

static void put_sizes(struct rs_report *report)
{
    cell_list of_job = sum_by_size(report, false);
    cell_list of_ranks = sum_by_size(report, true);
    rs_json_begin_array(&report->json, "sizes");
    RS_VEC_FOR (cell, &of_job) {
        put_size(report, cell);
    }
    RS_VEC_FOR (cell, &of_ranks) {
        if (of_ranks.count <= MAX_RANK_SIZES || is_named(report, cell->slot)) {
            put_size(report, cell);
        }
    }
    rs_json_end_array(&report->json);
    RS_VEC_FREE(&of_job);
    RS_VEC_FREE(&of_ranks);
}

void rs_report_put_usage(struct rs_report *report)
{
    put_ranks(report);
    put_comms(report);
    put_sizes(report);
}
