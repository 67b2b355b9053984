/* Replays one rank of a simulated job in real time, through a real plugin, from an application and a proxy thread. */
#pragma once

#include "model/rank.h"
#include "sim/nccl/library.h"

/*
 * The job's time `job_ns` falls at `monotonic_ns`. Returns after the rank's last event. Its communicators are
 * destroyed only if the rank has an exit, so that otherwise the caller can leave the process stuck, or kill it.
 */
void rs_sim_replay_rank(struct rs_fake_nccl *nccl, const struct rs_rank *rank, int64_t job_ns, int64_t monotonic_ns);
