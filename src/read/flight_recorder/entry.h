/* One entry of a dump, with every key taken as optional. */
#pragma once

#include "format/records.h"
#include "read/flight_recorder/tree.h"

struct rs_dump_entry {
    struct rs_op op; /* its state is the entry's own word for it, and `comm` is not set */
    int64_t transfer_seq;
    int64_t op_id;     /* counts every call on its group, of any kind */
    const char *stack; /* interned, or NULL */
    bool closes_batch; /* it carries the state of the entries before it, whose own never changes */
    bool is_retired;
};

struct rs_dump_entry rs_read_entry(struct rs_datum datum);
