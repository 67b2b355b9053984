/* An operation that every member has reached and that still does not finish. */
#pragma once

#include "analyse/hang/cause.h"

void rs_explain_stall(rs_causes *causes, const struct rs_waits *waits, const struct rs_meeting *meeting);
