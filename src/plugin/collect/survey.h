/* A first look over a backlog, for what only the operations together can show. It comes before any is resolved. */
#pragma once

#include "plugin/collect/task.h"

/* Feeds the GPU's clock, finds how far the communicator has got, and marks stamps that were overwritten. */
void rs_survey(struct rs_backlog *backlog, const struct rs_round_moment *moment);
/* The part of that which learns since when, and how widely, a communicator lags. */
void rs_survey_channels(struct rs_backlog *backlog);
