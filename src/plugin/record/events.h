/* A call and a task as NCCL describes them, in one layout for every version of its interface. */
#pragma once

#include "base/common.h"

struct rs_call_event {
    void *parent;
    const char *func;
    const char *dtype;
    uint64_t count;
    uint64_t user_tag;
    int32_t peer;
};

struct rs_task_event {
    struct rs_call_event call;
    void *group;
    uint64_t seq;
    const char *algo;
    const char *proto;
    uint8_t channels;
    bool is_symmetric;
};
