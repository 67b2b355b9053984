#include "analyse/slow/reduce/pass.h"

/* Some operations have several nodes. The lists grow by this much, since a wide job's are too large to double. */
#define OPS_PER_EXTRA_NODE 8

void rs_pass_reserve_nodes(struct rs_pass *pass, size_t more)
{
    struct rs_graph_rank *graph = pass->graph;
    size_t wanted = graph->nodes.count + more;
    if (wanted > graph->nodes.capacity) {
        wanted += wanted / OPS_PER_EXTRA_NODE;
        graph->nodes.items = rs_realloc(graph->nodes.items, wanted, sizeof *graph->nodes.items);
        graph->nodes.capacity = wanted;
    }
}

void rs_pass_find_own_cell(struct rs_pass *pass, int64_t ns)
{
    const struct rs_summary *summary = pass->window->summary;
    int64_t common_ns = rs_common_time(&summary->clocks[pass->slot], ns);
    size_t bin = rs_series_bin(&summary->by_rank, common_ns);
    double left_ns = (double)rs_series_time(&summary->by_rank, bin + 1) - (double)common_ns;
    pass->own_cell = &rs_rank_row(summary, pass->slot, RS_ROW_OWN)[bin];
    pass->bin_end_ns = rs_time_after(ns, left_ns);
}

void rs_pass_describe_instance(const struct rs_pass *pass, size_t place, struct rs_op_instances joined, uint32_t link)
{
    const struct rs_op *op = &pass->rank->ops.items[place];
    uint32_t instance = joined.instances[link];
    bool is_on_host = op->timing == RS_TIMING_HOST;
    bool is_transfer = !rs_pass_connects(pass, instance) && !(is_on_host && !rs_kind_synchronises(op->kind));
    /* An operation with several peers lasts for the slowest, unless its parts were timed apart. */
    for (uint32_t i = 0; joined.children != NULL && i < joined.count; i++) {
        const struct rs_child *own = &joined.children[link];
        is_transfer &= joined.instances[i] == RS_NO_INSTANCE || joined.children[i].peer == own->peer ||
                       (own->end_ns != RS_NO_TIME && joined.children[i].end_ns != own->end_ns);
    }
    pass->window->transfers[instance] = (struct rs_transfer_sample){
        rs_window_time(pass->window, pass->slot, place),
        rs_size_class(joined.children != NULL ? joined.children[link].bytes : op->bytes),
        (uint16_t)(op->algo << 8 | op->proto), is_transfer ? rs_call_of(op) : 0, is_on_host};
}
