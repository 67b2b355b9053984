/*
 * Which ranks died first. A launcher kills everyone soon after the first failure, and in a hang the victims fail
 * before the culprit, so the order of the ends proves little. A rank died first if its own ending says so, if its
 * peers failed for want of it, or if it was gone by the time that they began to wait.
 */
#pragma once

#include "analyse/hang/snapshot.h"

/* Gives each rank its stop reason. The standstill must be measured. */
void rs_find_stop_reasons(struct rs_snapshot *snapshot);
