/* Who and where the ranks of an Nsight Systems export are. */
#pragma once

#include "read/nsight/database.h"
#include "read/profile/builder.h"

/* A global id holds, from its lowest bit, 24 bits of thread, 24 of process, and then the machine. */
#define RS_NSIGHT_ID_BITS 24
#define RS_NSIGHT_ID_MASK ((1 << RS_NSIGHT_ID_BITS) - 1)

/* Gives each of the profile's GPUs its host, process and true number. */
void rs_nsight_identify(struct rs_database *database, struct rs_gpu_profile *profile);
/* The environment is that of the command that was profiled, so it gives a rank only where there is just one. */
void rs_nsight_read_launcher(struct rs_database *database, struct rs_job *job);
