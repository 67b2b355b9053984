/*
 * How `ctl` and a running job talk, through the trace folder, so that it works wherever the folder is shared.
 * `ctl` replaces the request file; each process that the request concerns answers with a file of its own.
 * Both are lines of "name=value".
 */
#pragma once

#include "base/out.h"
#include "format/settings.h"

#define RS_CONTROL_REQUEST_FILE ".rankscope-request"
#define RS_CONTROL_ANSWER_FOLDER ".rankscope-answers"
#define RS_CONTROL_MAX_BYTES ((size_t)(64 * RS_KIB))

/*
 * A request from another host shows only by looking, and each look is a lookup on the shared file system. So the larger
 * the job, the less often its processes look.
 */
static inline int64_t rs_control_look_every_ns(int32_t world_size)
{
    const int64_t job_looks_per_second = 1024;
    const int64_t shortest_ns = 3 * RS_SECOND;
    const int64_t longest_ns = 30 * RS_SECOND;
    return RS_MIN(RS_MAX(world_size * RS_SECOND / job_looks_per_second, shortest_ns), longest_ns);
}

struct rs_control_request {
    int64_t id;        /* when it was made */
    int64_t turn_on;   /* enum rs_detail_bit */
    int64_t turn_off;  /* the same */
    int64_t for_ns;    /* 0 for good */
    const char *ranks; /* "0-3,8"; NULL for all */
};

struct rs_control_answer {
    int64_t id;
    int64_t details;   /* now in force */
    int64_t refused;   /* asked for, and not to be had in this process */
    const char *ranks; /* the process's */
};

void rs_control_put_request(struct rs_out *out, const struct rs_control_request *request);
void rs_control_put_answer(struct rs_out *out, const struct rs_control_answer *answer);
/* Both cut `text` up, and the result points into it. */
bool rs_control_parse_request(char *text, struct rs_control_request *request, struct rs_error *error);
bool rs_control_parse_answer(char *text, struct rs_control_answer *answer, struct rs_error *error);
