#include "analyse/hang/digraph.h"

#include <string.h>

static struct rs_adjacency index_edges(const struct rs_digraph *graph, bool backward)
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

void rs_digraph_index(struct rs_digraph *graph)
{
    graph->forward = index_edges(graph, false);
    graph->backward = index_edges(graph, true);
}

void rs_digraph_free(struct rs_digraph *graph)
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

struct tarjan {
    const struct rs_adjacency *edges;
    struct mark *marks;
    uint32_t reached;
    rs_nodes path;
    rs_nodes unsettled;
    void (*visit)(void *context, const uint32_t *nodes, size_t count);
    void *context;
};

static void enter(struct tarjan *tarjan, uint32_t node)
{
    uint32_t order = ++tarjan->reached;
    tarjan->marks[node] = (struct mark){.order = order, .lowest = order, .next_edge = tarjan->edges->first[node]};
    RS_VEC_PUSH(&tarjan->path, node);
    RS_VEC_PUSH(&tarjan->unsettled, node);
}

static void settle(struct tarjan *tarjan, uint32_t head)
{
    size_t first = tarjan->unsettled.count;
    bool leads_out = false;
    do {
        struct mark *mark = &tarjan->marks[tarjan->unsettled.items[--first]];
        mark->is_settled = true;
        leads_out |= mark->leads_out;
    } while (tarjan->unsettled.items[first] != head);
    if (!leads_out) {
        tarjan->visit(tarjan->context, &tarjan->unsettled.items[first], tarjan->unsettled.count - first);
    }
    tarjan->unsettled.count = first;
}

/* An edge is looked at again once the search returns from its far end. */
static void step(struct tarjan *tarjan)
{
    uint32_t node = *RS_VEC_LAST(&tarjan->path);
    struct mark *mark = &tarjan->marks[node];
    if (mark->next_edge == tarjan->edges->first[node + 1]) {
        tarjan->path.count--;
        if (mark->lowest == mark->order) {
            settle(tarjan, node);
        }
        return;
    }
    uint32_t target = tarjan->edges->nodes[mark->next_edge];
    const struct mark *far = &tarjan->marks[target];
    if (far->order == 0) {
        enter(tarjan, target);
        return;
    }
    mark->next_edge++;
    mark->leads_out |= far->is_settled;
    mark->lowest = far->is_settled ? mark->lowest : RS_MIN(mark->lowest, far->lowest);
}

void rs_digraph_find_ends(const struct rs_digraph *graph, const rs_nodes *starts,
                          void (*visit)(void *context, const uint32_t *nodes, size_t count), void *context)
{
    struct tarjan tarjan = {.edges = &graph->forward, .visit = visit, .context = context};
    tarjan.marks = rs_alloc(graph->node_count, sizeof *tarjan.marks);
    RS_VEC_FOR (start, starts) {
        if (tarjan.marks[*start].order == 0) {
            enter(&tarjan, *start);
        }
        while (tarjan.path.count > 0) {
            step(&tarjan);
        }
    }
    free(tarjan.marks);
    RS_VEC_FREE(&tarjan.path);
    RS_VEC_FREE(&tarjan.unsettled);
}

static void reach(struct rs_approach *approach, uint32_t node, uint32_t next)
{
    if (approach->next[node] == RS_NO_NODE) {
        approach->next[node] = next;
        RS_VEC_PUSH(&approach->nodes, node);
    }
}

struct rs_approach rs_digraph_approach(const struct rs_digraph *graph, const uint32_t *goals, size_t count)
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
