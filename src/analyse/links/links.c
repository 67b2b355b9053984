#include "analyse/links/links.h"

#include "analyse/links/faults.h"
#include "analyse/links/samples.h"

#include <math.h>
#include <string.h>

/* An operation is slow below this share of its like's rate. */
#define SLOW_RATE 0.6
/* A link is slow once slow operations lead sound ones by this many, and are this share of all. */
#define SLOW_STREAK 8
#define SLOW_SHARE 0.1

static bool is_slow_sample(const struct rs_link_sample *sample)
{
    return sample->rate < SLOW_RATE * sample->like_rate;
}

static void add_traffic(struct rs_link_traffic *traffic, const struct rs_link_sample *sample)
{
    traffic->ops++;
    traffic->bytes += sample->bytes;
    traffic->ns += sample->bytes / sample->rate;
    traffic->like_ns += sample->like_rate > 0 ? sample->bytes / sample->like_rate : 0;
}

static void take_in(struct rs_link *link, const struct rs_link_sample *sample)
{
    add_traffic(&link->all, sample);
    if (sample->like_rate == 0) {
        return;
    }
    add_traffic(&link->compared, sample);
    if (!is_slow_sample(sample)) {
        link->streak -= link->streak > 0;
        return;
    }
    add_traffic(&link->slow, sample);
    link->comm = sample->comm;
    if (link->streak++ == 0) {
        link->streak_began_ns = link->compared.ops > SLOW_STREAK / 2 ? sample->at_ns : RS_NO_TIME;
    }
    bool is_frequent = (double)link->slow.ops >= SLOW_SHARE * (double)link->compared.ops;
    if (!link->is_slow && link->streak >= SLOW_STREAK && is_frequent) {
        link->is_slow = true;
        link->slow_since_ns = link->streak_began_ns;
    }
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
static int64_t excess_of(const struct rs_link_sample *sample, const struct rs_group *group)
{
    double link_ns = sample->bytes / sample->rate;
    double transfer_ns = group->timed > 0 ? (double)group->shortest_ns : 0;
    return (int64_t)(fmin(link_ns, transfer_ns) * (1 - sample->rate / sample->like_rate));
}

static void find_excess(struct rs_links *links, const struct rs_match *window, const rs_link_samples *samples)
{
    RS_VEC_RESERVE(&links->excess_ns, window->groups.count + 1);
    int64_t *excess_ns = memset(links->excess_ns.items, 0, window->groups.count * sizeof *excess_ns);
    RS_VEC_FOR (sample, samples) {
        struct rs_link *link = &links->list.items[sample->link];
        if (link->fault != RS_LINK_FAULT_NONE && is_slow_sample(sample) && sample->group != RS_NO_GROUP) {
            int64_t ns = excess_of(sample, &window->groups.items[sample->group]);
            excess_ns[sample->group] = RS_MAX(excess_ns[sample->group], ns);
            link->excess_ns += (double)ns;
        }
    }
}

const int64_t *rs_links_add(struct rs_links *links, const struct rs_match *window)
{
    rs_link_samples samples = rs_link_samples_take(links, window);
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
