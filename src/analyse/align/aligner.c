#include "analyse/align/aligner.h"

#include "analyse/align/fit.h"

struct rs_aligner rs_aligner_new(struct rs_job *job)
{
    struct rs_aligner aligner = {.job = job, .clocks = rs_alloc(job->ranks.count, sizeof *aligner.clocks)};
    for (int32_t slot = 0; (size_t)slot < job->ranks.count; slot++) {
        aligner.clocks[slot].parent = slot;
    }
    return aligner;
}

void rs_aligner_free(struct rs_aligner *aligner)
{
    free(aligner->clocks);
}

static struct rs_clock_link find_root(struct rs_aligner *aligner, int32_t slot)
{
    struct rs_clock_link link = aligner->clocks[slot];
    while (aligner->clocks[link.parent].parent != link.parent) {
        link.lead_ns += aligner->clocks[link.parent].lead_ns;
        link.parent = aligner->clocks[link.parent].parent;
    }
    aligner->clocks[slot] = link;
    return link;
}

int64_t rs_aligner_lead(struct rs_aligner *aligner, int32_t first, int32_t second)
{
    struct rs_clock_link a = find_root(aligner, first);
    struct rs_clock_link b = find_root(aligner, second);
    return a.parent == b.parent ? b.lead_ns - a.lead_ns : 0;
}

void rs_aligner_learn_lead(struct rs_aligner *aligner, int32_t first, int32_t second, int64_t lead_ns)
{
    struct rs_clock_link a = find_root(aligner, first);
    struct rs_clock_link b = find_root(aligner, second);
    int64_t between_roots_ns = a.lead_ns + lead_ns - b.lead_ns;
    if (a.parent != b.parent && llabs(between_roots_ns) <= RS_MAX_SHIFT_NS) {
        aligner->clocks[b.parent] = (struct rs_clock_link){a.parent, between_roots_ns};
    }
}
