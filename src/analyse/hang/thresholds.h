/* Every number that decides a verdict on a stopped job, with its unit and reason. Capacities stay in their files. */
#pragma once

#include "base/common.h"

/* Times, in nanoseconds. */

/* A writer records a heartbeat, and what is in flight, this often. */
#define RS_HEARTBEAT_NS (200 * RS_MS)
/* Two can be missed by a busy host, so three prove that a rank is gone. */
#define RS_MISSED_HEARTBEATS_NS (3 * RS_HEARTBEAT_NS)
/* After this long without progress, a writer records a heartbeat only once a second. */
#define RS_SLOW_HEARTBEATS_AFTER_NS (5 * RS_SECOND)
/* How far apart the last heartbeats of ranks that end together can lie: one slow heartbeat, and half as much again. */
#define RS_HEARTBEAT_SPREAD_NS (1500 * RS_MS)
/* A wait shorter than one heartbeat may only be the moment at which a running job's files were read. */
#define RS_MIN_WAIT_NS RS_HEARTBEAT_NS
/* Nobody sets a shorter timeout, so a rank that failed sooner after its last progress did not time out. */
#define RS_MIN_TIMEOUT_NS RS_SECOND
/* A wait this long that is also unusual is no hang yet, but it rules out `healthy`. */
#define RS_ODD_WAIT_NS (5 * RS_SECOND)
/* Linux writes a page out within 5 s of its being 30 s old, so a host that crashes loses no more of its trace. */
#define RS_PAGE_CACHE_LOSS_NS (35 * RS_SECOND)
/* How wrong a clock is taken to be, if no shared operation ties it to the others. */
#define RS_UNALIGNED_CLOCK_ERROR_NS (30 * RS_SECOND)

/* Ratios. */

/* Checkpoints and evaluations vary, so a wait is unusual only at this many times the longest at that point before. */
#define RS_UNUSUAL_WAIT_FACTOR 2
/* A wait short of --hang-after is odd at this many times the longest operation, which may be of any kind. */
#define RS_ODD_WAIT_FACTOR 4
/* One in this many of a rank's calls, from its first, are warm-up, whose waits say nothing of what is usual. */
#define RS_WARM_UP_DIVISOR 4
/* A pause is a phase of the program, not a gap between two calls, if it lasts one part in this many of a step. */
#define RS_PHASE_DIVISOR 4

/* Counts of calls. */

/* This many calls in the same order as before are a repeat and not chance. */
#define RS_REPEAT_CALLS 16
/* How far a host runs on past a collective that failed, before it needs a result. */
#define RS_MAX_RUN_AHEAD_CALLS 16
/* How many broadcasts a root can finish that the other members have yet to call, given NCCL's buffers. */
#define RS_MAX_ROOT_LEAD_CALLS 8
/* A host that is further ahead of its GPU may have been stopped by the driver's queue, at no particular call. */
#define RS_MAX_COMPARABLE_LEAD_CALLS 64

/* In logs, whose clocks count seconds. */

/* Waiters time out within moments of each other, so a rank that is silent for this long after them was not waiting. */
#define RS_LONG_SILENCE_S 10
/* This many ranks in a row with no line at all are taken for a host whose log is missing. */
#define RS_MIN_RANKS_OF_A_HOST 4
/* Without every host's log, this many must have waited for the silence of one more to stand out. */
#define RS_MIN_WAITERS_OF_A_PART 3
/* The errors of fewer do not show that a log takes everyone's. */
#define RS_MIN_RANKS_AROUND_A_HOLE 3
/* How far an Xid may lie outside the time from the start of the first wait to the first error. */
#define RS_XID_SLACK_S 120
