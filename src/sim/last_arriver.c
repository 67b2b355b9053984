#include "sim/last_arriver.h"

#include "base/hash.h"

#define STUCK_NS (60 * RS_SECOND)
#define MARGIN 2 /* times the mean */

/* One rank's part in a collective. The last to arrive has the shortest, whatever its clock says. */
struct part {
    uint64_t collective;
    int64_t ns;
    size_t slot;
};

static uint64_t collective_of(const struct rs_rank *rank, const struct rs_op *op)
{
    return rs_hash_mix(rs_hash_mix(0, (uint64_t)rs_op_comm(rank, op) << 8 | op->kind), (uint64_t)op->seq);
}

static bool is_collective(const struct rs_op *op)
{
    return !rs_kind_has_peer(op->kind) && op->kind != RS_OP_SENDRECV;
}

static bool has_started(const struct rs_rank *rank, uint64_t collective)
{
    RS_VEC_FOR (op, &rank->ops) {
        if (op->start_ns != RS_NO_TIME && collective_of(rank, op) == collective) {
            return true;
        }
    }
    return false;
}

static void name_absentees(const struct rs_job *job, const struct rs_rank *rank, const struct rs_op *op,
                           rs_sim_rank_list *named)
{
    const struct rs_comm *comm = &job->comms.items[rs_op_comm(rank, op)];
    int32_t peer = op->kind == RS_OP_SENDRECV ? rs_op_detail(rank, op).children[0].peer : op->peer;
    for (int32_t place = 0; place < comm->size; place++) {
        struct rs_member member = comm->members[place];
        bool is_absent = is_collective(op) ? member.slot == RS_UNKNOWN ||
                                                 !has_started(job->ranks.items[member.slot], collective_of(rank, op))
                                           : place == peer;
        if (is_absent && member.rank != RS_UNKNOWN) {
            RS_VEC_PUSH(named, member.rank);
        }
    }
}

static int by_collective_and_time(const void *a, const void *b)
{
    const struct part *left = a;
    const struct part *right = b;
    return left->collective != right->collective ? RS_COMPARE(left->collective, right->collective)
                                                 : RS_COMPARE(left->ns, right->ns);
}

static void name_latest(const struct rs_job *job, rs_sim_rank_list *named)
{
    RS_VEC(struct part) parts = {0};
    for (size_t slot = 0; slot < job->ranks.count; slot++) {
        const struct rs_rank *rank = job->ranks.items[slot];
        RS_VEC_FOR (op, &rank->ops) {
            if (rs_kind_synchronises(op->kind) && op->state == RS_STATE_DONE) {
                RS_VEC_PUSH(&parts, (struct part){collective_of(rank, op), rs_op_duration(op), slot});
            }
        }
    }
    RS_VEC_SORT(&parts, by_collective_and_time);
    size_t *lasts = rs_alloc(job->ranks.count, sizeof *lasts);
    size_t total = 0;
    size_t worst = 0;
    RS_VEC_FOR (part, &parts) {
        if (part == parts.items || part[-1].collective != part->collective) {
            total++;
            worst = ++lasts[part->slot] > lasts[worst] ? part->slot : worst;
        }
    }
    if (lasts[worst] * job->ranks.count > MARGIN * total) {
        RS_VEC_PUSH(named, job->ranks.items[worst]->who.rank);
    }
    free(lasts);
    RS_VEC_FREE(&parts);
}

rs_sim_rank_list rs_last_arrivers(const struct rs_job *job)
{
    const struct rs_rank *waiter = NULL;
    const struct rs_op *oldest = NULL;
    RS_VEC_FOR (rank, &job->ranks) {
        RS_VEC_FOR (op, &(*rank)->ops) {
            bool is_stuck =
                op->state != RS_STATE_DONE && op->start_ns != RS_NO_TIME && op->start_ns < job->last_ns - STUCK_NS;
            if (is_stuck && (oldest == NULL || op->start_ns < oldest->start_ns)) {
                waiter = *rank;
                oldest = op;
            }
        }
    }
    rs_sim_rank_list named = {0};
    if (oldest != NULL) {
        name_absentees(job, waiter, oldest, &named);
    } else {
        name_latest(job, &named);
    }
    return named;
}
