/* True GPU numbers for AMD traces, in which roctracer counts the CPUs' nodes before the GPUs. */
#pragma once

#include "read/reader.h"

/*
 * Settles each rank whose `raw_device` equals its `device`, which is how the reader marks an AMD trace. Afterwards
 * `raw_device` is set only where it differs.
 */
void rs_kineto_settle_devices(struct rs_job *job, const struct rs_read_options *options);
