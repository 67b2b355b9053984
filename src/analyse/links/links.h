/*
 * The rate from each sender to each receiver, against that of comparable links. Only senders' steps are used, and only
 * their time on the wire: a receiver cannot tell a slow wire from a late sender. A long trace is fed in windows.
 */
#pragma once

#include "analyse/finding.h"
#include "analyse/links/link.h"
#include "analyse/match.h"

/*
 * Takes in a window. Gives, for each of its instances, how much shorter the transfer would have been without the slow
 * links; or NULL if there are none. That holds until the next call.
 */
const int64_t *rs_links_add(struct rs_links *links, const struct rs_match *window);
/* Halves the sums, where that leaves enough to judge by. */
void rs_links_age(struct rs_links *links);
/* Slow ones first, then by rate against the usual one. No window may follow. */
void rs_links_sort(struct rs_links *links);
void rs_links_free(struct rs_links *links);

/* Appends a slow_link finding for each fault, and shares the job's `lost_ns` among them. */
void rs_links_report(const struct rs_links *links, int64_t lost_ns, rs_findings *findings);
