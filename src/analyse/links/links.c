#include "analyse/links/links.h"

#include "analyse/links/faults.h"
#include "analyse/links/samples.h"

#include <math.h>
#include <string.h>

/* An operation is slow below this share of the usual rate. */
#define SLOW_RATE 0.6
/*
 * Sound links scatter widely on a busy host, so a slow one must be slow steadily. A streak gains one for a slow
 * operation and loses more for a sound one, and must reach both a length and a share of all the link's operations.
 */
#define SOUND_WEIGHT 2
#define SLOW_STREAK 8
#define SLOW_SHARE 0.1

static bool is_slow_sample(const struct rs_link_sample *sample)
{
    return sample->rate < SLOW_RATE * sample->usual_rate;
}

static void add_traffic(struct rs_link_traffic *traffic, const struct rs_link_sample *sample)
{
    traffic->ops++;
    traffic->bytes += sample->bytes;
    traffic->ns += sample->bytes / sample->rate;
    traffic->usual_ns += sample->usual_rate > 0 ? sample->bytes / sample->usual_rate : 0;
}

static void extend_streak(struct rs_link *link, const struct rs_link_sample *sample)
{
    add_traffic(&link->slow, sample);
    link->comm = sample->comm;
    if (link->streak++ == 0) {
        link->streak_began_ns = link->compared.ops > SLOW_STREAK / 2 ? rs_op_time(sample->op) : RS_NO_TIME;
    }
    if (link->streak > link->longest_streak) {
        link->longest_streak = link->streak;
        link->slow_since_ns = link->streak_began_ns;
    }
}

static void take_in(struct rs_link *link, const struct rs_link_sample *sample)
{
    add_traffic(&link->all, sample);
    if (sample->usual_rate == 0) {
        return;
    }
    add_traffic(&link->compared, sample);
    if (is_slow_sample(sample)) {
        extend_streak(link, sample);
    } else {
        link->streak = RS_MAX(link->streak - SOUND_WEIGHT, 0);
    }
    link->is_slow = (double)link->longest_streak >= fmax(SLOW_STREAK, SLOW_SHARE * (double)link->compared.ops);
}

static bool mark_faults(struct rs_links *links)
{
    rs_link_suspects suspects = rs_link_suspects_find(links);
    RS_VEC_FOR (link, &links->list) {
        link->fault = RS_LINK_FAULT_NONE;
        for (size_t i = suspects.count; link->is_slow && i-- > 0;) {
            link->fault = rs_link_suspect_covers(&suspects.items[i], link) ? suspects.items[i].fault : link->fault;
        }
    }
    bool any = suspects.count > 0;
    RS_VEC_FREE(&suspects);
    return any;
}

/* Steps overlap, so the link's extra time can be more than the operation's, which then bounds it. */
static int64_t charge_instance(struct rs_links *links, const struct rs_match *window, uint32_t place,
                               const struct rs_link_sample *sample)
{
    if (place == RS_NO_INSTANCE || window->instances.items[place].timed == 0) {
        return 0;
    }
    double busy_ns = fmin(sample->bytes / sample->rate, (double)window->instances.items[place].shortest_ns);
    int64_t excess_ns = (int64_t)(busy_ns * (1 - sample->rate / sample->usual_rate));
    links->excess_ns.items[place] = RS_MAX(links->excess_ns.items[place], excess_ns);
    return excess_ns;
}

/* Fused sends and receives end together, so one slow link holds up them all. */
static int64_t charge_op(struct rs_links *links, const struct rs_match *window, const struct rs_link_sample *sample)
{
    const struct rs_rank *rank = window->job->ranks.items[sample->slot];
    int64_t most_ns =
        charge_instance(links, window, window->op_instances[sample->slot][sample->op - rank->ops.items], sample);
    struct rs_detail detail = rs_op_detail(rank, sample->op);
    for (size_t i = 0; i < detail.child_count; i++) {
        const struct rs_child *child = &detail.children[i];
        if (child->kind == RS_CHILD_PEER) {
            uint32_t place = window->child_instances[sample->slot][child - rank->children.items];
            int64_t ns = charge_instance(links, window, place, sample);
            most_ns = RS_MAX(most_ns, ns);
        }
    }
    return most_ns;
}

static void find_excess(struct rs_links *links, const struct rs_match *window, const rs_link_samples *samples)
{
    RS_VEC_RESERVE(&links->excess_ns, window->instances.count + 1);
    memset(links->excess_ns.items, 0, window->instances.count * sizeof *links->excess_ns.items);
    RS_VEC_FOR (sample, samples) {
        struct rs_link *link = &links->list.items[sample->link];
        if (link->fault != RS_LINK_FAULT_NONE && is_slow_sample(sample)) {
            link->excess_ns += (double)charge_op(links, window, sample);
        }
    }
}

const int64_t *rs_links_add(struct rs_links *links, const struct rs_match *window)
{
    rs_link_samples samples = rs_link_samples_take(links, window->job);
    RS_VEC_FOR (sample, &samples) {
        take_in(&links->list.items[sample->link], sample);
    }
    bool any = mark_faults(links);
    if (any) {
        find_excess(links, window, &samples);
    }
    RS_VEC_FREE(&samples);
    return any ? links->excess_ns.items : NULL;
}

static void halve(struct rs_link_traffic *traffic)
{
    *traffic =
        (struct rs_link_traffic){(traffic->ops + 1) / 2, traffic->bytes / 2, traffic->ns / 2, traffic->usual_ns / 2};
}

void rs_links_age(struct rs_links *links)
{
    RS_VEC_FOR (link, &links->list) {
        if (SLOW_SHARE * (double)link->compared.ops >= 2 * SLOW_STREAK) {
            halve(&link->all);
            halve(&link->compared);
            halve(&link->slow);
            link->streak /= 2;
            link->longest_streak /= 2;
            link->excess_ns /= 2;
        }
    }
}

static int worst_first(const void *a, const void *b)
{
    const struct rs_link *left = a;
    const struct rs_link *right = b;
    double left_relative = left->compared.ops > 0 ? rs_link_relative(left) : INFINITY;
    double right_relative = right->compared.ops > 0 ? rs_link_relative(right) : INFINITY;
    if (left->is_slow != right->is_slow) {
        return right->is_slow - left->is_slow;
    }
    if (left_relative != right_relative) {
        return RS_COMPARE(left_relative, right_relative);
    }
    return left->from.rank != right->from.rank ? RS_COMPARE(left->from.rank, right->from.rank)
                                               : RS_COMPARE(left->to.rank, right->to.rank);
}

void rs_links_sort(struct rs_links *links)
{
    RS_VEC_SORT(&links->list, worst_first);
    rs_map_free(&links->places);
}

void rs_links_free(struct rs_links *links)
{
    RS_VEC_FREE(&links->list);
    RS_VEC_FREE(&links->excess_ns);
    rs_map_free(&links->places);
}
