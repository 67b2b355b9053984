#include "assemble/left_out.h"

/* By rank: how many of the origins' ranges begin there, less those that ended just before. NULL if they have none. */
static int32_t *count_range_edges(const rs_origins *origins, int32_t world_size)
{
    int32_t *edges = NULL;
    RS_VEC_FOR (origin, origins) {
        const struct rs_selection *selection = &(*origin)->job.selection;
        for (size_t i = 0; i < selection->range_count; i++) {
            edges = edges != NULL ? edges : rs_alloc((size_t)world_size + 1, sizeof *edges);
            edges[RS_MIN(selection->ranges[i].first, world_size)]++;
            edges[RS_MIN(selection->ranges[i].last + 1, world_size)]--;
        }
    }
    return edges;
}

/* Ranks come in ascending order. False if there is no room. */
static bool add_rank(struct rs_selection *selection, int32_t rank)
{
    size_t count = selection->range_count;
    if (count > 0 && selection->ranges[count - 1].last == rank - 1) {
        selection->ranges[count - 1].last = rank;
    } else if (count < RS_MAX_RANK_RANGES) {
        selection->ranges[selection->range_count++] = (struct rs_rank_range){rank, rank};
    } else {
        return false;
    }
    return true;
}

bool rs_respect_left_out(const rs_origins *origins, const struct rs_job *job, struct rs_selection *selection,
                         struct rs_error *error)
{
    int32_t *edges = count_range_edges(origins, job->world_size);
    if (edges == NULL) {
        return true;
    }
    struct rs_selection wanted = *selection;
    selection->range_count = 0;
    bool fits = true;
    for (int32_t rank = 0, open_ranges = 0; fits && rank < job->world_size; rank++) {
        open_ranges += edges[rank];
        if ((open_ranges > 0 || rs_job_slot(job, rank) != RS_UNKNOWN) && rs_selection_has_rank(&wanted, rank)) {
            fits = add_rank(selection, rank);
        }
    }
    free(edges);
    if (selection->range_count == 0) {
        *selection = wanted;
    }
    return fits || rs_fail(error, "the ranks that these exports were cut to form more than %d ranges; give fewer files",
                           RS_MAX_RANK_RANGES);
}
