/* Finds a job's steps in the repeating pattern of one rank's operations. */
#pragma once

#include "analyse/slow/ledger.h"
#include "analyse/slow/slow.h"

/* The shortest period with which a run of durations repeats; 1 if it shows none. */
size_t rs_find_period(const double *durations, size_t count);
/* Appends when each step began. Gives nothing if no operation recurs. */
void rs_find_steps(const struct rs_ledger *ledger, rs_times *starts);
