#include "analyse/slow/graphs.h"

#include "analyse/slow/steps.h"

#include <math.h>

/* A graph is complete when it has this many operations, and for each rank enough to hold a few steps. */
#define GRAPH_OPS (1 << 19)
#define LEAST_GRAPH_OPS (1 << 13) /* however small the windows */
#define LEAST_GRAPH_OPS_PER_RANK 256
#define MOST_GRAPH_OPS (1 << 25)
#define SMALL_GRAPH_OPS (1 << 20)
/* A graph of less than this part of the kept one never replaces it. */
#define SMALLEST_ONE_IN 8

static double span_ns(const struct rs_graph *graph)
{
    return (double)graph->span.last_ns - (double)graph->span.first_ns + 1;
}

static double worst_share(const struct rs_summary *summary, const struct rs_graph *graph)
{
    double worst_ns = 0;
    for (size_t slot = 0; slot < summary->slots; slot++) {
        worst_ns = fmax(worst_ns, graph->ranks[slot].charge_ns);
    }
    return worst_ns / span_ns(graph);
}

const struct rs_graph *rs_summary_graph(const struct rs_summary *summary)
{
    const struct rs_graph *kept = &summary->costliest;
    const struct rs_graph *later = &summary->current;
    if (kept->ops == 0 || later->ops < kept->ops / SMALLEST_ONE_IN) {
        return kept->ops == 0 ? later : kept;
    }
    /* A short graph's ends may take in a step's worth of charge too much, and it gives a rougher price. */
    double step_ns = (double)summary->graph_step_ns;
    bool is_short = span_ns(later) < (RS_GRAPH_STEPS - 1) * step_ns;
    double later_share = worst_share(summary, later) / (is_short ? 1 + step_ns / span_ns(later) : 1);
    bool is_slower = !is_short && 2 * later->ops > kept->ops &&
                     span_ns(later) / (double)later->ops > (1 + 2 * RS_COSTLIER_BY) * span_ns(kept) / (double)kept->ops;
    return is_slower || later_share > RS_COSTLIER * worst_share(summary, kept) + RS_COSTLIER_BY ? later : kept;
}

/* Steps of unlike lengths are a poor sample of the rest, so a graph that is still small takes more of those. */
static bool has_enough_steps(const struct rs_graph *graph, const rs_times *starts)
{
    double shortest_ns = INFINITY;
    double longest_ns = 0;
    for (size_t i = starts->count; i-- > 1 && starts->items[i - 1] >= graph->span.first_ns;) {
        shortest_ns = fmin(shortest_ns, (double)starts->items[i] - (double)starts->items[i - 1]);
        longest_ns = fmax(longest_ns, (double)starts->items[i] - (double)starts->items[i - 1]);
    }
    return longest_ns < RS_UNEVEN_STEPS * shortest_ns || graph->ops >= SMALL_GRAPH_OPS ||
           span_ns(graph) >= RS_UNEVEN_GRAPH_STEPS * shortest_ns;
}

static bool graph_is_complete(struct rs_summary *summary)
{
    const struct rs_graph *graph = &summary->current;
    size_t least_ops =
        summary->window_ops > 0 ? RS_MAX(RS_MIN(summary->window_ops, GRAPH_OPS), LEAST_GRAPH_OPS) : GRAPH_OPS;
    if (graph->ops < RS_MAX(least_ops, LEAST_GRAPH_OPS_PER_RANK * summary->slots)) {
        return graph->ops >= MOST_GRAPH_OPS;
    }
    struct rs_steps steps = rs_find_steps(summary);
    bool is_complete =
        span_ns(graph) >= RS_GRAPH_STEPS * (double)steps.median_ns && has_enough_steps(graph, &steps.starts);
    RS_VEC_FREE(&steps.starts);
    summary->graph_step_ns = steps.median_ns;
    return is_complete || graph->ops >= MOST_GRAPH_OPS;
}

static void begin_graph(struct rs_summary *summary)
{
    if (rs_summary_graph(summary) == &summary->current) {
        struct rs_graph spare = summary->costliest;
        summary->costliest = summary->current;
        summary->current = spare;
    }
    for (size_t slot = 0; slot < summary->slots; slot++) {
        summary->current.ranks[slot].nodes.count = 0;
        summary->current.ranks[slot].charge_ns = 0;
        for (size_t i = 0; i < summary->ranks[slot].running_count; i++) {
            summary->ranks[slot].running[i].instance = RS_NO_INSTANCE;
        }
    }
    summary->current.instances.count = summary->current.ops = 0;
    summary->current.span = RS_NO_SPAN;
}

void rs_graphs_advance(struct rs_summary *summary)
{
    if (graph_is_complete(summary)) {
        begin_graph(summary);
    }
}

void rs_graphs_forget(struct rs_summary *summary, int64_t before_ns)
{
    if (summary->costliest.span.last_ns < before_ns) {
        summary->costliest.ops = 0;
    }
    if (!rs_span_is_empty(summary->current.span) && summary->current.span.first_ns < before_ns) {
        summary->costliest.ops = 0;
        begin_graph(summary);
    }
}
