/* One record of a CoMMA latency file. */
#pragma once

#include "model/rank.h"
#include "read/json/json.h"

struct rs_comma_event {
    bool is_op; /* and not a group's or a stray proxy operation's own record */
    struct rs_membership comm;
    struct rs_op op;
    bool has_parent;
    uint64_t parent; /* the group of a send or receive */
    RS_VEC(struct rs_child) children;
};

/* Replaces `event` with the record at the scanner, reusing its list of children. */
void rs_comma_read_event(struct rs_json *json, struct rs_comma_event *event);
