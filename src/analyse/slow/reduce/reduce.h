/* Reduces windows of operations to a summary. */
#pragma once

#include "analyse/slow/summary.h"

/*
 * Windows come in order of time, and may be of any size. Communicators may be added; other ranks begin a new summary.
 * `link_excess_ns` is NULL, or says for each instance how much of its transfer is owed to links known to be slow.
 */
void rs_summary_add(struct rs_summary *summary, const struct rs_match *match, const int64_t *link_excess_ns);
/* Drops what is more than `keep_ns` older than the newest window, as far as that leaves enough steps to judge by. */
void rs_summary_forget(struct rs_summary *summary, int64_t keep_ns);
