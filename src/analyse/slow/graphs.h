/* Chooses the stretch of a long trace whose graph is kept, so that causes can be priced on it. */
#pragma once

#include "analyse/slow/summary.h"

/* The one to price causes by. */
const struct rs_graph *rs_summary_graph(const struct rs_summary *summary);
/* Before each window: begins another graph if the current one is long enough. */
void rs_graphs_advance(struct rs_summary *summary);
/* Drops the graphs that are of an earlier time. */
void rs_graphs_forget(struct rs_summary *summary, int64_t before_ns);
