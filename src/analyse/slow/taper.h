/*
 * A long job is priced from a graph of a few of its steps. That graph begins and ends in mid-step, while gains come in
 * lumps, so a steady loss is measured through a taper: a weight that rises over one step and falls over one. Every
 * point of a step then has the same weight in all, wherever the graph's ends lie.
 */
#pragma once

#include "analyse/slow/summary.h"

struct rs_taper {
    struct rs_span span; /* on the common clock */
    double step_ns;      /* 0 if there is no taper */
};

/* There is none for a graph of the whole job, or of less than two steps. */
struct rs_taper rs_taper_of(const struct rs_summary *summary, const struct rs_graph *graph,
                            const struct rs_steps *steps);
/* The integral of the weight from one time to another. */
double rs_taper_area(struct rs_taper taper, int64_t from_ns, int64_t to_ns);

static inline double rs_taper_weight(struct rs_taper taper, double ns)
{
    double inside_ns = RS_MIN(ns - (double)taper.span.first_ns, (double)taper.span.last_ns - ns);
    return inside_ns <= 0 ? 0 : RS_MIN(inside_ns / taper.step_ns, 1);
}
