/* A short cut through the account, for the syncs that a rank makes one after another on one communicator. */
#pragma once

#include "analyse/slow/reduce/pass.h"

/*
 * The operation before `place` must have been accounted for. Takes those from there on for which the rank simply
 * stops, with the result that the general way would have, and gives the place of the first other. It never takes the
 * rank's last.
 */
size_t rs_pass_blocking_syncs(struct rs_pass *pass, size_t place);
