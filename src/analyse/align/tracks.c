#include "analyse/align/tracks.h"

#include "analyse/align/number.h"
#include "base/map.h"

#define COLLECTIVES UINT64_MAX

/* A communicator's collectives, or the sends from one of its members to another. */
struct track {
    RS_VEC(struct rs_list) lists;
    bool is_pair;
    size_t item_count;
};

struct track_sorter {
    struct rs_aligner *aligner;
    bool *wanted; /* by communicator: it has operations without a number */
    struct rs_map places;
    RS_VEC(struct track) tracks;
};

static void add_item(struct track_sorter *sorter, struct rs_key key, int32_t slot, struct rs_item item)
{
    size_t place = (size_t)*rs_map_put(&sorter->places, key, (int64_t)sorter->tracks.count);
    if (place == sorter->tracks.count) {
        RS_VEC_PUSH(&sorter->tracks, (struct track){.is_pair = key.low != COLLECTIVES});
    }
    struct track *track = &sorter->tracks.items[place];
    if (track->lists.count == 0 || RS_VEC_LAST(&track->lists)->slot != slot) {
        RS_VEC_PUSH(&track->lists, (struct rs_list){.slot = slot});
    }
    RS_VEC_PUSH(&RS_VEC_LAST(&track->lists)->items, item);
    track->item_count++;
}

static void add_end(struct track_sorter *sorter, int32_t slot, struct rs_op *op, struct rs_child *child)
{
    const struct rs_job *job = sorter->aligner->job;
    uint32_t comm = rs_op_comm(job->ranks.items[slot], op);
    int32_t peer = child != NULL ? child->peer : op->peer;
    int32_t other = rs_comm_member(&job->comms.items[comm], peer).slot;
    bool sends = child != NULL ? child->direction == RS_DIRECTION_SEND : op->kind == RS_OP_SEND;
    struct rs_item item = rs_item_of(op, child);
    if (other >= 0 && other != slot) {
        uint64_t pair = sends ? (uint64_t)slot << 32 | (uint32_t)other : (uint64_t)other << 32 | (uint32_t)slot;
        add_item(sorter, (struct rs_key){comm, pair}, slot, item);
    } else if (item.seq == RS_UNKNOWN) {
        *(peer == RS_UNKNOWN ? &sorter->aligner->unsure : &sorter->aligner->outside) += 1;
    }
}

/* A batch joins other ranks through its children, and its own number only counts batches. */
static void add_batch(struct track_sorter *sorter, int32_t slot, struct rs_op *op, int64_t *batches)
{
    struct rs_rank *rank = sorter->aligner->job->ranks.items[slot];
    const struct rs_stored_detail *detail = &rank->details.items[op->detail - 1];
    for (uint32_t i = 0; i < detail->child_count; i++) {
        struct rs_child *child = &rank->children.items[detail->first_child + i];
        if (child->kind == RS_CHILD_PEER) {
            add_end(sorter, slot, op, child);
        }
    }
    if (op->seq == RS_UNKNOWN) {
        op->seq = batches[op->comm]++;
        op->flags |= RS_FLAG_SEQ_INFERRED;
    }
}

static void add_rank(struct track_sorter *sorter, int32_t slot)
{
    struct rs_rank *rank = sorter->aligner->job->ranks.items[slot];
    int64_t *batches = rs_alloc(rank->comms.count, sizeof *batches);
    RS_VEC_FOR (op, &rank->ops) {
        uint32_t comm = rs_op_comm(rank, op);
        bool takes_part = op->seq != RS_UNKNOWN || rs_op_wants_number(op);
        if (comm == RS_NO_COMM || !sorter->wanted[comm] || !takes_part) {
            sorter->aligner->unsure += rs_op_wants_number(op);
        } else if (!rs_op_is_p2p(rank, op)) {
            add_item(sorter, (struct rs_key){comm, COLLECTIVES}, slot, rs_item_of(op, NULL));
        } else if (rs_kind_has_peer(op->kind)) {
            add_end(sorter, slot, op, NULL);
        } else {
            add_batch(sorter, slot, op, batches);
        }
    }
    free(batches);
}

/* Long runs of collectives go first, because what they teach of the clocks helps with the short ones. */
static int by_evidence(const void *a, const void *b)
{
    const struct track *left = a;
    const struct track *right = b;
    if (left->is_pair != right->is_pair) {
        return RS_COMPARE(left->is_pair, right->is_pair);
    }
    return RS_COMPARE(right->item_count / right->lists.count, left->item_count / left->lists.count);
}

static bool lacks_numbers(const struct track *track)
{
    RS_VEC_FOR (list, &track->lists) {
        RS_VEC_FOR (item, &list->items) {
            if (item->seq == RS_UNKNOWN) {
                return true;
            }
        }
    }
    return false;
}

static void number_and_free(struct rs_aligner *aligner, struct track *track)
{
    if (lacks_numbers(track)) {
        RS_VEC_FOR (list, &track->lists) {
            rs_list_sort(list);
        }
        rs_number_lists(aligner, track->lists.items, track->lists.count);
    }
    RS_VEC_FOR (list, &track->lists) {
        rs_list_free(list);
    }
    RS_VEC_FREE(&track->lists);
}

void rs_number_tracks(struct rs_aligner *aligner)
{
    struct rs_job *job = aligner->job;
    struct track_sorter sorter = {aligner, rs_alloc(job->comms.count, sizeof *sorter.wanted)};
    RS_VEC_FOR (rank, &job->ranks) {
        RS_VEC_FOR (op, &(*rank)->ops) {
            if (rs_op_wants_number(op) && rs_op_comm(*rank, op) != RS_NO_COMM) {
                sorter.wanted[rs_op_comm(*rank, op)] = true;
            }
        }
    }
    for (int32_t slot = 0; (size_t)slot < job->ranks.count; slot++) {
        add_rank(&sorter, slot);
    }
    RS_VEC_SORT(&sorter.tracks, by_evidence);
    RS_VEC_FOR (track, &sorter.tracks) {
        number_and_free(aligner, track);
    }
    RS_VEC_FREE(&sorter.tracks);
    rs_map_free(&sorter.places);
    free(sorter.wanted);
}
