#include "analyse/links/faults.h"
#include "format/records.h"

#define MOST_SUSPECTS 4
/* Of the links that a suspect touches, the share that must be slow. */
#define GUILTY_SHARE 0.75

#define NAME_OF_FAULT(symbol, name) name,
static const char *const fault_names[] = {RS_LINK_FAULTS(NAME_OF_FAULT)};

const char *rs_link_fault_name(enum rs_link_fault fault)
{
    return fault_names[fault];
}

bool rs_link_suspect_covers(const struct rs_link_suspect *suspect, const struct rs_link *link)
{
    bool sends = link->from.rank == suspect->end.rank;
    bool receives = link->to.rank == suspect->end.rank;
    switch (suspect->fault) {
    case RS_LINK_FAULT_HOST:
        return suspect->end.host != NULL &&
               (link->from.host == suspect->end.host) != (link->to.host == suspect->end.host);
    case RS_LINK_FAULT_RANK:
        return sends || receives;
    case RS_LINK_FAULT_SENDER:
        return sends;
    case RS_LINK_FAULT_RECEIVER:
        return receives;
    default:
        return sends && link->to.rank == suspect->receiver;
    }
}

static bool is_explained(const rs_link_suspects *suspects, const struct rs_link *link)
{
    RS_VEC_FOR (suspect, suspects) {
        if (rs_link_suspect_covers(suspect, link)) {
            return true;
        }
    }
    return false;
}

/* The slow links that only this suspect would explain, or 0 if too many of its links are sound. */
static int64_t weigh(const struct rs_links *links, const rs_link_suspects *found, const struct rs_link_suspect *suspect,
                     bool by_kernel)
{
    int64_t touched = 0;
    int64_t slow = 0;
    int64_t unexplained = 0;
    RS_VEC_FOR (link, &links->list) {
        if (link->compared.ops > 0 && link->by_kernel == by_kernel && rs_link_suspect_covers(suspect, link)) {
            touched++;
            slow += link->is_slow;
            unexplained += link->is_slow && !is_explained(found, link);
        }
    }
    return (double)slow >= GUILTY_SHARE * (double)touched ? unexplained : 0;
}

/* The suspect that explains most; of equals, the narrowest. */
static struct rs_link_suspect explain(const struct rs_links *links, const rs_link_suspects *found,
                                      const struct rs_link *link)
{
    const struct rs_link_suspect candidates[] = {
        {RS_LINK_FAULT_LINK, link->from, link->to.rank},
        {RS_LINK_FAULT_SENDER, link->from},
        {RS_LINK_FAULT_RECEIVER, link->to},
        {RS_LINK_FAULT_RANK, link->from},
        {RS_LINK_FAULT_RANK, link->to},
        {RS_LINK_FAULT_HOST, link->from},
        {RS_LINK_FAULT_HOST, link->to},
    };
    size_t best = 0;
    int64_t best_weight = 1;
    for (size_t i = 1; i < RS_COUNT_OF(candidates); i++) {
        int64_t weight = weigh(links, found, &candidates[i], link->by_kernel);
        if (weight > best_weight && rs_link_suspect_covers(&candidates[i], link)) {
            best = i;
            best_weight = weight;
        }
    }
    return candidates[best];
}

/* Whether the slow links are all the links of one communicator, and no others. */
static bool is_one_whole_comm(const struct rs_links *links)
{
    const char *comm = NULL;
    RS_VEC_FOR (link, &links->list) {
        comm = link->is_slow ? link->comm : comm;
    }
    int64_t slow = 0;
    RS_VEC_FOR (link, &links->list) {
        if (link->compared.ops > 0 && link->is_slow != (link->comm == comm)) {
            return false;
        }
        slow += link->is_slow;
    }
    return slow > 1;
}

rs_link_suspects rs_link_suspects_find(const struct rs_links *links)
{
    rs_link_suspects found = {0};
    if (is_one_whole_comm(links)) {
        return found;
    }
    RS_VEC_FOR (link, &links->list) {
        if (link->is_slow && !is_explained(&found, link)) {
            RS_VEC_PUSH(&found, explain(links, &found, link));
        }
        if (found.count > MOST_SUSPECTS) {
            RS_VEC_FREE(&found);
            break;
        }
    }
    return found;
}
