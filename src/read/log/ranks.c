#include "read/log/ranks.h"

#include "base/hash.h"
#include "base/intern.h"
#include "read/log/groups.h"
#include "read/log/identify.h"
#include "read/pytorch.h"

#include <inttypes.h>

#define HEXADECIMAL 16

/* In the order of NCCL's ncclDataType_t. */
static const uint8_t nccl_types[] = {RS_DTYPE_INT8,    RS_DTYPE_UINT8,    RS_DTYPE_INT32,       RS_DTYPE_UINT32,
                                     RS_DTYPE_INT64,   RS_DTYPE_UINT64,   RS_DTYPE_FLOAT16,     RS_DTYPE_FLOAT32,
                                     RS_DTYPE_FLOAT64, RS_DTYPE_BFLOAT16, RS_DTYPE_FLOAT8_E4M3, RS_DTYPE_FLOAT8_E5M2};

enum index {
    RANK,         /* a rank, to its slot */
    JOINED,       /* a rank and its handle for a communicator, to the line */
    GROUP,        /* a rank and a sequence number, to a line that names the group */
    FIRST_WAIT,   /* a rank and a group, to the line of its earliest operation that timed out */
    HOLDER,       /* a place in a communicator, to the rank that holds it */
    SHARED_NAME,  /* a name that several communicators have */
    CALL,         /* a position in a communicator, to what was called there */
    FIRST_DISPUTE /* a communicator, to the first position at which its members differ */
};

struct maker {
    const struct rs_logged_job *logged;
    struct rs_job *job;
    struct rs_map index;
};

static struct rs_key key_of(enum index index, uint64_t a, uint64_t b)
{
    return (struct rs_key){rs_log_hash(index, a), b};
}

static const struct rs_log_line *find_line(const struct maker *maker, struct rs_key key)
{
    const int64_t *place = rs_map_find(&maker->index, key);
    return place != NULL ? &maker->logged->lines.items[*place] : NULL;
}

static struct rs_rank *rank_of(struct maker *maker, int64_t number)
{
    size_t slot = *rs_map_put(&maker->index, key_of(RANK, 0, number), (int64_t)maker->job->ranks.count);
    if (slot == maker->job->ranks.count) {
        struct rs_identity *who = &rs_job_add_rank(maker->job)->who;
        who->rank = (int32_t)number;
        who->job = maker->logged->id;
        who->attempt = maker->logged->attempt > 0 ? maker->logged->attempt : RS_UNKNOWN;
    }
    return maker->job->ranks.items[slot];
}

/* NCCL's "4c000" is 0000:4c:00.0. */
static const char *show_bus(const char *bus)
{
    uint64_t id = bus != NULL ? strtoull(bus, NULL, HEXADECIMAL) : 0;
    return id != 0 ? rs_intern_format("%04" PRIx64 ":%02" PRIx64 ":%02" PRIx64 ".%" PRIx64, id >> 20, id >> 12 & 0xff,
                                      id >> 4 & 0xff, id & 0xf)
                   : NULL;
}

static void learn_identity(struct maker *maker, const struct rs_log_line *line)
{
    struct rs_identity who = rs_blank_identity();
    who.host = line->host;
    who.pid = line->pid <= INT32_MAX ? (int32_t)line->pid : RS_UNKNOWN;
    if ((line->event == RS_LOG_JOINED || line->event >= RS_LOG_RAS_JOB) && rs_log_is_rank(line->device)) {
        who.device = (int32_t)line->device;
        who.gpu_pci = line->event == RS_LOG_JOINED ? show_bus(line->name) : NULL;
    }
    rs_identity_learn(&rank_of(maker, line->rank)->who, &who);
}

static bool is_collective(uint8_t kind)
{
    return kind != RS_OP_UNKNOWN && kind != RS_OP_SENDRECV && !rs_kind_has_peer(kind);
}

static bool is_watchdogs(const struct rs_log_line *line)
{
    return line->event == RS_LOG_TIMEOUT && line->seq != RS_UNKNOWN && line->name != NULL &&
           rs_log_is_rank(line->comm_rank) && is_collective(rs_torch_parse_name(line->name).kind);
}

/* Before 2.3 no line names the group, and only the default one can be told. NULL if it is not known. */
static const char *group_of(const struct maker *maker, const struct rs_log_line *line)
{
    const struct rs_log_line *counters = find_line(maker, key_of(GROUP, line->rank, line->seq));
    return counters != NULL ? counters->comm : line->rank == line->comm_rank ? rs_intern(RS_LOG_DEFAULT_GROUP) : NULL;
}

static void hold_place(struct maker *maker, const char *comm, const struct rs_log_line *line)
{
    if (*rs_map_put(&maker->index, key_of(HOLDER, (uintptr_t)comm, line->comm_rank), line->rank) != line->rank) {
        rs_map_put(&maker->index, key_of(SHARED_NAME, (uintptr_t)comm, 0), 0);
    }
}

static bool is_usable(const struct maker *maker, const char *comm)
{
    return comm != NULL && rs_map_find(&maker->index, key_of(SHARED_NAME, (uintptr_t)comm, 0)) == NULL;
}

static void index_names(struct maker *maker, const struct rs_log_line *line, int64_t place)
{
    if (line->event == RS_LOG_JOINED && rs_log_is_rank(line->count - 1) && line->comm_rank < line->count) {
        rs_map_put(&maker->index, key_of(JOINED, line->rank, line->handle), place);
        hold_place(maker, line->comm, line);
    } else if ((line->event == RS_LOG_COUNTERS || line->event == RS_LOG_TIMEOUT) && line->comm != NULL) {
        rs_map_put(&maker->index, key_of(GROUP, line->rank, line->seq), place);
    }
}

static const struct rs_log_line *joining_of(const struct maker *maker, const struct rs_log_line *call)
{
    const struct rs_log_line *joined = find_line(maker, key_of(JOINED, call->rank, call->handle));
    return joined != NULL && is_usable(maker, joined->comm) && call->name != NULL ? joined : NULL;
}

static struct rs_op op_of_call(const struct rs_log_line *line)
{
    struct rs_op op = RS_BLANK_OP;
    op.kind = rs_name_id(RS_NAMES_OP, line->name);
    op.seq = line->seq;
    op.dtype = line->code >= 0 && line->code < (int64_t)RS_COUNT_OF(nccl_types) ? nccl_types[line->code] : 0;
    op.flags = RS_FLAG_SEQ_SHARED | (rs_kind_counts_per_rank(op.kind) ? RS_FLAG_BYTES_PER_RANK : 0);
    int64_t bytes = line->count * rs_dtype_bytes(op.dtype);
    op.bytes = op.dtype != 0 && bytes >= 0 && bytes <= RS_MAX_BYTES ? bytes : RS_UNKNOWN;
    return op;
}

static void index_operations(struct maker *maker, const struct rs_log_line *line, int64_t place)
{
    const struct rs_log_line *joined = line->event == RS_LOG_CALLED ? joining_of(maker, line) : NULL;
    if (joined != NULL) {
        struct rs_op op = op_of_call(line);
        int64_t call =
            (int64_t)rs_log_hash(op.kind, rs_kind_synchronises(op.kind) || op.kind == RS_OP_BROADCAST ? op.bytes : 0);
        if (*rs_map_put(&maker->index, key_of(CALL, (uintptr_t)joined->comm, line->seq), call) != call) {
            int64_t *first = rs_map_put(&maker->index, key_of(FIRST_DISPUTE, (uintptr_t)joined->comm, 0), line->seq);
            *first = RS_MIN(*first, line->seq);
        }
    } else if (is_watchdogs(line)) {
        const char *group = group_of(maker, line);
        int64_t *first = rs_map_put(&maker->index, key_of(FIRST_WAIT, line->rank, (uintptr_t)group), place);
        *first = line->seq < maker->logged->lines.items[*first].seq ? place : *first;
        hold_place(maker, group, line);
    }
}

static void add_op(struct maker *maker, const struct rs_log_line *line, struct rs_op op,
                   struct rs_membership membership)
{
    struct rs_rank *rank = rank_of(maker, line->rank);
    op.comm = rs_rank_join(rank, &membership);
    RS_VEC_PUSH(&rank->ops, op);
}

/* NCCL logs a call and not its end, so calls are taken as done for as long as the members agree on them. */
static void add_call(struct maker *maker, const struct rs_log_line *line)
{
    const struct rs_log_line *joined = joining_of(maker, line);
    if (joined != NULL) {
        const int64_t *dispute = rs_map_find(&maker->index, key_of(FIRST_DISPUTE, (uintptr_t)joined->comm, 0));
        struct rs_op op = op_of_call(line);
        op.state = dispute != NULL && op.seq >= *dispute ? RS_STATE_ENQUEUED : RS_STATE_DONE;
        add_op(maker, line, op,
               (struct rs_membership){joined->comm, NULL, (int32_t)joined->comm_rank, (int32_t)joined->count});
    }
}

static void add_timeout(struct maker *maker, const struct rs_log_line *line)
{
    const char *group = group_of(maker, line);
    if (is_usable(maker, group) && find_line(maker, key_of(FIRST_WAIT, line->rank, (uintptr_t)group)) == line) {
        struct rs_op op = RS_BLANK_OP;
        op.kind = rs_torch_parse_name(line->name).kind;
        op.seq = line->seq;
        op.bytes =
            line->count != RS_UNKNOWN && line->total != RS_UNKNOWN ? RS_MAX(line->count, line->total) : RS_UNKNOWN;
        op.flags = RS_FLAG_SEQ_SHARED | RS_FLAG_ELEMENTS;
        op.state = RS_STATE_ENQUEUED;
        const char *name = strcmp(group, RS_LOG_DEFAULT_GROUP) == 0 ? rs_intern("default_pg") : NULL;
        add_op(maker, line, op, (struct rs_membership){group, name, (int32_t)line->comm_rank, RS_UNKNOWN});
    }
}

static void add_operations(struct maker *maker, const struct rs_log_line *line, int64_t place RS_UNUSED)
{
    if (rs_log_role_of(line->event) != RS_LOG_ROLE_KERNEL) {
        learn_identity(maker, line);
    }
    if (line->event == RS_LOG_CALLED) {
        add_call(maker, line);
    } else if (is_watchdogs(line)) {
        add_timeout(maker, line);
    }
}

static void visit_ranked(struct maker *maker, void (*visit)(struct maker *, const struct rs_log_line *, int64_t))
{
    RS_VEC_FOR (line, &maker->logged->lines) {
        if (line->rank != RS_UNKNOWN) {
            visit(maker, line, line - maker->logged->lines.items);
        }
    }
}

void rs_log_make_job(struct rs_logged_job *logged, struct rs_job *job)
{
    rs_log_identify(&logged->lines);
    int64_t size = 0;
    RS_VEC_FOR (line, &logged->lines) {
        size = RS_MAX(size, line->rank + 1);
        size = line->event == RS_LOG_RUNNING && rs_log_is_rank(line->count - 1) ? RS_MAX(size, line->count) : size;
    }
    rs_log_name_groups(&logged->lines, size);
    struct maker maker = {logged, job};
    visit_ranked(&maker, index_names);
    visit_ranked(&maker, index_operations);
    visit_ranked(&maker, add_operations);
    /* An attempt that printed nothing of its ranks is still the newest, and every job has a rank 0. */
    if (job->ranks.count == 0 && logged->attempt > 0) {
        rank_of(&maker, 0);
    }
    RS_VEC_FOR (rank, &job->ranks) {
        (*rank)->who.world_size = size > 0 ? (int32_t)size : RS_UNKNOWN;
    }
    rs_map_free(&maker.index);
    RS_VEC_APPEND(&job->log_lines, logged->lines.items, logged->lines.count);
    RS_VEC_FREE(&logged->lines);
}
