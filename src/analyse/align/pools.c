/*
 * gloo starts a pool of two threads for each group as the group is made, so a rank's pools are in the order of its
 * groups. A group's pool holds the same calls on every member, at times that allow them to be the same operations.
 * What a large group runs also fits each smaller one inside it, so the largest choose first. Among groups of
 * one size, the one whose members end closest together does.
 */
#include "analyse/align/pools.h"

#include "analyse/align/order.h"
#include "base/text.h"
#include "base/units.h"

#include <math.h>

#define THREAD_PREFIX "thread "
/* Steps of the search, for each rank, after which the rest is left to be found by time. */
#define TRIALS_PER_RANK (64 * 1024)

/* A thread at first, and then a pool of them. */
struct pool {
    uint32_t age; /* grows with the time of the thread's start */
    struct rs_list list;
    const struct rs_process_group *group; /* NULL until it has one */
};

typedef RS_VEC(struct pool) pools;

struct assignment {
    struct rs_aligner *aligner;
    const struct rs_process_groups *groups;
    pools *of_slot;
    int64_t trials_left;
};

static int by_age(const void *a, const void *b)
{
    return RS_COMPARE(((const struct pool *)a)->age, ((const struct pool *)b)->age);
}

static pools list_threads(struct rs_rank *rank, int32_t slot)
{
    pools threads = {0};
    struct rs_map places = {0};
    RS_VEC_FOR (op, &rank->ops) {
        const char *stream = rs_op_detail(rank, op).stream;
        int64_t id;
        if (rs_op_wants_number(op) && rs_op_membership(rank, op)->id == NULL && !rs_op_is_p2p(rank, op) &&
            stream != NULL && rs_starts_with(stream, THREAD_PREFIX) &&
            rs_parse_int(stream + strlen(THREAD_PREFIX), &id)) {
            size_t place = (size_t)*rs_map_put(&places, (struct rs_key){.low = (uint64_t)id}, (int64_t)threads.count);
            if (place == threads.count) {
                /* Ids count up from the process's own, and wrap around. */
                RS_VEC_PUSH(&threads, (struct pool){(uint32_t)id - (uint32_t)rank->who.pid, {.slot = slot}});
            }
            RS_VEC_PUSH(&threads.items[place].list.items, rs_item_of(op, NULL));
        }
    }
    rs_map_free(&places);
    RS_VEC_SORT(&threads, by_age);
    return threads;
}

/* The two take turns, so only a pool that ran next to nothing shows one thread. Other processes take ids in between. */
static bool shares_pool_with_next(const struct pool *thread, const struct pool *end)
{
    if (thread + 1 == end) {
        return false;
    }
    uint32_t distance = thread[1].age - thread->age;
    size_t fewer = RS_MIN(thread->list.items.count, thread[1].list.items.count);
    size_t more = RS_MAX(thread->list.items.count, thread[1].list.items.count);
    bool is_nearest = thread + 2 == end || distance < thread[2].age - thread[1].age;
    return distance == 1 || fewer > 1 || (more > 1 && is_nearest);
}

static pools find_pools(struct rs_rank *rank, int32_t slot)
{
    pools threads = list_threads(rank, slot);
    pools found = {0};
    RS_VEC_FOR (thread, &threads) {
        struct pool *pool = RS_VEC_PUSH(&found, *thread);
        if (shares_pool_with_next(thread, threads.items + threads.count)) {
            thread++;
            RS_VEC_APPEND(&pool->list.items, thread->list.items.items, thread->list.items.count);
            rs_list_free(&thread->list);
        }
        rs_list_sort(&pool->list);
    }
    RS_VEC_FREE(&threads);
    return found;
}

/* Whether the group has one of the rank's pools, or may yet get one when those like `current` have their turn. */
static bool is_in_use(const pools *all, const struct rs_process_group *group, const struct rs_process_group *current)
{
    bool in_use = group->slots.count <= current->slots.count;
    RS_VEC_FOR (pool, all) {
        in_use |= pool->group == group;
    }
    return in_use;
}

/* Whether the pools before and after this one are left a group each. PyTorch names groups by a count, or by a hash. */
static bool keeps_order(struct assignment *assignment, const struct pool *pool, const struct rs_process_group *group)
{
    const pools *all = &assignment->of_slot[pool->list.slot];
    size_t before = (size_t)(pool - all->items);
    size_t may_be_before = 0;
    size_t may_be_after = 0;
    int64_t own;
    bool is_counted = rs_parse_int(group->id, &own);
    RS_VEC_FOR (member, &assignment->groups->listed[pool->list.slot]) {
        int64_t other;
        assignment->trials_left -= (int64_t)all->count;
        if (member->group != group && is_in_use(all, member->group, group)) {
            bool comparable = is_counted && rs_parse_int(member->group->id, &other);
            may_be_before += comparable ? other < own : !is_counted || own != 0;
            may_be_after += !comparable || other > own;
        }
    }
    return before <= may_be_before && all->count - 1 - before <= may_be_after;
}

static bool is_free_for(struct assignment *assignment, const struct pool *pool, const struct rs_process_group *group)
{
    return pool->group == NULL && assignment->trials_left > 0 && keeps_order(assignment, pool, group);
}

/* How far apart the two pools' operations end, on average; infinite if they cannot be the same. */
static double find_scatter(struct rs_aligner *aligner, const struct rs_list *model, const struct rs_list *other)
{
    struct rs_leads leads = rs_leads_in_order(aligner->job, model, other);
    /* Older traces name no host, and a steady delay is likelier than a wrong clock. */
    bool has_host = aligner->job->ranks.items[model->slot]->who.host != NULL;
    if (leads.least_ns > leads.most_ns || (!has_host && rs_nearest_lead(leads, 0) != 0)) {
        return INFINITY;
    }
    int64_t lead_ns = rs_nearest_lead(leads, rs_aligner_lead(aligner, model->slot, other->slot));
    double sum_ns = 0;
    RS_VEC_FOR (anchor, &model->anchors) {
        int64_t end_ns = other->items.items[anchor->place].end_ns;
        sum_ns += end_ns != RS_NO_TIME ? fabs((double)(anchor->end_ns - end_ns - lead_ns)) : 0;
    }
    return sum_ns / (double)RS_MAX(model->anchors.count, 1);
}

/* A pool of a group's first member, and what it would take to give it the group. */
struct proposal {
    struct rs_process_group *group;
    struct pool *model;
    double scatter_ns; /* of the member that fits worst */
};

/*
 * The member's pool that goes best with the model, or NULL. A steady delay looks like another clock, so it must also go
 * with `neighbour`, that of the member before, which is often on the same host.
 */
static struct pool *find_like(struct assignment *assignment, struct proposal *proposal, const struct pool *neighbour,
                              int32_t slot)
{
    struct pool *like = NULL;
    double least_ns = INFINITY;
    RS_VEC_FOR (pool, &assignment->of_slot[slot]) {
        if (is_free_for(assignment, pool, proposal->group) &&
            isfinite(find_scatter(assignment->aligner, &neighbour->list, &pool->list))) {
            double scatter_ns = find_scatter(assignment->aligner, &proposal->model->list, &pool->list);
            like = scatter_ns < least_ns ? pool : like;
            least_ns = fmin(scatter_ns, least_ns);
        }
    }
    proposal->scatter_ns = fmax(proposal->scatter_ns, least_ns);
    return like;
}

static void give_group(struct rs_aligner *aligner, struct pool *pool, struct rs_group_member member)
{
    uint32_t comm = rs_process_group_join(aligner->job, member);
    pool->group = member.group;
    RS_VEC_FOR (item, &pool->list.items) {
        item->op->comm = comm;
        aligner->grouped++;
    }
}

/* Whether every other member has a pool like the model. If so and `give`, they get the group. */
static bool try_proposal(struct assignment *assignment, struct proposal *proposal, bool give)
{
    struct rs_process_group *group = proposal->group;
    if (!is_free_for(assignment, proposal->model, group)) {
        return false;
    }
    struct pool **chosen = rs_alloc(group->slots.count, sizeof(struct pool *));
    const struct pool *neighbour = proposal->model;
    size_t others = 0;
    bool fits = true;
    for (size_t i = 0; i < group->slots.count && fits; i++) {
        int32_t slot = group->slots.items[i];
        if (slot >= 0) {
            chosen[i] =
                slot == proposal->model->list.slot ? proposal->model : find_like(assignment, proposal, neighbour, slot);
            neighbour = chosen[i];
            others += chosen[i] != proposal->model;
            fits = chosen[i] != NULL;
        }
    }
    fits &= others > 0;
    for (size_t i = 0; i < group->slots.count && fits && give; i++) {
        if (chosen[i] != NULL) {
            give_group(assignment->aligner, chosen[i], (struct rs_group_member){group, (int32_t)i});
            rs_line_up_in_order(assignment->aligner, &proposal->model->list, &chosen[i]->list);
        }
    }
    free(chosen);
    return fits;
}

static const pools *pools_of_first_member(const struct assignment *assignment, const struct rs_process_group *group)
{
    static const pools none;
    RS_VEC_FOR (slot, &group->slots) {
        if (*slot >= 0) {
            return &assignment->of_slot[*slot];
        }
    }
    return &none;
}

static int by_scatter(const void *a, const void *b)
{
    return RS_COMPARE(((const struct proposal *)a)->scatter_ns, ((const struct proposal *)b)->scatter_ns);
}

static bool has_pool(const struct assignment *assignment, const struct rs_process_group *group)
{
    bool has = false;
    RS_VEC_FOR (pool, pools_of_first_member(assignment, group)) {
        has |= pool->group == group;
    }
    return has;
}

/* Takes groups of one size. */
static void assign_pools(struct assignment *assignment, struct rs_process_group *const *groups, size_t count)
{
    RS_VEC(struct proposal) proposals = {0};
    for (size_t i = 0; i < count; i++) {
        RS_VEC_FOR (pool, pools_of_first_member(assignment, groups[i])) {
            struct proposal proposal = {groups[i], pool};
            if (try_proposal(assignment, &proposal, false)) {
                RS_VEC_PUSH(&proposals, proposal);
            }
        }
    }
    RS_VEC_SORT(&proposals, by_scatter);
    RS_VEC_FOR (proposal, &proposals) {
        if (!has_pool(assignment, proposal->group)) {
            try_proposal(assignment, proposal, true);
        }
    }
    RS_VEC_FREE(&proposals);
}

void rs_infer_groups_of_pools(struct rs_aligner *aligner, const struct rs_process_groups *groups)
{
    size_t count = aligner->job->ranks.count;
    struct assignment assignment = {aligner, groups, rs_alloc(count, sizeof(pools)), TRIALS_PER_RANK * (int64_t)count};
    for (size_t slot = 0; slot < count; slot++) {
        assignment.of_slot[slot] = find_pools(aligner->job->ranks.items[slot], (int32_t)slot);
    }
    struct rs_process_group *const *all = groups->all.items;
    for (size_t first = 0, end = 0; first < groups->all.count; first = end) {
        while (end < groups->all.count && all[end]->slots.count == all[first]->slots.count) {
            end++;
        }
        assign_pools(&assignment, &all[first], end - first);
    }
    for (size_t slot = 0; slot < count; slot++) {
        RS_VEC_FOR (pool, &assignment.of_slot[slot]) {
            rs_list_free(&pool->list);
        }
        RS_VEC_FREE(&assignment.of_slot[slot]);
    }
    free(assignment.of_slot);
}
