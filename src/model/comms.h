/* Derives a job's communicators from its ranks' memberships and its rosters. Part of rs_job_seal(). */
#pragma once

#include "model/job.h"

void rs_comms_derive(struct rs_job *job);
void rs_comms_free(struct rs_job *job);
