/* Replays a whole simulated job, with a process for each rank. */
#pragma once

#include "base/error.h"
#include "model/job.h"

/*
 * Each process loads the plugin and traces into `folder`. One whose rank has no exit is killed with SIGKILL at the
 * rank's last sign of life. Call it before starting any thread.
 */
bool rs_sim_replay_job(const struct rs_job *job, const char *plugin_path, const char *folder, struct rs_error *error);
