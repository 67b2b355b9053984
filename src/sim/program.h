/* What the ranks of one pipeline stage do in each training step, in the order that their host threads issue it. */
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
    RS_STREAMS
};

struct rs_instruction {
    int64_t ns;         /* of loading or computing */
    int64_t bytes;      /* of communicating */
    int32_t distance;   /* back to the instruction awaited */
    int32_t microbatch; /* that is computed; RS_UNKNOWN for the optimiser */
    uint8_t action;     /* enum rs_action */
    uint8_t stream;     /* enum rs_sim_stream */
    uint8_t axis;       /* enum rs_axis */
    uint8_t kind;       /* enum rs_op_kind */
    uint8_t dtype;
    bool has_slack; /* compute that does not need it follows */
};

typedef RS_VEC(struct rs_instruction) rs_program;

rs_program rs_program_of_stage(const struct rs_sim_spec *spec, int32_t stage);
