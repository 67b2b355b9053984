#include "analyse/align/number.h"

#include "analyse/align/between.h"
#include "analyse/align/order.h"
#include "analyse/align/search.h"

/* The members that do not line up with the first may still line up with each other. */
#define MAX_ROUNDS 4
/* Bounds the work when many members each bring operations of their own. */
#define MAX_GROWTH 4
#define NO_ENTRY UINT32_MAX

/* One operation, across the members. */
struct joint_op {
    int64_t seq;
    int32_t members;
    uint8_t kind;
};

struct numbering {
    struct rs_aligner *aligner;
    struct rs_list *lists;
    size_t count;
    uint32_t **entry_of; /* [list][item]; NULL until the list is lined up */
    RS_VEC(struct joint_op) entries;
    RS_VEC(uint32_t) order; /* the entries, in the order in which they ran */
};

/* All that the members lined up so far have seen, on the first one's clock. */
struct consensus {
    struct rs_list list;
    RS_VEC(uint32_t) entries; /* for each item */
    size_t max_count;
};

static uint32_t add_entry(struct numbering *numbering)
{
    RS_VEC_PUSH(&numbering->entries, (struct joint_op){.seq = RS_UNKNOWN});
    return (uint32_t)numbering->entries.count - 1;
}

/* `common` stands for the entry when later members are compared, so it learns too. */
static void join_entry(struct joint_op *entry, struct rs_item *common, const struct rs_item *item)
{
    entry->members++;
    if (item->seq != RS_UNKNOWN) {
        entry->seq = common->seq = item->seq;
    }
    if (item->kind != RS_OP_UNKNOWN && rs_kind_is_vague(common->kind)) {
        common->kind = item->kind;
    }
    entry->kind = common->kind;
    common->bytes = common->bytes != RS_UNKNOWN ? common->bytes : item->bytes;
}

static void append(struct consensus *consensus, struct rs_item item, uint32_t entry)
{
    RS_VEC_PUSH(&consensus->list.items, item);
    RS_VEC_PUSH(&consensus->entries, entry);
}

static struct rs_item moved(struct rs_item item, int64_t shift_ns)
{
    if (item.end_ns != RS_NO_TIME) {
        int64_t duration_ns = item.end_ns - item.start_ns;
        item.end_ns = RS_MIN(item.end_ns + shift_ns, RS_MAX_TIME);
        item.start_ns = item.end_ns - duration_ns;
    }
    return item;
}

/* Makes entries of the list's items that have none, each in its place among those of the consensus. */
static void grow(struct numbering *numbering, struct consensus *consensus, size_t member, const struct rs_fit *fit)
{
    const rs_items *items = &numbering->lists[member].items;
    struct consensus grown = {.list.slot = consensus->list.slot, .max_count = consensus->max_count};
    size_t old = 0;
    size_t next_pair = 0;
    for (size_t i = 0; i <= items->count; i++) {
        bool pairs_remain = next_pair < fit->pairs.count;
        bool paired = pairs_remain && fit->pairs.items[next_pair].second == i;
        size_t limit = pairs_remain ? fit->pairs.items[next_pair].first + paired : consensus->entries.count;
        bool is_new = !paired && i < items->count;
        struct rs_item item = is_new ? moved(items->items[i], fit->shift.ns) : (struct rs_item){0};
        for (; old < limit; old++) {
            if (is_new && item.end_ns != RS_NO_TIME && consensus->list.items.items[old].end_ns > item.end_ns) {
                break;
            }
            append(&grown, consensus->list.items.items[old], consensus->entries.items[old]);
        }
        next_pair += paired;
        if (is_new) {
            uint32_t entry = add_entry(numbering);
            numbering->entry_of[member][i] = entry;
            join_entry(&numbering->entries.items[entry], &item, &items->items[i]);
            append(&grown, item, entry);
        }
    }
    rs_list_free(&consensus->list);
    RS_VEC_FREE(&consensus->entries);
    rs_list_find_anchors(&grown.list);
    *consensus = grown;
}

static void take_in(struct numbering *numbering, struct consensus *consensus, size_t member, const struct rs_fit *fit)
{
    const rs_items *items = &numbering->lists[member].items;
    uint32_t *entry_of = numbering->entry_of[member] = rs_alloc(items->count, sizeof *entry_of);
    for (size_t i = 0; i < items->count; i++) {
        entry_of[i] = NO_ENTRY;
    }
    RS_VEC_FOR (pair, &fit->pairs) {
        entry_of[pair->second] = consensus->entries.items[pair->first];
        join_entry(&numbering->entries.items[entry_of[pair->second]], &consensus->list.items.items[pair->first],
                   &items->items[pair->second]);
    }
    if (fit->pairs.count < items->count && consensus->entries.count < consensus->max_count) {
        grow(numbering, consensus, member, fit);
    }
}

static struct rs_fit pair_in_order(size_t count)
{
    struct rs_fit fit = {0};
    for (uint32_t i = 0; i < count; i++) {
        RS_VEC_PUSH(&fit.pairs, (struct rs_pair){i, i});
    }
    return fit;
}

static struct rs_fit pair_by_time(struct rs_aligner *aligner, const struct rs_list *first, const struct rs_list *second)
{
    struct rs_fit fit = rs_fit_search(first, second, rs_aligner_lead(aligner, first->slot, second->slot));
    if (fit.pairs.count > 0 && rs_item_is_anchor(&second->anchors.items[0])) {
        rs_aligner_learn_lead(aligner, first->slot, second->slot, fit.shift.ns);
    }
    rs_pair_between_anchors(first, second, &fit);
    return fit;
}

static void line_up(struct numbering *numbering, struct consensus *consensus, size_t member)
{
    const struct rs_list *list = &numbering->lists[member];
    struct rs_fit fit = rs_line_up_in_order(numbering->aligner, &consensus->list, list)
                            ? pair_in_order(list->items.count)
                            : pair_by_time(numbering->aligner, &consensus->list, list);
    if (fit.pairs.count > 0) {
        take_in(numbering, consensus, member, &fit);
    }
    rs_fit_free(&fit);
}

/* Lines up with the longest list that is left all others that are. Gives false if none was left. */
static bool run_round(struct numbering *numbering)
{
    const struct rs_list *longest = NULL;
    for (size_t i = 0; i < numbering->count; i++) {
        if (numbering->entry_of[i] == NULL &&
            (longest == NULL || numbering->lists[i].items.count > longest->items.count)) {
            longest = &numbering->lists[i];
        }
    }
    if (longest == NULL) {
        return false;
    }
    struct consensus consensus = {.list.slot = longest->slot, .max_count = MAX_GROWTH * longest->items.count};
    take_in(numbering, &consensus, (size_t)(longest - numbering->lists), &(struct rs_fit){0});
    for (size_t i = 0; i < numbering->count; i++) {
        if (numbering->entry_of[i] == NULL) {
            line_up(numbering, &consensus, i);
        }
    }
    RS_VEC_FOR (entry, &consensus.entries) {
        RS_VEC_PUSH(&numbering->order, *entry);
    }
    rs_list_free(&consensus.list);
    RS_VEC_FREE(&consensus.entries);
    return true;
}

/* The numbers that one counter has handed out. */
struct counter {
    int64_t highest; /* of all */
    int64_t last;    /* in the order of running */
    RS_VEC(struct joint_op *) waiting;
};

/* Those between two stated numbers count back from the later if there is room. Others get unused numbers. */
static void number_waiting(struct counter *counter, int64_t next_stated)
{
    int64_t count = (int64_t)counter->waiting.count;
    bool room = next_stated != RS_UNKNOWN && next_stated - count > counter->last;
    for (int64_t i = 0; i < count; i++) {
        struct joint_op *entry = counter->waiting.items[i];
        if (entry->members > 1 && (room || counter->highest < INT64_MAX)) {
            entry->seq = room ? next_stated - count + i : ++counter->highest;
        }
    }
    counter->waiting.count = 0;
    counter->last = RS_MAX(counter->last, next_stated);
}

/* Like PyTorch, one counter serves all kinds and starts at 1, unless the stated numbers count each kind apart. */
static bool choose_numbers(struct numbering *numbering)
{
    struct counter *counters = rs_alloc(RS_NAMES_PER_SET, sizeof *counters);
    int64_t highest = RS_UNKNOWN;
    bool shared = true;
    for (size_t i = 0; i < numbering->count; i++) {
        RS_VEC_FOR (item, &numbering->lists[i].items) {
            shared &= item->kind != RS_OP_SEND && (item->seq == RS_UNKNOWN || (item->op->flags & RS_FLAG_SEQ_SHARED));
            counters[item->kind].highest = RS_MAX(counters[item->kind].highest, item->seq);
            highest = RS_MAX(highest, item->seq);
        }
    }
    for (size_t kind = 0; kind < RS_NAMES_PER_SET; kind++) {
        counters[kind].highest = shared ? RS_MAX(highest, 0) : highest == RS_UNKNOWN ? highest : counters[kind].highest;
        counters[kind].last = RS_UNKNOWN;
    }
    RS_VEC_FOR (place, &numbering->order) {
        struct joint_op *entry = &numbering->entries.items[*place];
        struct counter *counter = &counters[shared ? 0 : entry->kind];
        if (entry->seq == RS_UNKNOWN) {
            RS_VEC_PUSH(&counter->waiting, entry);
        } else {
            number_waiting(counter, entry->seq);
        }
    }
    for (size_t kind = 0; kind < RS_NAMES_PER_SET; kind++) {
        number_waiting(&counters[kind], RS_UNKNOWN);
        RS_VEC_FREE(&counters[kind].waiting);
    }
    free(counters);
    return shared;
}

static void give_number(const struct rs_item *item, const struct joint_op *entry, bool shared)
{
    item->op->flags |= RS_FLAG_SEQ_INFERRED | (shared ? RS_FLAG_SEQ_SHARED : 0);
    if (item->child != NULL) {
        item->child->index = entry->seq;
        return;
    }
    item->op->seq = entry->seq;
    item->op->kind = rs_kind_is_vague(item->op->kind) ? entry->kind : item->op->kind;
}

/* What lies before a list's first joined item or after its last is outside the others' recordings. */
static void give_numbers(struct numbering *numbering, size_t member, bool shared)
{
    struct rs_aligner *aligner = numbering->aligner;
    const uint32_t *entry_of = numbering->entry_of[member];
    int64_t *next_count = &aligner->outside;
    int64_t left_out = 0;
    RS_VEC_FOR (item, &numbering->lists[member].items) {
        bool has_entry = entry_of != NULL && entry_of[item->place] != NO_ENTRY;
        const struct joint_op *entry = has_entry ? &numbering->entries.items[entry_of[item->place]] : NULL;
        if (item->seq == RS_UNKNOWN && (entry == NULL || entry->seq == RS_UNKNOWN)) {
            left_out++;
            continue;
        }
        if (item->seq == RS_UNKNOWN) {
            give_number(item, entry, shared);
            aligner->numbered++;
        }
        *next_count += left_out;
        next_count = &aligner->unsure;
        left_out = 0;
    }
    bool joined_some = next_count == &aligner->unsure;
    *(joined_some || numbering->count == 1 ? &aligner->outside : &aligner->unsure) += left_out;
}

void rs_number_lists(struct rs_aligner *aligner, struct rs_list *lists, size_t count)
{
    struct numbering numbering = {aligner, lists, count, rs_alloc(count, sizeof *numbering.entry_of)};
    for (int round = 0; round < MAX_ROUNDS && run_round(&numbering); round++) {
    }
    bool shared = choose_numbers(&numbering);
    for (size_t i = 0; i < count; i++) {
        give_numbers(&numbering, i, shared);
        free(numbering.entry_of[i]);
    }
    free(numbering.entry_of);
    RS_VEC_FREE(&numbering.entries);
    RS_VEC_FREE(&numbering.order);
}
