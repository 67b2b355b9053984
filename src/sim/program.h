/* What the ranks of one role do in each step, in the order that their host threads issue it. */
#pragma once

#include "base/vec.h"
#include "sim/layout.h"

enum rs_action {
    RS_DO_LOAD,        /* the host prepares a batch */
    RS_DO_SYNC,        /* the host waits for the main stream */
    RS_DO_COMPUTE,     /* kernels on the main stream */
    RS_DO_AWAIT,       /* the main stream waits for an operation on another */
    RS_DO_COMMUNICATE, /* on a side stream, it first waits for what the main stream has been given so far */
};

enum rs_sim_stream {
    RS_STREAM_MAIN,
    RS_STREAM_GRADIENTS,
    RS_STREAM_SENDS,
    RS_STREAM_REPLICAS,
    RS_STREAM_RING,
    RS_STREAMS
};

/* What makes an instruction's size differ between ranks and steps, or leaves it out. */
enum rs_sim_variation {
    RS_VARY_NOTHING,
    RS_VARY_DISPATCH,   /* tokens go to their experts */
    RS_VARY_EXPERTS,    /* which work on those they received */
    RS_VARY_COMBINE,    /* and send them back */
    RS_VARY_REQUESTS,   /* a server's batch */
    RS_VARY_ROLLOUT,    /* a token that only longer rollouts have */
    RS_VARY_EXTRA_CALL, /* only the culprit makes it, once */
};

/* A rollout has from this many tokens to twice as many. */
#define RS_SHORTEST_ROLLOUT 4

struct rs_instruction {
    int64_t ns;         /* of loading or computing */
    int64_t bytes;      /* of communicating */
    int32_t distance;   /* back to the instruction awaited; 0 for none */
    int32_t microbatch; /* that is computed; RS_UNKNOWN for the optimiser */
    uint8_t action;     /* enum rs_action */
    uint8_t stream;     /* enum rs_sim_stream */
    uint8_t axis;       /* enum rs_axis */
    uint8_t kind;       /* enum rs_op_kind */
    uint8_t dtype;
    uint8_t variation; /* enum rs_sim_variation */
    bool has_slack;    /* compute that does not need it follows */
};

typedef RS_VEC(struct rs_instruction) rs_program;

rs_program rs_program_of_role(const struct rs_sim_spec *spec, int32_t role);
