/*
 * What is being recorded, and the activation mask that follows from it. An operation reads the details once, when
 * it begins, so a change never leaves one half recorded.
 */
#pragma once

#include "base/common.h"

/* Called for every communicator, with NCCL's one mask. */
void rs_details_attach(int *mask);
/* Returns the details that could not be switched on. */
unsigned rs_details_set(unsigned details);
unsigned rs_details_get(void);
/* Whether recording was off at any time between two readings of the monotonic clock, and when. */
bool rs_details_were_off(int64_t since_ns, int64_t now_ns, int64_t *from_ns, int64_t *to_ns);
/* Starts from the settings. */
void rs_details_begin(void);
/* Before NCCL's first communicator, once its release is known. */
void rs_details_begin_nccl(bool allows_kernel_events);

/* More event types to ask for while kernels are recorded. A callback may call these two. */
void rs_details_want(int types);
void rs_details_want_briefly(int types);
void rs_details_end_brief_wants(void);

/* A chained plugin's own activation mask, which it may store to at any time. NCCL's is the union of that and ours. */
extern int rs_guest_mask;
/* After that plugin's init. `types` are the bits that its version has. */
void rs_details_share_mask(int types);
/* Passes on any change that it has made, unless that would mean waiting. */
void rs_details_follow_guest(void);
bool rs_details_have_kernel_bit(void);
