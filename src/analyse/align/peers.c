/*
 * In a group of two the peer is the other. Where every member's sends answer to the next one's receives, the group is
 * a ring. Otherwise a rank's sends, or its receives, go to the one rank whose own coincide with them. That settles the
 * ends of a pipeline, after which their neighbours have one peer left, and so on inwards.
 */
#include "analyse/align/peers.h"

#include "analyse/align/fit.h"
#include "analyse/align/order.h"

/* Comparisons of two lists, after which the rest is left unmatched. */
#define MAX_TRIALS (1024 * 1024)

struct peer_search {
    struct rs_aligner *aligner;
    struct rs_list (*open)[RS_DIRECTIONS]; /* by slot: those that still lack a peer */
    int64_t trials_left;
};

static int32_t *peer_of(const struct rs_item *item)
{
    return item->child != NULL ? &item->child->peer : &item->op->peer;
}

static void add_end(struct peer_search *search, int32_t slot, struct rs_item item, enum rs_direction direction)
{
    const struct rs_membership *membership = rs_op_membership(search->aligner->job->ranks.items[slot], item.op);
    if (*peer_of(&item) != RS_UNKNOWN) {
        return;
    }
    if (membership->size == 2 && (membership->rank == 0 || membership->rank == 1)) {
        *peer_of(&item) = !membership->rank;
    } else {
        search->aligner->peerless++;
        RS_VEC_PUSH(&search->open[slot][direction].items, item);
    }
}

static void list_ends(struct peer_search *search, int32_t slot)
{
    struct rs_rank *rank = search->aligner->job->ranks.items[slot];
    RS_VEC_FOR (op, &rank->ops) {
        if (rs_op_wants_number(op) && rs_kind_has_peer(op->kind)) {
            add_end(search, slot, rs_item_of(op, NULL), op->kind == RS_OP_SEND ? RS_DIRECTION_SEND : RS_DIRECTION_RECV);
        } else if (rs_op_wants_number(op) && rs_op_is_p2p(rank, op)) {
            const struct rs_stored_detail *detail = &rank->details.items[op->detail - 1];
            for (uint32_t i = 0; i < detail->child_count; i++) {
                struct rs_child *child = &rank->children.items[detail->first_child + i];
                if (child->kind == RS_CHILD_PEER) {
                    add_end(search, slot, rs_item_of(op, child), child->direction);
                }
            }
        }
    }
    for (size_t direction = 0; direction < RS_DIRECTIONS; direction++) {
        search->open[slot][direction].slot = slot;
        rs_list_sort(&search->open[slot][direction]);
    }
}

static bool may_be_in(const struct peer_search *search, int32_t slot, const struct rs_item *item,
                      const struct rs_process_group *group)
{
    const char *id = rs_op_membership(search->aligner->job->ranks.items[slot], item->op)->id;
    return *peer_of(item) == RS_UNKNOWN && (id == NULL || id == group->id);
}

/* Those of a rank's open ends that may belong to the group. The caller frees the list. */
static struct rs_list ends_in(struct peer_search *search, const struct rs_process_group *group, int32_t slot,
                              enum rs_direction direction)
{
    struct rs_list list = {.slot = slot};
    search->trials_left--;
    RS_VEC_FOR (item, &search->open[slot][direction].items) {
        if (may_be_in(search, slot, item, group)) {
            RS_VEC_PUSH(&list.items, *item);
        }
    }
    rs_list_find_anchors(&list);
    return list;
}

static void set_peer(struct peer_search *search, const struct rs_item *item, struct rs_group_member own, int32_t peer)
{
    item->op->comm = rs_process_group_join(search->aligner->job, own);
    *peer_of(item) = peer;
    search->aligner->given_peers++;
}

static bool sends_to_next(struct peer_search *search, const struct rs_process_group *group, size_t place)
{
    int32_t sender = group->slots.items[place];
    int32_t receiver = group->slots.items[(place + 1) % group->slots.count];
    if (sender < 0 || receiver < 0) {
        return false;
    }
    struct rs_list sends = ends_in(search, group, sender, RS_DIRECTION_SEND);
    struct rs_list receives = ends_in(search, group, receiver, RS_DIRECTION_RECV);
    bool does = sends.items.count > 0 && rs_line_up_in_order(search->aligner, &sends, &receives);
    rs_list_free(&sends);
    rs_list_free(&receives);
    return does;
}

/* Members wait for both neighbours, so times cannot tell which way a ring turns, and it makes no difference. */
static void try_ring(struct peer_search *search, struct rs_process_group *group)
{
    int32_t size = (int32_t)group->slots.count;
    bool is_ring = size > 1;
    for (int32_t place = 0; place < size && is_ring; place++) {
        is_ring = sends_to_next(search, group, (size_t)place);
    }
    for (int32_t place = 0; place < size && is_ring; place++) {
        for (enum rs_direction direction = RS_DIRECTION_SEND; direction < RS_DIRECTIONS; direction++) {
            struct rs_list ends = ends_in(search, group, group->slots.items[place], direction);
            int32_t peer = (direction == RS_DIRECTION_SEND ? place + 1 : place + size - 1) % size;
            RS_VEC_FOR (item, &ends.items) {
                set_peer(search, item, (struct rs_group_member){group, place}, peer);
            }
            rs_list_free(&ends);
        }
    }
}

/* How a rank's ends go with those of one other member. */
struct counterpart {
    int32_t place;
    struct rs_list ends;
    struct rs_fit fit;
};

static void free_counterpart(struct counterpart *counterpart)
{
    rs_list_free(&counterpart->ends);
    rs_fit_free(&counterpart->fit);
}

static bool coincides(const struct rs_fit *fit)
{
    return fit->pairs.count > 0 && fit->error_ns <= fit->transfer_ns / RS_COINCIDING_DIVISOR;
}

/* A rank that waits long overlaps everything, so beside one whose ends coincide it does not count. */
static size_t count_rival(const struct rs_fit *rival, const struct rs_fit *best)
{
    return coincides(best) && !coincides(rival) ? 0 : rival->pairs.count;
}

/* gloo's events last until the program asks for the result. They tell only if there is no choice among them. */
static bool is_sure(struct peer_search *search, const struct rs_list *own, const struct counterpart *best,
                    size_t rivalled)
{
    double count = (double)own->anchors.count;
    double paired = (double)best->fit.pairs.count;
    bool on_gpu = own->items.items[0].op->timing != RS_TIMING_HOST;
    bool singled_out = paired >= RS_PEER_SHARE * count && paired - (double)rivalled >= RS_PEER_MARGIN * count;
    return singled_out && ((on_gpu && coincides(&best->fit)) || rs_line_up_in_order(search->aligner, own, &best->ends));
}

static void connect(struct peer_search *search, struct rs_group_member member, const struct rs_list *own,
                    const struct counterpart *best)
{
    bool in_order = rs_line_up_in_order(search->aligner, own, &best->ends);
    for (uint32_t i = 0; i < (in_order ? own->items.count : best->fit.pairs.count); i++) {
        struct rs_pair pair = in_order ? (struct rs_pair){i, i} : best->fit.pairs.items[i];
        set_peer(search, &own->items.items[pair.second], member, best->place);
        set_peer(search, &best->ends.items.items[pair.first], (struct rs_group_member){member.group, best->place},
                 member.place);
    }
}

static bool find_only_peer(struct peer_search *search, struct rs_group_member member, enum rs_direction direction)
{
    enum rs_direction opposite = direction == RS_DIRECTION_SEND ? RS_DIRECTION_RECV : RS_DIRECTION_SEND;
    struct rs_list own = ends_in(search, member.group, member.group->slots.items[member.place], direction);
    struct counterpart best = {0};
    size_t rivalled = 0;
    for (int32_t place = 0; (size_t)place < member.group->slots.count && own.anchors.count > 0; place++) {
        int32_t slot = member.group->slots.items[place];
        if (slot < 0 || slot == own.slot) {
            continue;
        }
        struct counterpart other = {place, ends_in(search, member.group, slot, opposite)};
        other.fit = rs_fit_overlapping(&other.ends, &own, rs_aligner_lead(search->aligner, slot, own.slot));
        if (other.fit.score > best.fit.score) {
            struct counterpart beaten = best;
            best = other;
            other = beaten;
        }
        size_t rival = count_rival(&other.fit, &best.fit);
        rivalled = RS_MAX(rivalled, rival);
        free_counterpart(&other);
    }
    bool found = best.fit.pairs.count > 0 && is_sure(search, &own, &best, rivalled);
    if (found) {
        connect(search, member, &own, &best);
    }
    free_counterpart(&best);
    rs_list_free(&own);
    return found;
}

static void settle_inwards(struct peer_search *search, struct rs_process_group *group)
{
    for (bool found = true; found;) {
        found = false;
        for (int32_t place = 0; (size_t)place < group->slots.count && search->trials_left > 0; place++) {
            if (group->slots.items[place] >= 0) {
                found |= find_only_peer(search, (struct rs_group_member){group, place}, RS_DIRECTION_SEND);
                found |= find_only_peer(search, (struct rs_group_member){group, place}, RS_DIRECTION_RECV);
            }
        }
    }
}

void rs_infer_peers(struct rs_aligner *aligner, const struct rs_process_groups *groups)
{
    size_t count = aligner->job->ranks.count;
    struct peer_search search = {aligner, rs_alloc(count, sizeof *search.open), MAX_TRIALS};
    for (int32_t slot = 0; (size_t)slot < count; slot++) {
        list_ends(&search, slot);
    }
    RS_VEC_FOR (group, &groups->all) {
        try_ring(&search, *group);
    }
    RS_VEC_FOR (group, &groups->all) {
        settle_inwards(&search, *group);
    }
    for (size_t slot = 0; slot < count; slot++) {
        for (size_t direction = 0; direction < RS_DIRECTIONS; direction++) {
            rs_list_free(&search.open[slot][direction]);
        }
    }
    free(search.open);
}
