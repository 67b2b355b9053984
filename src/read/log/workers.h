/* torchrun names most of its workers by pid alone. This finds their ranks. */
#pragma once

#include "model/log.h"

/* Fills in `rank`, `local_rank` and `host` in a launcher's lines, as far as its own output tells. */
void rs_log_identify_workers(rs_log_lines *lines);
