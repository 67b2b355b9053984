#include "analyse/cause/shared_loading.h"

#include "analyse/cause/comparison.h"
#include "analyse/cause/thresholds.h"
#include "analyse/robust.h"
#include "base/intern.h"

#include <math.h>

#define MOST_RANKS_MEASURED 64

/* From the end of the first load, in which the workers start, to the rank's last operation. */
static double loading_share(const struct rs_rank *rank)
{
    RS_VEC_FOR (activity, &rank->activities) {
        if (activity->kind == RS_ACTIVITY_DATA_LOADING && activity->end_ns != RS_NO_TIME) {
            struct rs_view view = {rank, {activity->end_ns, rs_rank_op_span(rank).last_ns}};
            return view.span.last_ns > view.span.first_ns ? rs_activity_share(&view, RS_ACTIVITY_DATA_LOADING) : 0;
        }
    }
    return 0;
}

/* A host that is ahead of its GPU can wait at no cost. */
static bool is_hidden(const struct rs_gpu_time *gpu, double share)
{
    return gpu->ranks.count > 0 && rs_gpu_share(&gpu->total, RS_GPU_IDLE_LOADING) < RS_EXPLAINED_SHARE * share;
}

struct rs_shared_loading rs_find_shared_loading(const struct rs_job *job, const struct rs_gpu_time *gpu)
{
    double shares[MOST_RANKS_MEASURED];
    size_t count = RS_MIN(job->ranks.count, MOST_RANKS_MEASURED);
    double least = 1;
    for (size_t i = 0; i < count; i++) {
        shares[i] = loading_share(job->ranks.items[i * job->ranks.count / count]);
        least = RS_MIN(least, shares[i]);
    }
    double usual = rs_median(shares, count);
    if (!(usual >= RS_SHARED_LOADING_SHARE) || is_hidden(gpu, usual)) {
        return (struct rs_shared_loading){NAN};
    }
    bool is_on_every_rank = least >= RS_EXPLAINED_SHARE * usual;
    const char *phrase =
        rs_intern_format(is_on_every_rank ? "every rank spends about %.0f%% of its time waiting for its DataLoader"
                                          : "most ranks spend about %.0f%% of their time waiting for their DataLoader",
                         RS_PERCENT * usual);
    return (struct rs_shared_loading){usual, phrase};
}
