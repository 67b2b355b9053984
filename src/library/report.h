/* The report of an analysis, with the timelines that it has to load again. */
#pragma once

#include "library/analysis.h"

/* Without a title, the job goes by its id or its path. */
void rs_put_report(struct rs_out *out, const struct rs_analysis *analysis, const char *title);
