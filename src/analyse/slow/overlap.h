/* Finds the operations that run behind a rank's work, as DDP's and FSDP's do, from their times alone. */
#pragma once

#include "analyse/slow/window.h"

/* A flag for each instance. The caller frees them. */
bool *rs_find_overlaps(const struct rs_window *window, const struct rs_ledger *ledger);
