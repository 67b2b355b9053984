/* Every number that decides a cause, with its unit and its reason. Capacities stay in their files. */
#pragma once

#include "base/common.h"

/* A late rank against its peers. */

/* A difference is the cause if it makes up this share of the time that the rank lost. */
#define RS_EXPLAINED_SHARE 0.5
/* A measured time must also be this many times that of nearly every peer, since ranks differ by nature. */
#define RS_MEASURED_RATIO 1.15
/* A collection inside the loader counts as both. It is the cause if it makes up this share of the loader's excess. */
#define RS_NESTED_SHARE 0.8
/* Code that every rank runs is slower on a slow GPU or CPU too. It is at fault if it takes this many times as long. */
#define RS_OWN_CODE_RATIO 2.0
/* With a GPU that may be what it waits for, the peers must hardly run it at all. */
#define RS_RARE_CODE_RATIO 10.0
/* A difference of less than this share of the lost time is none. */
#define RS_NEGLIGIBLE_SHARE 0.25
/* Sampled counts differ if they are this many deviations apart, since many places are compared. */
#define RS_DIFFERENT_SIGMAS 3.0
/* A place is ruled out if the lost time is this many deviations more than it can hold. */
#define RS_RULED_OUT_SIGMAS 1.5
/* Fewer samples than this show nothing. */
#define RS_LEAST_SAMPLES 3
/* Where the samples cannot show the difference itself, a line is named only if it has this share of them... */
#define RS_DOMINANT_SHARE 0.7
/* ...and no other line has gained this share of the lost time. */
#define RS_RIVAL_LINE_SHARE 0.75
/* Sound GPUs run the same kernels within a few percent of each other. */
#define RS_SLOW_KERNEL_RATIO 1.05
/* Loading that takes this share of the time on most ranks is worth saying, though no rank is late. */
#define RS_SHARED_LOADING_SHARE 0.2

/* A rank that has stopped. */

/* How much of the end of its samples shows where it is. */
#define RS_STUCK_LOOK_NS (10 * RS_SECOND)
/* It is stuck in one thing if that has this share of the samples. The rest may be from its way out. */
#define RS_STUCK_SHARE 0.7
/* A kill for want of memory is that of a rank if it is read this near its last heartbeat. */
#define RS_NEAR_DEATH_NS (3 * RS_SECOND)

/* Hardware. */

/* Devices are read every 5 s, a stall shows up to a step after its fault, and hosts' clocks differ. */
#define RS_NEAR_ONSET_NS (30 * RS_SECOND)
/* Sound links have a few errors an hour. A bad one has at least this many, and this many times its peers'. */
#define RS_LEAST_LINK_ERRORS 100
#define RS_LINK_ERROR_RATIO 10
/* Sound GPUs under a power cap run within this ratio of each other's clock. */
#define RS_LOW_CLOCK_RATIO 0.9
/* A GPU that gives heat or a power brake as its reason for this share of the time needs only this lower a clock. */
#define RS_THROTTLED_SHARE 0.25
#define RS_THROTTLED_CLOCK_RATIO 0.97
