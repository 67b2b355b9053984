#include "read/log/groups.h"

#include "base/intern.h"
#include "base/map.h"

#include <inttypes.h>

/* NCCL gives no id before 2.18, but every rank joins the communicators that span the job in the same order. */
static void name_whole_communicators(rs_log_lines *lines, int64_t size)
{
    struct rs_map joined = {0};
    RS_VEC_FOR (line, lines) {
        if (line->event == RS_LOG_JOINED && line->comm == NULL && line->count == size && line->rank != RS_UNKNOWN) {
            int64_t number = ++*rs_map_put(&joined, (struct rs_key){.low = line->rank}, 0);
            line->comm = rs_intern_format("world-%" PRId64, number);
        }
    }
    rs_map_free(&joined);
}

/* Each rank's timeout. False unless all have one, at one sequence number, and no line names a group. */
static bool find_timeouts(rs_log_lines *lines, struct rs_log_line **timeouts, int64_t size)
{
    int64_t found = 0;
    int64_t seq = RS_UNKNOWN;
    RS_VEC_FOR (line, lines) {
        if (line->event == RS_LOG_COUNTERS) {
            return false;
        }
        if (line->event != RS_LOG_TIMEOUT || line->seq == RS_UNKNOWN || line->rank == RS_UNKNOWN) {
            continue;
        }
        if ((found > 0 && line->seq != seq) || line->comm != NULL || line->comm_rank == RS_UNKNOWN) {
            return false;
        }
        seq = line->seq;
        found += timeouts[line->rank] == NULL;
        timeouts[line->rank] = line;
    }
    return found == size;
}

/* The size of each group, if there are several and every place is held equally often; otherwise 0. */
static int64_t size_of_equal_groups(struct rs_log_line *const *timeouts, int64_t size)
{
    struct rs_map holders = {0};
    int64_t places = 0;
    int64_t most = 0;
    for (int64_t rank = 0; rank < size; rank++) {
        int64_t count = ++*rs_map_put(&holders, (struct rs_key){.low = timeouts[rank]->comm_rank}, 0);
        most = RS_MAX(most, count);
        places = RS_MAX(places, timeouts[rank]->comm_rank + 1);
    }
    rs_map_free(&holders);
    return most > 1 && places <= size && places * most == size ? places : 0;
}

/* PyTorch names no group before 2.3. Along any dimension of a mesh, the nth holder of a place is in the nth group. */
static void name_equal_groups(rs_log_lines *lines, int64_t size)
{
    struct rs_log_line **timeouts = rs_alloc(size, sizeof *timeouts);
    int64_t places = find_timeouts(lines, timeouts, size) ? size_of_equal_groups(timeouts, size) : 0;
    int64_t *holders = rs_alloc(places, sizeof *holders);
    for (int64_t rank = 0; places > 0 && rank < size; rank++) {
        timeouts[rank]->comm = rs_intern_format("subgroup-%" PRId64, ++holders[timeouts[rank]->comm_rank]);
    }
    free(holders);
    free(timeouts);
}

void rs_log_name_groups(rs_log_lines *lines, int64_t size)
{
    name_whole_communicators(lines, size);
    name_equal_groups(lines, size);
}
