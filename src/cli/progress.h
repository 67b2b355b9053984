/* A progress bar on standard error. It shows only on a terminal, and only once the work has taken a while. */
#pragma once

#include "source/source.h"

struct rs_progress_bar;

/* NULL if there is no terminal to draw on. */
struct rs_progress_bar *rs_progress_bar_start(const struct rs_progress *progress);
/* Rubs the bar out. Takes NULL. */
void rs_progress_bar_stop(struct rs_progress_bar *bar);
