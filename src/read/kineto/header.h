/* What a Kineto trace says of itself, in the members beside its events. */
#pragma once

#include "read/json/json.h"
#include "read/pytorch.h"

#define RS_KINETO_EVENTS "traceEvents"
/* The member with which `annotate` records what it took from the device numbers. */
#define RS_KINETO_DEVICE_OFFSET "rankscope_device_offset"

struct rs_kineto_group {
    const char *name;
    const char *description;
    const char *backends; /* "cpu:gloo,cuda:nccl" */
    int32_t size;
    struct rs_torch_ranks members; /* none unless the list is whole */
};

/* Texts are interned or NULL, and numbers RS_UNKNOWN when absent. */
struct rs_kineto_header {
    int64_t base_ns; /* 0 if absent */
    int32_t rank;
    int32_t world_size;
    int32_t device_offset;
    int32_t listed_devices; /* 0 if absent */
    const char *host;
    const char *gpu_name;
    const char *nccl_version;
    bool has_too_many_ranks;
    bool is_on_demand; /* Kineto made up its distributedInfo, from the kernels */
    RS_VEC(struct rs_kineto_group) groups;
    int64_t filled_ranks; /* for rs_torch_complete_ranks() */
};

struct rs_kineto_header rs_kineto_blank_header(void);
/* Reads the value of a top-level key, if it is one of the header's. */
void rs_kineto_read_header(struct rs_json *json, struct rs_json_text key, struct rs_kineto_header *header);
/* Whether raw text begins with one of the header's keys, or that of the events, and a colon. */
bool rs_kineto_at_top_key(const char *text);
void rs_kineto_free_header(struct rs_kineto_header *header);
