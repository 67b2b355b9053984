/* Goes through a ledger, records what is final and lists the rest as in flight. */
#pragma once

#include "plugin/collect/task.h"
#include "plugin/output/recorder.h"

void rs_settle(struct rs_ledger *ledger, const struct rs_moment *moment, struct rs_recorder *recorder);
