/* All ranks on one clock, for a trace viewer. See docs/diagnose/performance.md. */
#pragma once

#include "base/out.h"
#include "model/job.h"

struct rs_canvas;
struct rs_timeline;

/* The JSON of Chromium's trace viewer, which Perfetto opens too. */
struct rs_canvas *rs_chrome_canvas(struct rs_out *out);
/* Perfetto's own protobuf. */
struct rs_canvas *rs_perfetto_canvas(struct rs_out *out);

/* Takes over the canvas. */
struct rs_timeline *rs_timeline_new(struct rs_canvas *canvas);
/* Takes each sealed window of a job in turn, and keeps none of its operations. */
void rs_timeline_add(struct rs_timeline *timeline, const struct rs_job *window);
/* Ends the output and frees the timeline. Takes NULL. */
void rs_timeline_finish(struct rs_timeline *timeline);
