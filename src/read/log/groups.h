/* Names the groups and communicators that older releases leave unnamed. */
#pragma once

#include "model/log.h"

/* The lines must have their ranks. `size` is the job's. */
void rs_log_name_groups(rs_log_lines *lines, int64_t size);
