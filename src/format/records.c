#include "format/records.h"

#include <math.h>

_Static_assert(sizeof(struct rs_op) == 64, "millions are held at once; rare fields belong in rs_detail");

const char *const rs_state_names[RS_STATES + 1] = {"done", "enqueued", "started", "aborted"};
const char *const rs_timing_names[RS_TIMINGS + 1] = {"none",       "gpu",  "kernel_host", "proxy",
                                                     "cuda_event", "host", "unstated"};
const char *const rs_child_list_names[RS_CHILD_KINDS + 1] = {"peers", "channel_spans", "phases",    "proxy_ops",
                                                             "steps", "kernel_steps",  "net_events"};
const char *const rs_direction_names[RS_DIRECTIONS + 1] = {"none", "send", "recv"};
const char *const rs_wait_names[RS_WAITS + 1] = {"none", "gpu", "peer", "wire"};
const char *const rs_rank_source_names[RS_RANK_SOURCES + 1] = {"stated", "communicator", "guessed"};

#define SET_UNKNOWN(member, key, unknown) .member = (unknown),

struct rs_child rs_blank_child(enum rs_child_kind kind)
{
    return (struct rs_child){.kind = kind, RS_CHILD_NUMBERS(SET_UNKNOWN)};
}

struct rs_identity rs_blank_identity(void)
{
    return (struct rs_identity){RS_IDENTITY_NUMBERS(SET_UNKNOWN)};
}

double rs_bus_factor(uint8_t kind, int32_t comm_size)
{
    double others = comm_size > 0 ? (double)(comm_size - 1) / comm_size : NAN;
    switch (kind) {
    case RS_OP_ALL_REDUCE:
        return 2 * others;
    case RS_OP_ALL_GATHER:
    case RS_OP_REDUCE_SCATTER:
    case RS_OP_ALL_TO_ALL:
    case RS_OP_GATHER:
    case RS_OP_SCATTER:
        return others;
    default:
        return 1;
    }
}
