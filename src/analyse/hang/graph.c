#include "analyse/hang/graph.h"

#include <string.h>

static struct rs_adjacency index_edges(const struct rs_graph *graph, bool backward)
{
    struct rs_adjacency index = {rs_alloc(graph->node_count + 2, sizeof *index.first),
                                 rs_alloc(graph->edges.count, sizeof *index.nodes)};
    RS_VEC_FOR (edge, &graph->edges) {
        index.first[(backward ? edge->to : edge->from) + 2]++;
    }
    for (uint32_t node = 0; node < graph->node_count; node++) {
        index.first[node + 2] += index.first[node + 1];
    }
    RS_VEC_FOR (edge, &graph->edges) {
        index.nodes[index.first[(backward ? edge->to : edge->from) + 1]++] = backward ? edge->from : edge->to;
    }
    return index;
}

void rs_graph_index(struct rs_graph *graph)
{
    graph->forward = index_edges(graph, false);
    graph->backward = index_edges(graph, true);
}

void rs_graph_free(struct rs_graph *graph)
{
    RS_VEC_FREE(&graph->edges);
    free(graph->forward.first);
    free(graph->forward.nodes);
    free(graph->backward.first);
    free(graph->backward.nodes);
}

/* Tarjan's search for strongly connected components. */
struct mark {
    uint32_t order; /* from 1; 0 until it is reached */
    uint32_t lowest;
    uint32_t next_edge;
    bool is_settled; /* its component is complete */
    bool leads_out;  /* it has an edge to another component */
};

struct search {
    const struct rs_adjacency *edges;
    struct mark *marks;
    uint32_t reached;
    rs_nodes path;
    rs_nodes unsettled;
    void (*visit)(void *context, const uint32_t *nodes, size_t count);
    void *context;
};

static void enter(struct search *search, uint32_t node)
{
    uint32_t order = ++search->reached;
    search->marks[node] = (struct mark){.order = order, .lowest = order, .next_edge = search->edges->first[node]};
    RS_VEC_PUSH(&search->path, node);
    RS_VEC_PUSH(&search->unsettled, node);
}

static void settle(struct search *search, uint32_t head)
{
    size_t first = search->unsettled.count;
    bool leads_out = false;
    do {
        struct mark *mark = &search->marks[search->unsettled.items[--first]];
        mark->is_settled = true;
        leads_out |= mark->leads_out;
    } while (search->unsettled.items[first] != head);
    if (!leads_out) {
        search->visit(search->context, &search->unsettled.items[first], search->unsettled.count - first);
    }
    search->unsettled.count = first;
}

/* An edge is looked at again once the search returns from its far end. */
static void step(struct search *search)
{
    uint32_t node = *RS_VEC_LAST(&search->path);
    struct mark *mark = &search->marks[node];
    if (mark->next_edge == search->edges->first[node + 1]) {
        search->path.count--;
        if (mark->lowest == mark->order) {
            settle(search, node);
        }
        return;
    }
    uint32_t target = search->edges->nodes[mark->next_edge];
    const struct mark *far = &search->marks[target];
    if (far->order == 0) {
        enter(search, target);
        return;
    }
    mark->next_edge++;
    mark->leads_out |= far->is_settled;
    mark->lowest = far->is_settled ? mark->lowest : RS_MIN(mark->lowest, far->lowest);
}

void rs_graph_find_ends(const struct rs_graph *graph, const rs_nodes *starts,
                        void (*visit)(void *context, const uint32_t *nodes, size_t count), void *context)
{
    struct search search = {.edges = &graph->forward, .visit = visit, .context = context};
    search.marks = rs_alloc(graph->node_count, sizeof *search.marks);
    RS_VEC_FOR (start, starts) {
        if (search.marks[*start].order == 0) {
            enter(&search, *start);
        }
        while (search.path.count > 0) {
            step(&search);
        }
    }
    free(search.marks);
    RS_VEC_FREE(&search.path);
    RS_VEC_FREE(&search.unsettled);
}

static void reach(struct rs_approach *approach, uint32_t node, uint32_t next)
{
    if (approach->next[node] == RS_NO_NODE) {
        approach->next[node] = next;
        RS_VEC_PUSH(&approach->nodes, node);
    }
}

struct rs_approach rs_graph_approach(const struct rs_graph *graph, const uint32_t *goals, size_t count)
{
    struct rs_approach approach = {.next = rs_alloc(graph->node_count, sizeof *approach.next)};
    memset(approach.next, UINT8_MAX, graph->node_count * sizeof *approach.next);
    for (size_t i = 0; i < count; i++) {
        reach(&approach, goals[i], goals[i]);
    }
    for (size_t i = 0; i < approach.nodes.count; i++) {
        uint32_t node = approach.nodes.items[i];
        for (uint32_t edge = graph->backward.first[node]; edge < graph->backward.first[node + 1]; edge++) {
            reach(&approach, graph->backward.nodes[edge], node);
        }
    }
    return approach;
}

void rs_approach_free(struct rs_approach *approach)
{
    RS_VEC_FREE(&approach->nodes);
    free(approach->next);
}
