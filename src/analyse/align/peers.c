#include "analyse/align/peers.h"

#include "analyse/align/fit.h"

/* A receiver is singled out when this share of the sends overlap its receives, and clearly fewer any other's. */
#define SURE_SHARE 0.8
#define CLEAR_MARGIN 0.3
/* Unless the clocks are known, their ends must also lie within this part of the transfer. */
#define TIGHT_SHARE 10
#define MAX_RANKS_COMPARED 1024

static bool is_open(const struct rs_op *op)
{
    return rs_kind_has_peer(op->kind) && rs_op_wants_number(op);
}

static bool lacks_only_comm(const struct rs_rank *rank, const struct rs_op *op)
{
    return is_open(op) && op->peer != RS_UNKNOWN && rs_op_membership(rank, op)->id == NULL;
}

static struct rs_key end_key(int32_t slot, uint8_t kind, int32_t peer)
{
    return (struct rs_key){(uint64_t)slot * RS_NAMES_PER_SET + kind, (uint64_t)peer};
}

/* The rank's seats in the listed circles, or in the world if there are none. */
static rs_seats find_seats(struct rs_circles *circles, int32_t slot, struct rs_seat *in_world)
{
    if (circles->listed[slot].count > 0) {
        return circles->listed[slot];
    }
    struct rs_circle *world = rs_circles_world(circles);
    *in_world = (struct rs_seat){world, rs_circle_place(world, slot)};
    return (rs_seats){.items = in_world, .count = in_world->place != RS_UNKNOWN};
}

/* A peer is a rank within a group: it is the largest group in which that member answers with this rank's place. */
static void find_group_of_pair(struct rs_aligner *aligner, const rs_seats *seats, const struct rs_map *ends,
                               struct rs_op *op)
{
    uint8_t answer = op->kind == RS_OP_SEND ? RS_OP_RECV : RS_OP_SEND;
    RS_VEC_FOR (seat, seats) {
        int32_t other = (size_t)op->peer < seat->circle->slots.count ? seat->circle->slots.items[op->peer] : RS_UNKNOWN;
        if (other >= 0 && rs_map_find(ends, end_key(other, answer, seat->place)) != NULL) {
            op->comm = rs_circle_join(aligner->job, *seat);
            aligner->grouped++;
            return;
        }
    }
}

static void find_groups_of_pairs(struct rs_aligner *aligner, struct rs_circles *circles)
{
    struct rs_job *job = aligner->job;
    struct rs_map ends = {0};
    for (int32_t slot = 0; (size_t)slot < job->ranks.count; slot++) {
        RS_VEC_FOR (op, &job->ranks.items[slot]->ops) {
            if (lacks_only_comm(job->ranks.items[slot], op)) {
                rs_map_put(&ends, end_key(slot, op->kind, op->peer), true);
            }
        }
    }
    for (int32_t slot = 0; (size_t)slot < job->ranks.count && ends.count > 0; slot++) {
        struct rs_seat in_world;
        rs_seats seats = find_seats(circles, slot, &in_world);
        RS_VEC_FOR (op, &job->ranks.items[slot]->ops) {
            if (lacks_only_comm(job->ranks.items[slot], op)) {
                find_group_of_pair(aligner, &seats, &ends, op);
            }
        }
    }
    rs_map_free(&ends);
}

/* Lists the rank's sends or receives that have no peer, after giving one to those in a group of two. */
static struct rs_list list_peerless(struct rs_job *job, int32_t slot, uint8_t kind)
{
    struct rs_rank *rank = job->ranks.items[slot];
    struct rs_list list = {.slot = slot};
    RS_VEC_FOR (op, &rank->ops) {
        const struct rs_membership *membership = rs_op_membership(rank, op);
        if (op->kind != kind || !is_open(op) || op->peer != RS_UNKNOWN) {
            continue;
        }
        if (membership->size == 2 && (membership->rank == 0 || membership->rank == 1)) {
            op->peer = !membership->rank;
        } else {
            RS_VEC_PUSH(&list.items, rs_item_of(op, NULL));
        }
    }
    rs_list_sort(&list);
    return list;
}

static void connect(struct rs_aligner *aligner, struct rs_circles *circles, const struct rs_list *receives,
                    const struct rs_list *sends, const struct rs_fit *fit)
{
    struct rs_seat in_world;
    rs_seats seats = find_seats(circles, sends->slot, &in_world);
    RS_VEC_FOR (pair, &fit->pairs) {
        struct rs_op *receive = receives->items.items[pair->first].op;
        struct rs_op *send = sends->items.items[pair->second].op;
        const char *id = rs_op_membership(aligner->job->ranks.items[sends->slot], send)->id;
        RS_VEC_FOR (seat, &seats) {
            struct rs_seat other = {seat->circle, rs_circle_place(seat->circle, receives->slot)};
            if (receive->peer == RS_UNKNOWN && other.place != RS_UNKNOWN && (id == NULL || id == seat->circle->id)) {
                send->comm = rs_circle_join(aligner->job, *seat);
                send->peer = other.place;
                receive->comm = rs_circle_join(aligner->job, other);
                receive->peer = seat->place;
                aligner->grouped += 2;
            }
        }
    }
}

static void find_receiver(struct rs_aligner *aligner, struct rs_circles *circles, const struct rs_list *receives,
                          const struct rs_list *sends)
{
    struct rs_fit best = {0};
    const struct rs_list *receiver = NULL;
    size_t runner_up = 0;
    for (const struct rs_list *list = receives; list < receives + aligner->job->ranks.count; list++) {
        if (list->slot == sends->slot) {
            continue;
        }
        struct rs_fit fit = rs_fit_overlapping(list, sends, rs_aligner_lead(aligner, list->slot, sends->slot));
        runner_up = RS_MAX(runner_up, RS_MIN(fit.pairs.count, best.pairs.count));
        if (fit.pairs.count > best.pairs.count) {
            rs_fit_free(&best);
            best = fit;
            receiver = list;
        } else {
            rs_fit_free(&fit);
        }
    }
    double count = (double)sends->anchors.count;
    bool ends_together = best.error_ns <= best.transfer_ns / TIGHT_SHARE;
    bool telling = receiver != NULL && (ends_together || rs_aligner_has_compared(aligner, receiver->slot, sends->slot));
    if (telling && (double)best.pairs.count >= SURE_SHARE * count &&
        (double)(best.pairs.count - runner_up) >= CLEAR_MARGIN * count) {
        connect(aligner, circles, receiver, sends, &best);
    }
    rs_fit_free(&best);
}

void rs_infer_peers(struct rs_aligner *aligner, struct rs_circles *circles)
{
    struct rs_job *job = aligner->job;
    struct rs_list *receives = rs_alloc(job->ranks.count, sizeof *receives);
    find_groups_of_pairs(aligner, circles);
    for (int32_t slot = 0; (size_t)slot < job->ranks.count; slot++) {
        receives[slot] = list_peerless(job, slot, RS_OP_RECV);
    }
    for (int32_t slot = 0; (size_t)slot < job->ranks.count; slot++) {
        struct rs_list sends = list_peerless(job, slot, RS_OP_SEND);
        if (sends.anchors.count > 0 && job->ranks.count <= MAX_RANKS_COMPARED) {
            find_receiver(aligner, circles, receives, &sends);
        }
        rs_list_free(&sends);
    }
    for (size_t slot = 0; slot < job->ranks.count; slot++) {
        rs_list_free(&receives[slot]);
    }
    free(receives);
}
