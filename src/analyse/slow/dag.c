/* Builds the graph rank by rank: nodes in the order in which the rank starts its operations and sees them end. */
#include "analyse/slow/dag.h"

#include "analyse/slow/arrivals.h"
#include "analyse/slow/unseen.h"

#include <string.h>

struct builder {
    struct rs_dag *dag;
    const struct rs_window *window;
    struct rs_arrivals arrivals;
    struct rs_ranges *ranges; /* by instance */

    /* The rank in hand. */
    int32_t slot;
    const struct rs_rank *rank;
    int64_t origin_ns;
    int64_t free_ns; /* when the replay of the main line will have got to, with the nodes so far */
    struct rs_walk walk;
    uint32_t kernels;               /* on the main line so far */
    RS_VEC(struct rs_node) endings; /* a run for each running operation, up to one that does not await */
    RS_VEC(struct rs_node) asides;  /* the endings of those that run aside, from the last that is over */
    size_t compute;                 /* the first of the rank's compute spans that may still matter */
};

static void push(struct rs_dag *dag, struct rs_node node, float own)
{
    RS_VEC_PUSH(&dag->nodes, node);
    RS_VEC_PUSH(&dag->own, own);
}

/* Adds an operation's arrival at each of its groups, and its endings. Gives the longest that it waited. */
static double add_links(struct builder *builder, size_t place)
{
    const struct rs_op *op = &builder->rank->ops.items[place];
    struct rs_op_links links = rs_op_links(builder->window->match, builder->slot, builder->rank, place);
    double start = (double)(op->start_ns - builder->origin_ns);
    double longest = 0;
    for (const uint32_t *group = links.groups; group < links.groups + links.count; group++) {
        if (*group == RS_NO_GROUP) {
            continue;
        }
        struct rs_arrival arrival = rs_arrival_at(&builder->arrivals, builder->slot, op, *group);
        struct rs_node node = {.ready_ns = start + arrival.lead_ns, .group = *group, .instance = RS_NO_NODE_INSTANCE};
        struct rs_dag_meeting *meeting = &builder->dag->meetings.items[*group];
        meeting->instance = builder->window->instances[builder->window->first_op[builder->slot] + place];
        if (arrival.waits) {
            RS_VEC_PUSH(&builder->endings, node)->awaits = true;
            longest = RS_MAX(longest, arrival.lead_ns);
        }
        node.arrives = true;
        meeting->arrivals++;
        push(builder->dag, node, 0);
    }
    return longest;
}

static bool compute_runs_through(struct builder *builder, int64_t ns)
{
    const struct rs_compute *spans = builder->rank->compute.items;
    while (builder->compute < builder->rank->compute.count && spans[builder->compute].end_ns <= ns) {
        builder->compute++;
    }
    return builder->compute < builder->rank->compute.count && spans[builder->compute].start_ns < ns;
}

static enum rs_overlap overlap_of(struct builder *builder, const struct rs_op *op, uint32_t instance)
{
    bool overlaps = rs_window_conduct(builder->window, instance) == RS_CONDUCT_WORK_ON;
    return overlaps || compute_runs_through(builder, op->end_ns) ? RS_OVERLAP_ALWAYS : rs_kind_overlap(op->kind);
}

static double end_of(const struct rs_node *ending)
{
    return ending->ready_ns + ending->tail_ns;
}

/* It starts some time after the main line was last free, or as soon as the one before it ends. */
static void add_aside(struct builder *builder, size_t place)
{
    const struct rs_op *op = &builder->rank->ops.items[place];
    uint32_t group = builder->window->match->op_groups[builder->slot][place];
    struct rs_arrival arrival = rs_arrival_at(&builder->arrivals, builder->slot, op, group);
    double start = (double)(op->start_ns - builder->origin_ns);
    double delay = (double)(op->start_ns - builder->free_ns);
    if (builder->asides.count > 0 && fabs(start - end_of(RS_VEC_LAST(&builder->asides))) <= RS_QUEUED_NS) {
        struct rs_node behind = *RS_VEC_LAST(&builder->asides);
        behind.tail_ns = (float)(start - behind.ready_ns);
        behind.aside = true;
        push(builder->dag, behind, 0);
        delay = 0;
    }
    struct rs_dag_meeting *meeting = &builder->dag->meetings.items[group];
    meeting->instance = builder->window->instances[builder->window->first_op[builder->slot] + place];
    meeting->arrivals++;
    struct rs_node node = {start + arrival.lead_ns, .group = group, .instance = RS_NO_NODE_INSTANCE};
    node.tail_ns = (float)((double)rs_op_duration(op) - arrival.lead_ns);
    RS_VEC_PUSH(&builder->asides, node)->awaits = true;
    node.arrives = node.aside = true;
    push(builder->dag, node, (float)delay);
}

/*
 * Where less of a gap is own time than its length, the rest was spent waiting for the last operation to end aside in
 * it. Gives the own time.
 */
static float await_aside(struct builder *builder, size_t place, float gap)
{
    double start = (double)(builder->rank->ops.items[place].start_ns - builder->origin_ns);
    float own = builder->window->own[builder->window->first_op[builder->slot] + place];
    size_t over = 0;
    while (over < builder->asides.count && end_of(&builder->asides.items[over]) <= start + 1) {
        over++;
    }
    if (over == 0) {
        return gap;
    }
    struct rs_node ending = builder->asides.items[over - 1];
    builder->asides.count -= over - 1;
    memmove(builder->asides.items, builder->asides.items + over - 1, builder->asides.count * sizeof ending);
    if (!(own < gap) || start - end_of(&ending) >= gap) {
        return gap;
    }
    ending.tail_ns = (float)(start - ending.ready_ns);
    push(builder->dag, ending, 0);
    return own;
}

/* Puts the own time before an operation on the first of its nodes. */
static void give_own(struct builder *builder, size_t place, size_t first_node, float own)
{
    const struct rs_window *window = builder->window;
    size_t measured = window->first_op[builder->slot] + place;
    struct rs_node *node = &builder->dag->nodes.items[first_node];
    builder->dag->own.items[first_node] = own;
    node->queued = builder->walk.awaited_count > 0 && own <= RS_QUEUED_NS;
    if (!isnan(window->own[measured])) {
        const struct rs_clock *clock = &window->clocks[builder->slot];
        struct rs_ranges *ranges = &builder->ranges[window->instances[measured]];
        node->instance = window->instances[measured];
        ranges->spoiled |= !clock->aligned || builder->walk.awaited_count == 0 || node->queued || node->awaits;
        rs_ranges_add(ranges, rs_common_time(clock, builder->rank->ops.items[place].start_ns), own);
    }
}

/* Operations with the same times ran as one kernel, which ends a tail after the last of their groups is complete. */
static size_t add_kernel(struct builder *builder, size_t first, float own, int64_t stride_ns)
{
    struct rs_dag *dag = builder->dag;
    const struct rs_op *ops = builder->rank->ops.items;
    const struct rs_op *op = &ops[first];
    size_t first_node = dag->nodes.count;
    own = await_aside(builder, first, own);
    size_t first_arrival = dag->nodes.count;
    size_t first_ending = builder->endings.count;
    double lead = 0;
    size_t end = first;
    do {
        double waited = add_links(builder, end++);
        lead = RS_MAX(lead, waited);
    } while (end < builder->rank->ops.count && ops[end].start_ns == op->start_ns && ops[end].end_ns == op->end_ns &&
             rs_op_is_placed(&ops[end]));

    struct rs_node alone = {(double)(op->start_ns - builder->origin_ns), .group = RS_NO_GROUP,
                            .instance = RS_NO_NODE_INSTANCE};
    if (dag->nodes.count == first_arrival) {
        push(dag, alone, 0);
    }
    if (builder->endings.count == first_ending) {
        RS_VEC_PUSH(&builder->endings, alone)->awaits = true;
    }
    for (size_t i = first_ending; i < builder->endings.count; i++) {
        builder->endings.items[i].tail_ns = (float)((double)rs_op_duration(op) - lead);
    }
    RS_VEC_PUSH(&builder->endings, (struct rs_node){.group = ++builder->kernels});
    dag->nodes.items[first_node].stride_ns = dag->nodes.items[first_arrival].stride_ns = (float)stride_ns;
    give_own(builder, first, first_node, own);
    uint32_t instance = builder->window->instances[builder->window->first_op[builder->slot] + first];
    rs_walk_launch(&builder->walk, op->end_ns, overlap_of(builder, op, instance), (uint32_t)first_ending);
    return end;
}

/* The mark after a run of endings holds the count of kernels when it was made. */
static void add_endings(struct builder *builder, uint32_t first)
{
    struct rs_dag *dag = builder->dag;
    const struct rs_node *mark = &builder->endings.items[first];
    while (mark->awaits) {
        mark++;
    }
    bool prompt = mark->group == builder->kernels;
    for (struct rs_node *ending = &builder->endings.items[first]; ending < mark; ending++) {
        struct rs_node *last = RS_VEC_LAST(&dag->nodes);
        ending->prompt = prompt;
        if (prompt && !last->awaits && !last->aside && last->group == ending->group) {
            last->awaits = last->prompt = true;
            last->tail_ns = ending->tail_ns;
        } else if (prompt || ending->group != RS_NO_GROUP) {
            push(dag, *ending, 0);
        }
    }
}

/* Gives the own time before `start_ns`. */
static float reach(struct builder *builder, int64_t start_ns)
{
    float own = rs_walk_reach(&builder->walk, start_ns);
    builder->free_ns = start_ns;
    for (size_t i = builder->walk.awaited_count; i-- > 0;) {
        add_endings(builder, builder->walk.awaited[i]);
    }
    if (builder->walk.running_count == 0) {
        builder->endings.count = 0;
    }
    return isnan(own) ? 0 : own;
}

static bool runs_aside(const struct builder *builder, size_t place)
{
    const struct rs_window *window = builder->window;
    return rs_window_is_aside(window, window->instances[window->first_op[builder->slot] + place]) &&
           window->match->op_groups[builder->slot][place] != RS_NO_GROUP;
}

/* Before an operation starts aside, the main line sees the end of its latest if that is over. */
static void settle(struct builder *builder, int64_t start_ns)
{
    struct rs_walk *walk = &builder->walk;
    const struct rs_running *latest = &walk->running[0];
    if (walk->running_count == 1 && latest->overlap != RS_OVERLAP_ALWAYS && latest->end_ns <= start_ns) {
        add_endings(builder, latest->tag);
        builder->endings.items[latest->tag].awaits = false;
        builder->free_ns = latest->end_ns;
    }
}

static void add_rank(struct builder *builder, int32_t slot)
{
    builder->slot = slot;
    builder->rank = builder->window->match->job->ranks.items[slot];
    builder->origin_ns = RS_NO_TIME;
    builder->walk = (struct rs_walk){.start_ns = RS_NO_TIME};
    builder->compute = 0;
    builder->asides.count = 0;
    int64_t end_ns = RS_NO_TIME;
    for (size_t i = 0; i < builder->rank->ops.count;) {
        const struct rs_op *op = &builder->rank->ops.items[i];
        if (!rs_op_is_placed(op)) {
            i++;
            continue;
        }
        if (builder->origin_ns != RS_NO_TIME && runs_aside(builder, i)) {
            settle(builder, op->start_ns);
            add_aside(builder, i++);
            continue;
        }
        int64_t stride_ns = builder->origin_ns == RS_NO_TIME ? 0 : op->start_ns - builder->walk.start_ns;
        builder->origin_ns = builder->origin_ns == RS_NO_TIME ? op->start_ns : builder->origin_ns;
        end_ns = RS_MAX(end_ns, op->end_ns);
        i = add_kernel(builder, i, reach(builder, op->start_ns), stride_ns);
    }
    if (end_ns != RS_NO_TIME) {
        reach(builder, end_ns);
        builder->dag->ends_ns[slot] = (double)(end_ns - builder->origin_ns);
    }
    builder->dag->first_node[slot + 1] = builder->dag->nodes.count;
}

static void add_meetings(struct rs_dag *dag, const struct rs_window *window)
{
    const struct rs_match *match = window->match;
    RS_VEC_RESERVE(&dag->meetings, match->groups.count);
    RS_VEC_FOR (group, &match->groups) {
        int64_t link_ns = rs_window_link_excess(window, dag->meetings.count);
        dag->link_ns += (double)link_ns;
        dag->meetings.items[dag->meetings.count++] = (struct rs_dag_meeting){
            .route = window->routes[group->track],
            .instance = RS_NO_INSTANCE,
            .last_slot = rs_group_last(match, group),
            .wait_ns = (float)(group->longest_ns - group->shortest_ns),
            .transfer_ns = (float)group->shortest_ns,
            .link_ns = (float)link_ns,
        };
    }
}

static void copy_instances(struct rs_dag *dag, const struct rs_window *window)
{
    dag->from_ns = INT64_MAX;
    dag->to_ns = INT64_MIN;
    for (uint32_t i = 0; i < window->instance_count; i++) {
        int64_t ns = *RS_VEC_PUSH(&dag->instance_ns, window->instance_ns[i]);
        dag->from_ns = ns == RS_NO_TIME ? dag->from_ns : RS_MIN(dag->from_ns, ns);
        dag->to_ns = RS_MAX(dag->to_ns, ns);
        RS_VEC_PUSH(&dag->conducts, window->conducts[i]);
    }
}

static void remove_unseen_waits(struct rs_dag *dag, const struct rs_ranges *ranges)
{
    for (size_t i = 0; i < dag->instance_ns.count; i++) {
        dag->had_unseen_waits |= rs_ranges_hide_a_wait(&ranges[i]);
    }
    for (size_t i = 0; dag->had_unseen_waits && i < dag->nodes.count; i++) {
        uint32_t instance = dag->nodes.items[i].instance;
        if (instance != RS_NO_NODE_INSTANCE && rs_ranges_hide_a_wait(&ranges[instance])) {
            dag->own.items[i] = ranges[instance].least_own_ns;
        }
    }
}

void rs_dag_build(struct rs_dag *dag, const struct rs_window *window, const struct rs_roles *roles)
{
    const struct rs_job *job = window->match->job;
    *dag = (struct rs_dag){.roles = roles,
                           .slots = job->ranks.count,
                           .first_node = rs_alloc(job->ranks.count + 1, sizeof *dag->first_node),
                           .ends_ns = rs_alloc(job->ranks.count, sizeof *dag->ends_ns),
                           .judged_ns = window->judged_ns,
                           .ops = job->op_count};
    RS_VEC_RESERVE(&dag->nodes, 2 * job->op_count);
    RS_VEC_RESERVE(&dag->own, 2 * job->op_count);
    add_meetings(dag, window);
    copy_instances(dag, window);
    struct builder builder = {.dag = dag, .window = window};
    builder.ranges = rs_alloc(window->instance_count, sizeof *builder.ranges);
    rs_arrivals_find(&builder.arrivals, window);
    for (int32_t slot = 0; (size_t)slot < job->ranks.count; slot++) {
        add_rank(&builder, slot);
    }
    remove_unseen_waits(dag, builder.ranges);
    free(builder.ranges);
    rs_arrivals_free(&builder.arrivals);
    RS_VEC_FREE(&builder.endings);
    RS_VEC_FREE(&builder.asides);
}

void rs_dag_free(struct rs_dag *dag)
{
    free(dag->first_node);
    free(dag->ends_ns);
    RS_VEC_FREE(&dag->nodes);
    RS_VEC_FREE(&dag->own);
    RS_VEC_FREE(&dag->meetings);
    RS_VEC_FREE(&dag->instance_ns);
    RS_VEC_FREE(&dag->conducts);
    *dag = (struct rs_dag){0};
}
