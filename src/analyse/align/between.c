#include "analyse/align/between.h"

#define MAX_COMPARED 64

typedef RS_VEC(const struct rs_item *) loose_items;

struct filler {
    const struct rs_list *first;
    const struct rs_list *second;
    bool by_time_alone; /* the lists have no collective that synchronises, yet most of their ends coincide */
    loose_items a;
    loose_items b;
    rs_pairs pairs;
};

/* An anchor that found no partner by time has none, unless the other side has operations without times. */
static void gather(const struct rs_list *list, size_t from, size_t to, bool with_anchors, loose_items *loose)
{
    loose->count = 0;
    for (size_t i = from; i < to; i++) {
        if (with_anchors || !rs_item_is_anchor(&list->items.items[i])) {
            RS_VEC_PUSH(loose, &list->items.items[i]);
        }
    }
}

static bool has_untimed(const loose_items *loose)
{
    RS_VEC_FOR (item, loose) {
        if ((*item)->end_ns == RS_NO_TIME) {
            return true;
        }
    }
    return false;
}

/* Pairs `count` from these places on, if all of them agree. */
static bool pair_run(struct filler *filler, size_t a, size_t b, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct rs_item *left = filler->a.items[a + i];
        const struct rs_item *right = filler->b.items[b + i];
        bool timed = left->end_ns != RS_NO_TIME && right->end_ns != RS_NO_TIME;
        bool time_decides = timed && (filler->by_time_alone || (rs_item_is_anchor(left) && rs_item_is_anchor(right)));
        if (time_decides || !rs_items_agree(left, right)) {
            return false;
        }
    }
    for (size_t i = 0; i < count; i++) {
        RS_VEC_PUSH(&filler->pairs, (struct rs_pair){filler->a.items[a + i]->place, filler->b.items[b + i]->place});
    }
    return true;
}

/* The place of the only one that agrees with `item`, or RS_UNKNOWN. */
static int64_t find_only(const loose_items *loose, const struct rs_item *item)
{
    int64_t found = RS_UNKNOWN;
    for (size_t i = 0; i < loose->count; i++) {
        if (rs_items_agree(loose->items[i], item)) {
            if (found != RS_UNKNOWN) {
                return RS_UNKNOWN;
            }
            found = (int64_t)i;
        }
    }
    return found;
}

/* With some missing on one side, only those that their kind and size single out can be told. */
static void pair_distinct(struct filler *filler)
{
    int64_t last = RS_UNKNOWN;
    for (size_t a = 0; a < filler->a.count && RS_MAX(filler->a.count, filler->b.count) <= MAX_COMPARED; a++) {
        int64_t b = find_only(&filler->b, filler->a.items[a]);
        if (b > last && find_only(&filler->a, filler->b.items[b]) == (int64_t)a && pair_run(filler, a, (size_t)b, 1)) {
            last = b;
        }
    }
}

/* `before` and `after` are the pairs around the items, or NULL at either end of the lists. */
static void fill(struct filler *filler, const struct rs_pair *before, const struct rs_pair *after)
{
    struct rs_pair from =
        before != NULL ? (struct rs_pair){before->first + 1, before->second + 1} : (struct rs_pair){0};
    struct rs_pair to =
        after != NULL ? *after : (struct rs_pair){filler->first->items.count, filler->second->items.count};
    if (from.first == to.first || from.second == to.second) {
        return;
    }
    gather(filler->first, from.first, to.first, false, &filler->a);
    gather(filler->second, from.second, to.second, false, &filler->b);
    bool at_end = before == NULL || after == NULL;
    if (at_end || has_untimed(&filler->a) || has_untimed(&filler->b)) {
        gather(filler->first, from.first, to.first, true, &filler->a);
        gather(filler->second, from.second, to.second, true, &filler->b);
    }
    size_t fewest = RS_MIN(filler->a.count, filler->b.count);
    if (filler->a.count == filler->b.count && pair_run(filler, 0, 0, fewest)) {
        return;
    }
    /* Ranks begin and stop recording at different points, so at either end the lists agree next to the pair. */
    if (before == NULL && after != NULL) {
        pair_run(filler, filler->a.count - fewest, filler->b.count - fewest, fewest);
    } else if (before != NULL && after == NULL) {
        pair_run(filler, 0, 0, fewest);
    } else if (!at_end) {
        pair_distinct(filler);
    }
}

void rs_pair_between_anchors(const struct rs_list *first, const struct rs_list *second, struct rs_fit *fit)
{
    struct filler filler = {first, second};
    bool same_length = first->items.count == second->items.count;
    filler.by_time_alone =
        !same_length && rs_fit_share(fit) >= RS_TIME_ALONE_SHARE && !rs_item_is_anchor(&second->anchors.items[0]);
    const struct rs_pair *before = NULL;
    RS_VEC_FOR (pair, &fit->pairs) {
        fill(&filler, before, pair);
        RS_VEC_PUSH(&filler.pairs, *pair);
        before = pair;
    }
    fill(&filler, before, NULL);
    RS_VEC_FREE(&filler.a);
    RS_VEC_FREE(&filler.b);
    RS_VEC_FREE(&fit->pairs);
    fit->pairs = filler.pairs;
}
