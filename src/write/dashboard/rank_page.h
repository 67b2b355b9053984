/* One rank in `top`: where it runs, its operations, and where its Python is. */
#pragma once

#include "analyse/pulse.h"
#include "write/dashboard/lines.h"

void rs_add_rank_page(struct rs_screen_lines *lines, const struct rs_pulse *pulse);
