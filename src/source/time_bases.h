/* Puts profiles whose times lack a base on one clock, before they are sorted into runs. */
#pragma once

#include "source/file.h"

/* A PyTorch trace that was cut off takes the base of those beside it. */
void rs_restore_time_bases(const rs_open_files *files);
/* rocprofv3 counts from each host's boot. The hosts are taken to have finished their last operations together. */
void rs_join_boot_clocks(const rs_open_files *files, struct rs_job *notes);
