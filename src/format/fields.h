/* The flat fields of an `op` record, declared once for NDJSON, CSV and tables. */
#pragma once

#include "format/kinds.h"

/* Symbol, key and type. */
#define RS_OP_FIELDS(X)                \
    X(RANK, "rank", INT)               \
    X(HOST, "host", TEXT)              \
    X(COMM, "comm", TEXT)              \
    X(COMM_RANK, "comm_rank", INT)     \
    X(COMM_SIZE, "comm_size", INT)     \
    X(OP, "op", TEXT)                  \
    X(SEQ, "seq", INT)                 \
    X(PEER, "peer", INT)               \
    X(ROOT, "root", INT)               \
    X(BYTES, "bytes", INT)             \
    X(ENQUEUE_NS, "enqueue_ns", INT)   \
    X(START_NS, "start_ns", INT)       \
    X(END_NS, "end_ns", INT)           \
    X(STATE, "state", TEXT)            \
    X(TIMING, "timing", TEXT)          \
    X(DUR_NS, "dur_ns", INT)           \
    X(ALGBW_GBS, "algbw_gbs", DECIMAL) \
    X(BUSBW_GBS, "busbw_gbs", DECIMAL) \
    X(DTYPE, "dtype", TEXT)            \
    X(ALGO, "algo", TEXT)              \
    X(PROTO, "proto", TEXT)            \
    X(CHANNELS, "channels", INT)       \
    X(DEVICE, "device", INT)           \
    X(COMM_NAME, "comm_name", TEXT)    \
    X(JOB, "job", TEXT)

#define RS_DECLARE_FIELD(symbol, key, type) RS_FIELD_##symbol,
enum rs_field_id {
    RS_OP_FIELDS(RS_DECLARE_FIELD) RS_FIELD_COUNT
};

enum rs_field_type {
    RS_FIELD_TYPE_INT,
    RS_FIELD_TYPE_DECIMAL,
    RS_FIELD_TYPE_TEXT
};

#define RS_FIELD_DECIMALS 6

struct rs_field {
    const char *key;
    enum rs_field_type type;
};

struct rs_field_value {
    bool known;
    union {
        int64_t integer;
        double decimal;
        const char *text;
    };
};

/* An operation with all that it takes to stand alone. */
struct rs_op_record {
    const struct rs_identity *who;
    const struct rs_membership *comm;
    const struct rs_op *op;
    const struct rs_detail *detail; /* may be NULL */
};

extern const struct rs_field rs_op_fields[RS_FIELD_COUNT];

void rs_op_field_values(const struct rs_op_record *record, struct rs_field_value values[RS_FIELD_COUNT]);
