/*
 * Keeps the job from forking in the middle of a driver's call. The child would inherit the driver's locks with no
 * thread to release them, and a loader's worker that asked NVML for the number of GPUs would never return.
 */
#pragma once

/* A fork waits for the end of what lies between these two, but for a bounded time. Several threads may be there. */
void rs_fork_guard_enter(void);
void rs_fork_guard_leave(void);
