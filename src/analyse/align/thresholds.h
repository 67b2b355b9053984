/* Every number that decides an alignment, with its unit and its reason. Capacities stay in their files. */
#pragma once

#include "base/common.h"

/* Clocks. */

/* Clocks that differ by more are not searched for. */
#define RS_MAX_SHIFT_NS (3600 * RS_SECOND)
/* Synchronised clocks differ by less. */
#define RS_SYNCHRONISED_CLOCKS_NS (5 * RS_MS)
/* Profilers stamp the same instant this differently. */
#define RS_STAMP_ERROR_NS (20 * RS_US)
/* NTP slews a clock by no more than this, in seconds a second. */
#define RS_MAX_CLOCK_DRIFT 5e-4
/* A drift rests on the medians of two thirds of the pairs, and each needs eight. */
#define RS_MIN_PAIRS_FOR_DRIFT 24

/* Pairing two lists by time. The pace is the usual time from one anchor to the next. */

/* A pair's ends may differ by this many times the median difference. */
#define RS_MAX_ERROR_FACTOR 8
/* Ends within one part in this many of the pace are near, and such a part of the shorter operation is an overlap. */
#define RS_NEAR_DIVISOR 4
/* A fit needs no search if its ends are this close... */
#define RS_EXACT_ERROR_NS (25 * RS_US)
/* ...in this share of the shorter list. */
#define RS_EXACT_FIT_SHARE 0.9
/* A fit is credible if it pairs this share of what it could, since recordings have holes... */
#define RS_MIN_PAIRED_SHARE 0.4
/* ...and this many, since some shift makes any one or two end together. */
#define RS_MIN_PAIRS 3
/* Ends that scatter by more than one part in this many of the pace could be paired with anything. */
#define RS_SHARP_DIVISOR 8
/* One fit is clearly tighter than another if each pair gains this in rs_closeness()... */
#define RS_CLEAR_GAIN_EACH 0.5
/* ...and all together gain this. */
#define RS_CLEAR_GAIN 9.0
/* With no collective that synchronises, time alone decides if it pairs this share. */
#define RS_TIME_ALONE_SHARE 0.7

/* Finding groups and peers. */

/* A rank joins an unlisted group if this share of a sample has partners on it, or else its ends coincide. */
#define RS_MEMBER_SHARE 0.8
/* A group's share may be this much below the best one's... */
#define RS_GROUP_SHARE_SLACK 0.1
/* ...and that of a single rank, which is noisier, this much. */
#define RS_RANK_SHARE_SLACK 0.25
/* Groups that run side by side overlap too, but their ends are this many times further apart. */
#define RS_OTHER_GROUP_FACTOR 10
/* Below this rs_closeness() for each pair, two ranks' clocks are not taken to be known. */
#define RS_MIN_CLOCK_CLOSENESS 1.5
/* A peer is singled out if this share of a list overlaps its own... */
#define RS_PEER_SHARE 0.8
/* ...and that of every other rank is less by this. */
#define RS_PEER_MARGIN 0.3
/* Ends coincide if they lie within one part in this many of the transfer. */
#define RS_COINCIDING_DIVISOR 10
