#include "read/kineto/ops.h"

#include <math.h>

static struct rs_key name_key(const char *name)
{
    return (struct rs_key){.low = (uintptr_t)name};
}

/* A trace lists the groups that its rank is in. If only one of them has a backend, that is where its work ran. */
static const char *find_only_group(const struct rs_kineto_header *header, const char *backend)
{
    const char *found = NULL;
    RS_VEC_FOR (group, &header->groups) {
        if (group->backends == NULL || strstr(group->backends, backend) != NULL) {
            if (found != NULL) {
                return NULL;
            }
            found = group->name;
        }
    }
    return found;
}

static void add_roster(struct rs_kineto_ops *ops, const char *name, const struct rs_torch_ranks *members)
{
    if (members->ranks.count > 0 && rs_map_find(&ops->rosters, name_key(name)) == NULL) {
        rs_map_put(&ops->rosters, name_key(name), (int64_t)ops->job->rosters.count);
        rs_job_add_roster(ops->job, name, members->ranks.items, members->ranks.count);
    }
}

void rs_kineto_begin_ops(struct rs_kineto_ops *ops)
{
    const struct rs_kineto_header *header = &ops->trace->header;
    RS_VEC_FOR (group, &header->groups) {
        rs_map_put(&ops->listed, name_key(group->name), group - header->groups.items);
        add_roster(ops, group->name, &group->members);
    }
    if (!ops->trace->merged) {
        ops->only_group[false] = find_only_group(header, "gloo");
        ops->only_group[true] = find_only_group(header, "ccl");
    }
}

void rs_kineto_end_ops(struct rs_kineto_ops *ops)
{
    rs_map_free(&ops->listed);
    rs_map_free(&ops->rosters);
    rs_map_free(&ops->joined);
    rs_map_free(&ops->details);
    RS_VEC_FREE(&ops->children);
}

/* From the list of ranks, which is cut short past 30, or else from the first rank and the stride. */
static void add_roster_of_call(struct rs_kineto_ops *ops, const char *name, const struct rs_kineto_collective *call)
{
    int32_t size = rs_kineto_as_rank(call->group_size);
    struct rs_torch_ranks members = rs_torch_parse_ranks(call->group_ranks != NULL ? call->group_ranks : "");
    int32_t start = rs_kineto_as_rank(call->rank_start);
    int32_t stride = rs_kineto_as_rank(call->rank_stride);
    if (members.ranks.count == 0 && start != RS_UNKNOWN && stride > 0 && size > 1) {
        RS_VEC_PUSH(&members.ranks, start);
        RS_VEC_PUSH(&members.ranks, start + stride);
        members.truncated = true;
    }
    if (rs_torch_complete_ranks(&members, size, &ops->filled_ranks)) {
        add_roster(ops, name, &members);
    }
    RS_VEC_FREE(&members.ranks);
}

static const struct rs_roster *find_roster(const struct rs_kineto_ops *ops, const char *name)
{
    const int64_t *place = rs_map_find(&ops->rosters, name_key(name));
    return place != NULL ? &ops->job->rosters.items[*place] : NULL;
}

static int32_t place_in(const struct rs_roster *roster, int64_t rank)
{
    return roster != NULL ? rs_torch_place_of(roster->ranks.items, roster->ranks.count, rank) : RS_UNKNOWN;
}

static struct rs_membership describe_group(struct rs_kineto_ops *ops, const struct rs_rank *rank, const char *name,
                                           const struct rs_kineto_collective *call)
{
    struct rs_membership membership = {name, call->group_description, RS_UNKNOWN, RS_UNKNOWN};
    if (name == NULL) {
        return (struct rs_membership){.rank = RS_UNKNOWN, .size = RS_UNKNOWN};
    }
    if (find_roster(ops, name) == NULL) {
        add_roster_of_call(ops, name, call);
    }
    const int64_t *listed = rs_map_find(&ops->listed, name_key(name));
    const struct rs_roster *roster = find_roster(ops, name);
    membership.size = call->group_size > 0 ? rs_kineto_as_rank(call->group_size) : RS_UNKNOWN;
    if (listed != NULL && ops->trace->header.groups.items[*listed].description != NULL) {
        membership.name = ops->trace->header.groups.items[*listed].description;
    }
    if (membership.name != NULL && strcmp(membership.name, "undefined") == 0) {
        membership.name = NULL;
    }
    if (roster != NULL) {
        membership.size = (int32_t)roster->ranks.count;
        membership.rank = place_in(roster, rank->who.rank);
    }
    return membership;
}

/* Before April 2024 a group had no name, but its list of ranks tells it from most others. */
static const char *name_group(const struct rs_kineto_ops *ops, const struct rs_kineto_collective *call, bool on_gpu)
{
    if (call->group != NULL || ops->only_group[on_gpu] != NULL) {
        return call->group != NULL ? call->group : ops->only_group[on_gpu];
    }
    return call->group_ranks != NULL && strpbrk(call->group_ranks, "0123456789") != NULL ? call->group_ranks : NULL;
}

static uint32_t join(struct rs_kineto_ops *ops, struct rs_rank *rank, const struct rs_kineto_collective *call,
                     bool on_gpu)
{
    const char *name = name_group(ops, call, on_gpu);
    /* A call that states the size may teach more than those before it. */
    struct rs_key key = {(uintptr_t)rank | (call->group_size != RS_UNKNOWN), (uintptr_t)name};
    int64_t *comm = rs_map_put(&ops->joined, key, RS_UNKNOWN);
    if (*comm == RS_UNKNOWN) {
        struct rs_membership membership = describe_group(ops, rank, name, call);
        *comm = rs_rank_join(rank, &membership);
    }
    return (uint32_t)*comm;
}

static int64_t to_bytes(int64_t elements, uint8_t dtype)
{
    bool known = elements >= 0 && rs_dtype_bytes(dtype) > 0 && elements < RS_MAX_BYTES / rs_dtype_bytes(dtype);
    return known ? elements * rs_dtype_bytes(dtype) : RS_UNKNOWN;
}

/* A shape is that of one rank's input, which for these is only a share of the size. */
static int64_t elements_from_shape(const struct rs_kineto_comm *comm, uint8_t kind, int32_t size)
{
    if (comm->inputs.type == NULL || kind == RS_OP_SCATTER || kind == RS_OP_BARRIER) {
        return RS_UNKNOWN;
    }
    if (kind != RS_OP_ALL_GATHER && kind != RS_OP_GATHER) {
        return comm->inputs.all_elements;
    }
    return size > 0 && comm->inputs.all_elements < RS_MAX_BYTES / size ? comm->inputs.all_elements * size : RS_UNKNOWN;
}

static void set_size(struct rs_op *op, const struct rs_kineto_comm *comm, int32_t group_size)
{
    const struct rs_kineto_collective *call = &comm->collective;
    int64_t elements = RS_MAX(call->in_elements, call->out_elements);
    op->dtype = rs_name_id(RS_NAMES_DTYPE, call->dtype != NULL ? call->dtype : comm->inputs.type);
    op->bytes = to_bytes(elements >= 0 ? elements : elements_from_shape(comm, op->kind, group_size), op->dtype);
    /* gloo's group, and so its size, may yet be inferred. */
    if (op->bytes == RS_UNKNOWN && group_size <= 0 && comm->role == RS_KINETO_GLOO_WORK) {
        op->bytes = to_bytes(elements_from_shape(comm, op->kind, 1), op->dtype);
        op->flags |= op->bytes != RS_UNKNOWN ? RS_FLAG_BYTES_PER_RANK : 0;
    }
}

static int32_t find_peer(const struct rs_kineto_ops *ops, const struct rs_membership *membership,
                         const struct rs_kineto_comm *comm)
{
    const struct rs_kineto_collective *call = &comm->collective;
    int32_t peer = call->subject != RS_UNKNOWN ? rs_kineto_as_rank(call->subject) : comm->named.peer;
    return peer != RS_UNKNOWN ? peer : place_in(find_roster(ops, membership->id), call->global_peer);
}

/* Fills in all that the host's call says. */
static void describe(struct rs_kineto_ops *ops, struct rs_rank *rank, const struct rs_kineto_comm *comm,
                     struct rs_op *op)
{
    const struct rs_kineto_collective *call = &comm->collective;
    uint8_t called = call->name != NULL ? rs_torch_parse_name(call->name).kind : RS_OP_UNKNOWN;
    op->kind = called != RS_OP_UNKNOWN ? called : comm->named.kind;
    op->comm = join(ops, rank, call, comm->role != RS_KINETO_GLOO_WORK);
    const struct rs_membership *membership = rs_op_membership(rank, op);
    set_size(op, comm, membership->size > 0 ? membership->size : rs_kineto_as_rank(call->group_size));
    if (rs_kind_has_peer(op->kind)) {
        op->peer = find_peer(ops, membership, comm);
    } else if (rs_kind_has_root(op->kind)) {
        op->root = rs_kineto_as_rank(call->subject);
    }
    /* The two ends of a send count differently, so their Seq joins nothing. */
    if (call->seq != RS_UNKNOWN && !rs_kind_has_peer(op->kind) && op->kind != RS_OP_SENDRECV) {
        op->seq = call->seq;
        op->flags |= RS_FLAG_SEQ_SHARED;
    }
}

static void add_child(struct rs_kineto_ops *ops, enum rs_direction direction, int32_t peer, int64_t bytes)
{
    struct rs_child *child = RS_VEC_PUSH(&ops->children, rs_blank_child(RS_CHILD_PEER));
    child->direction = direction;
    child->peer = peer;
    child->bytes = bytes;
}

/* Splits count rows, not elements. A list that was cut short leaves only the total. */
static void add_shares(struct rs_kineto_ops *ops, enum rs_direction direction, const char *splits, int64_t bytes)
{
    rs_torch_counts rows = rs_torch_parse_counts(splits);
    double all_rows = 0;
    RS_VEC_FOR (count, &rows) {
        all_rows += (double)*count;
    }
    RS_VEC_FOR (count, &rows) {
        double share = *count > 0 ? (double)*count / all_rows : 0;
        add_child(ops, direction, (int32_t)(count - rows.items), llround(share * (double)bytes));
    }
    if (rows.count == 0) {
        add_child(ops, direction, RS_UNKNOWN, bytes);
    }
    RS_VEC_FREE(&rows);
}

static bool lists_splits(const char *splits)
{
    return splits != NULL && strpbrk(splits, "0123456789") != NULL;
}

/* Where the shares are equal, the operation's size says it all. */
static void describe_shares(struct rs_kineto_ops *ops, const struct rs_kineto_collective *call, const struct rs_op *op)
{
    int64_t sent = to_bytes(call->in_elements, op->dtype);
    int64_t received = to_bytes(call->out_elements, op->dtype);
    bool may_differ = sent != received || lists_splits(call->in_splits) || lists_splits(call->out_splits);
    if (sent != RS_UNKNOWN && received != RS_UNKNOWN && may_differ) {
        add_shares(ops, RS_DIRECTION_SEND, call->in_splits, sent);
        add_shares(ops, RS_DIRECTION_RECV, call->out_splits, received);
    }
}

/* A batch of one is that send or receive; a larger one is a parent with a child for each. */
static void sum_up_batch(struct rs_kineto_ops *ops, struct rs_op *op)
{
    int64_t moved[RS_DIRECTIONS] = {0, RS_UNKNOWN, RS_UNKNOWN};
    RS_VEC_FOR (child, &ops->children) {
        int64_t *sum = &moved[child->direction];
        *sum = child->bytes != RS_UNKNOWN ? RS_MIN(RS_MAX(*sum, 0) + child->bytes, RS_MAX_BYTES) : *sum;
    }
    op->kind = RS_OP_SENDRECV;
    op->peer = RS_UNKNOWN;
    op->bytes = RS_MAX(moved[RS_DIRECTION_SEND], moved[RS_DIRECTION_RECV]);
    if (ops->children.count == 1) {
        op->kind = ops->children.items[0].direction == RS_DIRECTION_SEND ? RS_OP_SEND : RS_OP_RECV;
        op->peer = ops->children.items[0].peer;
        ops->children.count = 0;
    }
}

static enum rs_direction direction_of(uint8_t kind)
{
    return kind == RS_OP_SEND ? RS_DIRECTION_SEND : RS_DIRECTION_RECV;
}

static void describe_batch(struct rs_kineto_ops *ops, struct rs_rank *rank, const struct rs_kineto_comm *comm,
                           struct rs_op *op)
{
    const struct rs_op bare = *op;
    for (size_t i = comm->batch_first; i < comm->batch_end; i++) {
        const struct rs_kineto_comm *call = &ops->trace->calls.items[i];
        if (call->role == RS_KINETO_PARAMETERS) {
            *op = bare;
            describe(ops, rank, call, op);
            add_child(ops, direction_of(op->kind), op->peer, op->bytes);
        }
    }
    sum_up_batch(ops, op);
}

/* The calls name the peers if shapes were recorded. Else all that is sent counts as one send, and so for receives. */
static void describe_issued_batch(struct rs_kineto_ops *ops, const struct rs_kineto_comm *comm, struct rs_op *op)
{
    for (size_t i = comm->batch_first; i < comm->batch_end; i++) {
        const struct rs_kineto_comm *call = &ops->trace->calls.items[i];
        if (call->role == RS_KINETO_CALL && call->collective.subject != RS_UNKNOWN) {
            add_child(ops, direction_of(call->named.kind), rs_kineto_as_rank(call->collective.subject),
                      to_bytes(call->inputs.elements[0], op->dtype));
        }
    }
    bool has_peers = ops->children.count > 0;
    if (!has_peers && comm->collective.in_elements > 0) {
        add_child(ops, RS_DIRECTION_SEND, RS_UNKNOWN, to_bytes(comm->collective.in_elements, op->dtype));
    }
    if (!has_peers && comm->collective.out_elements > 0) {
        add_child(ops, RS_DIRECTION_RECV, RS_UNKNOWN, to_bytes(comm->collective.out_elements, op->dtype));
    }
    sum_up_batch(ops, op);
}

static uint32_t detail_of_thread(struct rs_kineto_ops *ops, struct rs_rank *rank, uint32_t thread)
{
    int64_t *detail = rs_map_put(&ops->details, (struct rs_key){(uintptr_t)rank, thread}, 0);
    if (*detail == 0) {
        *detail = rs_rank_add_detail(rank, &(struct rs_detail){.stream = ops->trace->threads.items[thread].label});
    }
    return (uint32_t)*detail;
}

void rs_kineto_add_op(struct rs_kineto_ops *ops, struct rs_rank *rank, const struct rs_kineto_comm *comm)
{
    struct rs_op op = RS_BLANK_OP;
    op.enqueue_ns = rs_kineto_unix_ns(ops->trace, comm->launch_ns);
    op.start_ns = rs_kineto_unix_ns(ops->trace, comm->start_ns);
    op.end_ns = rs_kineto_unix_ns(ops->trace, comm->end_ns);
    op.timing = comm->role == RS_KINETO_GLOO_WORK ? RS_TIMING_HOST : RS_TIMING_GPU;
    op.flags = comm->from_graph ? RS_FLAG_GRAPH : 0;
    ops->children.count = 0;
    if (rs_kineto_is_batch(comm)) {
        describe(ops, rank, comm, &op);
        describe_issued_batch(ops, comm, &op);
    } else if (comm->batch_first < comm->batch_end) {
        describe_batch(ops, rank, comm, &op);
    } else {
        describe(ops, rank, comm, &op);
    }
    if (op.kind == RS_OP_ALL_TO_ALL) {
        describe_shares(ops, &comm->collective, &op);
    }
    const char *stream = ops->trace->threads.items[comm->thread].label;
    struct rs_detail detail = {ops->children.items, ops->children.count, .stream = stream};
    op.detail = detail.child_count > 0 ? rs_rank_add_detail(rank, &detail) : detail_of_thread(ops, rank, comm->thread);
    RS_VEC_PUSH(&rank->ops, op);
}
