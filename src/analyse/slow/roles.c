#include "analyse/slow/roles.h"

#include "analyse/slow/pipeline.h"
#include "base/sets.h"

enum {
    FEEDS = 1,
    IS_FED = 2
};

struct finder {
    const struct rs_job *job;
    struct rs_pipeline pipeline;
    uint8_t *shapes;  /* by slot: FEEDS and IS_FED */
    int32_t *chains;  /* disjoint sets of slots: the ranks of one pipeline */
    int32_t *equals;  /* and the ranks of one role */
    uint32_t *met_in; /* by the root of a chain: 1 plus the last communicator in which it was met */
};

static void trace_chains(struct finder *finder)
{
    RS_VEC_FOR (feed, &finder->pipeline.feeds) {
        if (feed->from >= 0) {
            finder->shapes[feed->from] |= FEEDS;
        }
        if (feed->to >= 0) {
            finder->shapes[feed->to] |= IS_FED;
        }
        if (feed->from >= 0 && feed->to >= 0) {
            rs_sets_unite(finder->chains, feed->from, feed->to);
        }
    }
}

static bool stages_differ(const struct finder *finder, int32_t a, int32_t b)
{
    const int32_t *depths = finder->pipeline.depths;
    bool both_known = depths[a] != RS_UNKNOWN && depths[b] != RS_UNKNOWN;
    return finder->shapes[a] != finder->shapes[b] || (both_known && depths[a] != depths[b]);
}

static bool crosses_stages(struct finder *finder, uint32_t place)
{
    const struct rs_comm *comm = &finder->job->comms.items[place];
    int32_t first = RS_UNKNOWN;
    for (int32_t i = 0; i < comm->size; i++) {
        int32_t slot = comm->members[i].slot;
        if (slot == RS_UNKNOWN || finder->shapes[slot] == 0) {
            continue;
        }
        first = first == RS_UNKNOWN ? slot : first;
        uint32_t *met_in = &finder->met_in[rs_sets_root(finder->chains, slot)];
        if (*met_in == place + 1 || stages_differ(finder, first, slot)) {
            return true;
        }
        *met_in = place + 1;
    }
    return false;
}

static void unite_members(struct finder *finder, const struct rs_comm *comm)
{
    int32_t first = RS_UNKNOWN;
    for (int32_t i = 0; i < comm->size; i++) {
        int32_t slot = comm->members[i].slot;
        if (slot != RS_UNKNOWN) {
            first = first == RS_UNKNOWN ? slot : first;
            rs_sets_unite(finder->equals, first, slot);
        }
    }
}

/* Replicas of a stage need not share a communicator of their own. */
static void unite_equal_depths(struct finder *finder)
{
    struct rs_map first_slots = {0};
    for (int32_t slot = 0; (size_t)slot < finder->job->ranks.count; slot++) {
        if (finder->shapes[slot] != 0 && finder->pipeline.depths[slot] != RS_UNKNOWN) {
            struct rs_key stage = {finder->shapes[slot], (uint64_t)finder->pipeline.depths[slot]};
            rs_sets_unite(finder->equals, slot, (int32_t)*rs_map_put(&first_slots, stage, slot));
        }
    }
    rs_map_free(&first_slots);
}

struct ordered_role {
    uint32_t depth; /* unknown ones go last */
    int32_t root;
};

static int by_depth(const void *a, const void *b)
{
    const struct ordered_role *left = a;
    const struct ordered_role *right = b;
    return left->depth != right->depth ? RS_COMPARE(left->depth, right->depth) : RS_COMPARE(left->root, right->root);
}

static void list_roles(struct finder *finder, struct rs_roles *roles)
{
    RS_VEC(struct ordered_role) order = {0};
    for (int32_t slot = 0; (size_t)slot < finder->job->ranks.count; slot++) {
        if (rs_sets_root(finder->equals, slot) == slot) {
            RS_VEC_PUSH(&order, (struct ordered_role){(uint32_t)finder->pipeline.depths[slot], slot});
        }
    }
    RS_VEC_SORT(&order, by_depth);
    RS_VEC_FOR (ordered, &order) {
        roles->of_slot[ordered->root] = (int32_t)roles->list.count;
        RS_VEC_PUSH(&roles->list, (struct rs_role){0});
    }
    for (int32_t slot = 0; (size_t)slot < finder->job->ranks.count; slot++) {
        roles->of_slot[slot] = roles->of_slot[rs_sets_root(finder->equals, slot)];
        struct rs_role *role = &roles->list.items[roles->of_slot[slot]];
        RS_VEC_PUSH(&role->slots, slot);
        role->is_stage |= finder->shapes[slot] != 0;
    }
    RS_VEC_FREE(&order);
}

void rs_roles_find(struct rs_roles *roles, const struct rs_match *match)
{
    size_t slots = match->job->ranks.count;
    struct finder finder = {
        .job = match->job,
        .shapes = rs_alloc(slots, sizeof *finder.shapes),
        .chains = rs_sets_new(slots),
        .equals = rs_sets_new(slots),
        .met_in = rs_alloc(slots, sizeof *finder.met_in),
    };
    rs_pipeline_find(&finder.pipeline, match);
    trace_chains(&finder);
    for (uint32_t comm = 0; comm < match->job->comms.count; comm++) {
        if (!crosses_stages(&finder, comm)) {
            unite_members(&finder, &match->job->comms.items[comm]);
        }
    }
    unite_equal_depths(&finder);
    *roles = (struct rs_roles){.of_slot = rs_alloc(slots, sizeof *roles->of_slot)};
    list_roles(&finder, roles);
    rs_pipeline_free(&finder.pipeline);
    free(finder.shapes);
    free(finder.chains);
    free(finder.equals);
    free(finder.met_in);
}

void rs_roles_free(struct rs_roles *roles)
{
    RS_VEC_FOR (role, &roles->list) {
        RS_VEC_FREE(&role->slots);
    }
    RS_VEC_FREE(&roles->list);
    free(roles->of_slot);
}
