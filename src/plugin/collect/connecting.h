/*
 * NCCL connects to a peer inside the first send or receive, and names the peer only when it launches that. A rank that
 * is blocked there has made calls that have no slot yet.
 */
#pragma once

#include "plugin/collect/backlog.h"

/* False if there are no such calls. Otherwise they are one unfinished operation, with no peer and no number. */
bool rs_connecting_op(const struct rs_backlog *backlog, struct rs_op *op, int64_t *called_ns);
