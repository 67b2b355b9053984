/*
 * The names of operations, data types, algorithms and protocols, each kept as one byte. The built-in numbers are
 * part of the trace format: append to these lists, never reorder them. Any other name gets a number when first seen.
 */
#pragma once

#include "base/common.h"

/* Symbol and name. */
#define RS_OP_KINDS(X)                  \
    X(ALL_REDUCE, "all_reduce")         \
    X(ALL_GATHER, "all_gather")         \
    X(REDUCE_SCATTER, "reduce_scatter") \
    X(BROADCAST, "broadcast")           \
    X(REDUCE, "reduce")                 \
    X(ALL_TO_ALL, "all_to_all")         \
    X(GATHER, "gather")                 \
    X(SCATTER, "scatter")               \
    X(SENDRECV, "sendrecv")             \
    X(SEND, "send")                     \
    X(RECV, "recv")                     \
    X(BARRIER, "barrier")

/* Symbol, name and bytes. */
#define RS_DTYPES(X)                 \
    X(INT8, "int8", 1)               \
    X(UINT8, "uint8", 1)             \
    X(INT32, "int32", 4)             \
    X(UINT32, "uint32", 4)           \
    X(INT64, "int64", 8)             \
    X(UINT64, "uint64", 8)           \
    X(FLOAT16, "float16", 2)         \
    X(FLOAT32, "float32", 4)         \
    X(FLOAT64, "float64", 8)         \
    X(BFLOAT16, "bfloat16", 2)       \
    X(FLOAT8_E4M3, "float8_e4m3", 1) \
    X(FLOAT8_E5M2, "float8_e5m2", 1) \
    X(INT16, "int16", 2)             \
    X(BOOL, "bool", 1)               \
    X(COMPLEX64, "complex64", 8)     \
    X(COMPLEX128, "complex128", 16)

#define RS_ALGOS(X)                     \
    X(TREE, "tree")                     \
    X(RING, "ring")                     \
    X(COLLNET_DIRECT, "collnet_direct") \
    X(COLLNET_CHAIN, "collnet_chain")   \
    X(NVLS, "nvls")                     \
    X(NVLS_TREE, "nvls_tree")           \
    X(PAT, "pat")                       \
    X(COPY_ENGINE, "copy_engine")

#define RS_PROTOS(X)  \
    X(LL, "ll")       \
    X(LL128, "ll128") \
    X(SIMPLE, "simple")

#define RS_DECLARE_OP_KIND(symbol, name) RS_OP_##symbol,
#define RS_DECLARE_DTYPE(symbol, name, bytes) RS_DTYPE_##symbol,
#define RS_DECLARE_ALGO(symbol, name) RS_ALGO_##symbol,
#define RS_DECLARE_PROTO(symbol, name) RS_PROTO_##symbol,

enum rs_op_kind {
    RS_OP_UNKNOWN,
    RS_OP_KINDS(RS_DECLARE_OP_KIND)
};
enum rs_dtype {
    RS_DTYPE_UNKNOWN,
    RS_DTYPES(RS_DECLARE_DTYPE)
};
enum rs_algo {
    RS_ALGO_UNKNOWN,
    RS_ALGOS(RS_DECLARE_ALGO)
};
enum rs_proto {
    RS_PROTO_UNKNOWN,
    RS_PROTOS(RS_DECLARE_PROTO)
};

enum rs_name_set {
    RS_NAMES_OP,
    RS_NAMES_DTYPE,
    RS_NAMES_ALGO,
    RS_NAMES_PROTO,
    RS_NAME_SETS
};

#define RS_FIRST_CUSTOM_NAME 64
#define RS_NAMES_PER_SET 256
#define RS_NAME_BYTES 48

/*
 * The number of a name, however NCCL, PyTorch or we spell it: "AllReduce" and "all_reduce" are one, as are
 * "ncclFloat32", "Float" and "float32". Gives 0 for NULL, "", "unknown", and a new name once the set is full.
 * Takes no lock and allocates nothing.
 */
uint8_t rs_name_id(enum rs_name_set set, const char *name);
/* NULL for 0. */
const char *rs_name_text(enum rs_name_set set, uint8_t id);

/* Never NULL. */
const char *rs_op_kind_name(uint8_t kind);
/* 0 if unknown. */
int rs_dtype_bytes(uint8_t dtype);
