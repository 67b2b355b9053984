#include "analyse/align/order.h"

#include "analyse/align/fit.h"
#include "analyse/robust.h"

/* Whether the item cannot have ended before the other members started. NCCL buffers small sends; gloo does not. */
static bool awaits_others(const struct rs_item *item)
{
    if (item->kind != RS_OP_SEND) {
        return rs_item_is_anchor(item);
    }
    bool receives = item->child != NULL ? item->child->direction == RS_DIRECTION_RECV : item->op->kind == RS_OP_RECV;
    return receives || item->op->timing == RS_TIMING_HOST;
}

/* gloo posts a send or receive within the call, and opens its event only afterwards. */
static int64_t began_ns(const struct rs_item *item)
{
    return item->kind == RS_OP_SEND && item->op->timing == RS_TIMING_HOST
               ? RS_MAX(RS_MIN(item->order, item->start_ns), RS_EARLIEST_NS)
               : item->start_ns;
}

static bool share_a_clock(const struct rs_job *job, const struct rs_list *first, const struct rs_list *second)
{
    const char *host = job->ranks.items[first->slot]->who.host;
    return host != NULL && host == job->ranks.items[second->slot]->who.host &&
           first->items.items[0].op->timing == RS_TIMING_HOST;
}

static struct rs_leads find_leads(const struct rs_job *job, const struct rs_list *first, const struct rs_list *second,
                                  bool sends_wait)
{
    const struct rs_leads none = {RS_MAX_SHIFT_NS, -RS_MAX_SHIFT_NS};
    if (first->items.count != second->items.count || first->items.count == 0) {
        return none;
    }
    int64_t limit_ns = share_a_clock(job, first, second) ? 0 : RS_MAX_SHIFT_NS;
    struct rs_leads leads = {-limit_ns, limit_ns};
    RS_VEC_FOR (a, &first->items) {
        const struct rs_item *b = &second->items.items[a - first->items.items];
        if (!rs_items_agree(a, b)) {
            return none;
        }
        if (a->end_ns == RS_NO_TIME || b->end_ns == RS_NO_TIME) {
            continue;
        }
        bool both_wait = sends_wait && a->kind == RS_OP_SEND;
        if (both_wait || awaits_others(a)) {
            leads.most_ns = RS_MIN(leads.most_ns, a->end_ns - began_ns(b));
        }
        if (both_wait || awaits_others(b)) {
            leads.least_ns = RS_MAX(leads.least_ns, began_ns(a) - b->end_ns);
        }
    }
    return leads;
}

struct rs_leads rs_leads_in_order(const struct rs_job *job, const struct rs_list *first, const struct rs_list *second)
{
    return find_leads(job, first, second, false);
}

static bool includes(struct rs_leads leads, int64_t lead_ns)
{
    return leads.least_ns <= lead_ns && lead_ns <= leads.most_ns;
}

static bool mark_the_same_steps(const struct rs_rank *a, const struct rs_rank *b)
{
    return a->steps.count > 0 && b->steps.count > 0 && a->steps.items[0].number != RS_UNKNOWN &&
           a->steps.items[0].number == b->steps.items[0].number;
}

/* Members end a collective together. */
static void learn_lead(struct rs_aligner *aligner, const struct rs_list *first, const struct rs_list *second,
                       struct rs_leads possible)
{
    RS_VEC(double) leads = {0};
    RS_VEC_FOR (a, &first->anchors) {
        const struct rs_item *b = &second->items.items[a->place];
        if (rs_item_is_anchor(a) && rs_item_is_anchor(b)) {
            RS_VEC_PUSH(&leads, (double)(a->end_ns - b->end_ns));
        }
    }
    if (leads.count > 0) {
        int64_t lead_ns = rs_nearest_lead(possible, (int64_t)rs_median(leads.items, leads.count));
        rs_aligner_learn_lead(aligner, first->slot, second->slot, lead_ns);
    }
    RS_VEC_FREE(&leads);
}

/*
 * A loop's steps look alike, so equal lists may still be a step apart. They are not if the ranks number their steps
 * alike, whatever their clocks; or if all ran at the same time by the clocks as they are.
 */
bool rs_line_up_in_order(struct rs_aligner *aligner, const struct rs_list *first, const struct rs_list *second)
{
    struct rs_rank *const *ranks = aligner->job->ranks.items;
    bool same_steps = mark_the_same_steps(ranks[first->slot], ranks[second->slot]);
    struct rs_leads leads = find_leads(aligner->job, first, second, !same_steps);
    bool timely = includes(leads, 0) || includes(leads, rs_aligner_lead(aligner, first->slot, second->slot));
    bool lined_up =
        same_steps ? leads.least_ns <= leads.most_ns + RS_STAMP_ERROR_NS : timely && leads.most_ns < RS_MAX_SHIFT_NS;
    if (lined_up) {
        learn_lead(aligner, first, second, leads);
    }
    return lined_up;
}
